#include "query/timed_calls.h"

#include "base/text.h"
#include "tracepoint/field.h"

struct error *timed_event_init(struct timed_event *event, const struct recording_event *recorded)
{
    const struct hit_type *own = &event->fields->type;
    event->type = (struct hit_type){
        .name = own->name, .shape = HIT_CALL, .filter = own->filter, .lacks_cpu = own->lacks_cpu};
    VEC_FOREACH (field, &own->fields)
        VEC_PUSH(&event->type.fields, *field);
    if (event->match.field) {
        const struct hit_field *field = hit_type_field(own, event->match.field);
        if (!field)
            return error_usage("%s has no field '%s' to match by", own->name, event->match.field);
        event->match_index = (size_t)(field - own->fields.items);
    }
    if (event->match.scope)
        return NULL;
    const struct tracepoint_format *format = recorded->format;
    event->sp = tracepoint_field_find(format, PROBE_FIELD_SP);
    event->sp_delta = tracepoint_field_find(format, PROBE_FIELD_SP_DELTA);
    event->goroutine = tracepoint_field_find(format, PROBE_FIELD_GOROUTINE);
    event->stack_top = tracepoint_field_find(format, PROBE_FIELD_STACK_TOP);
    event->callee = tracepoint_field_find(format, PROBE_FIELD_CALLEE);
    event->exit = tracepoint_field_find(format, PROBE_FIELD_EXIT);
    event->caller = tracepoint_field_find(format, PROBE_FIELD_CALLER);
    if (!event->sp || !event->sp_delta)
        return error_new("%s lacks the fields that pair calls", recorded->name);
    return NULL;
}

void timed_event_deinit(struct timed_event *event)
{
    VEC_FREE(&event->type.fields);
    VEC_FREE(&event->exit_names);
}

void timed_event_add_exit(struct timed_event *entry, const struct timed_event *exit,
                          struct arena *arena)
{
    VEC_FOREACH (field, &exit->fields->type.fields) {
        bool is_known = exit->match.field && text_equals(field->name, exit->match.field) &&
                        hit_type_field(&entry->type, field->name);
        VEC_FOREACH (name, &entry->exit_names)
            is_known |= text_equals(*name, field->name);
        if (is_known)
            continue;
        struct hit_field added = *field;
        if (hit_type_field(&entry->type, field->name))
            added.name = arena_printf(arena, "end_%s", field->name);
        VEC_PUSH(&entry->type.fields, added);
        VEC_PUSH(&entry->exit_names, field->name);
    }
}

static uint64_t number_in(const struct sample *sample, const struct tracepoint_field *field)
{
    return field ? tracepoint_field_number(field, sample_raw(sample)) : 0;
}

static void read_call_edge(const struct timed_event *event, const struct sample *sample,
                           struct call_edge *edge)
{
    uint64_t place = number_in(sample, event->sp) + number_in(sample, event->sp_delta);
    /* Go moves a stack when it grows, but a frame keeps its distance from the top. */
    uint64_t top = number_in(sample, event->stack_top);
    if (top)
        place = hash_u64(number_in(sample, event->goroutine)) + (top - place);
    edge->owner = call_owner(SPAN_NONE, sample->pid);
    edge->key =
        place ^ hash_u64(key_pair(event->function, (uint32_t)number_in(sample, event->callee)));
    edge->ip = sample->ip;
    edge->exit = (unsigned)number_in(sample, event->exit);
    edge->caller = number_in(sample, event->caller);
}

bool timed_event_edge(const struct timed_event *event, const struct sample *sample,
                      const struct value *values, struct call_edge *edge)
{
    *edge = (struct call_edge){.time = sample->time, .nests = event->match.nests};
    enum span_scope scope = event->match.scope;
    if (!scope) {
        read_call_edge(event, sample, edge);
        return true;
    }
    const int32_t ids[] = {[SPAN_THREAD] = sample->tid,
                           [SPAN_PROCESS] = sample->pid,
                           [SPAN_CPU] = sample->cpu,
                           [SPAN_ANYWHERE] = 0};
    /* Every CPU's idle thread has the id 0. */
    edge->owner = scope == SPAN_THREAD && !sample->tid ? call_owner(SPAN_CPU, sample->cpu)
                                                       : call_owner(scope, ids[scope]);
    edge->key = hash_u64(key_pair(event->function, 0));
    if (!event->match.field)
        return true;
    const struct value *shared = &values[event->match_index];
    edge->key ^= shared->kind == VALUE_TEXT ? hash_text(shared->text) : shared->number;
    return shared->kind != VALUE_ABSENT;
}

void timed_call_describe(const struct open_call *call, const struct timed_event *exit,
                         const struct value *exit_values, value_vec *scratch, struct hit *hit)
{
    const struct timed_event *entry = call->source;
    hit->type = &entry->type;
    hit->values = call->arguments.items;
    if (!entry->exit_names.count)
        return;
    scratch->count = 0;
    VEC_FOREACH (argument, &call->arguments)
        VEC_PUSH(scratch, *argument);
    const struct hit_type *type = &exit->fields->type;
    VEC_FOREACH (name, &entry->exit_names) {
        const struct hit_field *field = hit_type_field(type, *name);
        VEC_PUSH(scratch, field ? exit_values[field - type->fields.items] : (struct value){0});
    }
    hit->values = scratch->items;
}
