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

/* In a PIE a pointer is the loader's to fill in, and some linkers leave it 0. */
static uint64_t pointer_at(const struct elf_file *file, uint64_t address)
{
    struct cursor in = elf_file_bytes_at(file, address);
    uint64_t pointer = elf_file_word(file, &in);
    struct elf_relocation entry;
    return !pointer && elf_relocation_at(file, address, &entry) ? (uint64_t)entry.addend : pointer;
}

/* Since Go 1.26 only the module data has it, after the table's address, six slices and 3 words. */
static uint64_t find_text(const struct elf_file *file, uint64_t field_address)
{
    uint64_t text = pointer_at(file, field_address);
    const struct elf_section *module = elf_file_section(file, ".go.module");
    if (!text && module)
        text = pointer_at(file, module->address + UINT64_C(22) * (file->is_64 ? 8 : 4));
    return text;
}

static bool starts_table(const struct elf_file *file, struct cursor in)
{
    uint32_t magic = cursor_u32(&in);
    if ((magic != MAGIC_1_16 && magic != MAGIC_1_18 && magic != MAGIC_1_20) || cursor_u16(&in))
        return false;
    uint8_t quantum = cursor_u8(&in);
    if (!quantum || quantum > 4 || cursor_u8(&in) != (file->is_64 ? 8 : 4))
        return false;
    uint64_t count = elf_file_word(file, &in);
    return count && count < cursor_left(&in) / 8;
}

/* An external linker merges a PIE's table into its other relocated data. */
static bool find_table(const struct elf_file *file, struct cursor *table, uint64_t *address)
{
    static const char *const names[] = {".gopclntab", ".data.rel.ro.gopclntab", ".data.rel.ro"};
    if (!elf_file_section(file, ".go.buildinfo") && !elf_file_section(file, names[0]))
        return false;
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        const struct elf_section *section = elf_file_section(file, names[i]);
        *table = elf_file_contents(file, section);
        for (uint64_t at = 0; cursor_left(table); at += 4, cursor_u32(table)) {
            *address = section->address + at;
            if (starts_table(file, *table))
                return true;
        }
    }
    return false;
}

struct go_table go_table_of(const struct elf_file *file)
{
    struct cursor whole;
    uint64_t address;
    if (!find_table(file, &whole, &address))
        return (struct go_table){0};
    struct cursor header = whole;
    uint32_t magic = cursor_u32(&header);
    cursor_u16(&header);
    struct go_table table = {.file = file, .quantum = cursor_u8(&header)};
    table.field_size = cursor_u8(&header);
    uint64_t count = elf_file_word(file, &header);
    elf_file_word(file, &header);
    if (magic != MAGIC_1_16) {
        table.field_size = 4;
        table.has_register_abi = true;
        table.text = find_text(file, address + (uint64_t)(header.at - whole.at));
        elf_file_word(file, &header);
        if (!table.text) /* a guess would give every function another's name */
            return (struct go_table){0};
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
