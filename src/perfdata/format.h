/* The constants of the perf.data format. docs/internals/file-format.md has what we add to it. */
#pragma once

#include "event/abi.h"

#include <string.h>

#define FILE_MAGIC UINT64_C(0x32454c4946524550)     /* "PERFILE2" in the writer's byte order */
#define PREAMBLE_MAGIC UINT64_C(0x31302d45444e4f53) /* "SONDE-01" */

struct file_section {
    uint64_t offset, size;
};

struct file_header {
    uint64_t magic, size, attr_size;
    struct file_section attrs, data, event_types;
    uint64_t features[4];
};

enum {
    PIPE_HEADER_SIZE = 16,
    RECORD_SIZE_MAX = UINT16_MAX,
    EVENT_UPDATE_NAME = 2,        /* the kind of an EVENT_UPDATE record */
    MISC_BUILD_ID_SIZE = 1 << 15, /* a build-id record has its id's size in the 21st byte */
};

enum feature_id {
    FEATURE_TRACING_DATA = 1,
    FEATURE_BUILD_ID,
    FEATURE_HOSTNAME,
    FEATURE_OSRELEASE,
    FEATURE_VERSION,
    FEATURE_ARCH,
    FEATURE_NRCPUS,
    FEATURE_CPUDESC,
    FEATURE_CPUID,
    FEATURE_TOTAL_MEM,
    FEATURE_CMDLINE,
    FEATURE_EVENT_DESC,
    FEATURE_CPU_TOPOLOGY,
    FEATURE_NUMA_TOPOLOGY,
    FEATURE_BRANCH_STACK,
    FEATURE_PMU_MAPPINGS,
    FEATURE_GROUP_DESC,
    FEATURE_AUXTRACE,
    FEATURE_STAT,
    FEATURE_CACHE,
    FEATURE_SAMPLE_TIME,
    FEATURE_MEM_TOPOLOGY,
    FEATURE_CLOCKID,
    FEATURE_DIR_FORMAT,
    FEATURE_BPF_PROG_INFO,
    FEATURE_BPF_BTF,
    FEATURE_COMPRESSED,
    FEATURE_CPU_PMU_CAPS,
    FEATURE_CLOCK_DATA,
    FEATURE_HYBRID_TOPOLOGY,
    FEATURE_PMU_CAPS,
    FEATURE_CPU_DOMAIN_INFO,
    FEATURE_E_MACHINE,
    FEATURE_CLN_SIZE,
    FEATURE_PERF_END,
    FEATURE_SONDE_NAMES = 240,    /* ours; its contents carry their own version */
    FEATURE_SONDE_STACKS = 241,   /* ours: how stacks were copied, as text that ends with a zero */
    FEATURE_SONDE_SYSCALLS = 242, /* ours: the arguments of system calls, as text */
    FEATURE_LIMIT = 256,
};

/* The kernel's records that are newer than our headers, and those that perf makes up. */
enum record_type {
    RECORD_CALLCHAIN_DEFERRED = 22,
    RECORD_KERNEL_END,
    RECORD_ATTR = 64,
    RECORD_EVENT_TYPE,
    RECORD_TRACING_DATA,
    RECORD_BUILD_ID,
    RECORD_FINISHED_ROUND,
    RECORD_ID_INDEX,
    RECORD_AUXTRACE_INFO,
    RECORD_AUXTRACE,
    RECORD_AUXTRACE_ERROR,
    RECORD_THREAD_MAP,
    RECORD_CPU_MAP,
    RECORD_STAT_CONFIG,
    RECORD_STAT,
    RECORD_STAT_ROUND,
    RECORD_EVENT_UPDATE,
    RECORD_TIME_CONV,
    RECORD_FEATURE,
    RECORD_COMPRESSED,
    RECORD_FINISHED_INIT,
    RECORD_COMPRESSED2,
    RECORD_BPF_METADATA,
    RECORD_SCHEDSTAT_CPU,
    RECORD_SCHEDSTAT_DOMAIN,
    RECORD_PERF_END,
    /* A piece of the names section. perf passes over this type, which it no longer writes. */
    RECORD_NAMES = RECORD_EVENT_TYPE,
};

/* Records need not be aligned. */
static inline struct perf_event_header record_header(const void *record)
{
    struct perf_event_header header;
    memcpy(&header, record, sizeof header);
    return header;
}

/* "MMAP2", "FINISHED_ROUND"; NULL for a type that we do not know. */
const char *record_type_name(uint32_t type);
