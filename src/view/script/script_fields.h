/* Which fields `script` prints: perf's -F. */
#pragma once

#include "perfdata/recording.h"

enum script_field {
    SHOW_COMM = 1 << 0,
    SHOW_TID = 1 << 1,
    SHOW_PID = 1 << 2,
    SHOW_TIME = 1 << 3,
    SHOW_CPU = 1 << 4,
    SHOW_EVENT = 1 << 5,
    SHOW_TRACE = 1 << 6,
    SHOW_IP = 1 << 7,
    SHOW_SYM = 1 << 8,
    SHOW_DSO = 1 << 9,
    SHOW_DSOFF = 1 << 10,
    SHOW_SYMOFF = 1 << 11,
    SHOW_SRCLINE = 1 << 12,
    SHOW_ADDR = 1 << 13,
    SHOW_PERIOD = 1 << 14,
    SHOW_IREGS = 1 << 15,
    SHOW_UREGS = 1 << 16,
    SHOW_BRSTACK = 1 << 17,
    SHOW_BRSTACKSYM = 1 << 18,
    SHOW_BRSTACKOFF = 1 << 19,
    SHOW_WEIGHT = 1 << 20,
    SHOW_INS_LAT = 1 << 21,
    SHOW_RETIRE_LAT = 1 << 22,
    SHOW_PHYS_ADDR = 1 << 23,
    SHOW_DATA_PAGE_SIZE = 1 << 24,
    SHOW_CODE_PAGE_SIZE = 1 << 25,
    SHOW_MISC = 1 << 26,
    SHOW_TOD = 1 << 27,
    SHOW_DATA_SRC = 1 << 28,
    SHOW_CGROUP = 1 << 29,
};

enum event_class {
    CLASS_HARDWARE,
    CLASS_SOFTWARE,
    CLASS_TRACEPOINT,
    CLASS_RAW,
    CLASS_BREAKPOINT,
    CLASS_COUNT
};

/* Zeroed, it gives perf's defaults. */
struct script_fields {
    struct {
        bool replaced;           /* the defaults are not used */
        uint32_t added, removed; /* of enum script_field */
    } by_class[CLASS_COUNT];
};

/* Applies one -F to a struct script_fields. */
MUST_USE struct error *script_fields_parse(void *fields, const char *text);
/* Fails if a field was asked for that no event it applies to has. */
MUST_USE struct error *script_fields_check(const struct script_fields *fields,
                                           const struct recording *recording);
/* What to print of the event's samples. With none, they are left out. `also` is added to
 * the defaults. */
uint32_t script_fields_of(const struct script_fields *fields, const struct recording *recording,
                          const struct recording_event *event, bool with_stack, uint32_t also);
