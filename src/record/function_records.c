#include "record/function_records.h"

#include "binary/source/function_record.h"
#include "perfdata/sample.h"
#include "record/name_records.h"

void function_records_deinit(struct function_records *functions)
{
    map_deinit(&functions->written);
}

void function_records_restart(struct function_records *functions)
{
    map_clear(&functions->written);
    functions->notes_written = 0;
}

static void flush(struct out *body, struct out *records)
{
    if (body->length)
        name_records_put(records, body);
    body->length = 0;
}

static struct out *room_for_entry(struct out *body, struct out *records)
{
    if (body->length > NAMES_PIECE_SIZE)
        flush(body, records);
    if (!body->length)
        function_record_begin(body);
    return body;
}

/* The records are not decoded: a word that only looks like a frame at worst has a name written. */
void function_records_write(struct function_records *functions, const void *others, size_t size,
                            struct out *records)
{
    struct function_table *table = functions->table;
    if (!table)
        return;
    if (functions->epoch != function_table_epoch(table))
        map_clear(&functions->written);
    functions->epoch = function_table_epoch(table);
    AUTO(out_deinit) struct out body = {0};
    for (struct runtime_note note; function_table_note(table, functions->notes_written, &note);
         functions->notes_written++)
        function_record_put_note(room_for_entry(&body, records), &note);
    const record_word *words = others;
    size_t count = function_table_count(table) ? size / sizeof *words : 0;
    for (size_t i = 0; i < count; i++) {
        uint64_t address = source_address_function(words[i]);
        if (!is_source_address(address) || map_get(&functions->written, address))
            continue;
        const struct known_function *function = function_table_find(table, address);
        if (!function)
            continue;
        *map_at(&functions->written, address) = 1;
        function_record_put(room_for_entry(&body, records), function);
    }
    flush(&body, records);
}
