/* Events as the user asked for them: what -e and --filter make of their text. The language is in
 * docs/events.md. One parser serves every command. */
#pragma once

#include "base/arena.h"
#include "base/vec.h"
#include "event/abi.h"
#include "event/sampling_terms.h"

enum tristate {
    CHOICE_UNSET,
    CHOICE_YES,
    CHOICE_NO,
};

/* What an event's own text says about sampling. Each part that is set overrides the command's
 * option, for that event alone; zero is unset. None of it is in the event's attr. */
struct event_params {
    uint64_t period; /* at most one of period and freq is set */
    uint64_t freq;
    struct call_graph call_graph; /* its three parts are set independently */
    enum tristate branches;
    uint64_t branch_sample_type; /* with branches == CHOICE_YES */
    enum tristate time;
    enum tristate inherit;
    enum tristate overwrite;
};

/* Figures that `stat` measures itself. The kernel cannot open them, so samplers refuse them. */
enum event_tool {
    TOOL_NONE,
    TOOL_DURATION_TIME,
    TOOL_USER_TIME,
    TOOL_SYSTEM_TIME,
};

struct event {
    /* What to count and where: type, the configs, the breakpoint, exclude_*, precise_ip, pinned
     * and exclusive. The rest, `size` too, is zero and the opener's to fill. */
    struct perf_event_attr attr;
    __u64 config3, config4; /* newer than some of the headers that we build against */
    struct event_params params;
    const char *name;       /* for output and files: name=, or else the user's spelling */
    const char *tracepoint; /* "SYSTEM:NAME" in tracefs, or NULL */
    const char *notes;      /* a probe's, for its format: see probe_fields.h; or NULL */
    const char *filter;     /* for PERF_EVENT_IOC_SET_FILTER, or NULL */

    /* A group's events are consecutive, leader first. A lone event leads a group of one. */
    uint32_t leader;        /* an index into the list */
    uint32_t group_size;    /* in every member */
    const char *group_name; /* NAME of NAME{...}, "" of {...}, NULL without braces */

    /* One event on a hybrid CPU, or on a PMU name that matches several, becomes one event for
     * each PMU. Those share `logical`, which is the index of the first. */
    uint32_t logical;
    const char *logical_name; /* "cycles", where `name` is "cpu_atom/cycles/"; else `name` */
    uint32_t written_at;      /* if it was regrouped, one more than its `logical` before that */

    const char *pmu; /* its name in sysfs, or NULL if the text implies none */
    const int *cpus; /* if cpu_count is not 0, open it on none but these; ascending */
    size_t cpu_count;
    bool uncore;      /* counts for a part of the machine, never for a task */
    double scale;     /* a count times this is in `unit`; 1 by default */
    const char *unit; /* "" by default */
    bool snapshot;    /* its value is a level, not a running total */
    bool per_core;    /* percore: `stat` sums the threads of a core */
    enum event_tool tool;

    bool levels_given; /* u, k or h was given: never narrow it to user space unasked */
    bool hosts_given;  /* G or H was given */
    bool precise_max;  /* P: try precise_ip from 3 downwards */
    bool sample_read;  /* S: samples carry counts; in a group, only the leader samples */
    bool weak_group;   /* W: if the group cannot be opened whole, open its members alone */
    bool optional;     /* from `?` or a perf.* wildcard: drop it if it cannot be opened */
    bool counts_only;  /* its PMU does not let it sample in this group */
    bool needs_leader; /* its PMU takes it only in this group, even if that is weak */

    /* SystemTap's probe points. */
    uint64_t default_period; /* if not 0, applies unless params, -c or -F give a rate */
    const char *process;     /* .process("PATH"): only tasks that run this file; "" is the target */
    const char *counter;     /* .counter("NAME"): never samples, and is read with the others */
};

struct event_list {
    VEC(struct event) events;
    struct arena arena; /* holds all that the events point to */

    /* Optional. Gets each SYSTEM:NAME whose system starts with sdt_, globs included, before
     * tracefs is searched. It may define tracepoints, and appends the "SYSTEM:NAME" of each one
     * that the text stands for, allocated in `arena`. With none appended, tracefs is searched. */
    struct error *(*resolve_marker)(void *context, const char *system, const char *name,
                                    struct arena *arena, string_vec *tracepoints);
    void *marker_context;

    /* The parser's own. */
    struct pmu_set *pmus;
    struct vendor_events *vendor;
    size_t last_text_start;
    bool asked; /* a text was parsed, though it may have added nothing */
};

/* A zeroed list is empty. */
void event_list_deinit(struct event_list *list);

/* Appends the events of one -e. On an error the list is as it was. Optional events that this
 * machine lacks are dropped with a notice, so success may add nothing. Events that need a
 * particular leader get it, which may change their order. */
MUST_USE struct error *event_list_parse(struct event_list *list, const char *text);

/* Call it when all texts are parsed. If events were asked for and all were dropped, that is an
 * error; if none was asked for, the list stays empty for the command's default. */
MUST_USE struct error *event_list_check(const struct event_list *list);

/* --filter: for the tracepoints of the last text parsed. A second filter is joined by &&. */
MUST_USE struct error *event_list_filter(struct event_list *list, const char *filter);

/* The `parse` functions of OPTION_CUSTOM rows whose field is a struct event_list. */
struct error *event_list_option(void *list, const char *text);
struct error *event_filter_option(void *list, const char *filter);

/* The event's attr with config3 and config4 in place, and `size` set if they need it. */
struct event_attr event_full_attr(const struct event *event);

/* `name` with modifiers added as its syntax wants them: "cycles:u", "cycles:pu", "cpu/r3c/u". */
ALLOCATOR char *event_name_with_modifiers(struct arena *arena, const char *name,
                                          const char *modifiers);
