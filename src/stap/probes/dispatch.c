#include "stap/probes/dispatch.h"

#include "stap/fetch/channel.h"

#include <asm/unistd.h>
#include <sched.h>

enum {
    WORD = sizeof(uint64_t),
    MOST_BYTES_A_TICK = 4096,
    MOST_TICKS_BEHIND = 10000000, /* a damaged recording may leap by centuries */
};

struct waiting_record {
    size_t size;
    uint8_t values[];
};

static void free_calls(struct stap_saved_call *call)
{
    while (call) {
        struct stap_saved_call *outer = call->outer;
        free(call);
        call = outer;
    }
}

static void free_thread(struct map *calls)
{
    if (!calls)
        return;
    MAP_FOREACH (slot, calls)
        free_calls(map_slot_pointer(slot));
    map_deinit(calls);
    free(calls);
}

/* Nothing is paired across a loss: the exit of one call and the entry of another may be in it. */
void dispatcher_forget_pairs(struct stap_dispatcher *dispatcher)
{
    MAP_FOREACH (slot, &dispatcher->waiting)
        free(map_slot_pointer(slot));
    MAP_FOREACH (slot, &dispatcher->calls)
        free_thread(map_slot_pointer(slot));
    map_clear(&dispatcher->waiting);
    map_clear(&dispatcher->calls);
}

void dispatcher_deinit(struct stap_dispatcher *dispatcher)
{
    dispatcher_forget_pairs(dispatcher);
    VEC_FOREACH (route, &dispatcher->routes)
        VEC_FREE(&route->sources);
    VEC_FREE(&dispatcher->routes);
    VEC_FREE(&dispatcher->timers);
    VEC_FREE(&dispatcher->task_sources);
    map_deinit(&dispatcher->waiting);
    map_deinit(&dispatcher->calls);
    map_deinit(&dispatcher->programs);
}

static void *take_from(struct map *map, uint64_t key)
{
    void *taken = map_get_pointer(map, key);
    if (taken)
        map_remove(map, key);
    return taken;
}

void dispatcher_forget_thread(struct stap_dispatcher *dispatcher, int32_t tid)
{
    free_thread(take_from(&dispatcher->calls, (uint32_t)tid));
}

/* A new task returns from the call that its parent entered. */
static bool is_birth(struct stap_hit *hit, const struct stap_site_origin *origin)
{
    int number = origin->syscall;
#ifdef __NR_fork
    number = number == __NR_fork || number == __NR_vfork ? __NR_clone : number;
#endif
    if (!origin->is_return || (number != __NR_clone && number != __NR_clone3))
        return false;
    struct tracepoint_bytes result = hit->syscall_words;
    if (hit->values.data)
        result = (struct tracepoint_bytes){hit->values.data + WORD, WORD};
    return result.size >= WORD && !*(const record_word *)result.data;
}

static void run_actions(struct stap_dispatcher *dispatcher, const struct stap_hit_source *source,
                        struct stap_hit *hit)
{
    VEC_FOREACH (action, &source->actions) {
        const struct stap_site_origin *origin = action->origin;
        if (dispatcher->stopped || (action->needs_entry && !hit->entry) ||
            (origin->of_process && !dispatcher_admits(dispatcher, origin, hit->pid)) ||
            (source->kind == ORIGIN_SYSCALL && is_birth(hit, origin)))
            continue;
        dispatcher->stopped = !stap_run_handler(dispatcher->runtime, action->handler, hit);
    }
}

static struct map *calls_of(struct stap_dispatcher *dispatcher, const struct stap_hit *hit)
{
    uint64_t owner = (uint32_t)(hit->layout->frame_spans_threads ? hit->pid : hit->tid);
    if (!owner) /* each CPU has an idle task */
        owner = key_pair(1, (uint32_t)hit->cpu);
    struct map *calls = map_get_pointer(&dispatcher->calls, owner);
    if (!calls) {
        calls = NEW(struct map);
        map_set_pointer(&dispatcher->calls, owner, calls);
    }
    return calls;
}

static void run_paired(struct stap_dispatcher *dispatcher, const struct stap_hit_source *source,
                       struct stap_hit *hit)
{
    union stap_value frame = {0};
    if (source->layout.frame && !hit_evaluate(hit, source->layout.frame, &frame))
        frame.number = 0;
    struct map *calls = calls_of(dispatcher, hit);
    uint64_t key = hash_u64((uint64_t)frame.number) + source_call_group(source);
    struct stap_saved_call *call = take_from(calls, key);
    if (source->is_return) {
        if (call && call->outer)
            map_set_pointer(calls, key, call->outer);
        hit->entry = call;
    } else {
        /* A recorded probe has no frame, so its calls are taken to nest. */
        struct stap_saved_call *saved = hit_save(hit);
        saved->outer = source->kind == ORIGIN_TRACEPOINT ? STEAL(call) : NULL;
        map_set_pointer(calls, key, saved);
    }
    run_actions(dispatcher, source, hit);
    free(call);
}

void dispatcher_run_hit(struct stap_dispatcher *dispatcher, const struct stap_hit_source *source,
                        struct stap_hit *hit)
{
    hit->layout = &source->layout;
    if (source->entry || source->layout.saved.count)
        run_paired(dispatcher, source, hit);
    else
        run_actions(dispatcher, source, hit);
    scene_end_hit(hit->scene);
}

struct stap_hit dispatcher_own_hit(const struct stap_dispatcher *dispatcher, uint64_t time)
{
    struct stap_scene *scene = &dispatcher->plan->session->scene;
    return (struct stap_hit){.scene = scene,
                             .pid = scene->own_pid,
                             .tid = scene->own_pid,
                             .cpu = MAX(sched_getcpu(), 0),
                             .time = time};
}

static void schedule(struct stap_dispatcher *dispatcher, struct stap_hit_source *timer,
                     uint64_t from)
{
    const struct stap_site_origin *origin = timer->origin;
    dispatcher->seed = hash_u64(dispatcher->seed + from);
    uint64_t wait =
        origin->period_ns - origin->jitter_ns + dispatcher->seed % (2 * origin->jitter_ns + 1);
    timer->due = from + MIN(wait, UINT64_MAX - from);
}

static struct stap_hit_source *earliest_timer(struct stap_dispatcher *dispatcher)
{
    struct stap_hit_source *earliest = NULL;
    VEC_FOREACH (timer, &dispatcher->timers)
        earliest = !earliest || (*timer)->due < earliest->due ? *timer : earliest;
    dispatcher->next_timer = earliest ? earliest->due : UINT64_MAX;
    return earliest;
}

void dispatcher_start(struct stap_dispatcher *dispatcher, uint64_t time)
{
    dispatcher->time = time;
    VEC_FOREACH (source, &dispatcher->plan->sources) {
        if ((*source)->kind == ORIGIN_TIMER && !(*source)->programmed) {
            VEC_PUSH(&dispatcher->timers, *source);
            schedule(dispatcher, *source, time);
        }
    }
    earliest_timer(dispatcher);
}

static void run_timer(struct stap_dispatcher *dispatcher, const struct stap_hit_source *timer)
{
    struct stap_session *session = dispatcher->plan->session;
    bool is_input = timer->origin->is_input;
    /* An input without end must leave time for the other probes. */
    for (int left = is_input ? MOST_BYTES_A_TICK : 1; left > 0 && !dispatcher->stopped; left--) {
        if (is_input && !stap_input_next(&session->input, session->scene.string_size - 1))
            return;
        struct stap_hit hit = dispatcher_own_hit(dispatcher, timer->due);
        dispatcher_run_hit(dispatcher, timer, &hit);
    }
}

void dispatcher_advance(struct stap_dispatcher *dispatcher, uint64_t time)
{
    dispatcher->time = MAX(dispatcher->time, time);
    while (UNLIKELY(time >= dispatcher->next_timer) && !dispatcher->stopped && time != UINT64_MAX) {
        struct stap_hit_source *timer = earliest_timer(dispatcher);
        if (!timer)
            return;
        run_timer(dispatcher, timer);
        bool is_far = (time - timer->due) / timer->origin->period_ns > MOST_TICKS_BEHIND;
        schedule(dispatcher, timer, is_far ? time : timer->due);
        earliest_timer(dispatcher);
    }
}

static struct stap_hit_source *syscall_source(const struct stap_plan *plan, bool is_return,
                                              int64_t number)
{
    struct stap_hit_source *source =
        (uint64_t)number < SYSCALL_LIMIT ? plan->syscalls[is_return][number] : NULL;
    return source ? source : plan->syscalls[is_return][ANY_SYSCALL];
}

static uint64_t waiting_key(const struct stap_hit_source *source, const struct stap_hit *hit)
{
    return key_pair(source->tag, hit->tid ? (uint32_t)hit->tid : ~(uint32_t)hit->cpu);
}

/* One half of a hit, a program's values or a sample's record, until the other comes. */
static void keep_waiting(struct stap_dispatcher *dispatcher, uint64_t key, const void *bytes,
                         size_t size)
{
    struct waiting_record *record = xmalloc(sizeof *record + size);
    record->size = size;
    memcpy(record->values, bytes, size);
    free(take_from(&dispatcher->waiting, key));
    map_set_pointer(&dispatcher->waiting, key, record);
}

static void take_output(struct stap_dispatcher *dispatcher, const struct sample *sample,
                        struct stap_hit *hit)
{
    const struct stap_plan *plan = dispatcher->plan;
    uint32_t tag;
    memcpy(&tag, sample->raw, sizeof tag);
    hit->values =
        (struct tracepoint_bytes){sample->raw + sizeof tag, sample->raw_size - sizeof tag};
    const struct stap_hit_source *source;
    if (tag >= SYSCALL_TAG(true)) {
        memcpy(&hit->syscall, hit->values.data, WORD);
        source = syscall_source(plan, tag == SYSCALL_TAG(true), hit->syscall);
    } else {
        source = plan->sources.items[tag];
    }
    if (LIKELY(!source->sampled)) {
        dispatcher_run_hit(dispatcher, source, hit);
        return;
    }
    if (!source_sample_comes_first(source)) {
        keep_waiting(dispatcher, waiting_key(source, hit), hit->values.data, hit->values.size);
        return;
    }
    AUTO_FREE struct waiting_record *record =
        take_from(&dispatcher->waiting, waiting_key(source, hit));
    if (!record)
        return;
    struct sample own;
    BUG_UNLESS(sample_decode(hit->scene->system.recording, record->values, &own));
    hit->sample = &own;
    hit->time = own.time;
    dispatcher_run_hit(dispatcher, source, hit);
    hit->sample = sample;
}

/* An interrupt is not ours for having come while we ran. On x86 a kprobe's breakpoint passes for an
 * NMI, and only a program can tell what came before it. */
static bool is_ours(const struct stap_hit_source *source, const struct stap_hit *hit)
{
    if (LIKELY(hit->pid != hit->scene->own_pid) || source->sees_us)
        return false;
    if (!source_may_interrupt(source))
        return true;
    uint64_t flags = tracepoint_field_number(
        tracepoint_field_find(hit->sample->event->format, "common_flags"), sample_raw(hit->sample));
    bool is_sure =
        source->kind == ORIGIN_TRACEPOINT || source->program >= 0 || !(flags & TRACEPOINT_IN_NMI);
    return !(flags & (TRACEPOINT_IN_SOFT_IRQ | (is_sure ? TRACEPOINT_IN_HARD_IRQ : 0)));
}

static void take_for(struct stap_dispatcher *dispatcher, const struct stap_hit_source *source,
                     struct stap_hit hit)
{
    if (!source->sampled || (!dispatcher->plan->session->recording && is_ours(source, &hit)))
        return;
    if (source_sample_comes_first(source)) {
        keep_waiting(dispatcher, waiting_key(source, &hit), hit.sample->record,
                     record_header(hit.sample->record).size);
        return;
    }
    /* x86 reports a kprobe by the address after its breakpoint. */
    hit.ip_skew = ARCH_HOST == ARCH_X86_64 && source->kind == ORIGIN_CODE && !source->is_return &&
                  !source_is_in_user_code(source);
    AUTO_FREE struct waiting_record *record = NULL;
    if (source->programmed) {
        record = take_from(&dispatcher->waiting, waiting_key(source, &hit));
        if (!record)
            return;
        hit.values = (struct tracepoint_bytes){record->values, record->size};
    }
    dispatcher_run_hit(dispatcher, source, &hit);
}

static bool is_32_bit(struct stap_hit *hit)
{
    if (hit->sample->user_abi)
        return hit->sample->user_abi == PERF_SAMPLE_REGS_ABI_32;
    const struct task_view *view = resolver_view(hit_resolver(hit));
    return view->space && space_is_32_bit(view->space, view->moment);
}

/* In every format of a system call, its number is followed by its arguments or its result. */
static void take_syscall(struct stap_dispatcher *dispatcher, bool is_return, struct stap_hit hit)
{
    const struct tracepoint_format *format = hit.sample->event->format;
    struct tracepoint_bytes raw = sample_raw(hit.sample);
    hit.syscall = (int32_t)tracepoint_field_number(format->fields.items, raw);
    if (is_32_bit(&hit))
        hit.syscall |= FOREIGN_SYSCALL;
    size_t start =
        MIN(format->fields.count > 1 ? format->fields.items[1].offset : raw.size, raw.size);
    hit.syscall_words = (struct tracepoint_bytes){raw.data + start, raw.size - start};
    const struct stap_hit_source *source = syscall_source(dispatcher->plan, is_return, hit.syscall);
    if (source)
        take_for(dispatcher, source, hit);
}

static void take_shared(struct stap_dispatcher *dispatcher, const struct tracepoint_field *tag,
                        struct stap_hit hit)
{
    struct tracepoint_bytes raw = sample_raw(hit.sample);
    size_t start = tag->offset + WORD;
    hit.values = (struct tracepoint_bytes){raw.data + start, raw.size - start};
    hit.has_raw_registers = true;
    take_for(dispatcher, dispatcher->plan->sources.items[tracepoint_field_number(tag, raw)], hit);
}

void dispatcher_take_sample(struct stap_dispatcher *dispatcher, const struct sample *sample,
                            struct sample_resolver *resolver)
{
    dispatcher_advance(dispatcher, sample->time);
    const struct stap_route *route = &dispatcher->routes.items[sample->event->index];
    struct stap_hit hit = {.scene = &dispatcher->plan->session->scene,
                           .pid = sample->pid,
                           .tid = sample->tid,
                           .cpu = sample->cpu,
                           .time = sample->time,
                           .sample = sample,
                           .resolver = resolver};
    if (route->is_output) {
        take_output(dispatcher, sample, &hit);
        return;
    }
    if (route->tag)
        take_shared(dispatcher, route->tag, hit);
    if (route->has_syscalls[0] || route->has_syscalls[1])
        take_syscall(dispatcher, route->has_syscalls[1], hit);
    VEC_FOREACH (source, &route->sources)
        take_for(dispatcher, *source, hit);
}
