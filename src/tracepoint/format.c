#include "tracepoint/format.h"

#include "base/text.h"
#include "tracepoint/companions.h"

#include <ctype.h>

enum {
    NUMBER_MAX = UINT16_MAX /* of an offset, a size or a length: no record is longer */
};

static size_t word_length(const char *text)
{
    size_t size = 0;
    while (isalpha((uint8_t)text[size]) || text[size] == '_' ||
           (size && isdigit((uint8_t)text[size])))
        size++;
    return size;
}

static size_t number_after(const char *line, const char *label)
{
    const char *found = strstr(line, label);
    return found ? MIN(strtoul(found + strlen(label), NULL, 10), NUMBER_MAX) : 0;
}

/* Splits "TYPE NAME" or "__data_loc TYPE[] NAME", and returns the name. The type is given single
 * spaces, and one at its end. */
static const char *split_declaration(const char *text, struct out *type)
{
    for (size_t length; (length = word_length(text += strspn(text, " ")));) {
        const char *next = text + length;
        /* A probe's array of strings is "__data_loc char[][2] NAME". */
        bool brackets =
            type->length && text_after(next, "[]") && next[strspn(next, "[]0123456789")] == ' ';
        next += brackets ? strcspn(next, " ") + 1 : strspn(next, " *");
        if (!word_length(next))
            break;
        out_bytes(type, text, length);
        out_string(type, brackets ? "[] " : " ");
        out_string(type, memchr(text, '*', (size_t)(next - text)) ? "* " : "");
        text = next;
    }
    return text;
}

/* Of an array whose length is not stated. */
static size_t element_size(const char *type)
{
    static const struct {
        const char *name;
        size_t size;
    } sizes[] = {{"char", 1}, {"u8", 1},  {"s8", 1},  {"u16", 2}, {"s16", 2},
                 {"u32", 4},  {"s32", 4}, {"u64", 8}, {"s64", 8}};
    const char *last = memrchr(type, ' ', strlen(type) - 1);
    last = last ? last + 1 : type;
    for (size_t i = 0; i < COUNT_OF(sizes); i++) {
        const char *rest = text_after(last, sizes[i].name);
        if (rest && (*rest == ' ' || *rest == '['))
            return sizes[i].size;
    }
    return 0;
}

/* `length` is what follows the "[" after the name. An expression there is the length of an array
 * of bytes. */
static size_t item_size(const struct tracepoint_field *field, const char *type, const char *length,
                        size_t long_size)
{
    if (!field->is_array && !field->is_dynamic)
        return field->size;
    char *end = NULL;
    size_t count = length ? strtoul(length, &end, 10) : 0;
    if (length && (*end != ']' || count > NUMBER_MAX))
        count = field->size;
    if (count)
        return field->size / count;
    if (field->is_dynamic || element_size(type))
        return element_size(type);
    if (field->is_bytes)
        return 1;
    return strstr(type, "long") ? long_size : 0;
}

static enum tracepoint_field_form form_of(const struct tracepoint_field *field, const char *type)
{
    if (field->is_dynamic && field->size > sizeof(uint32_t))
        return TRACEPOINT_STRINGS;
    if (!field->is_dynamic && !field->is_array && is_number_size(field->size))
        return TRACEPOINT_NUMBER;
    type = field->is_dynamic ? strchr(type, ' ') + 1 : type;
    type += field->is_array && text_after(type, "const ") ? strlen("const ") : 0;
    bool is_text = text_equals(type, "char ") || text_equals(type, "char[] ");
    return is_text ? TRACEPOINT_STRING : TRACEPOINT_NUMBERS;
}

/* Whether the print format has "NAME=0x" or the like. */
static bool is_printed_in_hex(const char *name, const char *print)
{
    size_t size = strlen(name);
    print += *print == '"';
    for (const char *at = print; (at = strstr(at, name)); at += size) {
        const char *rest = at + size + strspn(at + size, "=: {");
        if ((at == print || at[-1] == ' ') && rest > at + size &&
            (text_after(rest, "0x") || text_after(rest, "%p") || text_after(rest, "%lx")))
            return true;
    }
    return false;
}

/* `line` is what follows "field:". */
static bool parse_field(const struct tracepoint_format *format, const char *line,
                        struct arena *arena, struct tracepoint_field *field)
{
    AUTO(out_deinit) struct out words = {0};
    const char *name = split_declaration(line, &words), *type = out_peek(&words);
    const char *after = name + word_length(name) + strspn(name + word_length(name), " ");
    if (!*type || (*after != '[' && *after != ';'))
        return false;
    *field = (struct tracepoint_field){
        .name = arena_copy(arena, name, word_length(name)),
        .offset = number_after(line, "\toffset:"),
        .size = number_after(line, "\tsize:"),
        .is_signed = number_after(line, "\tsigned:"),
        .is_pointer = strchr(type, '*'),
        .big_endian = format->machine->big_endian,
        .is_array = *after == '[' || strchr(type, '['),
        .is_dynamic = text_after(type, "__data_loc ") || text_after(type, "__rel_loc "),
        .is_relative = text_after(type, "__rel_loc "),
    };
    field->is_bytes =
        field->is_array && (strstr(type, "char") || strstr(type, "u8") || strstr(type, "s8"));
    field->item_size =
        item_size(field, type, *after == '[' ? after + 1 : NULL, format->machine->long_size);
    field->form = form_of(field, type);
    field->kind = field->is_signed ? VALUE_SIGNED : VALUE_UNSIGNED;
    if (field->form != TRACEPOINT_NUMBER)
        field->kind = VALUE_TEXT;
    if (field->is_pointer || is_printed_in_hex(field->name, format->print))
        field->style = &hex_style;
    /* The kernel takes a `char *` for the string that it points to. */
    field->in_kernel = field->form == TRACEPOINT_STRING ||
                       (field->form == TRACEPOINT_NUMBER && !strstr(type, "char *"));
    return true;
}

struct tracepoint_format *tracepoint_format_parse(const char *system, const char *text,
                                                  const struct tracepoint_machine *machine,
                                                  struct arena *arena)
{
    const char *name = text_after(text, "name: "), *id = strstr(text, "\nID: ");
    if (!name || !id)
        return NULL;
    const char *print = strstr(text, "\nprint fmt: ");
    struct tracepoint_format *format = ARENA_NEW(arena, struct tracepoint_format);
    format->name = arena_printf(arena, "%s:%.*s", system, (int)strcspn(name, "\n"), name);
    format->id = strtoul(id + strlen("\nID: "), NULL, 10);
    format->print = arena_strdup(arena, print ? print + strlen("\nprint fmt: ") : "");
    format->machine = machine;

    AUTO_FREE char *lines = xstrndup(text, print ? (size_t)(print - text) : strlen(text));
    AUTO_VEC VEC(struct tracepoint_field) all = {0};
    bool common = true; /* up to the first empty line */
    for (char *rest = lines, *line; (line = strsep(&rest, "\n"));) {
        const char *declaration = text_after(line, "\tfield:");
        struct tracepoint_field field;
        common &= *line != 0;
        if (declaration && parse_field(format, declaration, arena, &field)) {
            VEC_PUSH(&all, field);
            format->common.count += common;
        }
    }
    if (!all.count)
        return format;
    format->common.items = arena_copy(arena, all.items, all.count * sizeof *all.items);
    format->fields.items = format->common.items + format->common.count;
    format->fields.count = all.count - format->common.count;
    companions_attach(format, arena);
    return format;
}

const struct tracepoint_field *tracepoint_field_find(const struct tracepoint_format *format,
                                                     const char *name)
{
    for (size_t i = 0; i < format->common.count + format->fields.count; i++)
        if (text_equals(format->common.items[i].name, name))
            return &format->common.items[i];
    return NULL;
}
