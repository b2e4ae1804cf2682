#include "record/flight.h"

#include "capture/layout.h"

void flight_deinit(struct flight *flight)
{
    out_deinit(&flight->records);
}

struct out *flight_end(struct flight *flight)
{
    struct out *records = &flight->records;
    if (flight->oldest > flight->capacity / 2) {
        records->length -= flight->oldest;
        memmove(records->data, records->data + flight->oldest, records->length);
        flight->oldest = 0;
    }
    return records;
}

bool flight_overflows(const struct flight *flight)
{
    return flight->records.length - flight->oldest > flight->capacity;
}

const void *flight_take(struct flight *flight)
{
    if (flight->oldest == flight->records.length)
        return NULL;
    const void *record = flight->records.data + flight->oldest;
    flight->oldest += record_header(record).size;
    return record;
}
