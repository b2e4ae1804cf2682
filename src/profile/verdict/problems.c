/* Which of a profile's flaws would mislead, and what cures each. */
#include "binary/remedies.h"
#include "profile/health.h"
#include "profile/table.h"

#include <inttypes.h>

#define COPY_WHOLE_STACKS "record as root with plain -g, which copies 1 MB"
#define COPY_LIMITS "sonde copies at most 1 MB, and at first less of a coroutine's stack"
#define USE_FRAME_POINTERS "build with -fno-omit-frame-pointer and record with --call-graph fp"

/* Smaller flaws do not change what a reader concludes. */
enum {
    CUT_PERCENT = 2,
    UNNAMED_PERCENT = 5,
    UNNAMED_CALLER_PERCENT = 20,
    LEAST_FLAWED_SAMPLES = 10,
    MOST_EVENTS_NAMED = 4,
};

struct gap_kind {
    double least_percent;
    const char *where, *remedy;
};

static const struct gap_kind gap_kinds[GAP_CAUSE_COUNT] = {
    [GAP_UNKNOWN] = {.least_percent = 10,
                     .where = "as when a hypervisor or an interrupt holds up the timer",
                     .remedy = "record again when the host is quieter"},
    [GAP_PRIVILEGED] = {.least_percent = 2,
                        .where = "in a setuid program",
                        .remedy = "record as root"},
    [GAP_MISSED_THREADS] = {.least_percent = 2,
                            .where = "in threads that were missed at attach",
                            .remedy = "attach again, as root, or have sonde start the program"},
    [GAP_NEW_CPU] = {.least_percent = 2,
                     .where = "on a CPU that came online",
                     .remedy = "bring all CPUs online first"},
    [GAP_DISPLACED] = {.least_percent = 5,
                       .where = "while eBPF copied other events' stacks",
                       .remedy = "set SONDE_STACKS=dump"},
    [GAP_SHORT_THREADS] = {.least_percent = 5,
                           .where = "in threads too short for their own counters",
                           .remedy = "record as root, or raise -F"},
    [GAP_LOST] = {.least_percent = 5,
                  .where = "because samples were lost",
                  .remedy = "sample less often, or enlarge the rings with -m"},
    [GAP_THROTTLED] = {.least_percent = 5,
                       .where = "because the kernel throttled sampling",
                       .remedy = "lower -F, or raise kernel.perf_event_max_sample_rate"},
    [GAP_KERNEL] =
        {.least_percent = 25,
         .where = "in the kernel",
         .remedy = "record as root or with kernel.perf_event_paranoid=1, or choose --all-user"},
    [GAP_SWITCHING] = {.least_percent = 40,
                       .where = "as threads were switched or exited",
                       .remedy = "record with -a"},
};

const char *health_gap_remedy(enum gap_cause cause)
{
    return gap_kinds[cause].remedy;
}

const char *health_loss_remedy(const struct profile_health *health)
{
    return health->loss_remedy ? health->loss_remedy : gap_kinds[GAP_LOST].remedy;
}

/* For the cuts that recording as root would otherwise cure; NULL for the others. */
static const char *remedy_beyond_root(const struct event_health *event, enum unwind_end end)
{
    switch (end) {
    case UNWIND_DUMP_ENDED:
        return event->has_runtime_frames ? "the innermost frames are right, but " COPY_LIMITS
                                         : COPY_LIMITS "; " USE_FRAME_POINTERS;
    case UNWIND_NO_STACK:
        return "the buffer for stacks was full; sample less often, or leave sonde more CPU time";
    case UNWIND_OTHER_STACK:
        return "record for longer, as sonde copies another stack only once it has met it";
    case UNWIND_PROBED:
        return "remove the probes from this program";
    default:
        return NULL;
    }
}

const char *health_cut_remedy(const struct event_health *event, enum unwind_end end)
{
    if (event->is_precise && (end == UNWIND_UNMAPPED || end == UNWIND_BAD_FRAME))
        return "a precise event's registers are older than its stack, so record without p or P";
    if (event->has_fullest_copies && remedy_beyond_root(event, end))
        return remedy_beyond_root(event, end);
    switch (end) {
    case UNWIND_DUMP_ENDED:
        return event->has_runtime_frames ? COPY_WHOLE_STACKS
                                         : COPY_WHOLE_STACKS ", or " USE_FRAME_POINTERS;
    case UNWIND_NO_RULES:
        return event->cut_in ? binary_remedies(event->cut_in)->stacks
                             : "'sonde report --health' says in which code, and what helps";
    case UNWIND_NO_BINARY:
        return "pass --symfs with a folder of the recorded files, or use 'sonde archive'";
    case UNWIND_TOO_DEEP:
        return event->has_runtime_frames
                   ? "the innermost are right, but sonde keeps only some 8,000 frames, and 4,096 "
                     "of Python's"
                   : "record with -g, which keeps some 8,000 frames, or choose a max-stack";
    case UNWIND_BRANCHES_FULL:
        return "record with -g, which has no such limit";
    case UNWIND_NO_STACK:
        return "record as root with plain -g, which skips pages that are not in memory, or else "
               "sample less often";
    case UNWIND_OTHER_STACK:
        return "record as root with plain -g, and for longer, as it copies another stack only once "
               "it has met it";
    case UNWIND_CODE_GONE:
        return "the runtime exited or freed code before sonde had read it; leave sonde more CPU "
               "time, or record for longer";
    case UNWIND_FROZEN:
        return "a virtual thread that has waited keeps its older frames off its stack; run that "
               "work on platform threads to see them";
    case UNWIND_PROBED:
        return "record as root with plain -g, which also copies what probes hide";
    default:
        return event->has_runtime_frames
                   ? "a runtime was halfway through a frame; if it is native code that is cut, "
                     "--call-graph fp may help, but leaves out the runtime's functions"
                   : USE_FRAME_POINTERS;
    }
}

const char *health_module_name(const struct unnamed_module *module)
{
    return module->binary ? binary_name(module->binary) : "[unknown]";
}

struct unnamed_cause health_unnamed_cause(const struct unnamed_module *module)
{
    if (module->binary)
        return binary_unnamed_cause(module->binary);
    if (module->in_kernel)
        return (struct unnamed_cause){"the recording does not say where the kernel was",
                                      "record with kernel.kptr_restrict=0"};
    return (struct unnamed_cause){"the addresses are in no recorded mapping",
                                  "if they are callers from frame pointers, record with -g"};
}

/* A wait is no accident of sampling, so even one counts. */
static bool matters(const struct event_health *event, struct health_amount part,
                    struct health_amount whole, double least_percent)
{
    bool mostly_waits = event->waits.weight > event->sampled.weight;
    return (mostly_waits || part.samples >= MIN(LEAST_FLAWED_SAMPLES, whole.samples)) &&
           percent_of(part.weight, whole.weight) >= least_percent;
}

static const char *cut_problem(struct profile_health *health, const struct event_health *event)
{
    struct health_amount cut = health_cut_stacks(event), stacks = health_stacks(event);
    if (!matters(event, cut, stacks, CUT_PERCENT))
        return NULL;
    enum unwind_end commonest = UNWIND_DUMP_ENDED;
    for (enum unwind_end end = commonest; end < UNWIND_END_COUNT; end++)
        if (event->stacks[end].weight > event->stacks[commonest].weight)
            commonest = end;
    return arena_printf(&health->arena,
                        "%.1f%% of the stacks do not reach their root, mostly %s (%s)",
                        percent_of(cut.weight, stacks.weight), unwind_end_name(commonest),
                        health_cut_remedy(event, commonest));
}

static const char *unnamed_problem(struct profile_health *health, const struct event_health *event)
{
    struct health_amount self = {0}, in_stack = {0}, observed = health_observed(event);
    const struct unnamed_module *worst = event->unnamed.items, *worst_caller = worst;
    VEC_FOREACH (module, &event->unnamed) {
        health_amount_add(&self, module->self);
        health_amount_add(&in_stack, module->in_stack);
        if (module->in_stack.weight > worst_caller->in_stack.weight)
            worst_caller = module;
    }
    bool by_callers = matters(event, in_stack, observed, UNNAMED_CALLER_PERCENT) &&
                      in_stack.weight > 2 * self.weight;
    if (!worst || (!by_callers && !matters(event, self, observed, UNNAMED_PERCENT)))
        return NULL;
    worst = by_callers ? worst_caller : worst;
    struct unnamed_cause cause = health_unnamed_cause(worst);
    return arena_printf(&health->arena, "%.1f%% of the %s unnamed code, mostly in %s (%s: %s)",
                        percent_of(by_callers ? in_stack.weight : self.weight, observed.weight),
                        by_callers ? "stacks pass through" : "samples are in",
                        health_module_name(worst), cause.reason, cause.remedy);
}

static const char *count_problem(struct profile_health *health, const struct event_health *event)
{
    if (!health_observed(event).samples)
        return event->is_expected && !health->selection && health_observed(&health->all).samples
                   ? "there are no samples (record longer, or sample more often)"
                   : NULL;
    if (health_has_enough_samples(event))
        return NULL;
    return arena_printf(&health->arena,
                        "with only %" PRIu64 " samples%s, shares may be %.0f points off (record "
                        "longer, or sample more often)",
                        event->sampled.samples, health->selection ? " selected" : "",
                        health_margin(event));
}

static double gap_percent(const struct event_health *event, enum gap_cause cause)
{
    return percent_of(event->gaps[cause], health_observed(event).weight + health_gap_weight(event));
}

static void add_event_problems(struct profile_health *health, const struct event_health *event,
                               string_vec *problems)
{
    for (enum gap_cause cause = 0; cause < GAP_CAUSE_COUNT; cause++) {
        bool is_told =
            (cause == GAP_LOST && health->lost) || (cause == GAP_THROTTLED && health->throttles);
        if (!is_told && gap_percent(event, cause) >= gap_kinds[cause].least_percent)
            VEC_PUSH(problems,
                     arena_printf(&health->arena, "%.1f%% of the time was not sampled, %s (%s)",
                                  gap_percent(event, cause), gap_kinds[cause].where,
                                  gap_kinds[cause].remedy));
    }
    if (percent_of(event->blind_waits, health_observed(event).weight) >= UNNAMED_PERCENT)
        VEC_PUSH(problems, "waiting time is per thread, without the stacks that blocked, which "
                           "need CAP_PERFMON or kernel.perf_event_paranoid=1");
    if (event->parked_tasks)
        VEC_PUSH(problems, arena_printf(&health->arena,
                                        "the waits of %s are not seen, as they hold no thread (use "
                                        "the runtime's own tracer for those)",
                                        event->parked_tasks));
    const char *const others[] = {cut_problem(health, event), unnamed_problem(health, event),
                                  count_problem(health, event)};
    for (size_t i = 0; i < COUNT_OF(others); i++)
        if (others[i])
            VEC_PUSH(problems, others[i]);
}

static bool differ_only_in_figures(const char *a, const char *b)
{
    for (;; a++, b++) {
        a += strspn(a, "0123456789.");
        b += strspn(b, "0123456789.");
        if (!*a || *a != *b)
            return *a == *b;
    }
}

/* Recordings that are compared mostly share their flaws, so each is told of the first only. */
static void drop_repeats(string_vec *problems, size_t first, string_vec *told)
{
    size_t kept = first;
    for (size_t i = first; i < problems->count; i++) {
        bool is_repeat = false;
        VEC_FOREACH (earlier, told)
            is_repeat |= differ_only_in_figures(*earlier, problems->items[i]);
        if (!is_repeat) {
            VEC_PUSH(told, problems->items[i]);
            problems->items[kept++] = problems->items[i];
        }
    }
    problems->count = kept;
}

static void add_events_problems(struct profile_health *health, string_vec *problems)
{
    size_t flawed = 0;
    bool knows_unnamed = false;
    AUTO_VEC string_vec told = {0};
    VEC_FOREACH (event, &health->events) {
        size_t first = problems->count;
        knows_unnamed |= event->unnamed.count;
        add_event_problems(health, event, problems);
        if (event->recording)
            drop_repeats(problems, first, &told);
        if (problems->count > first && ++flawed > MOST_EVENTS_NAMED)
            problems->count = first;
        for (size_t i = first; health->events.count > 1 && i < problems->count; i++)
            problems->items[i] = arena_printf(
                &health->arena, "%s%s%s: %s", event->name, event->recording ? " in " : "",
                event->recording ? event->recording : "", problems->items[i]);
    }
    if (flawed > MOST_EVENTS_NAMED)
        VEC_PUSH(problems, arena_printf(&health->arena, "%zu more events have such flaws",
                                        flawed - MOST_EVENTS_NAMED));
    /* A recorder knows of unnamed code only for all its events together. */
    const char *unnamed = knows_unnamed ? NULL : unnamed_problem(health, &health->all);
    if (unnamed)
        VEC_PUSH(problems, unnamed);
}

static const char *empty_problem(struct profile_health *health)
{
    if (health->selection)
        return "no sample is selected";
    if (health->events.count != 1)
        return "there are no samples";
    return arena_printf(&health->arena, "there are no samples of %s", health->events.items->name);
}

void health_problems(struct profile_health *health, string_vec *problems)
{
    struct arena *arena = &health->arena;
    uint64_t samples = health_observed(&health->all).samples;
    VEC_FOREACH (caveat, &health->caveats)
        VEC_PUSH(problems, *caveat);
    if (health->lost)
        VEC_PUSH(problems,
                 arena_printf(arena, "%" PRIu64 " samples (%.1f%%) were lost (%s)", health->lost,
                              percent_of(health->lost, health->lost + samples + health->unshown),
                              health_loss_remedy(health)));
    struct loss_counts loss_counts = health->loss_counts;
    VEC_FOREACH (event, &health->events)
        if (gap_percent(event, GAP_PRIVILEGED) >= gap_kinds[GAP_PRIVILEGED].least_percent)
            loss_counts.counts[LOSS_UNFOLLOWED] = 0;
    loss_counts_describe(&loss_counts, arena, problems);
    if (health->throttles)
        VEC_PUSH(problems,
                 arena_printf(arena, "the kernel throttled sampling %" PRIu64 " times (%s)",
                              health->throttles, gap_kinds[GAP_THROTTLED].remedy));
    if (health->multiplexed.count)
        VEC_PUSH(problems, arena_printf(arena,
                                        "%s had a counter only %.0f%% of the time (record fewer "
                                        "events at once)",
                                        health->multiplexed.items->name,
                                        health->multiplexed.items->running * 100));
    add_events_problems(health, problems);
    if (!samples)
        VEC_PUSH(problems, empty_problem(health));
}

void health_warn_of(const string_vec *problems, const char *ending)
{
    AUTO(out_deinit) struct out line = {0};
    /* Recordings that are compared often have the same ones. */
    VEC_FOREACH (problem, problems)
        if (!strstr(out_peek(&line), *problem))
            out_textf(&line, "%s%s", line.length ? "; " : "", *problem);
    if (line.length)
        notice("%s%s", out_peek(&line), ending);
}

void health_warn(struct profile_health *health)
{
    AUTO_VEC string_vec problems = {0};
    health_problems(health, &problems);
    health_warn_of(&problems, "; see 'sonde report --health'");
}

void health_warn_of_date(const struct profile *profile)
{
    const struct recording *first = profile->inputs.items[0].recording;
    if (!first->features[FEATURE_CLOCK_DATA].data)
        notice("%s does not hold its date, so %s (perf stores one only with -k)", first->name,
               first->origin.finished ? "the file's is used" : "the export has none");
}
