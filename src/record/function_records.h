/* Puts the functions of runtimes into a file, each ahead of the first record that needs it, and the
 * runtimes' notes too. Nothing else can name these later, so every kind of output has them. */
#pragma once

#include "base/map.h"
#include "base/out.h"
#include "binary/source/function_table.h"

/* Zero it, then set `table`, without which it does nothing. */
struct function_records {
    struct function_table *table;
    struct map written; /* addresses */
    uint64_t epoch;     /* of the table */
    size_t notes_written;
};

void function_records_deinit(struct function_records *functions);
/* Appends the records that are to go before `size` bytes of others. */
void function_records_write(struct function_records *functions, const void *others, size_t size,
                            struct out *records);
/* For a new file: all are written again. */
void function_records_restart(struct function_records *functions);
