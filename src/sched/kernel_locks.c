#include "sched/kernel_locks.h"

#include "base/proc.h"
#include "base/text.h"
#include "binary/data_names.h"
#include "event/tracefs.h"
#include "profile/memory/access.h"
#include "sched/events.h"

#include <errno.h>
#include <inttypes.h>

#define BEGIN "lock:contention_begin"
#define END "lock:contention_end"
#define WAKING "sched:sched_waking"

enum {
    IN_INTERRUPT = TRACEPOINT_IN_HARD_IRQ | TRACEPOINT_IN_SOFT_IRQ | TRACEPOINT_IN_NMI,
    MOST_NESTED_WAITS = 8, /* a task, interrupts and NMIs, each with an inner lock */
};

struct lock_event {
    enum {
        LOCK_EVENT_OTHER,
        LOCK_EVENT_BEGIN,
        LOCK_EVENT_END,
        LOCK_EVENT_WAKING
    } kind;
    const struct tracepoint_field *thread, *address, *flags;
};

/* What the query wants to know of one distinct stack. */
struct lock_stack {
    const char *caller, *lines;
    const char *user; /* the first function outside the locking code, or NULL */
    bool passes;
};

struct lock_wait {
    struct lock_wait *outer; /* that an interrupt or an inner lock came in the middle of */
    uint64_t address, start;
    enum lock_type type;
    int32_t cpu;
    const struct lock_stack *stack;
    struct lock_row_key owner;
};

struct error *kernel_locks_select(struct event_list *list, bool with_owners)
{
    AUTO_FREE char *tracefs = NULL;
    TRY(tracefs_locate(&tracefs));
    uint64_t id;
    struct error *error = tracepoint_id(tracefs, BEGIN, &id);
    if (error && error->code == ENOENT) {
        error_free(error);
        error = error_new("this kernel does not report waits for its locks: " BEGIN
                          " came with Linux 5.19\n'sonde profile --wall' shows the stacks that "
                          "sleep on them, and 'sonde profile' those that spin");
        error->code = ENOENT;
    }
    TRY(error);
    const char *names[] = {BEGIN, END, WAKING};
    for (size_t i = 0; i < COUNT_OF(names) - !with_owners; i++) {
        TRY(event_list_parse(list, names[i]));
        struct event_params *params = &VEC_LAST(&list->events).params;
        params->period = 1;
        params->call_graph.mode = text_equals(names[i], END) ? CALL_GRAPH_NONE : CALL_GRAPH_FP;
    }
    return NULL;
}

bool kernel_locks_are_recorded(const struct recording *recording)
{
    return recording_find_tracepoint(recording, BEGIN) && recording_find_tracepoint(recording, END);
}

static struct error *describe_events(struct kernel_locks *locks, const struct recording *recording)
{
    const struct lock_query *query = locks->query;
    if (!kernel_locks_are_recorded(recording))
        return error_new("it has no " BEGIN " and " END " events");
    const struct recording_event *begin = recording_find_tracepoint(recording, BEGIN);
    const struct recording_event *end = recording_find_tracepoint(recording, END);
    const struct recording_event *waking = recording_find_tracepoint(recording, WAKING);
    TRY(event_check_every_hit(begin));
    TRY(event_check_every_hit(end));
    if ((query->grouping == LOCKS_BY_CALLER || query->functions.count) &&
        !(begin->attr.base.sample_type & PERF_SAMPLE_CALLCHAIN))
        return error_new("it has no stacks, so only --threads and --lock-addr can be shown");
    struct error *error = NULL;
    locks->events.items[begin->index] =
        (struct lock_event){.kind = LOCK_EVENT_BEGIN,
                            .thread = event_required_field(begin, "common_pid", &error),
                            .address = event_required_field(begin, "lock_addr", &error),
                            .flags = event_required_field(begin, "flags", &error)};
    locks->events.items[end->index] =
        (struct lock_event){.kind = LOCK_EVENT_END,
                            .thread = event_required_field(end, "common_pid", &error),
                            .address = event_required_field(end, "lock_addr", &error)};
    if (error || query->grouping != LOCKS_BY_OWNER)
        return error;
    if (!waking)
        return error_new("it does not tell of owners, which takes --lock-owner when recording");
    locks->events.items[waking->index] =
        (struct lock_event){.kind = LOCK_EVENT_WAKING,
                            .thread = event_required_field(waking, "pid", &error),
                            .flags = event_required_field(waking, "common_flags", &error)};
    return error;
}

struct error *kernel_locks_init(struct kernel_locks *locks)
{
    const struct recording *recording = locks->pipeline->source->recording;
    VEC_EXTEND(&locks->events, recording->events.count);
    return error_hint(error_context(describe_events(locks, recording), "%s", recording->name),
                      "make the recording with 'sonde lock record'");
}

void kernel_locks_deinit(struct kernel_locks *locks)
{
    VEC_FREE(&locks->events);
    VEC_FREE(&locks->stacks);
    map_deinit(&locks->waits);
    map_deinit(&locks->lock_names);
    interner_deinit(&locks->stack_ids);
    arena_deinit(&locks->arena);
}

static const struct lock_stack *describe_stack(struct kernel_locks *locks,
                                               struct sample_resolver *resolver,
                                               const struct stack_frame *frames, size_t count)
{
    const struct lock_query *query = locks->query;
    struct lock_stack *stack = ARENA_NEW(&locks->arena, struct lock_stack);
    AUTO(out_deinit) struct out lines = {0};
    stack->passes = !query->functions.count;
    for (size_t i = 0, skipped = 0, shown = 0; i < count; i++) {
        const struct code_location *location = resolver_frame(resolver, frames[i]);
        const struct code_function *function =
            location_function(locks->pipeline->system->locations, location);
        const char *name = function->symbol ? function_name(function) : NULL;
        stack->passes |= name && lock_query_has_function(query, name);
        if (!stack->caller && name && is_locking_function(name))
            continue;
        if (!skipped && name)
            stack->user = lock_totals_text(locks->totals, name);
        if (skipped++ < (size_t)query->stack_skip || shown++ >= (size_t)query->stack_depth)
            continue;
        AUTO_FREE char *place =
            name ? xasprintf("%s+%#" PRIx64, name,
                             location->offset + frames[i].returns - function->symbol->start)
                 : xasprintf("%#" PRIx64, frames[i].address);
        if (!stack->caller)
            stack->caller = lock_totals_text(locks->totals, place);
        out_printf(&lines, "%#018" PRIx64 "  ", frames[i].address);
        out_textf(&lines, "%s\n", place);
    }
    if (query->by_stack)
        stack->lines = lock_totals_text(locks->totals, out_peek(&lines));
    return stack;
}

/* Only the kernel's part counts, whose addresses mean the same in every process. */
static const struct lock_stack *find_stack(struct kernel_locks *locks, const struct sample *sample,
                                           struct sample_resolver *resolver)
{
    size_t words = 0;
    while (words < sample->callchain_count && sample->callchain[words] != PERF_CONTEXT_USER)
        words++;
    uint32_t id = intern(&locks->stack_ids, words ? (const void *)sample->callchain : "",
                         words * sizeof(uint64_t));
    if (id == locks->stacks.count) {
        const struct sample_stack *stack = resolver_stack(resolver);
        size_t count = 0;
        while (words && count < stack->count && stack->frames[count].level == LEVEL_KERNEL)
            count++;
        VEC_PUSH(&locks->stacks, describe_stack(locks, resolver, stack->frames, count));
    }
    return locks->stacks.items[id];
}

static const char *find_lock_name(struct kernel_locks *locks, uint64_t address,
                                  struct sample_resolver *resolver)
{
    const char *name = map_get_pointer(&locks->lock_names, address);
    if (name)
        return name;
    uint64_t in_file;
    const struct system_history *history = locks->pipeline->system->history;
    struct binary *owner = variable_owner_at(history, history_kernel(history),
                                             resolver_view(resolver)->moment, address, &in_file);
    struct data_name variable = owner ? data_name_held_at(owner, in_file) : (struct data_name){0};
    AUTO_FREE char *text = xasprintf(variable.offset ? "%s+%#" PRIx64 : "%s",
                                     variable.raw_name ? variable.raw_name : "", variable.offset);
    name = lock_totals_text(locks->totals, text);
    map_set_pointer(&locks->lock_names, address, name);
    return name;
}

/* Some locks in the heap are known by the functions that take them. */
static const char *name_lock(struct kernel_locks *locks, const struct lock_wait *wait,
                             struct sample_resolver *resolver)
{
    const char *name = find_lock_name(locks, wait->address, resolver);
    const char *known =
        !*name && wait->stack->user ? lock_taken_by(wait->stack->user, wait->type) : NULL;
    if (known)
        map_set_pointer(&locks->lock_names, wait->address,
                        name = lock_totals_text(locks->totals, known));
    return name;
}

static struct lock_row_key key_of_thread(struct kernel_locks *locks, const struct sample *sample,
                                         const struct sample_resolver *resolver)
{
    const struct task *task = resolver_task(resolver);
    char unnamed[TASK_NAME_SIZE];
    const char *name = task_name(task, unnamed);
    struct proc_stat outsider;
    if (!task->comm && locks->pipeline->source->recording->origin.live &&
        proc_stat_read(sample->pid, sample->tid, &outsider))
        name = outsider.name;
    return lock_totals_thread(locks->totals, sample->tid, name);
}

static void count_wait(struct kernel_locks *locks, const struct lock_wait *wait,
                       const struct sample *sample, struct sample_resolver *resolver)
{
    const struct lock_query *query = locks->query;
    bool needs_name = query->locks.count || query->grouping == LOCKS_BY_ADDRESS;
    const char *name = needs_name ? name_lock(locks, wait, resolver) : "";
    if (!lock_query_has_type(query, wait->type) || !wait->stack->passes ||
        (query->cpus.count && !numbers_contain(&query->cpus, wait->cpu)) ||
        !lock_query_has_lock(query, wait->address, name))
        return;
    if (sample->time < wait->start ||
        lost_intervals_overlap(locks->losses, wait->start, sample->time)) {
        locks->untimed++;
        return;
    }
    const char *type = lock_type_name(wait->type);
    struct lock_row_key key = wait->owner;
    if (query->grouping == LOCKS_BY_CALLER) {
        key = (struct lock_row_key){
            .type = type, .name = wait->stack->caller, .stack = wait->stack->lines};
    } else if (query->grouping == LOCKS_BY_THREAD) {
        key = key_of_thread(locks, sample, resolver);
    } else if (query->grouping == LOCKS_BY_ADDRESS) {
        struct interner *texts = &locks->totals->texts;
        key = (struct lock_row_key){
            .type = interner_key(texts, intern(texts, type, strcspn(type, ":"))),
            .number = wait->address};
    }
    lock_totals_add(locks->totals, &key, sample->time - wait->start);
}

/* Ends the thread's waits from the innermost to `last`. */
static void drop_waits(struct kernel_locks *locks, uint64_t thread, struct lock_wait *last)
{
    struct lock_wait *innermost = map_get_pointer(&locks->waits, thread);
    if (last->outer)
        map_set_pointer(&locks->waits, thread, last->outer);
    else
        map_remove(&locks->waits, thread);
    last->outer = locks->spare_waits;
    locks->spare_waits = innermost;
}

/* Waits whose ends were lost would pile up, so one that is too deep is taken for the wanted. */
static struct lock_wait *find_wait(const struct kernel_locks *locks, uint64_t thread,
                                   uint64_t address)
{
    struct lock_wait *wait = map_get_pointer(&locks->waits, thread);
    for (int depth = 1; wait && wait->address != address && depth < MOST_NESTED_WAITS; depth++)
        wait = wait->outer;
    return wait;
}

static void begin_wait(struct kernel_locks *locks, uint64_t thread, struct lock_wait begun)
{
    struct lock_wait *earlier = find_wait(locks, thread, begun.address);
    /* A mutex's waiter begins again whenever it changes between spinning and sleeping. */
    if (earlier && earlier->address == begun.address && begun.type == LOCK_TYPE_MUTEX &&
        !lost_intervals_overlap(locks->losses, earlier->start, begun.start))
        return;
    if (earlier)
        drop_waits(locks, thread, earlier);
    struct lock_wait *wait = locks->spare_waits;
    if (wait)
        locks->spare_waits = wait->outer;
    else
        wait = ARENA_NEW(&locks->arena, struct lock_wait);
    *wait = begun;
    wait->outer = map_get_pointer(&locks->waits, thread);
    map_set_pointer(&locks->waits, thread, wait);
}

static void note_owner(struct kernel_locks *locks, uint64_t thread, const struct sample *sample,
                       struct sample_resolver *resolver)
{
    struct lock_wait *wait = map_get_pointer(&locks->waits, thread);
    while (wait && !lock_type_sleeps(wait->type))
        wait = wait->outer;
    if (!wait)
        return;
    wait->owner = key_of_thread(locks, sample, resolver);
    if (locks->query->by_stack)
        wait->owner.stack = find_stack(locks, sample, resolver)->lines;
}

void kernel_locks_take(struct kernel_locks *locks, const struct sample *sample,
                       struct sample_resolver *resolver)
{
    const struct lock_event *event = &locks->events.items[sample->event->index];
    if (!event->kind)
        return;
    struct tracepoint_bytes raw = sample_raw(sample);
    uint32_t id = (uint32_t)tracepoint_field_number(event->thread, raw);
    /* Every CPU has an idle task, and all have the id 0. */
    uint64_t thread = id ? id : key_pair(1, (uint32_t)sample->cpu);
    if (event->kind == LOCK_EVENT_WAKING) {
        if (!(tracepoint_field_number(event->flags, raw) & IN_INTERRUPT))
            note_owner(locks, thread, sample, resolver);
        return;
    }
    uint64_t address = tracepoint_field_number(event->address, raw);
    if (event->kind == LOCK_EVENT_BEGIN) {
        begin_wait(
            locks, thread,
            (struct lock_wait){.address = address,
                               .start = sample->time,
                               .cpu = sample->cpu,
                               .type = lock_type_of(tracepoint_field_number(event->flags, raw)),
                               .stack = find_stack(locks, sample, resolver)});
        return;
    }
    struct lock_wait *wait = find_wait(locks, thread, address);
    if (wait && wait->address == address) {
        count_wait(locks, wait, sample, resolver);
        drop_waits(locks, thread, wait);
    }
}

void kernel_locks_finish(struct kernel_locks *locks)
{
    VEC_FOREACH (row, &locks->totals->rows)
        if (locks->query->grouping == LOCKS_BY_ADDRESS)
            row->key.name = map_get_pointer(&locks->lock_names, row->key.number);
}
