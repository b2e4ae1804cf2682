#include "runtime/hotspot/vm_structs.h"

#include "base/text.h"
#include "binary/elf/elf_symbols.h"

enum {
    MOST_TABLE_BYTES = 256 << 10
};

static const struct {
    const char *name, *older;
    bool is_optional, is_size;
} wanted[VM_FIELD_COUNT] = {
#define FIELD(id, new_name, old_name) [id] = {.name = (new_name), .older = (old_name)},
#define OPTIONAL(id, new_name, old_name)                                                           \
    [id] = {.name = (new_name), .older = (old_name), .is_optional = true},
#define SIZE(id, type) [id] = {.name = (type), .is_size = true},
#include "runtime/hotspot/vm_fields.def"
};

/* The tables leave out the encoding of debug information and the shape of frames, which were
 * checked for these. */
bool vm_is_known_version(const struct vm_structs *vm)
{
    unsigned version = vm->version;
    return version == 11 || version == 17 || (version >= 20 && version <= 25);
}

static uint64_t number_at(struct cursor object, uint64_t offset, unsigned width)
{
    uint64_t value = 0;
    cursor_bytes(&object, offset);
    const void *member = cursor_bytes(&object, width);
    if (member)
        memcpy(&value, member, width);
    return value;
}

uint64_t vm_get(const struct vm_structs *vm, struct cursor object, enum vm_field field)
{
    return number_at(object, vm->places[field].at, vm->places[field].width);
}

static uint64_t read_number(const struct vm_structs *vm, uint64_t address, unsigned width)
{
    uint64_t value = 0;
    return runtime_read(vm->process, address, &value, width) ? value : 0;
}

uint64_t vm_read(const struct vm_structs *vm, uint64_t object, enum vm_field field)
{
    return read_number(vm, object + vm->places[field].at, vm->places[field].width);
}

uint64_t vm_read_word(const struct vm_structs *vm, uint64_t address)
{
    return read_number(vm, address, sizeof(uint64_t));
}

struct cursor vm_read_object(const struct vm_structs *vm, uint64_t address, struct vm_object *room)
{
    size_t size = address ? runtime_read_some(vm->process, address, room, sizeof *room) : 0;
    return cursor_over(room->bytes, size, NULL, 0);
}

uint8_t *vm_copy(const struct vm_structs *vm, uint64_t address, uint64_t size)
{
    if (size > VM_LARGEST_COPY)
        return NULL;
    AUTO_FREE uint8_t *bytes = xmalloc(size + 1);
    return runtime_read(vm->process, address, bytes, size) ? STEAL(bytes) : NULL;
}

/* Most strings are constants, which the file has too. */
static const char *constant_string(const struct vm_structs *vm, uint64_t address)
{
    struct cursor bytes =
        elf_file_bytes_at(binary_elf(vm->process->binary), address - vm->process->load_bias);
    return cursor_string(&bytes);
}

const char *vm_read_string(const struct vm_structs *vm, uint64_t address, struct vm_object *room)
{
    struct cursor bytes = vm_read_object(vm, address, room);
    room->bytes[MIN(cursor_left(&bytes), sizeof *room - 1)] = 0;
    return (const char *)room->bytes;
}

/* The value of the exported variable gHotSpotVM`name`. */
static uint64_t exported(const struct vm_structs *vm, const char *name)
{
    struct elf_symbols symbols = elf_symbols_of(binary_elf(vm->process->binary), SHT_DYNSYM);
    for (size_t i = 0; i < symbols.count; i++) {
        struct elf_symbol symbol = elf_symbols_get(&symbols, i);
        if (text_equals_nullable(text_after(symbol.name, "gHotSpotVM"), name))
            return vm_read_word(vm, symbol.address + vm->process->load_bias);
    }
    return 0;
}

struct vm_table {
    uint8_t *bytes;
    struct cursor entries;
    uint64_t stride, name; /* of an entry, and where it has its type's name */
};

static void vm_table_deinit(struct vm_table *table)
{
    free(table->bytes);
}

static void vm_table_read(const struct vm_structs *vm, uint64_t address, struct vm_table *table)
{
    table->bytes = xmalloc(MOST_TABLE_BYTES);
    size_t size = runtime_read_some(vm->process, address, table->bytes, MOST_TABLE_BYTES);
    table->entries = cursor_over(table->bytes, size, NULL, 0);
}

/* Gives the next entry and its type's name, or NULL at the end. */
static const char *vm_table_next(const struct vm_structs *vm, const struct vm_table *table,
                                 struct cursor *rest, struct cursor *entry)
{
    *entry = cursor_take(rest, table->stride);
    uint64_t name = number_at(*entry, table->name, sizeof name);
    return name ? constant_string(vm, name) : NULL;
}

struct vm_types {
    struct vm_table table;
    uint64_t size; /* where an entry has it */
};

static uint64_t size_of(const struct vm_structs *vm, const struct vm_types *types, const char *name)
{
    if (text_ends_with(name, "*"))
        return sizeof(uint64_t);
    if (text_ends_with(name, " char")) /* with qualifiers */
        return 1;
    struct cursor rest = types->table.entries, entry;
    for (const char *type; (type = vm_table_next(vm, &types->table, &rest, &entry));)
        if (text_equals(type, name))
            return number_at(entry, types->size, sizeof(uint64_t));
    return 0;
}

static bool is_named(const char *qualified, const char *type, const char *member)
{
    const char *rest = qualified ? text_after(qualified, type) : NULL;
    return rest && text_equals_nullable(text_after(rest, "::"), member);
}

static void read_members(struct vm_structs *vm, const struct vm_types *types)
{
    AUTO(vm_table_deinit)
    struct vm_table table = {.stride = exported(vm, "StructEntryArrayStride"),
                             .name = exported(vm, "StructEntryTypeNameOffset")};
    uint64_t name_at = exported(vm, "StructEntryFieldNameOffset"),
             type_at = exported(vm, "StructEntryTypeStringOffset"),
             static_at = exported(vm, "StructEntryIsStaticOffset"),
             offset_at = exported(vm, "StructEntryOffsetOffset"),
             address_at = exported(vm, "StructEntryAddressOffset");
    vm_table_read(vm, exported(vm, "Structs"), &table);
    struct cursor rest = table.entries, entry;
    for (const char *type; (type = vm_table_next(vm, &table, &rest, &entry));) {
        const char *member = constant_string(vm, number_at(entry, name_at, 8));
        for (size_t i = 0; i < VM_FIELD_COUNT; i++) {
            if (!is_named(wanted[i].name, type, member) && !is_named(wanted[i].older, type, member))
                continue;
            bool is_static = number_at(entry, static_at, 4);
            uint64_t at = number_at(entry, is_static ? address_at : offset_at, 8);
            uint64_t width = size_of(vm, types, constant_string(vm, number_at(entry, type_at, 8)));
            vm->places[i] = (struct vm_place){.at = at,
                                              .width = width <= 8 ? (uint8_t)width : 0,
                                              .exists = is_static || at <= VM_OBJECT_SIZE - 8};
        }
    }
}

static void read_tables(struct vm_structs *vm)
{
    struct vm_types types = {.table = {.stride = exported(vm, "TypeEntryArrayStride"),
                                       .name = exported(vm, "TypeEntryTypeNameOffset")},
                             .size = exported(vm, "TypeEntrySizeOffset")};
    vm_table_read(vm, exported(vm, "Types"), &types.table);
    read_members(vm, &types);
    for (size_t i = 0; i < VM_FIELD_COUNT; i++) {
        uint64_t size = wanted[i].is_size ? size_of(vm, &types, wanted[i].name) : 0;
        if (size && size <= VM_OBJECT_SIZE)
            vm->places[i] = (struct vm_place){.at = size, .exists = true};
    }
    vm_table_deinit(&types.table);
}

enum vm_structs_state vm_structs_load(struct vm_structs *vm)
{
    if (!vm_has(vm, INTERPRETER_QUEUE))
        read_tables(vm);
    if (vm_has(vm, MAJOR_VERSION) && !vm->version)
        vm->version = (unsigned)vm_read(vm, 0, MAJOR_VERSION);
    if (vm->version && !vm_is_known_version(vm))
        return VM_UNKNOWN;
    if (!vm_has(vm, INTERPRETER_QUEUE) || !vm_read(vm, 0, INTERPRETER_QUEUE))
        return VM_STARTING;
    /* The first reading may have come before the library's initialisers. */
    read_tables(vm);
    vm->version = (unsigned)vm_read(vm, 0, MAJOR_VERSION);
    if (!vm_read(vm, 0, INTERPRETER_QUEUE))
        return VM_STARTING; /* it has gone meanwhile */
    for (size_t i = 0; i < VM_FIELD_COUNT; i++)
        if (!wanted[i].is_optional && !vm->places[i].exists)
            return VM_UNKNOWN;
    return vm_is_known_version(vm) ? VM_READY : VM_UNKNOWN;
}
