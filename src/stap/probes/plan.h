/* Groups the handlers by where their hits come from, and decides how each group's values are had.
 */
#pragma once

#include "stap/probes/session.h"

struct stap_action {
    const struct stap_handler *handler;
    const struct stap_site_origin *origin;
    bool needs_entry; /* it does not run for a call whose entry was not seen */
};

/* One instruction, tracepoint, system call, event or timer. Its hits have one layout. */
struct stap_hit_source {
    uint32_t tag; /* its index */
    enum stap_origin_kind kind;
    const struct stap_site_origin *origin; /* the first that it serves */
    bool is_return;
    VEC(struct stap_action) actions; /* none, if it only saves values for returns */
    struct stap_layout layout;
    struct stap_hit_source *entry; /* of a return that asks for such values */
    struct probe_site site;
    const struct recording_event *recorded;
    int syscall;

    /* With both, the program's record comes first and waits for the sample. */
    bool programmed, sampled;
    bool sees_us;      /* hits in our own process are its too, and not only those in interrupts */
    const char *event; /* of a probe, once it is defined */
    int program;
    uint64_t due; /* a timer's next time */
};
typedef VEC(struct stap_hit_source *) stap_source_vec;

struct stap_plan {
    struct stap_session *session;
    stap_source_vec sources;
    /* For entries and exits. ANY_SYSCALL's serves those that have none. */
    struct stap_hit_source *syscalls[2][SYSCALL_LIMIT + 1];
    struct stap_hit_source *moment; /* NULL if there is no begin, end or error */
    unsigned needs;                 /* of them all */
    bool has_events;                /* it needs records */
    bool system_wide;
    struct map by_key;
};

MUST_USE struct error *plan_init(struct stap_plan *plan, struct stap_session *session,
                                 const stap_handler_vec *handlers);
void plan_deinit(struct stap_plan *plan);

static inline bool source_is_in_user_code(const struct stap_hit_source *source)
{
    return source->kind == ORIGIN_CODE && source->origin->image->kind == IMAGE_USER;
}

static inline bool source_may_interrupt(const struct stap_hit_source *source)
{
    return source->kind == ORIGIN_TRACEPOINT ||
           (source->kind == ORIGIN_CODE && !source_is_in_user_code(source));
}

/* Equal for an entry and its returns. */
static inline uint32_t source_call_group(const struct stap_hit_source *source)
{
    if (source->kind == ORIGIN_SYSCALL)
        return 0;
    return 1 + (source->entry ? source->entry : source)->tag;
}

/* A tracepoint calls its users in the order in which they came, and another program's perf event
 * may be there before us. So the only order that we can be sure of has the sample before the
 * program. */
static inline bool source_sample_comes_first(const struct stap_hit_source *source)
{
    return source->programmed && source->sampled &&
           (source->kind == ORIGIN_TRACEPOINT || source->kind == ORIGIN_SYSCALL);
}
