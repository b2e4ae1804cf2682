/* What the eBPF programs in syscall_strings.bpf.c and their loader agree on. */
#pragma once

#include <linux/types.h>

/* The one element of the `settings` map. */
struct string_settings {
    __u64 namespace_device, namespace_inode; /* of our pid namespace; 0 in the first one */
    __u64 all_tasks;
};

/* What the ring holds. A record ends after the text's zero byte. */
struct copied_string {
    __u64 time; /* of the call's entry */
    __u32 kernel_tid;
    __u16 argument;
    __u16 late; /* read at the exit, because its page was not in memory on entry */
    char text[];
};
