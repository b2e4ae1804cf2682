/* Names the functions that samples touch while they are recorded, for a pipe and for a file that
 * is never finished. The names go in RECORD_NAMES records, ahead of the samples that need them. */
#pragma once

#include "base/out.h"
#include "binary/cache/names_section.h"
#include "record/callchains.h"

enum {
    NAMES_PIECE_SIZE = 32 << 10 /* with one more name and a path, it still fits in a record */
};

/* Appends a RECORD_NAMES record. */
void name_records_put(struct out *records, const struct out *body);

/* `live` is the recording whose records it takes. */
ALLOCATOR struct name_records *name_records_create(const struct recording *live,
                                                   bool keeps_written);
void name_records_destroy(struct name_records *names);

/* These only take notes. `chain` is NULL if the sample has its own, or none. */
void name_records_add_record(struct name_records *names, const void *record);
void name_records_add_sample(struct name_records *names, const struct sample *sample,
                             const struct callchain *chain);

/* Appends records for the functions that were not named before. */
void name_records_write(struct name_records *names, struct out *records);
/* These two accept NULL. With `keeps_written`, it keeps the functions that this file's records
 * name, other than generated code. */
bool name_records_any_written(const struct name_records *names);
/* For a new file, in which all are named again. Returns those that it kept. */
MUST_USE struct names_section name_records_restart(struct name_records *names);
