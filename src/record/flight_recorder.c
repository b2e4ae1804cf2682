#include "record/flight_recorder.h"

#include "capture/ring/ring_record.h"

void flight_recorder_deinit(struct flight_recorder *flight)
{
    out_deinit(&flight->records);
}

struct out *flight_recorder_tail(struct flight_recorder *flight)
{
    struct out *records = &flight->records;
    if (flight->oldest > flight->capacity / 2) {
        records->length -= flight->oldest;
        memmove(records->data, records->data + flight->oldest, records->length);
        flight->oldest = 0;
    }
    return records;
}

bool flight_recorder_overflows(const struct flight_recorder *flight)
{
    return flight->records.length - flight->oldest > flight->capacity;
}

const void *flight_recorder_take(struct flight_recorder *flight)
{
    if (flight->oldest == flight->records.length)
        return NULL;
    const void *record = flight->records.data + flight->oldest;
    flight->oldest += record_header(record).size;
    return record;
}
