/* Copies the strings that the target's system calls point to, while the calls run. It uses none of
 * the kernel's types, so it needs no BTF. */
#include "syscall_strings_abi.h"

#include <linux/bpf.h>
#include <linux/limits.h>
#include <stdbool.h>

#include <bpf/bpf_helpers.h>

/* The kernel lets only programs under a GPL-compatible licence read memory. */
char LICENSE[] SEC("license") = "Dual MIT/GPL";

enum {
    ARGUMENTS = 6,
    MOST_TASKS = 32768, /* beyond these, the longest idle ones are forgotten */
    MOST_UNREAD = 1024,
};

/* The strings of a call that are still to be read. */
struct unread_strings {
    __u64 time;
    __u64 pointers[ARGUMENTS];
};

struct string_room {
    char bytes[sizeof(struct copied_string) + PATH_MAX];
};

#define MAP(name, kind, key_type, value_type, entries)                                             \
    struct {                                                                                       \
        __uint(type, BPF_MAP_TYPE_##kind);                                                         \
        __uint(max_entries, entries);                                                              \
        __type(key, key_type);                                                                     \
        __type(value, value_type);                                                                 \
    } name SEC(".maps")

MAP(settings, ARRAY, __u32, struct string_settings, 1);
MAP(masks, ARRAY, __u32, __u8, 1);                   /* a call's number to its string arguments */
MAP(roots, HASH, __u32, __u8, 1);                    /* the pids that are traced from the start */
MAP(descendants, LRU_HASH, __u64, __u8, MOST_TASKS); /* the addresses of the tasks that they made */
MAP(unread, LRU_HASH, __u32, struct unread_strings, MOST_UNREAD); /* by the kernel's tid */
MAP(scratch, PERCPU_ARRAY, __u32, struct string_room, 2);         /* for entries and for exits */

struct {
    __uint(type, BPF_MAP_TYPE_RINGBUF);
} ring SEC(".maps");

/* The word of struct pt_regs that holds an argument. */
static __always_inline int argument_word(int index)
{
#ifdef FOR_aarch64
    return index;
#else
    const int di = 14, si = 13, dx = 12, r10 = 7, r8 = 9, r9 = 8;
    return (const int[]){di, si, dx, r10, r8, r9}[index];
#endif
}

static __always_inline bool is_traced(void)
{
    __u32 zero = 0;
    const struct string_settings *wanted = bpf_map_lookup_elem(&settings, &zero);
    if (!wanted)
        return false;
    __u64 task = bpf_get_current_task();
    if (wanted->all_tasks || bpf_map_lookup_elem(&descendants, &task))
        return true;
    struct bpf_pidns_info ids = {.tgid = bpf_get_current_pid_tgid() >> 32};
    if (wanted->namespace_inode) /* this gives zeros for a task in another namespace */
        bpf_get_ns_current_pid_tgid(wanted->namespace_device, wanted->namespace_inode, &ids,
                                    sizeof ids);
    return bpf_map_lookup_elem(&roots, &ids.tgid);
}

/* Sends the string behind each pointer, and zeroes the pointers that it could follow. Returns
 * whether any is left. */
static __always_inline bool send_strings(struct unread_strings *strings, __u32 tid, __u32 late)
{
    struct copied_string *copy = bpf_map_lookup_elem(&scratch, &late);
    if (!copy)
        return false;
    *copy = (struct copied_string){.time = strings->time, .kernel_tid = tid, .late = late};
    bool left = false;
#pragma unroll
    for (int i = 0; i < ARGUMENTS; i++) {
        if (!strings->pointers[i])
            continue;
        __u64 size = bpf_probe_read_user_str(copy->text, PATH_MAX, (void *)strings->pointers[i]);
        if (size > PATH_MAX) { /* an error, seen as unsigned */
            left = true;
            continue;
        }
        strings->pointers[i] = 0;
        copy->argument = i;
        bpf_ringbuf_output(&ring, copy, sizeof *copy + size, BPF_RB_NO_WAKEUP);
    }
    return left;
}

SEC("raw_tp/sys_enter")
int on_enter(const __u64 *arguments)
{
    const __u64 *registers = (const void *)arguments[0];
    __u32 number = arguments[1];
    const __u8 *mask = bpf_map_lookup_elem(&masks, &number);
    if (!mask || !*mask || !is_traced())
        return 0;
    __u32 tid = bpf_get_current_pid_tgid();
    struct unread_strings strings = {.time = bpf_ktime_get_ns()};
#pragma unroll
    for (int i = 0; i < ARGUMENTS; i++)
        if (*mask >> i & 1)
            bpf_probe_read_kernel(&strings.pointers[i], 8, registers + argument_word(i));
    /* We cannot take a page fault, but the call will: try the rest again at its exit. */
    if (send_strings(&strings, tid, false))
        bpf_map_update_elem(&unread, &tid, &strings, BPF_ANY);
    return 0;
}

SEC("raw_tp/sys_exit")
int on_exit(void *context)
{
    __u32 tid = bpf_get_current_pid_tgid();
    const struct unread_strings *kept = bpf_map_lookup_elem(&unread, &tid);
    if (!kept)
        return 0;
    struct unread_strings strings = *kept;
    bpf_map_delete_elem(&unread, &tid);
    send_strings(&strings, tid, true);
    return 0;
}

SEC("raw_tp/sched_process_fork")
int on_fork(const __u64 *arguments)
{
    __u64 child = arguments[1];
    __u8 present = 1;
    if (is_traced())
        bpf_map_update_elem(&descendants, &child, &present, BPF_ANY);
    else /* it may have the address of a traced task that has exited */
        bpf_map_delete_elem(&descendants, &child);
    return 0;
}
