#include "binary/source/function_record.h"

#include "base/cursor.h"

#define MARK "SONDEFUN"

enum {
    MARK_SIZE = sizeof MARK - 1,
    ENTRY_FUNCTION = 1,
    ENTRY_NOTE = 2,
};

void function_record_begin(struct out *out)
{
    out_string(out, MARK);
}

static void put_text(struct out *out, const char *text)
{
    out_bytes(out, text, strlen(text) + 1);
}

static void put_entry(struct out *out, uint64_t kind, const struct out *fields)
{
    out_uleb128(out, kind);
    out_uleb128(out, fields->length);
    out_bytes(out, fields->data, fields->length);
}

void function_record_put(struct out *out, const struct known_function *function)
{
    AUTO(out_deinit) struct out fields = {0};
    out_uleb128(&fields, function->symbol.start);
    out_uleb128(&fields, function->first_line);
    put_text(&fields, function->runtime);
    put_text(&fields, function->symbol.raw_name);
    put_text(&fields, function->file ? function->file : "");
    put_entry(out, ENTRY_FUNCTION, &fields);
}

void function_record_put_note(struct out *out, const struct runtime_note *note)
{
    AUTO(out_deinit) struct out fields = {0};
    put_text(&fields, note->runtime);
    put_text(&fields, note->problem);
    put_text(&fields, note->remedy);
    put_entry(out, ENTRY_NOTE, &fields);
}

bool function_record_starts(const void *body, size_t size)
{
    return size >= MARK_SIZE && memcmp(body, MARK, MARK_SIZE) == 0;
}

static bool read_function(struct function_table *table, struct cursor *fields)
{
    uint64_t address = cursor_uleb128(fields), first_line = cursor_uleb128(fields);
    const char *runtime = cursor_string(fields);
    struct source_function function = {.name = cursor_string(fields)};
    function.file = cursor_string(fields);
    function.first_line = first_line < SOURCE_LINE_LIMIT ? (uint32_t)first_line : 0;
    if (fields->overrun || !is_source_address(address) || source_address_line(address))
        return false;
    function_table_put(table, address, runtime, &function);
    return true;
}

static bool read_note(struct function_table *table, struct cursor *fields)
{
    struct runtime_note note = {.runtime = cursor_string(fields)};
    note.problem = cursor_string(fields);
    note.remedy = cursor_string(fields);
    if (!fields->overrun)
        function_table_add_note(table, &note);
    return !fields->overrun;
}

void function_record_read(struct function_table *table, const void *body, size_t size)
{
    if (!function_record_starts(body, size))
        return;
    struct cursor cursor = cursor_over(body, size, NULL, 0);
    cursor_bytes(&cursor, MARK_SIZE);
    for (uint64_t kind; (kind = cursor_uleb128(&cursor));) {
        struct cursor fields = cursor_take(&cursor, cursor_uleb128(&cursor));
        if ((kind == ENTRY_FUNCTION && !read_function(table, &fields)) ||
            (kind == ENTRY_NOTE && !read_note(table, &fields)))
            return;
    }
}
