#include "stap/probes/arming.h"

#include "base/file.h"
#include "capture/bpf/ebpf_object.h"
#include "stap/probes/definitions.h"

#include <errno.h>
#include <signal.h>
#include <unistd.h>

enum {
    TICK_MS = 10,
    MOST_NAMED = 4,
    QUIET_RING_SIZE = 2 << 20,
    TEXT_RING_SIZE = 4 << 20,
};

#define NEEDS_STACKS (NEEDS_KERNEL_STACK | NEEDS_USER_STACK)

void arming_deinit(struct stap_arming *arming)
{
    channel_detach(&arming->channel);
    live_destroy(arming->live);
    channel_deinit(&arming->channel);
    temporary_probes_destroy(arming->probes);
    selection_deinit(&arming->selection);
    VEC_FREE(&arming->selected);
    VEC_FREE(&arming->deferred);
    VEC_FREE(&arming->joined);
    map_deinit(&arming->counted);
}

static const char *place_of(const struct stap_hit_source *source)
{
    const struct symbol_entry *symbol =
        image_function_at(source->origin->image, source->site.address);
    return symbol ? symbol->name : source->origin->function;
}

/* Without one of its copies, a function that the script names would lose hits. */
static struct error *leave_out_refused(const struct stap_plan *plan, const struct map *added)
{
    AUTO(out_deinit) struct out names = {0};
    size_t count = 0;
    VEC_FOREACH (each, &plan->sources) {
        struct stap_hit_source *source = *each;
        if (!source->event || map_get(added, hash_text(source->event)))
            continue;
        if (!source->origin->dispensable && !plan->session->options->force)
            return error_new("%s: the kernel allows no probe on its copy in %s\n"
                             "-f does without the hits of such copies",
                             source->origin->name, place_of(source));
        source->event = NULL;
        if (count++ < MOST_NAMED || plan->session->options->verbosity)
            out_printf(&names, "%s%s", names.length ? ", " : "", place_of(source));
    }
    if (count)
        notice("left out %zu site%s where the kernel allows no probe, in %s%s", count,
               count == 1 ? "" : "s", out_peek(&names),
               count > MOST_NAMED && !plan->session->options->verbosity ? "...; -v names all" : "");
    return NULL;
}

static struct error *add_probes(struct stap_arming *arming)
{
    AUTO_VEC definition_vec definitions = {0};
    TRY(definitions_of_plan(arming->plan, &definitions));
    if (!definitions.count)
        return NULL;
    arming->probes =
        temporary_probes_create(&(struct probe_options){.quiet = true}, &(struct probe_targets){0});
    TRY(temporary_probes_add_defined(arming->probes, &definitions));
    AUTO(map_deinit) struct map added = {0};
    VEC_FOREACH (definition, &definitions) {
        arming->group = definition->group;
        *map_at(&added, hash_text(definition->event)) = 1;
    }
    return leave_out_refused(arming->plan, &added);
}

static bool uses_counters(const struct stap_layout *layout)
{
    VEC_FOREACH (slot, &layout->slots)
        if (slot->term->kind == TERM_COUNTER)
            return true;
    return false;
}

static struct error *open_channel(struct stap_arming *arming)
{
    struct stap_channel *channel = &arming->channel;
    const struct stap_plan *plan = arming->plan;
    bool wanted = arming_needs_gate(arming);
    VEC_FOREACH (each, &plan->sources) {
        const struct stap_hit_source *source = *each;
        if (!source->programmed)
            continue;
        wanted = true;
        bool is_in_kernel = source->kind >= ORIGIN_TRACEPOINT && !source_is_in_user_code(source);
        channel->has_targets |= is_in_kernel && !plan->system_wide;
        /* Its head is a plain store, which only x86-64 keeps in order. */
        channel->has_ring |= source->kind >= ORIGIN_TRACEPOINT && !(plan->needs & NEEDS_STACKS) &&
                             !source->layout.text_room && ARCH_HOST == ARCH_X86_64;
        channel->keeps |= source->layout.kept.count > 0;
        if (uses_counters(&source->layout))
            channel->counter_count = plan->session->counters.count;
    }
    if (!wanted)
        return NULL;
    TRY(channel_open(channel));
    return arming_load_programs(arming);
}

/* Our hits are dropped when they are read too. But those of the thread that reads them, as on
 * malloc, could come faster than it drops them. */
static struct error *leave_us_out(struct stap_arming *arming, const struct stap_hit_source *source)
{
    unsigned long long device = 0, inode = 0;
    ebpf_pid_namespace(&device, &inode);
    if (!arming->plan->system_wide || source->sees_us || source->kind == ORIGIN_EVENT || inode)
        return NULL;
    AUTO_FREE char *filter = xasprintf("common_pid != %d || common_flags & %d", getpid(),
                                       TRACEPOINT_IN_HARD_IRQ | TRACEPOINT_IN_SOFT_IRQ);
    return event_list_filter(&arming->selection.events, filter);
}

static struct error *select_event(struct stap_arming *arming, const char *text,
                                  struct stap_selected selected)
{
    struct event_list *list = &arming->selection.events;
    TRY(event_list_parse(list, text));
    for (size_t i = arming->selected.count; i < list->events.count; i++) {
        struct event *event = &list->events.items[i];
        if (!selected.source || selected.source->kind != ORIGIN_EVENT)
            event->params.period = 1;
        if (selected.needs & NEEDS_STACKS)
            event->params.call_graph.mode =
                selected.needs & NEEDS_USER_STACK ? CALL_GRAPH_DWARF : CALL_GRAPH_FP;
        VEC_PUSH(&arming->selected, selected);
    }
    return selected.source && selected.source->sampled ? leave_us_out(arming, selected.source)
                                                       : NULL;
}

static struct error *select_syscalls(struct stap_arming *arming, bool exits)
{
    struct stap_hit_source *const *sources = arming->plan->syscalls[exits];
    struct stap_selected selected = {0};
    struct syscall_set set = {0};
    for (int number = 0; number <= ANY_SYSCALL; number++) {
        struct stap_hit_source *source = sources[number] ? sources[number] : sources[ANY_SYSCALL];
        if (!source || !source->sampled)
            continue;
        selected.source = source;
        selected.needs |= source->layout.needs;
        selected.user_registers |= source->layout.user_registers;
        if (number < SYSCALL_LIMIT)
            set.has[number] = true;
    }
    if (!selected.source)
        return NULL;
    TRY(error_context(
        select_event(arming, exits ? "raw_syscalls:sys_exit" : "raw_syscalls:sys_enter", selected),
        "cannot trace system calls"));
    AUTO(out_deinit) struct out filter = {0};
    syscall_set_filter(&set, &filter);
    return filter.length ? event_list_filter(&arming->selection.events, out_peek(&filter)) : NULL;
}

/* A uprobe is in a process only while one of its events is, even if it takes no samples. */
static const char *event_of(struct stap_arming *arming, const struct stap_hit_source *source)
{
    if (source->kind == ORIGIN_EVENT || source->kind == ORIGIN_TRACEPOINT)
        return source->sampled || source->kind == ORIGIN_EVENT ? source->origin->event : NULL;
    if (!source->event || (!source->sampled && !source_is_in_user_code(source)))
        return NULL;
    return arena_printf(&arming->plan->session->arena, "%s:%s", arming->group, source->event);
}

static struct error *select_outlet(struct stap_arming *arming, struct stap_selected selected)
{
    TRY(select_event(arming, "bpf-output", selected));
    /* Programs can write only to an event of the CPU, whichever tasks they run for. */
    VEC_LAST(&arming->selection.events.events).uncore = true;
    return NULL;
}

static struct error *select_events(struct stap_arming *arming)
{
    AUTO(map_deinit) struct map seen = {0};
    struct stap_selected of_counters = {0};
    VEC_FOREACH (each, &arming->plan->sources) {
        struct stap_selected selected = {.source = *each};
        struct stap_selected *sampler = &selected;
        if ((*each)->kind == ORIGIN_EVENT && (*each)->programmed) {
            sampler = &of_counters;
            sampler->outlet = OUTLET_SAMPLES;
        }
        sampler->needs |= (*each)->layout.needs;
        sampler->user_registers |= (*each)->layout.user_registers;
        const char *text = event_of(arming, *each);
        if (text && !(*map_at(&seen, hash_text(text)))++)
            TRY(select_event(arming, text, selected));
    }
    TRY(select_syscalls(arming, false));
    TRY(select_syscalls(arming, true));
    if (of_counters.outlet)
        TRY(select_outlet(arming, of_counters));
    if (arming->channel.state)
        return select_outlet(arming, (struct stap_selected){0});
    return arming->selected.count ? NULL
                                  : select_event(arming, "dummy:u", (struct stap_selected){0});
}

static void adjust(void *context, struct counter_set *set, size_t index)
{
    const struct stap_selected *selected = &((struct stap_arming *)context)->selected.items[index];
    struct perf_event_attr *attr = &set->attr;
    attr->sample_type |= selected->source ? 0 : PERF_SAMPLE_RAW;
    attr->sample_type |= selected->user_registers ? PERF_SAMPLE_REGS_USER : 0;
    attr->sample_regs_user |= selected->user_registers;
    if (selected->needs & NEEDS_STACKS) {
        attr->exclude_callchain_user = !(selected->needs & NEEDS_USER_STACK);
        attr->exclude_callchain_kernel = !(selected->needs & NEEDS_KERNEL_STACK);
    }
}

static bool needs_programs_of_tasks(const struct stap_plan *plan)
{
    VEC_FOREACH (source, &plan->sources)
        VEC_FOREACH (action, &(*source)->actions)
            if (action->origin->program || action->origin->kind == ORIGIN_TASK)
                return true;
    return plan->session->counters.count;
}

/* Mapping the usual rings is a good part of the start, and 0 asks for those. */
static uint64_t ring_size_for(const struct stap_arming *arming)
{
    uint64_t size = QUIET_RING_SIZE;
    VEC_FOREACH (source, &arming->plan->sources) {
        if ((*source)->sampled || (*source)->layout.needs & NEEDS_STACKS ||
            ((*source)->kind > ORIGIN_EVENT && ARCH_HOST != ARCH_X86_64))
            return 0;
        size = (*source)->layout.text_room ? TEXT_RING_SIZE : size;
    }
    return size;
}

static struct error *open_capture(struct stap_arming *arming)
{
    const struct stap_plan *plan = arming->plan;
    struct stap_session *session = plan->session;
    const struct stap_options *options = session->options;
    arming->selection.all_cpus = plan->system_wide;
    arming->selection.descendants = true;
    if (options->pid && !plan->system_wide)
        VEC_PUSH(&arming->selection.pids, arena_printf(&session->arena, "%d", options->pid));
    bool names_code = plan->needs & NEEDS_MAPPINGS || needs_programs_of_tasks(plan);
    struct live_options live = {.selection = &arming->selection,
                                .command = session->command,
                                .command_line = options->command_line,
                                .sampling = {.has_clock = true, .clock = CLOCK_MONOTONIC},
                                .run_control = {.duration_ns = options->timeout_ns},
                                .ring_size = ring_size_for(arming),
                                .tick_ms = TICK_MS,
                                .no_synth_tasks = !names_code && !(plan->needs & NEEDS_NAMES),
                                .no_synth_mappings = !names_code,
                                .adjust = adjust,
                                .context = arming};
    if (options->buffer_bytes)
        live.ring_size = options->buffer_bytes;
    return live_create(&live, &arming->live);
}

static struct error *enlist_target(struct stap_arming *arming)
{
    const struct stap_session *session = arming->plan->session;
    struct stap_channel *channel = &arming->channel;
    pid_t command = live_command_pid(arming->live), pid = session->options->pid;
    if (channel->has_targets && command)
        channel->state->command = (uint64_t)command;
    if (pid)
        VEC_PUSH(&arming->joined, pid);
    processes_add_descendants(&arming->joined);
    AUTO_VEC thread_vec threads = {0};
    VEC_FOREACH (joined, &arming->joined) {
        if (channel->has_targets)
            channel_set_target(channel, *joined, true);
        process_list_threads(*joined, &threads);
    }
    VEC_FOREACH (thread, &threads)
        TRY(arming_count_thread(arming, thread->tid, false));
    return command ? arming_count_thread(arming, command, true) : NULL;
}

void arming_drop_gone_targets(struct stap_arming *arming)
{
    int_vec *joined = &arming->joined;
    for (size_t i = joined->count; arming->channel.has_targets && i--;) {
        if (kill(joined->items[i], 0) == 0 || errno != ESRCH)
            continue;
        channel_set_target(&arming->channel, joined->items[i], false);
        joined->items[i] = joined->items[--joined->count];
    }
}

struct error *arming_init(struct stap_arming *arming, struct stap_plan *plan)
{
    *arming = (struct stap_arming){.plan = plan};
    TRY(add_probes(arming));
    TRY(open_channel(arming));
    if (!plan->has_events)
        return NULL;
    TRY(select_events(arming));
    TRY(open_capture(arming));
    TRY(arming_attach_to_events(arming));
    return enlist_target(arming);
}

const struct stap_selected *arming_selected(const struct stap_arming *arming, uint32_t index)
{
    const struct event *event = live_counter_set(arming->live, index)->event;
    return &arming->selected.items[event - arming->selection.events.events.items];
}

void arming_route(struct stap_arming *arming, struct stap_dispatcher *dispatcher)
{
    const struct recording *recording = live_source(arming->live)->recording;
    VEC_EXTEND(&dispatcher->routes, recording->events.count);
    for (uint32_t i = 0; i + 1 < recording->events.count; i++) {
        struct stap_hit_source *source = arming_selected(arming, i)->source;
        struct stap_route *route = &dispatcher->routes.items[i];
        if (!source)
            route->is_output = true;
        else if (source->kind == ORIGIN_SYSCALL)
            route->has_syscalls[source->is_return] = true;
        else if (source->kind == ORIGIN_CODE && !source->programmed)
            route->tag =
                tracepoint_field_find(recording->events.items[i]->format, SOURCE_TAG_FIELD);
        else
            VEC_PUSH(&route->sources, source);
    }
}

/* Each line has an event's name, its hits and its misses. */
static uint64_t kprobe_misses(const struct stap_arming *arming)
{
    struct stap_session *session = arming->plan->session;
    AUTO(map_deinit) struct map ours = {0};
    VEC_FOREACH (source, &arming->plan->sources)
        if ((*source)->event && !source_is_in_user_code(*source))
            *map_at(&ours, hash_text((*source)->event)) = 1;
    AUTO_PTR(error_free) struct error *closed = ours.count ? session_tracefs(session) : NULL;
    AUTO_FREE char *profile =
        ours.count && !closed ? file_read_trimmed("%s/kprobe_profile", session->tracefs) : NULL;
    AUTO_VEC string_vec words = {0};
    text_split(profile ? profile : "", " \n", &session->arena, &words);
    uint64_t misses = 0;
    for (size_t i = 0; i + 2 < words.count; i += 3)
        if (map_get(&ours, hash_text(words.items[i])))
            misses += strtoull(words.items[i + 2], NULL, 10);
    return misses;
}

uint64_t arming_missed(const struct stap_arming *arming)
{
    return channel_lost(&arming->channel) + kprobe_misses(arming);
}
