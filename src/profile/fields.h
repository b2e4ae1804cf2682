/* The tracepoint fields that a profile keeps with its entries. */
#pragma once

#include "base/out.h"
#include "perfdata/sample.h"

/* The name that stands for all of an event's fields, as its format prints them. */
#define WHOLE_TRACE_FIELD "trace"

/* Appends the name of each field that the recording's tracepoints have, but for the common ones. */
void field_names(const struct recording *recording, string_vec *names);

struct field_reader;

/* Names are "[EVENT.]FIELD[/raw]", where EVENT is part of an event's name or %NUMBER. */
MUST_USE struct error *field_reader_create(const struct recording *recording,
                                           const string_vec *names, struct field_reader **reader);
void field_reader_destroy(struct field_reader *reader);

/* Appends the fields as struct profile_detail holds them. Any thread may call it. */
void field_reader_append(struct field_reader *reader, const struct sample *sample, struct out *out);
