#include "probe/dwarf/units.h"

#include "base/parallel.h"
#include "base/sort.h"
#include "base/text.h"
#include "binary/dwarf/dwarf_unit.h"
#include "probe/dwarf/abbreviations.h"
#include "probe/dwarf/byte_search.h"
#include "probe/dwarf/dies.h"
#include "probe/dwarf/package.h"
#include "probe/spec/pattern.h"

#include <dwarf.h>
#include <sys/mman.h>
#include <unistd.h>

enum {
    MOST_NEEDLES = 4096,  /* with more, nearly every unit has one */
    SHORTEST_LITERAL = 3, /* likewise with a shorter one */
    UNIT_HEAD_SIZE = 96,  /* holds a unit's own attributes, unless they have inline strings */
    BYTES_PER_WORKER = 4 << 20,
};

struct scan {
    struct probe_image *image;
    struct cursor info, abbreviations;
    struct byte_search byte_search;
    uint64_t *starts; /* of each unit in .debug_info, and the end of the last */
    bool *wanted;     /* by unit */
    size_t count;
    bool everything;
    bool functions_only;
    const char *inner_literal; /* of a glob, if it need not start the name */
};

bool die_name_matches(const struct die_name *wanted, const char *name)
{
    if (!wanted->is_glob) {
        const char *rest = *name == *wanted->text ? text_after(name, wanted->text) : NULL;
        return rest &&
               (!*rest || *rest == '<' || (text_after(rest, " <") && text_after(name, "operator")));
    }
    if (glob_matches(wanted->text, name))
        return true;
    const char *arguments = strchr(name, '<');
    AUTO_FREE char *bare = arguments ? xstrndup(name, (size_t)(arguments - name)) : NULL;
    return bare && glob_matches(wanted->text, bare);
}

static unsigned workers_for(struct cursor section)
{
    return (unsigned)MIN(parallel_workers(), cursor_left(&section) / BYTES_PER_WORKER + 1);
}

static void map_chunk(void *section, size_t index, unsigned worker)
{
    struct cursor *bytes = section;
    const uint8_t *start = bytes->start + index * BYTES_PER_WORKER;
    size_t skew = (uintptr_t)start % (size_t)getpagesize();
    (void)madvise((void *)(start - skew), BYTES_PER_WORKER + skew, MADV_POPULATE_READ);
}

static void list_units(struct probe_image *image)
{
    Dwarf *dwarf = image_dwarf(image);
    if (!dwarf || image->units.count)
        return;
    /* The units' headers are all over the section, and page faults are most of reading them. */
    struct cursor info = elf_file_read(image->debug, ".debug_info");
    parallel_for(workers_for(info), cursor_left(&info) / BYTES_PER_WORKER, map_chunk, &info);

    Dwarf_Off next;
    size_t header_size;
    Dwarf_Die unit;
    for (Dwarf_Off at = 0; dwarf_nextcu(dwarf, at, &next, &header_size, NULL, NULL, NULL) == 0 &&
                           dwarf_offdie(dwarf, at + header_size, &unit);
         at = next)
        VEC_PUSH(&image->units, unit);
}

static void scan_deinit(struct scan *scan)
{
    byte_search_deinit(&scan->byte_search);
    free(scan->starts);
    free(scan->wanted);
}

static struct scan scan_init(struct probe_image *image)
{
    list_units(image);
    size_t count = image->units.count;
    const struct elf_file *file = count ? image->debug : NULL;
    struct scan scan = {.image = image,
                        .info = elf_file_read(file, ".debug_info"),
                        .abbreviations = elf_file_read(file, ".debug_abbrev"),
                        .starts = NEW_ARRAY(uint64_t, count + 1),
                        .wanted = NEW_ARRAY(bool, count + 1),
                        .count = count,
                        .everything = getenv("SONDE_PLAIN_WALK") != NULL};
    scan.starts[count] = cursor_left(&scan.info);
    for (size_t i = 0; i < count; i++) {
        Dwarf_Die *unit = &image->units.items[i];
        scan.starts[i] = MIN(dwarf_dieoffset(unit) - dwarf_cuoffset(unit), scan.starts[count]);
    }
    return scan;
}

static uint8_t unit_type(Dwarf_Die *unit)
{
    uint8_t type = 0;
    dwarf_cu_info(unit->cu, NULL, &type, NULL, NULL, NULL, NULL, NULL);
    return type;
}

static Dwarf_Die split_unit_or_self(struct probe_image *image, Dwarf_Die *unit)
{
    Dwarf_Die split = {0};
    if (unit_type(unit) != DW_UT_skeleton)
        return *unit;
    package_offer_unit(image, unit);
    dwarf_cu_info(unit->cu, NULL, NULL, NULL, &split, NULL, NULL, NULL);
    if (split.addr)
        return split;
    const char *name = die_dwo_name(unit);
    if (!image->lacks_split_unit && name)
        IMAGE_NOTICE(image,
                     "cannot find %s where it was built or beside %s, so its variables, lines and "
                     "inlined functions are unknown",
                     name, image->name);
    image->lacks_split_unit = true;
    return *unit;
}

static void collect(struct scan *scan, bool with_split_units, die_vec *units)
{
    size_t before = units->count;
    for (size_t i = 0; i < scan->count; i++) {
        Dwarf_Die *unit = &scan->image->units.items[i];
        if (scan->everything || scan->wanted[i] ||
            (with_split_units && unit_type(unit) == DW_UT_skeleton))
            VEC_PUSH(units, split_unit_or_self(scan->image, unit));
    }
    if (scan->image->options->verbose && scan->count)
        notice("reading %zu of %zu compilation units", units->count - before, scan->count);
}

/* The longest run of a glob's plain characters. */
static char *longest_literal(const char *glob, bool *is_prefix)
{
    const char *best = glob;
    size_t best_length = 0;
    for (const char *at = glob; *at;) {
        size_t length = strcspn(at, "*?[\\");
        if (length > best_length) {
            best = at;
            best_length = length;
        }
        at += length;
        if (*at == '[' || *at == '\\')
            break; /* the rest needs a parser, and any one run will do */
        at += *at != '\0';
    }
    *is_prefix = best == glob;
    return xstrndup(best, best_length);
}

/* Linkers store a string as the tail of a longer one, so a name may start anywhere. */
static void add_string_offsets(struct byte_search *byte_search, struct cursor strings,
                               const struct die_name *name, const char *literal, bool is_prefix)
{
    const char *start = (const char *)strings.start;
    const char *end = memrchr(start, '\0', cursor_left(&strings));
    AUTO(byte_search_deinit) struct byte_search text = {0};
    byte_search_add_string(&text, literal, strlen(literal));
    size_t size = end ? (size_t)(end - start) : 0;
    for (size_t at = 0; (at = byte_search_find(&text, strings.start, size, at)) < size &&
                        byte_search->words.count <= MOST_NEEDLES;
         at++) {
        for (size_t first = at;; first--) {
            if (die_name_matches(name, start + first))
                byte_search_add_word(byte_search, (uint32_t)first);
            if (is_prefix || !first || !start[first - 1])
                break;
        }
    }
}

static uint64_t abbreviation_offset(const struct scan *scan, size_t index)
{
    Dwarf_Die unit;
    Dwarf_Off offset = 0;
    dwarf_cu_die(scan->image->units.items[index].cu, &unit, NULL, &offset, NULL, NULL, NULL, NULL);
    return MIN(offset, cursor_left(&scan->abbreviations));
}

/* Most units that hold a function's name only declare it, which the byte before the name tells. */
static void scan_unit(void *context, size_t index, unsigned worker)
{
    struct scan *scan = context;
    const uint8_t *data = scan->info.start;
    size_t start = scan->starts[index], end = scan->starts[index + 1];
    size_t at = byte_search_find(&scan->byte_search, data, end, start);
    if (at < end && scan->functions_only) {
        struct cursor bytes = scan->abbreviations;
        cursor_bytes(&bytes, abbreviation_offset(scan, index));
        AUTO(abbreviations_deinit) struct unit_abbreviations table;
        abbreviations_init(&table, bytes);
        while (at < end && !abbreviations_allow_function(&table, data + start, data + at) &&
               !(scan->inner_literal && data[at] == (uint8_t)*scan->inner_literal))
            at = byte_search_find(&scan->byte_search, data, end, at + 1);
    }
    scan->wanted[index] |= at < end;
}

/* Tables in another section, each led by its length, that units point into by an attribute. */
struct tables {
    const char *section;
    unsigned attribute;
    unsigned skipped; /* how far into a table the attribute points */
};

static void find_tables(struct cursor section, const struct byte_search *byte_search,
                        unsigned skipped, struct byte_search *found)
{
    while (cursor_left(&section)) {
        uint64_t start = cursor_offset(&section) - section.origin;
        uint8_t offset_size;
        struct cursor table = dwarf_take_block(&section, &offset_size);
        size_t size = cursor_left(&table);
        if (byte_search_find(byte_search, table.at, size, 0) < size)
            byte_search_add_word(found, (uint32_t)(start + skipped * offset_size / 4));
    }
}

/* Decoding every unit's first entry costs more than the whole scan, so only those are decoded whose
 * first bytes hold a table's offset. If that leaves a table unclaimed, all are. */
static void select_defining_units(struct scan *scan, const struct tables *tables,
                                  const struct byte_search *byte_search)
{
    AUTO(byte_search_deinit) struct byte_search found = {0};
    AUTO(map_deinit) struct map claimed = {0};
    find_tables(elf_file_read(scan->image->debug, tables->section), byte_search, tables->skipped,
                &found);
    for (int thorough = 0; thorough < 2 && claimed.count < found.words.count; thorough++) {
        for (size_t i = 0; i < scan->count; i++) {
            Dwarf_Die *unit = &scan->image->units.items[i];
            size_t end = MIN(scan->starts[i] + UNIT_HEAD_SIZE, scan->starts[i + 1]);
            if (!thorough &&
                byte_search_find(&found, scan->info.start, end, scan->starts[i]) == end)
                continue;
            Dwarf_Attribute attribute;
            uint32_t offset;
            if (!dwarf_attr(unit, tables->attribute, &attribute))
                continue;
            memcpy(&offset, attribute.valp, sizeof offset);
            if (!map_get(&found.words, offset))
                continue;
            scan->wanted[i] = true;
            if (dwarf_tag(unit) != DW_TAG_partial_unit && dwarf_tag(unit) != DW_TAG_type_unit)
                *map_at(&claimed, offset) = 1;
        }
    }
}

static bool refers_outside(struct cursor bytes)
{
    AUTO(abbreviations_deinit) struct unit_abbreviations table;
    abbreviations_init(&table, bytes);
    return table.refers_outside;
}

/* After link-time optimisation or dwz, an entry's name can be in another unit or file. */
static void select_referring_units(struct scan *scan)
{
    static const uint8_t forms[] = {DW_FORM_ref_addr, DW_FORM_indirect, DW_FORM_ref_sup4,
                                    DW_FORM_ref_sup8, (DW_FORM_GNU_ref_alt & 0x7f) | 0x80};
    struct cursor section = scan->abbreviations;
    size_t size = cursor_left(&section);
    AUTO(byte_search_deinit) struct byte_search names = {0};
    byte_search_add_string(&names, (const char[]){DW_AT_abstract_origin}, 1);
    byte_search_add_string(&names, (const char[]){DW_AT_specification}, 1);
    AUTO_VEC u64_vec suspects = {0};
    for (size_t at = 0; (at = byte_search_find(&names, section.start, size, at)) + 1 < size; at++)
        if (memchr(forms, section.start[at + 1], sizeof forms))
            VEC_PUSH(&suspects, at);
    if (!suspects.count)
        return;

    AUTO_FREE struct keyed *tables = NEW_ARRAY(struct keyed, scan->count);
    for (size_t i = 0; i < scan->count; i++)
        tables[i] = (struct keyed){abbreviation_offset(scan, i), i};
    sort_keyed(tables, scan->count);
    for (size_t first = 0, next = 0; first < scan->count; first = next) {
        uint64_t start = tables[first].key;
        while (next < scan->count && tables[next].key == tables[first].key)
            next++;
        size_t before = count_at_most(suspects.items, suspects.count, sizeof(uint64_t), start);
        if (before < suspects.count &&
            (next == scan->count || suspects.items[before] < tables[next].key) &&
            refers_outside(cursor_slice(&section, start, size - start)))
            for (size_t i = first; i < next; i++)
                scan->wanted[tables[i].value] = true;
    }
}

static void scan_for_name(struct scan *scan, const struct die_name *name)
{
    bool is_prefix = true;
    AUTO_FREE char *literal =
        name->is_glob ? longest_literal(name->text, &is_prefix) : xstrdup(name->text);
    size_t length = strlen(literal);
    scan->everything |= length < (name->is_glob ? SHORTEST_LITERAL : 1);
    if (scan->everything)
        return;

    add_string_offsets(&scan->byte_search, elf_file_read(scan->image->debug, ".debug_str"), name,
                       literal, is_prefix);
    static const struct tables indexes = {
        .section = ".debug_str_offsets", .attribute = DW_AT_str_offsets_base, .skipped = 8};
    select_defining_units(scan, &indexes, &scan->byte_search);
    add_string_offsets(&scan->byte_search, elf_file_read(scan->image->dwz, ".debug_str"), name,
                       literal, is_prefix);
    scan->everything = scan->byte_search.words.count > MOST_NEEDLES;
    if (scan->everything)
        return;

    /* Short names, and all of some compilers', are stored in the entry itself. */
    AUTO_FREE char *generic = xasprintf("%s<", literal);
    bool whole = !name->is_glob && !text_after(literal, "operator");
    byte_search_add_string(&scan->byte_search, literal, length + whole);
    if (whole)
        byte_search_add_string(&scan->byte_search, generic, length + 1);
    scan->functions_only = name->is_function;
    scan->inner_literal = is_prefix ? NULL : literal;
    parallel_for(workers_for(scan->info), scan->count, scan_unit, scan);
    select_referring_units(scan);
}

void units_with_name(struct probe_image *image, const struct die_name *name, die_vec *units)
{
    AUTO(scan_deinit) struct scan scan = scan_init(image);
    scan.everything |= !name->is_function && image->dwz;
    if (scan.count)
        scan_for_name(&scan, name);
    collect(&scan, true, units);
}

/* A line table gives a path whole or apart from its directory, so each tail of it is a needle. */
static void add_path_offsets(struct byte_search *byte_search, struct cursor strings,
                             const char *text, bool is_whole)
{
    const char *start = (const char *)strings.start, *end = (const char *)strings.end;
    size_t length = strlen(text) + is_whole;
    for (const char *at = start; (at = memmem(at, (size_t)(end - at), text, length)); at++) {
        for (const char *first = at;; first--) {
            byte_search_add_word(byte_search, (uint32_t)(first - start));
            if (first == start || !first[-1] || (is_whole && first == at && first[-1] != '/'))
                break;
        }
    }
}

static void scan_for_file(struct scan *scan, const char *file)
{
    static const struct tables lines = {
        .section = ".debug_line", .attribute = DW_AT_stmt_list, .skipped = 0};
    const char *base = path_basename(file);
    bool is_whole = !glob_has_wildcard(base), is_prefix;
    AUTO_FREE char *text = is_whole ? xstrdup(base) : longest_literal(base, &is_prefix);
    scan->everything |= strlen(text) < (is_whole ? 1 : SHORTEST_LITERAL);
    if (!scan->count || scan->everything)
        return;
    add_path_offsets(&scan->byte_search, elf_file_read(scan->image->debug, ".debug_line_str"), text,
                     is_whole);
    byte_search_add_string(&scan->byte_search, text, strlen(text) + is_whole);
    select_defining_units(scan, &lines, &scan->byte_search);
}

void units_with_file(struct probe_image *image, const char *file, die_vec *units)
{
    AUTO(scan_deinit) struct scan scan = scan_init(image);
    scan_for_file(&scan, file);
    collect(&scan, false, units);
}

void units_with_functions_of(struct probe_image *image, const char *file, die_vec *units)
{
    AUTO(scan_deinit) struct scan scan = scan_init(image);
    scan_for_file(&scan, file);
    if (scan.count && !scan.everything)
        select_referring_units(&scan);
    collect(&scan, true, units);
}

bool unit_at(struct probe_image *image, uint64_t address, Dwarf_Die *unit)
{
    Dwarf *dwarf = image_dwarf(image);
    bool found = dwarf && dwarf_addrdie(dwarf, address, unit) && dwarf_haspc(unit, address) > 0;
    if (!found) { /* clang leaves its units out of .debug_aranges */
        list_units(image);
        for (size_t i = 0; i < image->units.count && !found; i++) {
            *unit = image->units.items[i];
            found = dwarf_haspc(unit, address) > 0;
        }
    }
    if (found)
        *unit = split_unit_or_self(image, unit);
    return found;
}
