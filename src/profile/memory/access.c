#include "profile/memory/access.h"

#include "binary/data_names.h"

#include <inttypes.h>

enum {
    KIB = 1024,
    SMALLEST_PAGE = 4096
};

static bool is_in_kernel(uint64_t address)
{
    return (int64_t)address < 0;
}

static uint64_t memory_at(const struct task_view *view, const struct mapping *mapping,
                          uint64_t address)
{
    if (is_in_kernel(address))
        return address;
    if (mapping && mapping->shared_bias)
        return address + mapping->shared_bias;
    return address + hash_u64((uint32_t)view->task.pid) * SMALLEST_PAGE;
}

static struct binary *module_at(const struct system_history *history, struct record_moment moment,
                                uint64_t address, uint64_t *file_address)
{
    const char *name = data_module_at(history_kernel_binary(history), address);
    const struct mapping *mapping;
    for (uint64_t next = 0; name && (mapping = space_next(history_kernel(history), moment, &next));)
        if (mapping->kind == BINARY_MODULE &&
            data_address_in_module(mapping->binary, name, address, file_address))
            return mapping->binary;
    return NULL;
}

struct binary *variable_owner_at(const struct system_history *history,
                                 const struct address_space *space, struct record_moment moment,
                                 uint64_t address, uint64_t *file_address)
{
    uint64_t found;
    struct binary *owner = space ? space_file_address(space, address, moment, &found) : NULL;
    if (!owner || !data_name_held_at(owner, found).raw_name)
        owner = is_in_kernel(address) ? module_at(history, moment, address, &found) : NULL;
    if (!owner)
        return NULL;
    *file_address = found;
    return owner;
}

struct memory_access access_of(const struct access_needs *needs,
                               const struct recorded_system *system,
                               const struct sample_resolver *resolver, const struct sample *sample)
{
    unsigned parts = needs->parts;
    uint64_t address = sample->addr;
    if (parts & ACCESS_LINE && !(parts & ACCESS_ADDRESS))
        address -= address % CACHE_LINE_SIZE;
    struct memory_access access = {
        .address = parts & (ACCESS_ADDRESS | ACCESS_LINE) ? address : 0,
        .code = parts & ACCESS_CODE ? sample->ip : 0,
        .source = sample->data_src & needs->source_mask,
        .physical = parts & ACCESS_PHYSICAL ? sample->physical_address : 0,
        .weight = parts & ACCESS_WEIGHT ? (uint32_t)MIN(sample->weight, UINT32_MAX) : 0,
        .instruction_latency = parts & ACCESS_INSTRUCTION_LATENCY ? sample->instruction_latency : 0,
        .retire_latency = parts & ACCESS_RETIRE_LATENCY ? sample->retire_latency : 0,
        .data_page_kib = parts & ACCESS_DATA_PAGE ? (uint32_t)(sample->data_page_size / KIB) : 0,
        .code_page_kib = parts & ACCESS_CODE_PAGE ? (uint32_t)(sample->code_page_size / KIB) : 0,
    };
    if (!address || !(parts & (ACCESS_OBJECT | ACCESS_MEMORY | ACCESS_VARIABLE)))
        return access;
    const struct task_view *view = resolver_view(resolver);
    const struct address_space *space =
        is_in_kernel(address) ? history_kernel(system->history) : view->space;
    const struct mapping *mapping =
        space ? space_find(space, address, view->moment, &(struct space_hint){0}) : NULL;
    if (parts & ACCESS_OBJECT && mapping)
        access.object = mapping->binary;
    else if (parts & ACCESS_OBJECT &&
             is_in_kernel(address)) /* perf maps only a part of the image */
        access.object =
            variable_owner_at(system->history, space, view->moment, address, &(uint64_t){0});
    if (parts & ACCESS_MEMORY)
        access.memory = memory_at(view, mapping, address);
    if (parts & ACCESS_VARIABLE)
        access.owner =
            variable_owner_at(system->history, space, view->moment, address, &access.file_address);
    if (parts & ACCESS_RELATIVE) {
        access.address = 1; /* there is one */
        access.memory -= address;
        access.file_address -= access.owner ? address : 0;
    }
    return access;
}

struct error *access_check(unsigned parts, const struct recording *recording, const char *what)
{
    static const struct {
        unsigned parts;
        uint64_t sample_type;
        const char *name, *remedy;
    } needs[] = {
        {ACCESS_SOURCE, PERF_SAMPLE_DATA_SRC, "data sources", "sonde mem record"},
        {ACCESS_ADDRESS | ACCESS_LINE | ACCESS_OBJECT, PERF_SAMPLE_ADDR, "data addresses",
         "sonde record -d"},
        {ACCESS_PHYSICAL, PERF_SAMPLE_PHYS_ADDR, "physical addresses", "--phys-data"},
        {ACCESS_DATA_PAGE, PERF_SAMPLE_DATA_PAGE_SIZE, "data page sizes", "--data-page-size"},
        {ACCESS_CODE_PAGE, PERF_SAMPLE_CODE_PAGE_SIZE, "code page sizes", "--code-page-size"},
        {ACCESS_WEIGHT | ACCESS_INSTRUCTION_LATENCY | ACCESS_RETIRE_LATENCY,
         PERF_SAMPLE_WEIGHT_TYPE, "weights", "sonde mem record"},
    };
    uint64_t sampled = 0;
    VEC_FOREACH (event, &recording->events)
        sampled |= (*event)->attr.base.sample_type;
    for (size_t i = 0; i < COUNT_OF(needs); i++)
        if (parts & needs[i].parts && !(sampled & needs[i].sample_type))
            return error_hint(error_new("%s needs %s, and the samples of %s have none", what,
                                        needs[i].name, recording->name),
                              "record with '%s'", needs[i].remedy);
    return NULL;
}

void access_write_address(struct out *out, uint64_t address, bool in_kernel)
{
    char digits[16];
    uint64_t rest = address;
    for (size_t i = sizeof digits; i--; rest >>= 4)
        digits[i] = "0123456789abcdef"[rest & 15];
    out_string(out, in_kernel ? "[k] " : "[.] ");
    out_string(out, address ? "0x" : "");
    out_bytes(out, digits, sizeof digits);
}

void access_write_symbol(struct out *out, const struct memory_access *access)
{
    if (!access->owner) {
        access_write_address(out, access->address, is_in_kernel(access->address));
        return;
    }
    struct data_name name = data_name_held_at(access->owner, access->file_address);
    AUTO_FREE char *text = binary_demangle(access->owner, name.raw_name);
    out_printf(out, "[%c] %s+0x%" PRIx64, binary_traits(access->owner)->in_kernel ? 'k' : '.', text,
               name.offset);
}

void page_size_write(struct out *out, uint64_t bytes)
{
    const char *unit = "BKMG";
    for (; bytes >= KIB && unit[1]; unit++)
        bytes /= KIB;
    if (bytes)
        out_printf(out, "%" PRIu64 "%c", bytes, *unit);
    else
        out_string(out, "N/A");
}

const char *access_object_name(const struct memory_access *access)
{
    return access->object ? binary_name(access->object) : "[unknown]";
}
