#include "probe/sites/code_index.h"

#include "arch/instruction.h"
#include "binary/elf/fde_ranges.h"

struct code_index {
    fde_range_vec ranges;
    bool has_ranges;
    struct target_map targets;
};

void code_index_destroy(struct code_index *index)
{
    if (index) {
        VEC_FREE(&index->ranges);
        free(index->targets.bits);
        free(index);
    }
}

static struct code_index *index_of(struct probe_image *image)
{
    if (!image->code_index)
        image->code_index = NEW(struct code_index);
    return image->code_index;
}

bool code_index_range(struct probe_image *image, uint64_t address, uint64_t *start, uint64_t *end)
{
    if (image->kind != IMAGE_USER)
        return false;
    struct code_index *index = index_of(image);
    if (!index->has_ranges)
        fde_ranges_read(image->elf, &index->ranges);
    index->has_ranges = true;
    size_t count =
        count_at_most(index->ranges.items, index->ranges.count, sizeof(struct keyed), address);
    if (!count)
        return false;
    *start = index->ranges.items[count - 1].key;
    *end = index->ranges.items[count - 1].value;
    return address < *end;
}

static void map_targets(struct probe_image *image, uint64_t address, struct target_map *map)
{
    free(map->bits);
    *map = (struct target_map){.start = address - address % CODE_INDEX_REACH,
                               .size = CODE_INDEX_REACH,
                               .bits = NEW_ARRAY(uint8_t, CODE_INDEX_REACH / 8)};
    VEC_FOREACH (segment, &image->elf->segments) {
        uint64_t start = MAX(segment->address, map->start - MIN(map->start, CODE_INDEX_REACH));
        uint64_t end =
            MIN(segment->address + segment->file_size, map->start + map->size + CODE_INDEX_REACH);
        if (segment->type != PT_LOAD || !(segment->flags & PF_X) || start >= end)
            continue;
        struct cursor code =
            elf_file_slice(image->elf, segment->offset + (start - segment->address), end - start);
        instructions_mark_targets(image->arch, code.at, cursor_left(&code), start, map);
    }
}

bool code_index_may_be_target(struct probe_image *image, uint64_t address)
{
    struct target_map *map = &index_of(image)->targets;
    if (address - map->start >= map->size)
        map_targets(image, address, map);
    uint64_t at = address - map->start;
    return map->bits[at / 8] >> at % 8 & 1;
}
