/* Puts into words the descriptor that a thread waits on. */
#pragma once

#include "capture/bpf/wait_notes_abi.h"
#include "perfdata/wait_cause.h"

struct waited_file {
    uint64_t key; /* 0 for none */
    enum wait_object object;
    bool is_local; /* a socket whose peer is on this machine */
    struct out name;
};

/* From an eBPF program's note, which has `size` bytes. */
void waited_file_describe(struct waited_file *file, const struct noted_file *noted, size_t size);
/* From /proc, for a thread that is asleep. False if the descriptor cannot be looked at. */
MUST_USE bool waited_file_read(struct waited_file *file, int32_t tid, int fd);
