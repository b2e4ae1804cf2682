#include "trace/fields.h"

#include "base/text.h"
#include "event/signed_bits.h"
#include "probe/temporary.h"

#include <event-parse.h>

enum field_form {
    FORM_NUMBER,
    FORM_STRING,
    FORM_NUMBERS,
    FORM_STRINGS, /* an array of locations, as probes make for :string[N] */
};

struct field_layout {
    const struct tep_format_field *format;
    enum field_form form;
    size_t item_size;
    const struct tep_format_field *signed_bits; /* holds the width of a signed bit-field */
};

static bool is_number_size(size_t size)
{
    return size == 1 || size == 2 || size == 4 || size == 8;
}

static struct field_layout layout_of(const struct tep_format_field *format)
{
    const char *type = text_after(format->type, "__data_loc ");
    type = type ? type : text_after(format->type, "__rel_loc ");
    bool dynamic = format->flags & TEP_FIELD_IS_DYNAMIC;
    if (dynamic && format->size > 4)
        return (struct field_layout){.format = format, .form = FORM_STRINGS, .item_size = 4};
    if (!dynamic && !(format->flags & TEP_FIELD_IS_ARRAY) && is_number_size((size_t)format->size))
        return (struct field_layout){
            .format = format, .form = FORM_NUMBER, .item_size = (size_t)format->size};
    type = type ? type : format->type;
    if (text_after(type, "char[") || text_after(type, "const char[") || text_equals(type, "char"))
        return (struct field_layout){.format = format, .form = FORM_STRING, .item_size = 1};
    return (struct field_layout){.format = format,
                                 .form = FORM_NUMBERS,
                                 .item_size =
                                     is_number_size(format->elementsize) ? format->elementsize : 1};
}

/* Pointers, and whatever the event's own format prints in hexadecimal. */
static const struct number_style *style_of(const struct tep_format_field *format)
{
    const char *printed = format->event->print_fmt.format;
    size_t size = strlen(format->name);
    if (format->flags & TEP_FIELD_IS_POINTER)
        return &hex_style;
    for (const char *at = printed; at && (at = strstr(at, format->name)); at += size) {
        const char *rest = at + size + strspn(at + size, "=: {");
        if ((at == printed || at[-1] == ' ') && rest > at + size &&
            (text_after(rest, "0x") || text_after(rest, "%p") || text_after(rest, "%lx")))
            return &hex_style;
    }
    return NULL;
}

static bool is_plumbing(const char *name)
{
    return text_after(name, "__") || text_ends_with(name, SIGNED_BITS_SUFFIX) ||
           text_ends_with(name, PROBE_REAL_SUFFIX) || text_equals(name, PROBE_FIELD_SP) ||
           text_equals(name, PROBE_FIELD_SP_DELTA);
}

static void add_tracepoint_field(struct event_fields *fields, const struct tep_format_field *format)
{
    struct field_layout layout = layout_of(format);
    AUTO_FREE char *companion = xasprintf("%s" SIGNED_BITS_SUFFIX, format->name);
    layout.signed_bits = tep_find_field(format->event, companion);
    bool is_signed = format->flags & TEP_FIELD_IS_SIGNED || layout.signed_bits;
    enum value_kind number = is_signed ? VALUE_SIGNED : VALUE_UNSIGNED;
    AUTO_FREE char *real_mark = xasprintf("%s" PROBE_REAL_SUFFIX, format->name);
    number = tep_find_field(format->event, real_mark) ? VALUE_REAL : number;
    VEC_PUSH(&fields->layouts, layout);
    VEC_PUSH(&fields->type.fields,
             (struct hit_field){
                 .name = format->name,
                 .kind = layout.form == FORM_NUMBER ? number : VALUE_TEXT,
                 .style = style_of(format),
                 .size = (unsigned)layout.item_size,
                 /* The kernel takes a `char *` for the string that it points to. */
                 .in_kernel = layout.form == FORM_STRING ||
                              (layout.form == FORM_NUMBER && !layout.signed_bits &&
                               number != VALUE_REAL && !strstr(format->type, "char *")),
             });
}

bool samples_address(const struct perf_event_attr *attr)
{
    return attr->type == PERF_TYPE_BREAKPOINT || attr_is_page_fault(attr);
}

void event_fields_init(struct event_fields *fields, const char *name,
                       const struct recording_event *event)
{
    struct hit_type *type = &fields->type;
    type->name = name;
    type->shape = event->format ? HIT_TRACEPOINT : HIT_SAMPLE;
    if (event->format) {
        for (struct tep_format_field *each = event->format->format.fields; each; each = each->next)
            if (!is_plumbing(each->name))
                add_tracepoint_field(fields, each);
    } else {
        VEC_PUSH(&type->fields, (struct hit_field){"period", VALUE_UNSIGNED});
        VEC_PUSH(&type->fields, (struct hit_field){"ip", VALUE_UNSIGNED, &hex_style});
        if (samples_address(&event->attr.base))
            VEC_PUSH(&type->fields, (struct hit_field){"addr", VALUE_UNSIGNED, &hex_style});
    }
    VEC_EXTEND(&fields->values, type->fields.count);
    VEC_EXTEND(&fields->texts, type->fields.count);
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

static bool holds(const struct sample *sample, size_t offset, size_t size)
{
    return offset <= sample->raw_size && size <= sample->raw_size - offset;
}

uint64_t raw_number(const struct sample *sample, size_t offset, size_t size, bool is_signed)
{
    uint64_t number = 0;
    if (!holds(sample, offset, size))
        return 0;
    memcpy(&number, sample->raw + offset, size); /* both of our architectures are little-endian */
    size_t spare = 64 - 8 * size;
    return is_signed ? (uint64_t)((int64_t)(number << spare) >> spare) : number;
}

struct extent {
    size_t offset, size;
};

static struct extent locate(const struct sample *sample, const struct tep_format_field *format,
                            size_t index)
{
    size_t offset = (size_t)format->offset + 4 * index;
    if (!(format->flags & TEP_FIELD_IS_DYNAMIC))
        return (struct extent){offset, format->size
                                           ? (size_t)format->size
                                           : sample->raw_size - MIN(offset, sample->raw_size)};
    uint64_t location = raw_number(sample, offset, 4, false);
    size_t base = format->flags & TEP_FIELD_IS_RELATIVE ? offset + 4 : 0;
    return (struct extent){base + (location & 0xffff), location >> 16};
}

/* False if there is none: a probe's string of no bytes, not even a zero, could not be fetched. */
static bool append_string(struct out *text, const struct sample *sample, struct extent extent)
{
    if (!extent.size || !holds(sample, extent.offset, extent.size))
        return false;
    const char *start = (const char *)sample->raw + extent.offset;
    out_bytes(text, start, strnlen(start, extent.size));
    return true;
}

static struct value read_number(const struct sample *sample, const struct field_layout *layout,
                                const struct hit_field *field, size_t offset)
{
    bool is_signed = layout->format->flags & TEP_FIELD_IS_SIGNED;
    if (!holds(sample, offset, layout->item_size))
        return (struct value){0};
    if (field->kind == VALUE_REAL)
        return real_value(raw_number(sample, offset, layout->item_size, false), layout->item_size);
    if (layout->signed_bits) {
        uint64_t spare = -raw_number(sample, (size_t)layout->signed_bits->offset, 1, false) % 64;
        return signed_value(
            (int64_t)(raw_number(sample, offset, layout->item_size, false) << spare) >> spare);
    }
    return (struct value){.kind = is_signed ? VALUE_SIGNED : VALUE_UNSIGNED,
                          .number = raw_number(sample, offset, layout->item_size, is_signed),
                          .style = field->style};
}

static struct value read_field(const struct sample *sample, const struct field_layout *layout,
                               const struct hit_field *field, struct out *text)
{
    if (layout->form == FORM_NUMBER)
        return read_number(sample, layout, field, (size_t)layout->format->offset);
    text->length = 0;
    struct extent extent = locate(sample, layout->format, 0);
    if (layout->form == FORM_STRING)
        return text_value(append_string(text, sample, extent) ? out_peek(text) : NULL);
    size_t size = layout->form == FORM_STRINGS ? (size_t)layout->format->size : extent.size;
    out_char(text, '{');
    for (size_t i = 0; i < size / layout->item_size; i++) {
        out_string(text, i ? "," : "");
        if (layout->form == FORM_NUMBERS) {
            struct value item =
                read_number(sample, layout, field, extent.offset + i * layout->item_size);
            out_value(text, &item, false);
        } else if (!append_string(text, sample, locate(sample, layout->format, i))) {
            out_char(text, '?');
        }
    }
    out_char(text, '}');
    return text_value(out_peek(text));
}

const struct value *event_fields_read(struct event_fields *fields, const struct sample *sample)
{
    const uint64_t plain[] = {sample->period, sample->ip, sample->addr};
    for (size_t i = 0; i < fields->type.fields.count; i++) {
        const struct hit_field *field = &fields->type.fields.items[i];
        fields->values.items[i] =
            fields->type.shape == HIT_SAMPLE
                ? unsigned_value(plain[i], field->style)
                : read_field(sample, &fields->layouts.items[i], field, &fields->texts.items[i]);
    }
    return fields->values.items;
}
