#include "capture/bpf/kernel_offsets.h"
#include "event/tracefs.h"
#include "stap/bind/binder.h"
#include "stap/fetch/program.h"
#include "stap/probes/arming.h"

#include <bpf/bpf.h>
#include <errno.h>
#include <sys/ioctl.h>
#include <unistd.h>

/* Adds a member's offset. */
static bool step(struct stap_session *session, const char *type, const char *member, int32_t *sum)
{
    int32_t offset = 0;
    unsigned size;
    AUTO_PTR(error_free) struct error *error = kernel_member(session, type, member, &offset, &size);
    *sum += offset;
    return !error;
}

/* Adds how far a variable is from the run queue. An old kernel's BTF has no variables. */
static bool per_cpu_distance(struct stap_session *session, const char *name, int32_t *sum)
{
    struct probe_image *kernel = session_btf(session, NULL);
    uint32_t from, to;
    if (!btf_variable_offset(kernel, "runqueues", &from)) {
        from = (uint32_t)session_symbol(session, "runqueues");
        to = (uint32_t)session_symbol(session, name);
        if (!from || !to)
            return false;
    } else if (!btf_variable_offset(kernel, name, &to)) {
        return false;
    }
    *sum += (int32_t)(to - from);
    return true;
}

/* On x86 the count is a per-CPU variable. So is the run queue, which the task points to. */
static bool find_preempt_count(struct stap_session *session, struct stap_preempt_path *path)
{
    int32_t *offsets = path->offsets;
    path->length = ARCH_HOST == ARCH_X86_64 ? 3 : 1;
    if (ARCH_HOST != ARCH_X86_64)
        return step(session, "task_struct", "thread_info", offsets) &&
               step(session, "thread_info", "preempt_count", offsets);
    if (!per_cpu_distance(session, "__preempt_count", &offsets[2]) &&
        !(per_cpu_distance(session, "pcpu_hot", &offsets[2]) &&
          step(session, "pcpu_hot", "preempt_count", &offsets[2])))
        return false;
    return step(session, "task_struct", "se", &offsets[0]) &&
           step(session, "sched_entity", "cfs_rq", &offsets[0]) &&
           step(session, "cfs_rq", "rq", &offsets[1]);
}

static struct stap_preempt_path preempt_path(struct stap_arming *arming)
{
    if (!arming->sought_preempt_count &&
        !find_preempt_count(arming->plan->session, &arming->preempt_path)) {
        arming->preempt_path.length = 0;
        notice("this kernel does not tell when a CPU is in an interrupt, so hits in those that "
               "interrupt sonde are left out");
    }
    arming->sought_preempt_count = true;
    return arming->preempt_path;
}

static struct stap_fetch_program program_of(struct stap_arming *arming,
                                            const struct stap_hit_source *source)
{
    struct stap_fetch_program program = {
        .channel = &arming->channel,
        .audience = source->sees_us ? AUDIENCE_ALL : AUDIENCE_OTHERS,
        .outlet = source->kind == ORIGIN_EVENT ? OUTLET_SAMPLES : OUTLET_PLAIN,
        .tag = source->tag,
        .call_group = source_call_group(source),
        .passes = source->sampled};
    /* The kernel keeps the others to the tasks that hold their events. */
    if (arming->channel.has_targets && source->kind != ORIGIN_EVENT &&
        !source_is_in_user_code(source))
        program.audience = AUDIENCE_TARGET;
    if (program.audience == AUDIENCE_OTHERS && source_may_interrupt(source))
        program.preempt_path = preempt_path(arming);
    return program;
}

static struct error *run_at(struct stap_arming *arming, const ebpf_code *code,
                            const char *tracepoint)
{
    int program;
    TRY(channel_load(&arming->channel, code, BPF_PROG_TYPE_RAW_TRACEPOINT, &program));
    return channel_attach_raw(&arming->channel, program, tracepoint);
}

static struct error *follow_target(struct stap_arming *arming)
{
    uint32_t offset;
    AUTO_VEC ebpf_code on_fork = {0};
    AUTO_VEC ebpf_code on_exec = {0};
    TRY(kernel_offset_of("task_struct", "pid", &offset));
    program_for_fork(&arming->channel, (int32_t)offset, &on_fork);
    TRY(run_at(arming, &on_fork, "sched_process_fork"));
    program_for_exec(&arming->channel, &on_exec);
    return arming->plan->session->command ? run_at(arming, &on_exec, "sched_process_exec") : NULL;
}

static struct error *run_for(struct stap_arming *arming, const struct stap_hit_source *source,
                             const ebpf_code *code, const char *tracepoint)
{
    if (!source_sample_comes_first(source))
        return run_at(arming, code, tracepoint);
    struct stap_deferred deferred = {.tracepoint = tracepoint};
    TRY(channel_load(&arming->channel, code, BPF_PROG_TYPE_RAW_TRACEPOINT, &deferred.program));
    VEC_PUSH(&arming->deferred, deferred);
    return NULL;
}

/* Calls whose handlers read the same things share their code. */
static struct error *load_syscalls(struct stap_arming *arming, bool exits)
{
    struct stap_hit_source *const *sources = arming->plan->syscalls[exits];
    const struct stap_hit_source *some = NULL;
    AUTO_VEC VEC(const struct stap_layout *) layouts = {0};
    AUTO(map_deinit) struct map by_hash = {0};
    for (int number = 0; number <= ANY_SYSCALL; number++) {
        const struct stap_hit_source *source =
            sources[number] ? sources[number] : sources[ANY_SYSCALL];
        if (!source || !source->programmed)
            continue;
        uint64_t *body = map_at(&by_hash, layout_hash(&source->layout));
        if (!*body) {
            VEC_PUSH(&layouts, &source->layout);
            *body = layouts.count;
        }
        arming->channel.state->bodies[exits][number] = (uint16_t)*body;
        some = some && some->sampled ? some : source;
    }
    if (!some)
        return NULL;
    struct stap_fetch_program program = program_of(arming, some);
    program.tag = SYSCALL_TAG(exits);
    AUTO_VEC ebpf_code code = {0};
    program_for_syscalls(&program, exits, layouts.items, layouts.count, &code);
    return run_for(arming, some, &code, exits ? "sys_exit" : "sys_enter");
}

static struct error *load_source(struct stap_arming *arming, struct stap_hit_source *source)
{
    static const enum bpf_prog_type types[] = {[ORIGIN_MOMENT] = BPF_PROG_TYPE_RAW_TRACEPOINT,
                                               [ORIGIN_TIMER] = BPF_PROG_TYPE_PERF_EVENT,
                                               [ORIGIN_EVENT] = BPF_PROG_TYPE_PERF_EVENT,
                                               [ORIGIN_CODE] = BPF_PROG_TYPE_KPROBE};
    struct stap_fetch_program program = program_of(arming, source);
    AUTO_VEC ebpf_code code = {0};
    (source->kind == ORIGIN_MOMENT ? program_for_moment : program_for_hit)(&program,
                                                                           &source->layout, &code);
    if (source->kind != ORIGIN_TRACEPOINT)
        return channel_load(&arming->channel, &code, types[source->kind], &source->program);
    struct error *error = run_for(arming, source, &code, strchr(source->origin->event, ':') + 1);
    if (!error || error->code != ENOENT || source->layout.needs & NEEDS_PROGRAM)
        return error;
    /* It is one of tracefs's own events. */
    error_free(error);
    source->programmed = false;
    source->sampled = true;
    return NULL;
}

static bool is_bare_kprobe(const struct stap_hit_source *source)
{
    return source->kind == ORIGIN_CODE && source->event && !source->programmed &&
           !source_is_in_user_code(source);
}

/* A probe inside a function may be a breakpoint, whose samples on x86 all claim an interrupt. */
bool arming_needs_gate(const struct stap_arming *arming)
{
    if (ARCH_HOST != ARCH_X86_64 || !arming->plan->system_wide)
        return false;
    VEC_FOREACH (source, &arming->plan->sources)
        if (is_bare_kprobe(*source) && (*source)->site.address != (*source)->site.frame_entry)
            return !session_lacks_ebpf(arming->plan->session);
    return false;
}

/* The probes share events, so all of them get it but those that see us. */
static struct error *load_gate(struct stap_arming *arming)
{
    int gate = -1;
    VEC_FOREACH (source, &arming->plan->sources) {
        if (!is_bare_kprobe(*source) || (*source)->sees_us)
            continue;
        if (gate < 0) {
            struct stap_fetch_program program = program_of(arming, *source);
            AUTO_VEC ebpf_code code = {0};
            program_for_gate(&program, &code);
            TRY(channel_load(&arming->channel, &code, BPF_PROG_TYPE_KPROBE, &gate));
        }
        (*source)->program = gate;
    }
    return NULL;
}

struct error *arming_load_programs(struct stap_arming *arming)
{
    TRY(arming_needs_gate(arming) ? load_gate(arming) : NULL);
    if (arming->channel.has_targets)
        TRY(error_context(follow_target(arming), "cannot follow the target"));
    TRY(load_syscalls(arming, false));
    TRY(load_syscalls(arming, true));
    VEC_FOREACH (each, &arming->plan->sources) {
        struct stap_hit_source *source = *each;
        if (source->programmed && source->kind != ORIGIN_SYSCALL &&
            (source->kind != ORIGIN_CODE || source->event))
            TRY(error_context(load_source(arming, source), "%s", source->origin->name));
    }
    return NULL;
}

static struct error *attach_to_kprobe(struct stap_arming *arming,
                                      const struct stap_hit_source *source)
{
    struct stap_session *session = arming->plan->session;
    struct perf_event_attr attr = {.type = PERF_TYPE_TRACEPOINT};
    uint64_t id;
    TRY(session_tracefs(session));
    TRY(tracepoint_id(session->tracefs,
                      arena_printf(&session->arena, "%s:%s", arming->group, source->event), &id));
    attr.config = id;
    return channel_attach_event(&arming->channel, source->program, attr, 0, -1, false);
}

/* A probe has one list of programs for all of its events. When a task exits, newer kernels take off
 * that list the program of each event that the task had inherited. So it gets an event that none
 * inherits, of a task that has the probe anyway. */
static struct error *attach_to_probe(struct stap_arming *arming,
                                     const struct stap_hit_source *source,
                                     const struct counter_set *set)
{
    struct perf_event_attr attr = {.type = set->attr.type, .config = set->attr.config};
    struct error *error = NULL;
    VEC_FOREACH (counter, &set->counters) {
        error_free(error);
        error = channel_attach_event(&arming->channel, source->program, attr, counter->thread.tid,
                                     counter->cpu, false);
        if (!error || error->code != ESRCH)
            break;
    }
    return error;
}

static struct error *attach_to_set(struct stap_arming *arming, const struct stap_hit_source *source,
                                   const struct counter_set *set)
{
    if (source->kind == ORIGIN_CODE)
        return attach_to_probe(arming, source, set);
    VEC_FOREACH (counter, &set->counters)
        if (ioctl(counter->fd, PERF_EVENT_IOC_SET_BPF, source->program) < 0)
            return error_errno(errno, "cannot attach the program that fetches values");
    return NULL;
}

struct error *arming_attach_to_events(struct stap_arming *arming)
{
    const struct recording *recording = live_source(arming->live)->recording;
    for (uint32_t i = 0; i + 1 < recording->events.count; i++) {
        const struct counter_set *set = live_counter_set(arming->live, i);
        const struct stap_selected *selected = arming_selected(arming, i);
        const struct stap_hit_source *source = selected->source;
        if (!source && arming->channel.state)
            TRY(channel_connect(&arming->channel, arming->live, selected->outlet, set));
        else if (source && source->program >= 0)
            TRY(error_context(attach_to_set(arming, source, set), "%s", source->origin->name));
    }
    VEC_FOREACH (each, &arming->plan->sources) {
        const struct stap_hit_source *source = *each;
        if (source->kind == ORIGIN_CODE && source->program >= 0 && !source->sampled &&
            !source_is_in_user_code(source))
            TRY(error_context(attach_to_kprobe(arming, source), "%s", source->origin->name));
    }
    VEC_FOREACH (each, &arming->deferred)
        TRY(channel_attach_raw(&arming->channel, each->program, each->tracepoint));
    return NULL;
}

struct error *arming_start(struct stap_arming *arming)
{
    int cpu = live_target(arming->live)->online_cpus.items[0];
    if (arming->channel.state)
        arming->channel.state->enabled = true;
    VEC_FOREACH (source, &arming->plan->sources) {
        struct perf_event_attr clock = {.type = PERF_TYPE_SOFTWARE,
                                        .config = PERF_COUNT_SW_CPU_CLOCK,
                                        .sample_period = (*source)->origin->period_ns};
        if ((*source)->kind == ORIGIN_TIMER && (*source)->programmed)
            TRY(channel_attach_event(&arming->channel, (*source)->program, clock, -1, cpu, true));
    }
    return live_start(arming->live);
}

struct error *arming_fetch_moment(struct stap_arming *arming, struct stap_hit *hit)
{
    const struct stap_hit_source *source = arming->plan->moment;
    if (!source || !source->programmed)
        return NULL;
    hit->layout = &source->layout;
    LIBBPF_OPTS(bpf_test_run_opts, run);
    if (bpf_prog_test_run_opts(source->program, &run) != 0)
        return error_errno(errno, "cannot fetch what begin and end read, which needs Linux 5.10");
    hit->values = (struct tracepoint_bytes){
        arming->channel.state->moment + sizeof(struct stap_record_head), LAYOUT_LARGEST};
    return NULL;
}
