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

static struct cursor code_of(const struct elf_file *file, const struct elf_segment *segment)
{
    bool is_code = segment->type == PT_LOAD && segment->flags & PF_X;
    return elf_file_slice(file, segment->offset, is_code ? segment->file_size : 0);
}

/* Of the segment that holds `address`. Most files have only one with code. */
static void map_targets(struct probe_image *image, uint64_t address, struct target_map *map)
{
    const struct elf_file *file = image->elf;
    free(map->bits);
    *map = (struct target_map){0};
    VEC_FOREACH (segment, &file->segments) {
        struct cursor code = code_of(file, segment);
        if (address - segment->address < cursor_left(&code))
            *map = (struct target_map){.start = segment->address, .size = cursor_left(&code)};
    }
    map->bits = NEW_ARRAY(uint8_t, map->size / 8 + 1);
    VEC_FOREACH (segment, &file->segments) {
        struct cursor code = code_of(file, segment);
        instructions_mark_targets(image->arch, code.at, cursor_left(&code), segment->address, map);
    }
}

bool code_index_may_be_target(struct probe_image *image, uint64_t address)
{
    struct target_map *map = &index_of(image)->targets;
    if (address - map->start >= map->size)
        map_targets(image, address, map);
    uint64_t at = address - map->start;
    return at >= map->size || map->bits[at / 8] >> at % 8 & 1;
}
