/* Intel's adaptive PEBS gives a sample the registers of the event, which do not fit the stack of
 * the later interrupt. So the stack copier sends the interrupt's along with the stack. */
#pragma once

#include "capture/bpf/copy_ring.h"
#include "capture/counters.h"
#include "perfdata/recording.h"

bool set_needs_interrupt_registers(const struct counter_set *set);

/* Takes them off the end of a copy, and writes them over a sample's user registers: `words`, which
 * has one for each bit of `mask`. False if the copy lacks them. */
MUST_USE bool interrupt_registers_take(copy_piece_vec *pieces, uint64_t mask, void *words);

/* Prints a notice if an event's stacks may be wrong because the copier does not serve it. */
void interrupt_registers_warn(const struct recording *recording, const struct counters *counters);
