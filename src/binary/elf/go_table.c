#include "binary/elf/go_table.h"

#include "binary/elf/elf_symbols.h"

#define MAGIC_1_16 0xfffffffa
#define MAGIC_1_18 0xfffffff0
#define MAGIC_1_20 0xfffffff1

static struct cursor from(struct cursor table, uint64_t offset)
{
    cursor_bytes(&table, offset);
    return table;
}

/* The header's field is filled in by the loader in a PIE, and since Go 1.26 not at all. */
static uint64_t find_text(const struct elf_file *file, uint64_t field_address)
{
    struct elf_relocation entry;
    if (elf_relocation_at(file, field_address, &entry))
        return (uint64_t)entry.addend;
    /* The module data starts with the table's address, six slices and three words. */
    struct cursor module = elf_file_read(file, ".go.module");
    cursor_array(&module, 22, file->is_64 ? 8 : 4);
    uint64_t text = elf_file_word(file, &module);
    const struct elf_section *section = elf_file_section(file, ".text");
    return text || !section ? text : section->address;
}

struct go_table go_table_of(const struct elf_file *file)
{
    const struct elf_section *section = elf_file_section(file, ".gopclntab");
    section = section ? section : elf_file_section(file, ".data.rel.ro.gopclntab");
    struct cursor whole = elf_file_contents(file, section), header = whole;
    uint32_t magic = cursor_u32(&header);
    if (!section || (magic != MAGIC_1_16 && magic != MAGIC_1_18 && magic != MAGIC_1_20))
        return (struct go_table){0};
    cursor_u16(&header);
    struct go_table table = {.file = file, .quantum = cursor_u8(&header)};
    table.field_size = cursor_u8(&header);
    uint64_t count = elf_file_word(file, &header);
    elf_file_word(file, &header);
    if (magic != MAGIC_1_16) {
        uint64_t field_address = section->address + (uint64_t)(header.at - whole.at);
        table.field_size = 4;
        table.text = elf_file_word(file, &header);
        table.text = table.text ? table.text : find_text(file, field_address);
    }
    struct cursor *parts[] = {&table.names, &table.units, &table.files, &table.values,
                              &table.functions};
    for (size_t i = 0; i < COUNT_OF(parts); i++)
        *parts[i] = from(whole, elf_file_word(file, &header));
    table.count = MIN(count, cursor_left(&table.functions) / 8);
    return table;
}

static uint64_t field(const struct go_table *table, uint64_t index)
{
    struct cursor in = from(table->functions, index * table->field_size);
    return table->field_size == 8 ? cursor_u64(&in) : cursor_u32(&in);
}

/* `record` is left at the field after the function's name. */
static struct symbol read_entry(const struct go_table *table, uint64_t index, struct cursor *record)
{
    *record = from(table->functions, field(table, 2 * index + 1) + table->field_size);
    struct cursor name = from(table->names, cursor_u32(record));
    return (struct symbol){.start = table->text + field(table, 2 * index),
                           .end = table->text + field(table, 2 * index + 2),
                           .raw_name = cursor_string(&name)};
}

struct symbol go_table_entry(const struct go_table *table, uint64_t index)
{
    struct cursor record;
    return read_entry(table, index, &record);
}

static bool find(const struct go_table *table, uint64_t address, struct symbol *function,
                 struct cursor *record)
{
    uint64_t low = 0, high = table->count;
    while (low < high) {
        uint64_t middle = (low + high) / 2;
        if (table->text + field(table, 2 * middle) <= address)
            low = middle + 1;
        else
            high = middle;
    }
    if (!low)
        return false;
    *function = read_entry(table, low - 1, record);
    return address < function->end && *function->raw_name;
}

bool go_table_function(const struct go_table *table, uint64_t address, struct symbol *function)
{
    struct cursor record;
    return find(table, address, function, &record);
}

uint64_t go_table_argument_size(const struct go_table *table, uint64_t address)
{
    struct symbol function;
    struct cursor record;
    return find(table, address, &function, &record) ? cursor_u32(&record) : 0;
}

/* Steps through pairs of a zig-zag change of value and a distance. -1 if they end too soon. */
static int32_t value_at(const struct go_table *table, uint32_t offset, uint64_t distance)
{
    struct cursor in = from(table->values, offset);
    uint32_t value = UINT32_MAX;
    for (uint64_t covered = 0; offset && cursor_left(&in);) {
        uint32_t change = (uint32_t)cursor_uleb128(&in);
        if (!change && covered)
            break;
        value += change & 1 ? ~(change >> 1) : change >> 1;
        covered += cursor_uleb128(&in) * table->quantum;
        if (distance < covered)
            return (int32_t)value;
    }
    return -1;
}

bool go_table_line(const struct go_table *table, uint64_t address, struct source_frame *frame)
{
    struct symbol function;
    struct cursor record;
    if (!find(table, address, &function, &record))
        return false;
    cursor_bytes(&record, 12); /* arguments, deferred return, stack sizes */
    int32_t file = value_at(table, cursor_u32(&record), address - function.start);
    int32_t line = value_at(table, cursor_u32(&record), address - function.start);
    cursor_u32(&record);
    if (file < 0 || line <= 0)
        return false;
    struct cursor slot = from(table->units, ((uint64_t)cursor_u32(&record) + (uint64_t)file) * 4);
    struct cursor name = from(table->files, cursor_u32(&slot));
    *frame = (struct source_frame){
        .raw_name = NULL, .file = cursor_string(&name), .line = (unsigned)line};
    return !slot.overrun && !name.overrun;
}
