/* The keys of --sort that look at a memory access. */
#include "perfdata/data_source.h"
#include "profile/sort_kind.h"

static const struct memory_access *access_in(const struct facet *facet)
{
    return profile_access(facet->profile, facet->subject.key);
}

static enum source_part part_of(const struct facet *facet)
{
    return (enum source_part)facet->key->kind->flag;
}

static uint64_t source_value(const struct facet *facet)
{
    return access_in(facet)->source & source_part_mask(part_of(facet));
}

static void source_text(const struct facet *facet, struct out *out)
{
    source_part_write(out, access_in(facet)->source, part_of(facet));
    out_trim_spaces(out);
}

static uint64_t number_value(const struct facet *facet)
{
    const struct memory_access *access = access_in(facet);
    switch (facet->key->kind->access) {
    case ACCESS_WEIGHT:
        return access->weight;
    case ACCESS_INSTRUCTION_LATENCY:
        return access->instruction_latency;
    case ACCESS_RETIRE_LATENCY:
        return access->retire_latency;
    case ACCESS_PHYSICAL:
        return access->physical;
    case ACCESS_DATA_PAGE:
        return access->data_page_kib * UINT64_C(1024);
    case ACCESS_CODE_PAGE:
        return access->code_page_kib * UINT64_C(1024);
    default:
        return access->code;
    }
}

static void page_text(const struct facet *facet, struct out *out)
{
    page_size_write(out, number_value(facet));
}

static void physical_text(const struct facet *facet, struct out *out)
{
    access_write_address(out, number_value(facet), false);
}

/* Two programs can have different code at one address, and one can be loaded at several. */
static uint64_t code_value(const struct facet *facet)
{
    const struct code_location *leaf = facet->subject.key->leaf;
    const struct code_function *function = location_function(facet->profile->locations, leaf);
    return function->symbol ? hash_u64(function->id + 1) + leaf->offset - function->symbol->start
                            : number_value(facet);
}

static void code_text(const struct facet *facet, struct out *out)
{
    const struct code_location *leaf = facet->subject.key->leaf;
    const struct code_function *function = location_function(facet->profile->locations, leaf);
    if (!function->symbol) {
        access_write_address(out, number_value(facet), leaf->level == LEVEL_KERNEL);
        return;
    }
    out_printf(out, "[%c] %s+0x", code_level_mark(leaf->level), function_name(function));
    out_hex(out, leaf->offset - function->symbol->start, 0);
}

/* A variable is the same in every process, wherever its file was loaded. */
static uint64_t symbol_value(const struct facet *facet)
{
    const struct memory_access *access = access_in(facet);
    return access->owner ? hash_text(binary_path(access->owner)) + access->file_address
                         : access->address;
}

static void symbol_text(const struct facet *facet, struct out *out)
{
    access_write_symbol(out, access_in(facet));
}

static uint64_t line_value(const struct facet *facet)
{
    return access_in(facet)->memory / CACHE_LINE_SIZE;
}

static void line_text(const struct facet *facet, struct out *out)
{
    uint64_t address = access_in(facet)->address;
    access_write_address(out, address - address % CACHE_LINE_SIZE, (int64_t)address < 0);
}

static uint64_t object_value(const struct facet *facet)
{
    return hash_text(access_object_name(access_in(facet)));
}

static void object_text(const struct facet *facet, struct out *out)
{
    out_string(out, access_object_name(access_in(facet)));
}

#define SOURCE(part) 0, source_value, source_text, part, ACCESS_SOURCE
#define EACH(part) SORT_NUMERIC, number_value, sort_number_text, 0, part
#define TOTAL(part) SORT_NUMERIC | SORT_TOTAL, number_value, sort_number_text, 0, part

const struct sort_kind access_sort_kinds[] = {
    {"mem", NULL, "Memory access", SOURCE(SOURCE_LEVEL)},
    {"snoop", NULL, "Snoop", SOURCE(SOURCE_SNOOP)},
    {"tlb", NULL, "TLB access", SOURCE(SOURCE_TLB)},
    {"locked", NULL, "Locked", SOURCE(SOURCE_LOCK)},
    {"blocked", NULL, "Blocked", SOURCE(SOURCE_BLOCKED)},
    {"local_weight", NULL, "Local Weight", EACH(ACCESS_WEIGHT)},
    {"weight", NULL, "Weight", TOTAL(ACCESS_WEIGHT)},
    {"local_ins_lat", NULL, "Local INSTR Latency", EACH(ACCESS_INSTRUCTION_LATENCY)},
    {"ins_lat", NULL, "INSTR Latency", TOTAL(ACCESS_INSTRUCTION_LATENCY)},
    {"local_retire_lat", "local_p_stage_cyc", "Local Retire Latency", EACH(ACCESS_RETIRE_LATENCY)},
    {"retire_lat", "p_stage_cyc", "Retire Latency", TOTAL(ACCESS_RETIRE_LATENCY)},
    {"symbol_daddr", NULL, "Data Symbol", 0, symbol_value, symbol_text, 0,
     ACCESS_ADDRESS | ACCESS_VARIABLE},
    {"dso_daddr", NULL, "Data Object", 0, object_value, object_text, 0, ACCESS_OBJECT},
    {"dcacheline", NULL, "Data Cacheline", 0, line_value, line_text, 0,
     ACCESS_LINE | ACCESS_MEMORY},
    {"symbol_iaddr", NULL, "Code Symbol", SORT_SYMBOLS, code_value, code_text, 0, ACCESS_CODE},
    {"phys_daddr", NULL, "Data Physical Address", SORT_NUMERIC, number_value, physical_text, 0,
     ACCESS_PHYSICAL},
    {"data_page_size", NULL, "Data Page Size", SORT_NUMERIC, number_value, page_text, 0,
     ACCESS_DATA_PAGE},
    {"code_page_size", NULL, "Code Page Size", SORT_NUMERIC, number_value, page_text, 0,
     ACCESS_CODE_PAGE},
    {0},
};
