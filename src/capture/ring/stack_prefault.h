/* The kernel's stack dump stops at the first page that was never touched, because it cannot fault
 * while it samples. Reading such pages from outside maps them, and later dumps are whole. */
#pragma once

#include "base/map.h"

#include <sys/types.h>

struct stack_prefault {
    struct map tried;
    uint64_t since;
};

void stack_prefault_deinit(struct stack_prefault *prefault);

/* A dump taken at `time` ended at `from` where it could have gone on to `to`. Mostly that is the
 * top of the stack, which costs one failed read for each thread. */
void stack_prefault_pages(struct stack_prefault *prefault, pid_t tid, uint64_t from, uint64_t to,
                          uint64_t time);
