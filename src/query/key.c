#include "query/key.h"

#include "base/text.h"

#include <strings.h>

static const struct common_key {
    const char *name;
    enum key_kind kind;
} common_keys[] = {
    {"comm", KEY_COMM},         {"pid", KEY_PID},       {"tid", KEY_TID},
    {"cpu", KEY_CPU},           {"event", KEY_EVENT},   {"sym", KEY_SYM},
    {"dso", KEY_DSO},           {"stack", KEY_STACK},   {"srcline", KEY_SRCLINE},
    {"duration", KEY_DURATION}, {"syscall", KEY_EVENT}, {"symbol", KEY_SYM},
    {"common_pid", KEY_TID},    {"path", KEY_PATH},
};

void key_reader_deinit(struct key_reader *reader)
{
    out_deinit(&reader->text);
    VEC_FREE(&reader->functions);
}

struct query_key key_named(const char *name, bool field_first)
{
    struct query_key key = {.name = name,
                            .field = name + (*name == '$'),
                            .kind = KEY_FIELD,
                            .field_first = field_first};
    for (const char *at = name; *at; at++)
        if (*at == '.' || *at == '>')
            key.field = at + 1;
    for (size_t i = 0; i < COUNT_OF(common_keys); i++)
        if (strcasecmp(name, common_keys[i].name) == 0)
            key.kind = common_keys[i].kind;
    key.field_first |= key.kind == KEY_PATH;
    return key;
}

const struct hit_field *key_field(const struct query_key *key, const struct hit_type *type)
{
    return key->kind == KEY_FIELD || key->field_first ? hit_type_field(type, key->field) : NULL;
}

enum value_kind key_value_kind(const struct query_key *key, const struct hit_type *type)
{
    const struct hit_field *field = key_field(key, type);
    if (field)
        return field->kind;
    switch (key->kind) {
    case KEY_FIELD:
        return VALUE_ABSENT;
    case KEY_DURATION:
        return type->shape >= HIT_CALL ? VALUE_UNSIGNED : VALUE_ABSENT;
    case KEY_PATH:
        return type->has_path ? VALUE_TEXT : VALUE_ABSENT;
    case KEY_CPU:
        return type->lacks_cpu ? VALUE_ABSENT : VALUE_SIGNED;
    case KEY_PID:
    case KEY_TID:
        return VALUE_SIGNED;
    case KEY_STACK:
        return VALUE_STACK;
    default:
        return VALUE_TEXT;
    }
}

static struct error *unknown_key(const struct query_key *key, const hit_type_vec *types)
{
    enum {
        MOST_TYPES_LISTED = 4
    };
    if (key->kind == KEY_CPU)
        return error_new("the samples do not say which CPU they were on; record with --sample-cpu");
    struct error *error = error_usage("no event has a field '%s'", key->name);
    struct nearest_name nearest = {.wanted = key->field};
    VEC_FOREACH (type, types) {
        AUTO(out_deinit) struct out names = {0};
        VEC_FOREACH (field, &(*type)->fields) {
            nearest_offer(&nearest, field->name);
            out_printf(&names, "%s%s", names.length ? ", " : "", field->name);
        }
        if (types->count <= MOST_TYPES_LISTED)
            error = error_hint(error, "%s has %s", (*type)->name,
                               names.length ? out_peek(&names) : "no fields");
    }
    for (size_t i = 0; i < COUNT_OF(common_keys); i++)
        nearest_offer(&nearest, common_keys[i].name);
    error = error_hint(error, "all have comm, pid, tid, cpu, event, sym, dso, srcline and stack");
    if (key->kind == KEY_DURATION)
        return error_hint(error, "only system calls and the calls of --latency have a duration");
    if (key->kind == KEY_PATH)
        return error_hint(error, "only system calls that take a descriptor or a file have a path");
    if (*key->name == '$')
        return error_hint(error,
                          "name the result where it is traced, as in --latency 'FUNC $retval'");
    return nearest_hint(&nearest, error);
}

struct error *key_check(const struct query_key *key, const hit_type_vec *types, bool number)
{
    bool known = false, real = false;
    VEC_FOREACH (type, types) {
        enum value_kind kind = key_value_kind(key, *type);
        if (number ? kind_is_number(kind) : kind != VALUE_ABSENT)
            return NULL;
        known |= kind != VALUE_ABSENT;
        real |= kind == VALUE_REAL;
    }
    if (real)
        return error_usage("'%s' is not a whole number; count its values with --by", key->name);
    return known ? error_usage("'%s' is not a number", key->name) : unknown_key(key, types);
}

static struct value read_source_line(struct key_reader *reader, const struct code_location *place)
{
    const struct code_frame *frame = location_frames(reader->locations, place)->frames;
    reader->text.length = 0;
    if (frame->file) {
        out_string(&reader->text, path_basename(frame->file));
        out_char(&reader->text, ':');
        out_unsigned(&reader->text, frame->line, 0);
    } else {
        out_string(&reader->text, function_name(frame->function));
    }
    return text_value(out_peek(&reader->text));
}

static struct value read_stack(struct key_reader *reader, const location_vec *places)
{
    reader->functions.count = 0;
    VEC_FOREACH (place, places) {
        const struct frame_list *list = location_frames(reader->locations, *place);
        for (size_t i = 0; i < list->count; i++)
            VEC_PUSH(&reader->functions, list->frames[i].function);
    }
    return (struct value){
        .kind = VALUE_STACK, .number = reader->functions.count, .stack = reader->functions.items};
}

static struct value read_place(struct key_reader *reader, enum key_kind kind,
                               const location_vec *places)
{
    if (!places->count)
        return (struct value){0};
    if (kind == KEY_STACK)
        return read_stack(reader, places);
    if (kind == KEY_SRCLINE)
        return read_source_line(reader, places->items[0]);
    const struct code_function *function = location_function(reader->locations, places->items[0]);
    return text_value(kind == KEY_SYM ? function_name(function) : function_binary_name(function));
}

struct value key_read(struct key_reader *reader, const struct query_key *key, const struct hit *hit)
{
    const struct hit_field *field = key_field(key, hit->type);
    if (field)
        return hit->values[field - hit->type->fields.items];
    switch (key->kind) {
    case KEY_FIELD:
        return (struct value){0};
    case KEY_COMM:
        reader->text.length = 0;
        return text_value(task_name(&hit->task, out_reserve(&reader->text, TASK_NAME_SIZE)));
    case KEY_PID:
        return signed_value(hit->task.pid);
    case KEY_TID:
        return signed_value(hit->task.tid);
    case KEY_CPU:
        return hit->cpu < 0 ? (struct value){0} : signed_value(hit->cpu);
    case KEY_PATH:
        return text_value(hit->path);
    case KEY_EVENT:
        return text_value(hit->type->name);
    case KEY_DURATION:
        return hit->duration == NO_DURATION ? (struct value){0}
                                            : unsigned_value(hit->duration, NULL);
    default:
        return read_place(reader, key->kind, hit->places);
    }
}
