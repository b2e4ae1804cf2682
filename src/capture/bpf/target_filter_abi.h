/* What the eBPF program in target_filter.bpf.c and its loader agree on. */
#pragma once

#include <linux/types.h>

/* The one element of the `settings` map. */
struct filter_settings {
    __u64 tag; /* the config1 of the event that every thread of the target has inherited */
};
