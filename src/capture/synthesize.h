/* Records for what was there before the events were opened: the kernel, its modules, and running
 * processes. They look like the kernel's own. */
#pragma once

#include "base/map.h"
#include "base/out.h"
#include "binary/elf/build_id.h"
#include "capture/target.h"

#include <time.h>

struct mmap2_body {
    int32_t pid, tid;
    uint64_t start, size, offset;
    union {
        struct {
            uint32_t major, minor;
            uint64_t inode, generation;
        };
        struct {
            uint8_t build_id_size, unused[3], build_id[BUILD_ID_MAX];
        };
    };
    uint32_t prot, flags;
};

struct synthesizer {
    /* The owner sets these. */
    uint64_t id;   /* of the tracking event */
    uint64_t time; /* of the records; 0 for the start */
    bool data_mappings, namespaces;

    struct out records;
    struct map build_id_by_file;
    struct arena arena;
};

void synthesizer_deinit(struct synthesizer *synthesizer);

void synthesize_kernel(struct synthesizer *synthesizer, bool with_modules);
void synthesize_bpf_programs(struct synthesizer *synthesizer);
/* `threads` are of one process. */
void synthesize_threads(struct synthesizer *synthesizer, const struct target_thread *threads,
                        size_t count);
void synthesize_mappings(struct synthesizer *synthesizer, pid_t pid, pid_t live_thread);
void synthesize_comm(struct synthesizer *synthesizer, struct target_thread thread,
                     const char *name);
/* Does nothing unless `namespaces` is set. */
void synthesize_namespaces(struct synthesizer *synthesizer, struct target_thread thread);

/* Before Linux 5.12, the kernel's record of a mapping has an inode where later ones have the
 * build-id. This puts it there, if the file is still as it was at the record's time on `clock`.
 * Other records are left alone. */
void synthesize_build_id(struct synthesizer *synthesizer, void *record, clockid_t clock);
