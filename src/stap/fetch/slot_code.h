/* The part of a program that fills the slots. */
#pragma once

#include "stap/fetch/program.h"

/* What the rest of the program has set up. */
enum {
    CONTEXT = R6,
    RECORD = R7,
    CPU_AREA = R8,
    TASK_IDS = R9, /* the pid above the tid, as we see them */

    STACK_WORD = -8,
    STACK_LANE = -16,
    STACK_SYSCALL = -24,
    STACK_KEY = -48,
    STACK_SPILLS = -56,

    /* Until the record is sent, this word holds the size of its slots and texts. */
    RECORD_SIZE = offsetof(struct stap_record_head, sample.ip),
    RECORD_SLOTS = sizeof(struct stap_record_head),
};

void slot_code_fill(const struct stap_fetch_program *program, const struct stap_layout *layout,
                    ebpf_code *code);
/* Reads a word of the struct pt_regs that is a tracepoint's first argument. */
void slot_code_saved_register(ebpf_code *code, int word, int base, int offset);
