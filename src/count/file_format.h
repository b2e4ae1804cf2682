/* The constants of a recording of counts: perf's, and those of our notes. */
#pragma once

#include "perfdata/count_note.h"

enum {
    UPDATE_UNIT = 0, /* kinds of RECORD_EVENT_UPDATE */
    UPDATE_SCALE = 1,
    THREAD_NAME_SIZE = 16, /* in RECORD_THREAD_MAP */
};

enum cpu_map_kind {
    CPU_MAP_LIST,
    CPU_MAP_MASK,
    CPU_MAP_RANGE,
};

enum config_term {
    TERM_AGGREGATION,
    TERM_INTERVAL,
    TERM_SCALES,
    TERM_CACHE_LEVEL,
};

/* Values of TERM_AGGREGATION. Those after these differ between perf's versions. */
enum stored_aggregation {
    STORED_BY_CPU,
    STORED_TOTAL,
    STORED_BY_SOCKET,
    STORED_BY_DIE,
};

enum round_kind {
    ROUND_OF_INTERVAL,
    ROUND_OF_TOTALS,
};

enum count_note_kind {
    COUNT_NOTE_RUN,
    COUNT_NOTE_EVENT,
    COUNT_NOTE_CPU,
    COUNT_NOTE_TIMES,
};

enum run_note_flag {
    RUN_NO_MERGE = 1 << 0,
    RUN_SUMMARY = 1 << 1,
    RUN_HIDES_IDLE_THREADS = 1 << 2,
};

enum event_note_flag {
    EVENT_IS_SNAPSHOT = 1 << 0,
    EVENT_IS_PER_CORE = 1 << 1,
    EVENT_IS_UNCORE = 1 << 2,
    EVENT_HAS_OWN_CPUS = 1 << 3,
};
