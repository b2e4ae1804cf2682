/* Each change makes a version of the space, which is a tree of ranges that shares most of itself
 * with the version before. So a copy costs nothing, and a change or a lookup a logarithm. */
#include "profile/system/address_space.h"

#include "binary/elf/elf_file.h"
#include "profile/system/range_tree.h"

enum {
    MOST_RANGES_AFTER_CODE = 32, /* that a loader cuts one file into, with room to spare */
    MOST_RANGES_REPEATED = 16    /* more are better made one */
};

void space_deinit(struct address_space *space)
{
    VEC_FREE(&space->changes);
}

static const struct space_contents *contents_of(const struct address_space *space, size_t version)
{
    return version ? &space->changes.items[version - 1].contents : &space->inherited;
}

static inline size_t version_near(const struct address_space *space, struct record_moment moment,
                                  size_t guess)
{
    return moments_reached(space->changes.items, space->changes.count, sizeof(struct space_change),
                           moment, guess);
}

size_t space_version(const struct address_space *space, struct record_moment moment)
{
    return version_near(space, moment, space->changes.count);
}

static const struct space_contents *contents_at(const struct address_space *space,
                                                struct record_moment moment)
{
    return contents_of(space, space_version(space, moment));
}

/* JIT runtimes announce the same memory again with every change of its protection. A loader maps
 * all of a file before its code, and only the second says where that is. */
static bool changes_nothing(const struct range_tree *ranges, const struct mapping *mapping)
{
    uint64_t address = mapping->start;
    for (int i = 0; i < MOST_RANGES_REPEATED && address < mapping->end; i++) {
        const struct range_tree *range = range_tree_floor(ranges, address);
        const struct mapping *old = range && address < range->end ? range->value : NULL;
        if (!old || old->binary != mapping->binary || old->bias != mapping->bias ||
            old->is_code < mapping->is_code)
            return false;
        address = range->end;
    }
    return address >= mapping->end;
}

void space_map(struct address_space *space, const struct mapping *mapping, struct arena *arena)
{
    struct space_change change = {mapping->since, *contents_of(space, space->changes.count)};
    if (changes_nothing(change.contents.ranges, mapping))
        return;
    change.contents.ranges = range_tree_cover(change.contents.ranges, mapping->start, mapping->end,
                                              arena_copy(arena, mapping, sizeof *mapping), arena);
    change.contents.has_vdso |= mapping->kind == BINARY_VDSO;
    change.contents.has_high_memory |= mapping->end > (uint64_t)UINT32_MAX + 1;
    if (space->changes.count)
        change.since = moment_after(VEC_LAST(&space->changes).since, change.since);
    VEC_PUSH(&space->changes, change);
}

void space_copy(struct address_space *space, const struct address_space *from,
                struct record_moment moment)
{
    space->inherited = *contents_at(from, moment);
}

bool space_is_32_bit(const struct address_space *space, struct record_moment moment)
{
    const struct space_contents *contents = contents_at(space, moment);
    return contents->has_vdso && !contents->has_high_memory;
}

const struct mapping *space_find(const struct address_space *space, uint64_t address,
                                 struct record_moment moment, struct space_hint *hint)
{
    hint->version = version_near(space, moment, hint->version);
    const struct range_tree *ranges = contents_of(space, hint->version)->ranges;
    const struct range_tree *range = hint->range;
    if (!range || ranges != hint->ranges || address < range->start || address >= range->end) {
        range = range_tree_floor(ranges, address);
        if (!range || address >= range->end)
            return NULL;
        hint->ranges = ranges;
        hint->range = range;
    }
    return range->value;
}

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

/* A file's variables follow its code. Their own mappings may not be recorded, or have no file. */
struct binary *space_file_address(const struct address_space *space, uint64_t address,
                                  struct record_moment moment, uint64_t *file_address)
{
    const struct range_tree *ranges = contents_at(space, moment)->ranges;
    const struct range_tree *range = range_tree_floor(ranges, address);
    for (int left = MOST_RANGES_AFTER_CODE; range && left--;
         range = range_tree_before(ranges, range)) {
        const struct mapping *code = range->value;
        if (code->kind == BINARY_KERNEL) {
            binary_address(code->binary, address, file_address);
            return code->binary;
        }
        if (!code->is_code || (int64_t)address < 0)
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
                                 uint64_t *next)
{
    const struct range_tree *range =
        space ? range_tree_ceiling(contents_at(space, moment)->ranges, *next) : NULL;
    if (!range)
        return NULL;
    *next = range->end;
    return range->value;
}
