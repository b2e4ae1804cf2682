#include "stap/probes/plan.h"

#include "probe/call_fields.h"
#include "probe/entries/entries.h"
#include "probe/resolve.h"
#include "probe/sites/exits.h"
#include "probe/spec/pattern.h"
#include "stap/bind/objects.h"
#include "stap/fetch/pt_regs.h"

#include <errno.h>

enum {
    MOST_SOURCES = 20000
};

void plan_deinit(struct stap_plan *plan)
{
    VEC_FOREACH (source, &plan->sources) {
        VEC_FREE(&(*source)->actions);
        layout_deinit(&(*source)->layout);
        free(*source);
    }
    VEC_FREE(&plan->sources);
    map_deinit(&plan->by_key);
}

/* `identity` tells it from the others of its kind and direction. */
static struct stap_hit_source *source_for(struct stap_plan *plan,
                                          const struct stap_site_origin *origin, bool is_return,
                                          uint64_t identity)
{
    uint64_t key = hash_u64(identity) + origin->kind * 2 + is_return;
    struct stap_hit_source *source = map_get_pointer(&plan->by_key, key);
    if (source)
        return source;
    source = NEW(struct stap_hit_source);
    *source = (struct stap_hit_source){.tag = (uint32_t)plan->sources.count,
                                       .kind = origin->kind,
                                       .origin = origin,
                                       .is_return = is_return,
                                       .site = origin->entry,
                                       .recorded = origin->recorded,
                                       .program = -1};
    VEC_PUSH(&plan->sources, source);
    map_set_pointer(&plan->by_key, key, source);
    return source;
}

static const struct hit_term *term_of(struct stap_plan *plan, const struct stap_read *read)
{
    return binder_term(&plan->session->terms, read);
}

static unsigned needs_of(struct stap_plan *plan, const struct stap_handler *handler)
{
    unsigned needs = 0;
    VEC_FOREACH (read, &handler->reads)
        needs |= term_of(plan, *read)->needs;
    return needs;
}

static const struct stap_site_origin *origin_of(struct stap_plan *plan,
                                                const struct stap_handler *handler)
{
    return handler->site->data ? handler->site->data : &plan->session->moment;
}

static void add_action(struct stap_plan *plan, struct stap_hit_source *source,
                       const struct stap_handler *handler)
{
    VEC_PUSH(&source->actions,
             (struct stap_action){.handler = handler,
                                  .origin = origin_of(plan, handler),
                                  .needs_entry = needs_of(plan, handler) & NEEDS_ENTRY});
    VEC_FOREACH (read, &handler->reads)
        layout_add(&source->layout, term_of(plan, *read));
}

static void open_syscall(struct stap_plan *plan, const struct stap_site_origin *origin,
                         bool is_return)
{
    struct stap_hit_source *source = source_for(plan, origin, is_return, (uint64_t)origin->syscall);
    struct hit_terms *terms = &plan->session->terms;
    source->syscall = origin->syscall;
    plan->syscalls[is_return][origin->syscall] = source;
    layout_add(&source->layout, term_leaf(terms, TERM_SYSCALL_NUMBER, 0));
    if (is_return) /* it tells a new task's return from its parent's */
        layout_add(&source->layout, term_leaf(terms, TERM_SYSCALL_RESULT, 0));
}

static bool covers(int syscall, int other)
{
    return syscall == other || syscall == ANY_SYSCALL;
}

static void add_to_syscalls(struct stap_plan *plan, const struct stap_handler *handler)
{
    const struct stap_site_origin *origin = handler->site->data;
    for (int number = 0; number <= ANY_SYSCALL; number++)
        if (covers(origin->syscall, number) && plan->syscalls[origin->is_return][number])
            add_action(plan, plan->syscalls[origin->is_return][number], handler);
}

static void pair_syscalls(struct stap_plan *plan)
{
    for (int number = 0; number <= ANY_SYSCALL; number++) {
        struct stap_hit_source *exit = plan->syscalls[1][number];
        struct stap_hit_source *entry = plan->syscalls[0][number];
        exit = exit ? exit : plan->syscalls[1][ANY_SYSCALL];
        entry = entry ? entry : plan->syscalls[0][ANY_SYSCALL];
        if (exit && exit->layout.to_save.count) {
            exit->entry = entry;
            layout_serve_return(&entry->layout, &exit->layout);
        }
    }
}

static uint64_t code_identity(const struct stap_site_origin *origin, uint64_t exit)
{
    /* An entry that cannot move is one hit with the statements there, and so keeps its order. */
    bool stays = origin->site.address == origin->entry.address &&
                 origin->entry.address == origin->entry.frame_entry;
    const uint64_t parts[] = {(uintptr_t)origin->image, origin->entry.address, exit,
                              hash_text(origin->function), stays ? POINT_LINE : origin->point_kind};
    return hash_bytes(parts, sizeof parts);
}

static bool reads_result(struct stap_plan *plan, const struct stap_handler *handler)
{
    return needs_of(plan, handler) & NEEDS_REGISTERS;
}

static struct error *add_returns(struct stap_plan *plan, const struct stap_handler *handler)
{
    struct stap_site_origin *origin = handler->site->data;
    AUTO_VEC site_vec exits = {0};
    struct error *error =
        exits_for_return(origin->image, &origin->entry, reads_result(plan, handler), &exits);
    if (error && error->code == ENOEXEC && origin->dispensable) {
        notice("left out %s: %.*s", origin->name, (int)strcspn(error->message, "\n"),
               error->message);
        error_free(STEAL(error));
    }
    TRY(error);
    VEC_FOREACH (exit, &exits) {
        struct stap_hit_source *source =
            source_for(plan, origin, true, code_identity(origin, exit->address + exit->kind));
        source->site = *exit;
        add_action(plan, source, handler);
        if (source->layout.to_save.count)
            source->entry = source_for(plan, origin, false, code_identity(origin, 0));
    }
    return NULL;
}

static struct error *add_handler(struct stap_plan *plan, const struct stap_handler *handler)
{
    const struct stap_site_origin *origin = origin_of(plan, handler);
    uint64_t identity = 0;
    if (origin->counter)
        return NULL;
    if (origin->kind == ORIGIN_SYSCALL) {
        add_to_syscalls(plan, handler);
        return NULL;
    }
    if (origin->kind == ORIGIN_CODE && origin->is_return)
        return add_returns(plan, handler);
    if (origin->recorded)
        identity = origin->recorded->index;
    else if (origin->kind == ORIGIN_CODE)
        identity = code_identity(origin, 0);
    else if (origin->kind == ORIGIN_TIMER)
        identity = origin->jitter_ns ? (uintptr_t)origin : 2 * origin->period_ns + origin->is_input;
    else if (origin->event)
        identity = hash_text(origin->event);
    else
        identity = origin->is_thread;
    struct stap_hit_source *source = source_for(plan, origin, origin->is_return, identity);
    add_action(plan, source, handler);
    if (origin->recorded_entry && source->layout.to_save.count) {
        source->entry = source_for(plan, origin, false, origin->recorded_entry->index);
        source->entry->recorded = origin->recorded_entry;
    }
    if (origin->kind == ORIGIN_MOMENT)
        plan->moment = source;
    return NULL;
}

static bool reads_registers(const struct stap_layout *layout)
{
    VEC_FOREACH (slot, &layout->slots)
        if (slot->term->kind == TERM_REGISTER && slot->term->number != WORD_IP)
            return true;
    return false;
}

/* A call is known by its thread and its stack pointer on entry. */
static struct error *add_frame(struct stap_plan *plan, struct stap_hit_source *source)
{
    struct stap_site_origin origin = *source->origin;
    struct stap_binder binder = {
        .session = plan->session, .terms = &plan->session->terms, .origin = &origin};
    AUTO_VEC probe_field_vec fields = {0};
    TRY(call_fields_add(origin.image, &origin.entry, &source->site, &fields));
    const struct hit_term *parts[4] = {0}; /* sp, its distance, the goroutine and its stack's top */
    for (size_t i = 0; i < MIN(fields.count, COUNT_OF(parts)); i++)
        TRY(object_parse_fetch(&binder, fields.items[i].fetch, &parts[i]));
    const struct hit_term *frame = term_binary(binder.terms, parts[0], STAP_ADD, parts[1]);
    if (parts[3]) {
        /* A goroutine's stack moves, and so does the goroutine from one thread to another. */
        frame = term_binary(binder.terms, parts[3], STAP_SUBTRACT, frame);
        frame = term_binary(binder.terms, term_with(binder.terms, frame, STAP_SHIFT_LEFT, 40),
                            STAP_BIT_XOR, parts[2]);
        source->layout.frame_spans_threads = true;
    }
    source->layout.frame = frame;
    layout_add(&source->layout, frame);
    return NULL;
}

static struct error *settle_code(struct stap_plan *plan, struct stap_hit_source *source)
{
    const struct stap_site_origin *origin = source->origin;
    if (!source->is_return && origin->point_kind == POINT_ENTRY)
        probe_adjust_entry(origin->image, &source->site, reads_registers(&source->layout));
    return source->entry || source->layout.saved.count ? add_frame(plan, source) : NULL;
}

/* These are about another task than the one that runs, or fire in interrupts, which a program
 * cannot tell on a kernel without BTF. */
static bool concerns_others(const struct stap_site_origin *origin)
{
    static const char *const patterns[] = {
        "sched:*", "irq*:*", "timer:*", "net:*", "napi:*", "skb:*", "tcp:*", "block:*_complete",
        /* The functions that the families of probe points stand on. */
        "finish_task_switch*", "sched*_tick", "bio_endio", "tcp_v[46]_rcv", "ip*_rcv_core*",
        "ip_local_deliver", "ip6_input", "ip_forward", "ip6_forward", "ip_output", "ip6_output"};
    if (origin->kind == ORIGIN_CODE && origin->image->kind == IMAGE_USER)
        return false;
    for (size_t i = 0; i < COUNT_OF(patterns); i++)
        if (glob_matches(patterns[i],
                         origin->kind == ORIGIN_CODE ? origin->function : origin->event))
            return true;
    return false;
}

/* A program serves a tracepoint or a system call even if it fetches nothing: it costs a hit less
 * than a sample does, and the kernel lets go of it at once. */
static void choose_means(struct stap_plan *plan, struct stap_hit_source *source)
{
    struct stap_session *session = plan->session;
    unsigned needs = source->layout.needs;
    if (session->recording) {
        source->sampled = source->kind > ORIGIN_TASK;
        return;
    }
    source->programmed =
        needs & NEEDS_PROGRAM || (needs & NEEDS_REGISTERS && source->kind == ORIGIN_EVENT);
    if (source->kind == ORIGIN_SYSCALL)
        source->programmed = !session_lacks_ebpf(session);
    if (source->kind == ORIGIN_TRACEPOINT)
        source->programmed |= !(needs & NEEDS_SAMPLE) && !session_lacks_ebpf(session);
    if (source->kind == ORIGIN_TRACEPOINT || source->kind == ORIGIN_CODE)
        source->sees_us = concerns_others(source->origin);
    source->sees_us |= source->kind <= ORIGIN_TIMER;
    bool is_joined = needs & NEEDS_SAMPLE && source->kind != ORIGIN_EVENT;
    source->sampled = source->kind > ORIGIN_TASK && (!source->programmed || is_joined);
}

static bool reaches_all_tasks(const struct stap_hit_source *source)
{
    if (source->kind == ORIGIN_TIMER)
        return source->programmed;
    VEC_FOREACH (action, &source->actions)
        if (!action->origin->of_process)
            return source->kind != ORIGIN_MOMENT;
    return false;
}

static struct error *choose_scope(struct stap_plan *plan)
{
    const struct stap_session *session = plan->session;
    bool has_target = session->command || session->options->pid;
    VEC_FOREACH (source, &plan->sources) {
        plan->needs |= (*source)->layout.needs;
        plan->has_events |= (*source)->kind > ORIGIN_TIMER ||
                            ((*source)->kind == ORIGIN_TIMER && (*source)->programmed);
        plan->system_wide |= !session->target_only && reaches_all_tasks(*source);
    }
    if (session->recording || !plan->has_events || has_target)
        return NULL;
    plan->system_wide = true;
    if (!session->target_only)
        return NULL;
    return error_usage(session->options->target_only
                           ? "--target-only needs a target: give -c or -x"
                           : "without root, probes see only a target: give -c or -x");
}

struct error *plan_init(struct stap_plan *plan, struct stap_session *session,
                        const stap_handler_vec *handlers)
{
    *plan = (struct stap_plan){.session = session};
    VEC_FOREACH (handler, handlers) {
        const struct stap_site_origin *origin = origin_of(plan, *handler);
        if (origin->kind != ORIGIN_SYSCALL)
            continue;
        open_syscall(plan, origin, origin->is_return);
        if (needs_of(plan, *handler) & NEEDS_ENTRY)
            open_syscall(plan, origin, false);
    }
    VEC_FOREACH (handler, handlers)
        TRY(error_context(add_handler(plan, *handler), "%s", (*handler)->site->name));
    if (plan->sources.count > MOST_SOURCES)
        return error_new("the script has %zu sites, and the limit is %d\nnarrow its wildcards",
                         plan->sources.count, MOST_SOURCES);
    pair_syscalls(plan);
    VEC_FOREACH (source, &plan->sources)
        if ((*source)->entry && (*source)->kind != ORIGIN_SYSCALL)
            layout_serve_return(&(*source)->entry->layout, &(*source)->layout);
    VEC_FOREACH (each, &plan->sources) {
        struct stap_hit_source *source = *each;
        struct error *error = source->kind == ORIGIN_CODE ? settle_code(plan, source) : NULL;
        TRY(error_context(error ? error : layout_check(&source->layout), "%s",
                          source->origin->name));
        choose_means(plan, source);
    }
    return choose_scope(plan);
}
