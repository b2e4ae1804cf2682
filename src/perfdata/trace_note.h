/* What a recorder notes between samples. A note is a PERF_RECORD_ITRACE_START, which has a time
 * and which perf passes over, with a mark and contents after its pid and tid. */
#pragma once

#include "perfdata/sideband.h"

/* "SONDEstr": a struct copied_string. */
#define NOTE_STRING UINT64_C(0x72747345444e4f53)
/* "SONDElos": a time. Samples may have been lost between it and the note's own. */
#define NOTE_LOSS UINT64_C(0x736f6c45444e4f53)

struct trace_note_head {
    int32_t pid, tid;
    uint64_t mark;
};

/* Whether the record is a note with this mark. If so, `contents` is at what follows the mark. */
static inline bool trace_note_open(const struct sideband *record, uint64_t mark,
                                   struct cursor *contents)
{
    *contents = cursor_over(record->record, record_header(record->record).size, NULL, 0);
    cursor_bytes(contents,
                 sizeof(struct perf_event_header) + offsetof(struct trace_note_head, mark));
    return record->type == PERF_RECORD_ITRACE_START && cursor_u64(contents) == mark;
}
