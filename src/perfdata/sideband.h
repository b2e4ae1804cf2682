/* The records that are not samples, decoded in place. */
#pragma once

#include "perfdata/recording.h"

struct sideband {
    const void *record;
    uint32_t type; /* PERF_RECORD_ */
    uint16_t misc;

    /* From the sample_id trailer: NULL, 0 or -1 where there is none. */
    const struct recording_event *event;
    uint64_t time, id;
    int32_t cpu, writer_pid, writer_tid;
    /* From the body where that has them, else from the trailer. */
    int32_t pid, tid;

    union {
        struct { /* MMAP and MMAP2; RECORD_BUILD_ID has only `build_id` and `path` */
            uint64_t start, size, offset, inode, inode_generation;
            uint32_t major, minor;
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
            uint16_t type, flags;
            const char *name;
        } ksymbol;
        struct { /* CGROUP */
            uint64_t id;
            const char *path;
        } cgroup;
    };
};

/* Fails, naming `file_offset`, if the record is damaged. An unknown type is not an error. */
MUST_USE struct error *sideband_decode(const struct recording *recording, const void *record,
                                       uint64_t file_offset, struct sideband *sideband);

/* The bytes of the sample_id trailer that ends the event's records other than samples. */
size_t sideband_trailer_size(const struct perf_event_attr *attr);

/* Whether a mapping or a build-id is the kernel's or a module's. */
static inline bool sideband_is_kernel(const struct sideband *sideband)
{
    return (sideband->misc & PERF_RECORD_MISC_CPUMODE_MASK) == PERF_RECORD_MISC_KERNEL;
}
