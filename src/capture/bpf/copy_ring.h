/* One CPU's eBPF ring buffer of stack copies, and the way from a sample to its copy.
 *
 * Each copy notes where the CPU's ring of samples stood when it was made, so a sample's copy is the
 * last one at or before its own position. That is exact without a clock, also when the kernel
 * filters or loses samples and leaves copies that nothing claims. */
#pragma once

#include "base/vec.h"
#include "capture/bpf/ebpf_ring.h"
#include "capture/bpf/stack_copy_abi.h"

struct copy_ring {
    struct ebpf_ring buffer; /* what is not consumed starts with a copy */
    uint64_t claimants;      /* a bit for each event that has had the oldest copy */
};

typedef VEC(const struct copy_piece *) copy_piece_vec;

/* For a sample that does not know where its stack was copied from. */
#define COPY_ANY_SP UINT64_MAX

/* Appends the pieces for a sample of event number `event`, if its stack was copied, and frees the
 * older ones. They last until the next call. */
void copy_ring_claim(struct copy_ring *ring, uint64_t position, uint64_t sp, size_t event,
                     copy_piece_vec *pieces);
/* Frees the copies that no sample from `position` on can claim. */
void copy_ring_release(struct copy_ring *ring, uint64_t position);
