/* Records for what was there before the events were opened: the kernel, its modules, and running
 * processes. They look like the kernel's own, with a time of 0. */
#pragma once

#include "base/map.h"
#include "base/out.h"
#include "capture/target.h"

struct existing {
    /* The owner sets these. */
    uint64_t id; /* of the tracking event */
    bool data_mappings;

    struct out records;
    struct map build_id_by_file;
    struct arena arena;
};

void existing_deinit(struct existing *existing);

void existing_kernel(struct existing *existing, bool with_modules);
/* `threads` are of one process. */
void existing_threads(struct existing *existing, const struct target_thread *threads, size_t count);
void existing_mappings(struct existing *existing, pid_t pid, pid_t live_thread);
void existing_name(struct existing *existing, struct target_thread thread, const char *name);
