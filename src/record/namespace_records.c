#include "record/namespace_records.h"

#include "capture/ring/ring_record.h"

void namespace_records_deinit(struct namespace_records *namespaces)
{
    MAP_FOREACH (slot, &namespaces->by_tid)
        free(map_slot_pointer(slot));
    map_deinit(&namespaces->by_tid);
}

void namespace_records_observe(struct namespace_records *namespaces, const struct sideband *record)
{
    if (record->type != PERF_RECORD_NAMESPACES && record->type != PERF_RECORD_EXIT)
        return;
    uint32_t tid = (uint32_t)record->tid;
    void *earlier = map_get_pointer(&namespaces->by_tid, tid);
    if (earlier)
        map_remove(&namespaces->by_tid, tid);
    free(earlier);
    if (record->type == PERF_RECORD_EXIT)
        return;
    size_t size = record_header(record->record).size;
    char *copy = xmemdup(record->record, size);
    /* It will tell of the start of a file, as the records around it do. */
    memset(copy + size - sizeof(struct record_trailer) + offsetof(struct record_trailer, time), 0,
           sizeof(uint64_t));
    map_set_pointer(&namespaces->by_tid, tid, copy);
}

void namespace_records_write(const struct namespace_records *namespaces, struct out *records)
{
    MAP_FOREACH (slot, &namespaces->by_tid)
        out_bytes(records, map_slot_pointer(slot), record_header(map_slot_pointer(slot)).size);
}
