/* The text behind the pointers that system calls take.
 *
 * By the time that we read a sample, the program may have reused the buffer or exited, so an eBPF
 * program copies each string while the call runs. It copies only for the target's tasks. */
#pragma once

#include "capture/counters.h"
#include "query/syscall/string_queue.h"

struct syscall_strings;

/* Copies the strings of the system calls among `types`, for the tasks that `set` is open on and
 * their descendants, and `with_paths` those of descriptors too. NULL if the calls take none, and
 * with a notice if it cannot be done. Create it after the events are open, so that the kernel
 * stamps the sample of a call's entry first. */
struct syscall_strings *syscall_strings_create(const hit_type_vec *types,
                                               const struct counter_set *set, bool with_paths);
void syscall_strings_destroy(struct syscall_strings *strings);
DEFINE_AUTO(struct syscall_strings, syscall_strings_destroy)

/* Empties the kernel's ring. Times are on CLOCK_MONOTONIC. It fits a string_queue's `refill`. */
void syscall_strings_drain(void *strings, string_consumer *take, void *consumer);
