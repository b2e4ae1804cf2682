#include "query/event_fields.h"

#include "base/text.h"
#include "event/probe_fields.h"

static bool is_plumbing(const struct tracepoint_field *field)
{
    const char *name = field->name;
    return field->is_companion || text_after(name, "__") || text_equals(name, PROBE_FIELD_SP) ||
           text_equals(name, PROBE_FIELD_SP_DELTA);
}

static void add_tracepoint_field(struct event_fields *fields, const struct tracepoint_field *field)
{
    VEC_PUSH(&fields->layouts, field);
    VEC_PUSH(&fields->type.fields,
             (struct hit_field){.name = field->name,
                                .kind = field->is_symbol ? VALUE_TEXT : field->kind,
                                .style = field->style,
                                .size = (unsigned)field->item_size,
                                .in_kernel = field->in_kernel && !field->is_symbol});
}

bool attr_has_data_address(const struct perf_event_attr *attr)
{
    return attr->type == PERF_TYPE_BREAKPOINT || attr_is_page_fault(attr);
}

void event_fields_init(struct event_fields *fields, const char *name,
                       const struct recording_event *event)
{
    struct hit_type *type = &fields->type;
    type->name = name;
    type->shape = event->format ? HIT_TRACEPOINT : HIT_SAMPLE;
    type->lacks_cpu = !(event->attr.base.sample_type & PERF_SAMPLE_CPU);
    if (event->format) {
        VEC_FOREACH (each, &event->format->fields)
            if (!is_plumbing(each))
                add_tracepoint_field(fields, each);
    } else {
        VEC_PUSH(&type->fields, (struct hit_field){.name = "period", .kind = VALUE_UNSIGNED});
        VEC_PUSH(&type->fields,
                 (struct hit_field){.name = "ip", .kind = VALUE_UNSIGNED, .style = &hex_style});
        if (attr_has_data_address(&event->attr.base))
            VEC_PUSH(
                &type->fields,
                (struct hit_field){.name = "addr", .kind = VALUE_UNSIGNED, .style = &hex_style});
    }
    VEC_EXTEND(&fields->values, type->fields.count);
    VEC_EXTEND(&fields->texts, type->fields.count);
}

void event_fields_add_fault(struct event_fields *fields)
{
    static const struct hit_field more[] = {
        {.name = "code", .kind = VALUE_TEXT},
        {.name = "mapping", .kind = VALUE_TEXT},
        {.name = "offset", .kind = VALUE_UNSIGNED, .style = &hex_style},
        {.name = "executable", .kind = VALUE_UNSIGNED}};
    BUG_UNLESS(fields->type.fields.count == FAULT_CODE);
    fields->type.is_fault = true;
    for (size_t i = 0; i < COUNT_OF(more); i++)
        VEC_PUSH(&fields->type.fields, more[i]);
    VEC_EXTEND(&fields->values, COUNT_OF(more));
    VEC_EXTEND(&fields->texts, COUNT_OF(more));
}

void event_fields_deinit(struct event_fields *fields)
{
    VEC_FOREACH (text, &fields->texts)
        out_deinit(text);
    VEC_FREE(&fields->texts);
    VEC_FREE(&fields->values);
    VEC_FREE(&fields->layouts);
    VEC_FREE(&fields->type.fields);
}

static struct value symbol_value(uint64_t address, struct sample_resolver *resolver,
                                 struct out *text)
{
    uint64_t offset;
    const char *name = resolver_symbol(resolver, address, &offset);
    text->length = 0;
    out_string(text, name ? name : "");
    if (!name || offset) {
        out_string(text, name ? "+0x" : "0x");
        out_hex(text, name ? offset : address, 0);
    }
    return composite_value(out_peek(text));
}

static struct value read_field(const struct tracepoint_field *field, const struct sample *sample,
                               struct sample_resolver *resolver, struct out *text)
{
    struct value value = tracepoint_field_value(field, sample_raw(sample), text);
    if (!field->is_symbol || value.kind == VALUE_ABSENT)
        return value;
    return symbol_value(value.number, resolver, text);
}

static void read_fault(struct event_fields *fields, const struct sample *sample,
                       struct sample_resolver *resolver)
{
    struct value *values = fields->values.items;
    values[FAULT_CODE] = symbol_value(sample->ip, resolver, &fields->texts.items[FAULT_CODE]);
    /* Not resolver_address(), which would keep a location for every page that was touched. */
    const struct task_view *view = resolver_view(resolver);
    const struct mapping *mapping =
        view->space ? space_find(view->space, sample->addr, view->moment, &(struct space_hint){0})
                    : NULL;
    values[FAULT_MAPPING] = values[FAULT_OFFSET] = values[FAULT_IS_EXECUTABLE] = (struct value){0};
    if (!mapping)
        return;
    bool has_offsets = mapping->kind == BINARY_FILE || mapping->kind == BINARY_VDSO;
    values[FAULT_MAPPING] = text_value(binary_path(mapping->binary));
    values[FAULT_OFFSET] =
        unsigned_value(sample->addr - (has_offsets ? mapping->bias : 0), &hex_style);
    values[FAULT_IS_EXECUTABLE] = unsigned_value(
        mapping->is_code || mapping->kind == BINARY_JIT || mapping->kind == BINARY_VDSO, NULL);
}

const struct value *event_fields_read(struct event_fields *fields, const struct sample *sample,
                                      struct sample_resolver *resolver)
{
    const uint64_t plain[] = {sample->period, sample->ip, sample->addr};
    size_t count = fields->type.is_fault ? FAULT_CODE : fields->type.fields.count;
    for (size_t i = 0; i < count; i++) {
        const struct hit_field *field = &fields->type.fields.items[i];
        fields->values.items[i] =
            fields->type.shape == HIT_SAMPLE
                ? unsigned_value(plain[i], field->style)
                : read_field(fields->layouts.items[i], sample, resolver, &fields->texts.items[i]);
    }
    if (fields->type.is_fault)
        read_fault(fields, sample, resolver);
    return fields->values.items;
}
