#include "record/flight_recorder.h"

#include "capture/ring/ring_record.h"

void flight_recorder_deinit(struct flight_recorder *flight_recorder)
{
    out_deinit(&flight_recorder->records);
}

struct out *flight_recorder_tail(struct flight_recorder *flight_recorder)
{
    struct out *records = &flight_recorder->records;
    if (flight_recorder->oldest > flight_recorder->capacity / 2) {
        records->length -= flight_recorder->oldest;
        memmove(records->data, records->data + flight_recorder->oldest, records->length);
        flight_recorder->oldest = 0;
    }
    return records;
}

bool flight_recorder_overflows(const struct flight_recorder *flight_recorder)
{
    return flight_recorder->records.length - flight_recorder->oldest > flight_recorder->capacity;
}

const void *flight_recorder_take(struct flight_recorder *flight_recorder)
{
    if (flight_recorder->oldest == flight_recorder->records.length)
        return NULL;
    const void *record = flight_recorder->records.data + flight_recorder->oldest;
    flight_recorder->oldest += record_header(record).size;
    return record;
}
