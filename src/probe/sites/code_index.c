#include "probe/sites/code_index.h"

#include "arch/instruction.h"
#include "binary/elf/elf_symbols.h"
#include "binary/elf/fde_ranges.h"

#include <linux/rseq.h>

struct code_index {
    fde_range_vec ranges, sequences;
    bool has_ranges, has_sequences;
    struct target_map targets;
};

void code_index_destroy(struct code_index *index)
{
    if (index) {
        VEC_FREE(&index->ranges);
        VEC_FREE(&index->sequences);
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

/* In a position-independent file, the relocations have the addresses and the table may not. */
static void relocate_sequences(const struct elf_file *file, const struct elf_section *table,
                               fde_range_vec *sequences)
{
    VEC_FOREACH (section, &file->sections) {
        if (section->type != SHT_RELA || !(section->flags & SHF_ALLOC))
            continue;
        struct cursor entries = elf_file_contents(file, section);
        for (struct elf_relocation found; elf_relocation_next(file, section, &entries, &found);) {
            uint64_t at = found.offset - table->address, number = at / sizeof(struct rseq_cs);
            if (number < sequences->count && !found.symbol &&
                at % sizeof(struct rseq_cs) == offsetof(struct rseq_cs, start_ip))
                sequences->items[number].key = (uint64_t)found.addend;
        }
    }
}

/* Each has its start as the key, and its length as the value. */
static void read_sequences(const struct elf_file *file, fde_range_vec *sequences)
{
    const struct elf_section *table = elf_file_section(file, "__rseq_cs");
    if (!table)
        return;
    for (struct cursor all = elf_file_contents(file, table); cursor_left(&all);) {
        struct cursor entry = cursor_take(&all, sizeof(struct rseq_cs));
        cursor_take(&entry, offsetof(struct rseq_cs, start_ip));
        uint64_t start = cursor_u64(&entry);
        VEC_PUSH(sequences, (struct keyed){start, cursor_u64(&entry)});
    }
    relocate_sequences(file, table, sequences);
    sort_keyed(sequences->items, sequences->count);
}

bool code_index_is_restartable(struct probe_image *image, uint64_t address)
{
    if (image->kind != IMAGE_USER)
        return false;
    struct code_index *index = index_of(image);
    if (!index->has_sequences)
        read_sequences(image->elf, &index->sequences);
    index->has_sequences = true;
    const struct keyed *all = index->sequences.items;
    size_t count = count_at_most(all, index->sequences.count, sizeof *all, address);
    return count && address - all[count - 1].key < all[count - 1].value;
}
