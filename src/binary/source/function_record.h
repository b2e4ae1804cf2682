/* The bodies of the records that carry a function table: see docs/internals/file-format.md. */
#pragma once

#include "base/out.h"
#include "binary/source/function_table.h"

/* A body is its start and then any entries. Zeros may follow. */
void function_record_begin(struct out *out);
void function_record_put(struct out *out, const struct known_function *function);
void function_record_put_note(struct out *out, const struct runtime_note *note);

bool function_record_starts(const void *body, size_t size);
/* Adds the entries, up to the first that is damaged. Entries of a later kind are passed over. */
void function_record_read(struct function_table *table, const void *body, size_t size);
