/* The parts of the running kernel's code that it does not let be probed. */
#pragma once

#include "base/map.h"
#include "probe/image.h"

struct kprobe_blacklist {
    struct probe_image *image;
    uint64_t start, end; /* of what stays after booting */
    struct {
        uint64_t start, end;
    } closed[3];
    struct map blacklist; /* by the hash of a function's name */
};

/* It refuses nothing in a program, or in a kernel that is not running. */
void kprobe_blacklist_init(struct kprobe_blacklist *text, struct probe_image *image);
void kprobe_blacklist_deinit(struct kprobe_blacklist *text);
/* NULL, or words that complete "it is". `symbol` holds the address, and may be NULL. */
const char *kprobe_blacklist_refusal(const struct kprobe_blacklist *text, uint64_t address,
                                     const struct symbol_entry *symbol);
