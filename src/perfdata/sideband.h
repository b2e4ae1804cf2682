/* The records that are not samples, decoded in place. */
#pragma once

#include "perfdata/recording.h"

struct sideband {
    const void *record;
    uint32_t type; /* PERF_RECORD_ */
    uint16_t misc;

    /* From the sample_id trailer: NULL, 0 or -1 where there is none. */
    const struct recording_event *event;
    uint64_t time;
    int32_t cpu;
    /* From the body where that has them, else from the trailer. */
    int32_t pid, tid;

    union {
        struct { /* MMAP and MMAP2 */
            uint64_t start, size, offset, inode;
            uint32_t prot, flags; /* for MMAP, prot is inferred from misc */
            struct build_id build_id;
            const char *path;
        } mmap;
        const char *comm; /* COMM */
        struct {          /* FORK and EXIT */
            int32_t pid, tid;
        } parent;
        uint64_t lost; /* LOST and LOST_SAMPLES */
        struct {       /* SWITCH_CPU_WIDE */
            int32_t pid, tid;
        } other;
        struct { /* KSYMBOL */
            uint64_t start;
            uint32_t size;
            uint16_t flags;
            const char *name;
        } ksymbol;
    };
};

/* Fails, naming `file_offset`, if the record is damaged. An unknown type is not an error. */
MUST_USE struct error *sideband_decode(const struct recording *recording, const void *record,
                                       uint64_t file_offset, struct sideband *sideband);
