/* The address space is cut into disjoint ranges, each with the list of mappings that have covered
 * it, newest first. A range that is split shares its list with both halves. */
#include "profile/system/address_space.h"

#include "base/sort.h"
#include "binary/binary.h"
#include "binary/elf/elf_file.h"

enum {
    MOST_RANGES_AFTER_CODE = 32 /* that a loader cuts one file into, with room to spare */
};

struct space_layer {
    const struct mapping *mapping;
    const struct space_layer *older;
};

struct space_range {
    uint64_t start, end;
    const struct space_layer *newest;
};

void space_deinit(struct address_space *space)
{
    VEC_FREE(&space->ranges);
    VEC_FREE(&space->changes);
}

static size_t ranges_starting_by(const struct address_space *space, uint64_t address)
{
    return count_at_most(space->ranges.items, space->ranges.count, sizeof(struct space_range),
                         address);
}

static void insert_range(struct address_space *space, size_t index, struct space_range range)
{
    VEC_PUSH(&space->ranges, range);
    struct space_range *at = space->ranges.items + index;
    memmove(at + 1, at, (space->ranges.count - 1 - index) * sizeof *at);
    *at = range;
}

/* Makes sure that no range spans `address`, and returns the index of the first one from there. */
static size_t split_at(struct address_space *space, uint64_t address)
{
    size_t index = ranges_starting_by(space, address);
    if (index == 0)
        return 0;
    struct space_range *range = &space->ranges.items[index - 1];
    if (range->start == address)
        return index - 1;
    if (range->end > address) {
        struct space_range upper = {.start = address, .end = range->end, .newest = range->newest};
        range->end = address;
        insert_range(space, index, upper);
    }
    return index;
}

/* JIT runtimes announce the same memory again with every change of its protection. A
 * loader maps all of a file before its code, and only the second says where that is. */
static bool changes_nothing(const struct space_range *range, const struct mapping *mapping)
{
    return range->newest && range->newest->mapping->binary == mapping->binary &&
           range->newest->mapping->bias == mapping->bias &&
           range->newest->mapping->is_code >= mapping->is_code;
}

static void note_change(struct address_space *space, struct record_moment moment)
{
    /* Versions are found by bisection, so a record that came late counts as of now. */
    if (space->changes.count) {
        moment.time = MAX(moment.time, VEC_LAST(&space->changes).time);
        moment.position = MAX(moment.position, VEC_LAST(&space->changes).position);
    }
    VEC_PUSH(&space->changes, moment);
}

void space_map(struct address_space *space, const struct mapping *mapping, struct arena *arena)
{
    if (mapping->start >= mapping->end)
        return;
    const struct mapping *kept = NULL;
    split_at(space, mapping->end);
    size_t index = split_at(space, mapping->start);
    for (uint64_t address = mapping->start; address < mapping->end; index++) {
        uint64_t next = index < space->ranges.count ? space->ranges.items[index].start : UINT64_MAX;
        if (next > address)
            insert_range(space, index,
                         (struct space_range){.start = address, .end = MIN(next, mapping->end)});
        struct space_range *range = &space->ranges.items[index];
        address = range->end;
        if (changes_nothing(range, mapping))
            continue;
        kept = kept ? kept : arena_copy(arena, mapping, sizeof *mapping);
        struct space_layer *layer = ARENA_NEW(arena, struct space_layer);
        *layer = (struct space_layer){kept, range->newest};
        range->newest = layer;
    }
    if (kept)
        note_change(space, mapping->since);
}

static const struct space_layer *layer_at(const struct space_range *range,
                                          struct record_moment moment)
{
    const struct space_layer *layer = range->newest;
    while (layer && !moment_reached(layer->mapping->since, moment))
        layer = layer->older;
    return layer;
}

bool space_is_32_bit(const struct address_space *space, struct record_moment moment)
{
    for (size_t i = space->ranges.count; i--;) {
        const struct space_range *range = &space->ranges.items[i];
        const struct space_layer *layer = layer_at(range, moment);
        if (layer && (range->start > UINT32_MAX || layer->mapping->kind == BINARY_VDSO))
            return range->start <= UINT32_MAX;
    }
    return false;
}

void space_copy(struct address_space *space, const struct address_space *from,
                struct record_moment moment)
{
    VEC_FOREACH (range, &from->ranges) {
        const struct space_layer *layer = layer_at(range, moment);
        if (layer)
            VEC_PUSH(
                &space->ranges,
                (struct space_range){.start = range->start, .end = range->end, .newest = layer});
    }
}

const struct mapping *space_find(const struct address_space *space, uint64_t address,
                                 struct record_moment moment, size_t *hint)
{
    const struct space_range *ranges = space->ranges.items;
    size_t index = *hint;
    if (index >= space->ranges.count || address < ranges[index].start ||
        address >= ranges[index].end) {
        index = ranges_starting_by(space, address);
        if (index-- == 0 || address >= ranges[index].end)
            return NULL;
        *hint = index;
    }
    const struct space_layer *layer = layer_at(&ranges[index], moment);
    return layer ? layer->mapping : NULL;
}

/* A file's variables follow its code. Their own mappings may not be recorded, or have no file. */
/* lld lets segments share a page of the file, so a mapping can begin with another segment's end. */
static uint64_t first_code_offset(const struct mapping *code)
{
    const struct elf_file *file = binary_elf(code->binary);
    uint64_t start = code->start - code->bias;
    for (size_t i = 0; file && i < file->segments.count; i++) {
        const struct elf_segment *segment = &file->segments.items[i];
        if (segment->type == PT_LOAD && segment->flags & PF_X &&
            segment->offset - start < code->end - code->start)
            return segment->offset;
    }
    return start;
}

struct binary *space_file_address(const struct address_space *space, uint64_t address,
                                  struct record_moment moment, uint64_t *file_address)
{
    size_t index = ranges_starting_by(space, address);
    for (size_t left = MIN(index, MOST_RANGES_AFTER_CODE); left--;) {
        const struct space_layer *layer = layer_at(&space->ranges.items[--index], moment);
        const struct mapping *code = layer ? layer->mapping : NULL;
        if (code && code->kind == BINARY_KERNEL) {
            binary_address(code->binary, address, file_address);
            return code->binary;
        }
        if (!code || !code->is_code || (int64_t)address < 0)
            continue;
        uint64_t offset = first_code_offset(code);
        if (!binary_address(code->binary, offset, file_address))
            return NULL;
        *file_address += address - code->bias - offset;
        return code->binary;
    }
    return NULL;
}

const struct mapping *space_next(const struct address_space *space, struct record_moment moment,
                                 size_t *next)
{
    while (space && *next < space->ranges.count) {
        const struct space_layer *layer = layer_at(&space->ranges.items[(*next)++], moment);
        if (layer && layer->mapping)
            return layer->mapping;
    }
    return NULL;
}

size_t space_version(const struct address_space *space, struct record_moment moment)
{
    size_t low = 0, high = space->changes.count;
    if (high && moment_reached(space->changes.items[high - 1], moment))
        return high;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (moment_reached(space->changes.items[middle], moment))
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}
