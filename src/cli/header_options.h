/* --header, --header-only and --stats, for the commands that read recordings. */
#pragma once

#include "cli/input.h"
#include "perfdata/reader.h"

struct header_settings {
    bool header, header_only, extended, stats;
};

/* A group for a struct header_settings, without --stats. */
extern const struct option header_options[];

/* Prints what was asked for on standard output, and sets `done` if nothing else was. */
MUST_USE struct error *header_print(const struct header_settings *summary,
                                    const struct input_settings *input,
                                    struct perfdata_reader *reader, bool *done);
