#include "runtime/hotspot/blob_reader.h"

enum {
    MOST_HEAPS = 8,
    MOST_BLOB_BYTES = 1 << 30,
    FREE_SEGMENT = 0xff
};

struct code_heap {
    uint64_t start, end;
    uint64_t
        segment_map; /* a byte for each segment: how many to go back, towards its block's first */
    unsigned shift;  /* of a segment's size */
};

struct blob_entry {
    uint64_t end;
    struct code_blob *blob;
};

void code_cache_init(struct jvm *jvm)
{
    const struct vm_structs *vm = &jvm->vm;
    uint64_t list = vm_read(vm, 0, CODE_HEAPS), items = vm_read(vm, list, ARRAY_DATA);
    for (uint64_t i = 0, count = vm_read(vm, list, ARRAY_LENGTH); i < MIN(count, MOST_HEAPS); i++) {
        uint64_t heap = vm_read_word(vm, items + 8 * i), memory = heap + vm_place(vm, HEAP_MEMORY);
        VEC_PUSH(&jvm->heaps,
                 (struct code_heap){
                     .start = vm_read(vm, memory, SPACE_LOW),
                     .end = vm_read(vm, memory, SPACE_LIMIT),
                     .segment_map = vm_read(vm, heap + vm_place(vm, HEAP_SEGMENT_MAP), SPACE_LOW),
                     .shift = vm_read(vm, heap, HEAP_SEGMENT_SHIFT) % 16});
    }
    jvm->call_stub_return = vm_read(vm, 0, CALL_STUB_RETURN);
    jvm->stub_list = runtime_symbol(vm->process, "_ZN12StubCodeDesc5_listE");
}

static void retire(struct jvm *jvm, size_t from, size_t to)
{
    struct blob_entry *entries = jvm->blobs.items;
    if (from == to)
        return;
    for (size_t i = from; i < to; i++) {
        VEC_PUSH(&jvm->retired_blobs, entries[i].blob);
        jvm->blob_bytes -= entries[i].blob->copied;
    }
    memmove(entries + from, entries + to, (jvm->blobs.count - to) * sizeof *entries);
    jvm->blobs.count -= to - from;
}

void code_cache_release(struct jvm *jvm)
{
    if (jvm->blob_bytes > MOST_BLOB_BYTES)
        retire(jvm, 0, jvm->blobs.count);
    while (jvm->retired_blobs.count)
        code_blob_destroy(jvm->retired_blobs.items[--jvm->retired_blobs.count]);
}

void code_cache_deinit(struct jvm *jvm)
{
    retire(jvm, 0, jvm->blobs.count);
    code_cache_release(jvm);
    VEC_FREE(&jvm->heaps);
    VEC_FREE(&jvm->blobs);
    VEC_FREE(&jvm->retired_blobs);
    map_deinit(&jvm->blob_names);
}

static const struct code_heap *heap_of(const struct jvm *jvm, uint64_t pc)
{
    VEC_FOREACH (heap, &jvm->heaps)
        if (pc >= heap->start && pc < heap->end)
            return heap;
    return NULL;
}

bool code_cache_contains(const struct jvm *jvm, uint64_t pc)
{
    return heap_of(jvm, pc);
}

/* 0 if there is none. */
static uint64_t find_block(const struct vm_structs *vm, const struct code_heap *heap, uint64_t pc)
{
    uint8_t hops[1024];
    uint64_t segment = (pc - heap->start) >> heap->shift, low = segment + 1;
    for (uint64_t first = segment; (first - segment) << heap->shift < VM_LARGEST_COPY;) {
        if (segment < low) {
            low = segment - MIN(segment, sizeof hops - 1);
            if (!runtime_read(vm->process, heap->segment_map + low, hops, segment - low + 1))
                return 0;
        }
        uint8_t hop = hops[segment - low];
        if (!hop)
            return heap->start + (segment << heap->shift);
        if (hop == FREE_SEGMENT || hop > segment)
            return 0;
        segment -= hop;
    }
    return 0;
}

/* The header of the blob in a block; empty if the block is free. */
static struct cursor read_header(const struct vm_structs *vm, uint64_t block,
                                 struct vm_object *room)
{
    struct cursor bytes = vm_read_object(vm, block, room);
    bool is_used = vm_get(vm, bytes, BLOCK_USED);
    cursor_bytes(&bytes, vm_place(vm, SIZE_OF_BLOCK));
    return cursor_take(&bytes, is_used ? cursor_left(&bytes) : 0);
}

/* The first blob that ends after `address`. */
static size_t position_of(const struct jvm *jvm, uint64_t address)
{
    size_t low = 0, high = jvm->blobs.count;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (jvm->blobs.items[middle].end <= address)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

static void insert(struct jvm *jvm, struct code_blob *blob)
{
    size_t at = position_of(jvm, blob->start), end = at;
    while (end < jvm->blobs.count && jvm->blobs.items[end].blob->start < blob->end)
        end++;
    retire(jvm, at, end);
    VEC_ADD(&jvm->blobs);
    struct blob_entry *entry = jvm->blobs.items + at;
    memmove(entry + 1, entry, (jvm->blobs.count - 1 - at) * sizeof *entry);
    *entry = (struct blob_entry){blob->end, blob};
    jvm->blob_bytes += blob->copied;
}

/* Reads what is at `pc` now. `known` is what was there before, or NULL. */
static struct code_blob *look(struct jvm *jvm, const struct code_heap *heap, uint64_t pc,
                              struct code_blob *known)
{
    const struct vm_structs *vm = &jvm->vm;
    struct vm_object room;
    uint64_t block = find_block(vm, heap, pc), start = block + vm_place(vm, SIZE_OF_BLOCK);
    struct cursor header = read_header(vm, block, &room);
    if (known && known->start == start && code_blob_has_header(jvm, known, header)) {
        known->residence.to = jvm->reclaim.read_at;
        return known;
    }
    AUTO_PTR(code_blob_destroy) struct code_blob *blob = code_blob_read(jvm, start, header);
    /* It may have been freed while it was copied. */
    if (!blob || !code_blob_has_header(jvm, blob, read_header(vm, block, &room)))
        return NULL;
    blob->residence = residence_seen(&jvm->reclaim);
    /* These were made before any code could be freed. */
    if (blob->parts.count || blob->kind == CODE_INTERPRETER)
        blob->residence.from = 0;
    insert(jvm, blob);
    jvm->news_at = jvm->reclaim.read_at;
    return STEAL(blob);
}

static bool has_code(const struct code_blob *blob, uint64_t pc)
{
    return pc - blob->code_start < cursor_left(&blob->code);
}

struct code_blob *code_cache_find(struct jvm *jvm, uint64_t pc, uint64_t time, bool in_use)
{
    struct reclaim *reclaim = &jvm->reclaim;
    size_t at = position_of(jvm, pc);
    struct code_blob *blob = at < jvm->blobs.count ? jvm->blobs.items[at].blob : NULL;
    if (blob && has_code(blob, pc) &&
        (blob->is_permanent ? time >= blob->residence.from
                            : residence_covers(&blob->residence, reclaim, &reclaim->code, time))) {
        residence_prove(&blob->residence, &reclaim->code, time, in_use);
        return blob;
    }
    const struct code_heap *heap = heap_of(jvm, pc);
    blob = heap && !reclaim->has_gone ? look(jvm, heap, pc, blob) : NULL;
    bool is_proved = blob && has_code(blob, pc) && reclaim_confirm(reclaim, &reclaim->code) &&
                     residence_prove(&blob->residence, &reclaim->code, time, in_use);
    return is_proved || (blob && has_code(blob, pc) && !blob->residence.from) ? blob : NULL;
}

const struct code_blob_part *code_blob_part(const struct code_blob *blob, uint64_t pc)
{
    VEC_FOREACH (part, &blob->parts)
        if (pc >= part->start && pc < part->end)
            return part;
    return NULL;
}
