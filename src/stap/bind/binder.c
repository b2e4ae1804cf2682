#include "stap/arithmetic.h"
#include "stap/bind/objects.h"
#include "stap/fetch/symbols.h"

#include <sys/utsname.h>

const struct hit_term *binder_term(struct hit_terms *terms, const struct stap_read *read)
{
    switch (read->kind) {
    case STAP_READ_NUMBER:
        return term_leaf(terms, TERM_NUMBER, read->constant.number);
    case STAP_READ_STRING:
        return term_text(terms, read->constant.string);
    case STAP_READ_UNARY:
        return term_make(terms, (struct hit_term){.kind = TERM_UNARY,
                                                  .op = read->op,
                                                  .a = binder_term(terms, read->operands[0])});
    case STAP_READ_BINARY:
        return term_binary(terms, binder_term(terms, read->operands[0]), read->op,
                           binder_term(terms, read->operands[1]));
    default:
        return ((const struct stap_binding *)read->data)->term;
    }
}

struct error *binder_check_program(const struct stap_binder *binder)
{
    struct stap_session *session = binder->session;
    const struct stap_site_origin *origin = binder->origin;
    if (session->recording)
        return error_new("a recording does not hold this: it has only what was recorded with each "
                         "hit\n-L lists those values");
    if (origin->kind == ORIGIN_TASK)
        return error_new("this cannot be read as a task begins or ends\n"
                         "probe kernel.trace(\"sched_process_exec\") or (\"sched_process_exit\")");
    if (origin->is_input)
        return error_new("the system cannot be read as input arrives\nread it in a timer");
    if (origin->kind == ORIGIN_TIMER && (origin->jitter_ns || session->target_only))
        return error_new("%s cannot read the system at its own moment\nuse timer.profile",
                         origin->jitter_ns ? "a randomized timer" : "with --target-only, a timer");
    const struct error *lacking = session_lacks_ebpf(session);
    return lacking ? error_new("this is fetched by eBPF: %s", lacking->message) : NULL;
}

/* See capture/bpf/user_memory.h. Trying would risk the machine. */
static bool interrupts_may_read_users(void)
{
    struct utsname system;
    return uname(&system) == 0 &&
           (strverscmp(system.release, "5.19") < 0 || strverscmp(system.release, "6.4") >= 0);
}

static bool has_late_address(const struct hit_term *term)
{
    if (!term || !(term->needs & NEEDS_HANDLER))
        return false;
    return term->kind >= TERM_LOAD || has_late_address(term->a) || has_late_address(term->b);
}

static struct error *check_recorded(const struct recording_event *event,
                                    const struct hit_term *term)
{
    uint64_t type = event->attr.base.sample_type;
    if (term->kind == TERM_CPU && !(type & PERF_SAMPLE_CPU))
        return error_new("%s was recorded without its CPU\nrecord it with --sample-cpu",
                         event->name);
    if (term->needs & (NEEDS_KERNEL_STACK | NEEDS_USER_STACK) &&
        !(type & (PERF_SAMPLE_CALLCHAIN | PERF_SAMPLE_STACK_USER | PERF_SAMPLE_BRANCH_STACK)))
        return error_new("%s was recorded without stacks\nrecord it with -g", event->name);
    return NULL;
}

static struct error *check_needs(const struct stap_binder *binder, const struct hit_term *term)
{
    const struct stap_site_origin *origin = binder->origin;
    unsigned needs = term->needs | (term->kind == TERM_ENTRY ? term->a->needs : 0);
    bool has_registers = origin->kind == ORIGIN_CODE || origin->kind == ORIGIN_EVENT;
    if (needs & NEEDS_REGISTERS && !has_registers)
        return error_new("this kind of probe has no registers");
    if (needs & NEEDS_PROGRAM || (needs & NEEDS_REGISTERS && origin->kind == ORIGIN_EVENT))
        TRY(binder_check_program(binder));
    if (has_late_address(term))
        return error_new("the address depends on a value that only the handler has, such as an "
                         "event's field, so memory cannot be read there at the hit's moment");
    if (needs & NEEDS_SAMPLE && origin->kind <= ORIGIN_TASK)
        return error_new("this kind of probe has no place in the code, and so no stack");
    bool interrupts = origin->kind == ORIGIN_EVENT || origin->kind == ORIGIN_TIMER;
    if (needs & NEEDS_USER_MEMORY && interrupts && !interrupts_may_read_users())
        return error_new("reading a user's memory in an interrupt can hang Linux 5.19 to 6.3");
    if (needs & NEEDS_ENTRY && !origin->is_return)
        return error_new("only a .return probe has an entry");
    if (needs & NEEDS_ENTRY && origin->kind != ORIGIN_CODE && origin->kind != ORIGIN_SYSCALL &&
        !origin->recorded_entry)
        return error_new("the entries of these calls were not recorded");
    const struct recording_event *event =
        origin->recorded ? origin->recorded : origin->recorded_syscall;
    return event ? check_recorded(event, term->kind == TERM_ENTRY ? term->a : term) : NULL;
}

static struct error *bind_counter(struct stap_binder *binder, const char *name,
                                  struct stap_binding *binding)
{
    const struct stap_session *session = binder->session;
    struct nearest_name nearest = {.wanted = name};
    for (size_t i = 0; i < session->counters.count; i++) {
        nearest_offer(&nearest, session->counters.items[i]->counter);
        if (text_equals(session->counters.items[i]->counter, name)) {
            binding->term = term_leaf(binder->terms, TERM_COUNTER, (int64_t)i);
            return binder->origin->kind > ORIGIN_TASK
                       ? NULL
                       : error_new("@perf reads the counter of a hit's thread, and this has none");
        }
    }
    return error_hint(nearest_hint(&nearest, error_new("there is no counter '%s'", name)),
                      "define it first, as in: probe perf.sw.page_faults.counter(\"%s\") {}", name);
}

static struct error *bind_member(struct stap_binder *binder, const struct stap_read *read,
                                 struct stap_binding *binding)
{
    const struct stap_binding *base = read->operands[0]->data;
    if (!base || !base->image)
        return error_new(
            "the type of this value is not known\nwrite @cast(VALUE, \"TYPE\")->MEMBER");
    const char *name = read->operands[0]->name;
    return object_bind(binder, object_of_term(binder, name ? name : "the value", base), read,
                       binding);
}

static struct error *bind_any(struct stap_binder *binder, const struct stap_read *read,
                              struct stap_binding *binding)
{
    switch (read->kind) {
    case STAP_READ_VARIABLE:
        return variable_bind(binder, read, binding);
    case STAP_READ_CAST:
        return cast_bind(binder, read, binding);
    case STAP_READ_MEMBER:
        return bind_member(binder, read, binding);
    case STAP_READ_COUNTER:
        return bind_counter(binder, read->name, binding);
    case STAP_READ_ENTRY:
        if (read->operands[0]->data)
            *binding = *(const struct stap_binding *)read->operands[0]->data;
        binding->term = term_on_entry(binder->terms, binder_term(binder->terms, read->operands[0]));
        return NULL;
    default:
        return builtin_term(binder, read, &binding->term);
    }
}

static const struct hit_term *term_of(const struct stap_read *read)
{
    return ((const struct stap_binding *)read->data)->term;
}

static bool get_value(const struct stap_read *read, struct stap_hit *hit,
                      struct stap_runtime *runtime, union stap_value *value)
{
    return LIKELY(hit_evaluate(hit, term_of(read), value)) || stap_fail(runtime, "%s", hit->fault);
}

/* For texts that may be longer than a string. */
static bool get_cut_text(const struct stap_read *read, struct stap_hit *hit,
                         struct stap_runtime *runtime, union stap_value *value)
{
    if (!get_value(read, hit, runtime, value))
        return false;
    value->string = stap_string(runtime, value->string, strlen(value->string));
    return true;
}

static bool get_user_address(const struct stap_read *read, struct stap_hit *hit,
                             struct stap_runtime *runtime, union stap_value *value)
{
    if (!get_value(read, hit, runtime, value))
        return false;
    symbols_take(hit, (uint64_t)value->number);
    return true;
}

/* The fp_ functions take a double. */
static bool get_widened(const struct stap_read *read, struct stap_hit *hit,
                        struct stap_runtime *runtime, union stap_value *value)
{
    if (!get_value(read, hit, runtime, value))
        return false;
    value->number = stap_widen_float(value->number);
    return true;
}

/* 0 for what is not a floating-point number. */
static uint64_t float_size(const struct stap_binding *binding)
{
    if (!binding->image || binding->is_address)
        return 0;
    struct ctype_shape shape = ctype_shape(binding->image, binding->type);
    return shape.kind == CTYPE_FLOAT ? shape.size : 0;
}

static stap_getter *getter_for(const struct stap_read *read, const struct stap_binding *binding)
{
    const struct hit_term *term = binding->term;
    if (float_size(binding) == sizeof(float))
        return get_widened;
    if (read->kind == STAP_READ_CALL && text_equals(read->builtin->name, "uaddr"))
        return get_user_address;
    bool fits = term->kind == TERM_COMM || term->kind == TERM_STRING || term->kind == TERM_BYTES;
    return term_is_text(term) && !fits ? get_cut_text : get_value;
}

struct error *binder_bind(struct stap_session *session, struct stap_site_origin *origin,
                          struct stap_read *read)
{
    struct stap_binder binder = {.session = session, .terms = &session->terms, .origin = origin};
    struct stap_binding binding = {0};
    TRY(bind_any(&binder, read, &binding));
    TRY(check_needs(&binder, binding.term));
    if (float_size(&binding) > sizeof(double))
        return error_new("this number is wider than a double, which is the most that a long holds");
    read->data = arena_copy(&session->arena, &binding, sizeof binding);
    read->get = getter_for(read, &binding);
    if (binding.term->kind == TERM_TEXT) {
        read->kind = STAP_READ_STRING;
        read->constant.string = binding.term->text;
    } else if (binding.term->kind == TERM_NUMBER && !binding.image) {
        read->kind = STAP_READ_NUMBER;
        read->constant.number = binding.term->number;
    }
    return NULL;
}
