/* The text behind the pointers that system calls take.
 *
 * By the time that we read a sample, the program may have reused the buffer or exited, so an eBPF
 * program copies each string while the call runs. It copies only for the target's tasks. */
#pragma once

#include "capture/target.h"
#include "trace/syscall_table.h"

struct syscall_strings;

/* `masks` has a bit for each string argument of each call. `threads` are where the target starts,
 * and their descendants are followed; with none, all tasks are. Create this after the events are
 * open, so that the kernel runs the program after it has stamped the sample of the call's entry. */
MUST_USE struct error *syscall_strings_create(const uint8_t masks[SYSCALL_LIMIT],
                                              const thread_vec *threads,
                                              struct syscall_strings **strings);
void syscall_strings_destroy(struct syscall_strings *strings);

/* One call. Times are on CLOCK_MONOTONIC. */
struct string_request {
    uint32_t kernel_tid; /* outside any pid namespace, as in "common_pid" */
    uint64_t start, end;
    bool replaced_memory; /* it was an exec, so what was read after it is not its argument */
};

/* Sets those of `texts` that were copied. They last until the next call. Ask in order of time. */
void syscall_strings_take(struct syscall_strings *strings, const struct string_request *request,
                          const char *texts[SYSCALL_MOST_ARGUMENTS]);
/* Empties the kernel's ring, and drops what is older than `time`, but for the threads whose
 * kernel_tid is in the map. Call it now and then. */
void syscall_strings_expire(struct syscall_strings *strings, uint64_t time,
                            const struct map *threads_in_calls);
