/* Each sample as text, in time order and in the layout of `perf script`. */
#pragma once

#include "profile/filter.h"
#include "profile/pipeline.h"
#include "view/script/dump.h"
#include "view/script/script_fields.h"
#include "view/script/script_frames.h"
#include "view/script/script_records.h"

struct script_options {
    struct script_fields fields;
    struct shown_records records;
    struct frame_style frames;
    const struct sample_filter *filter; /* prepared */
    struct record_dump *dump;           /* NULL unless each record is dumped before its line */
    bool as_stored;                     /* not in time order */
    bool json;                          /* an object a line */
    bool hide_stacks, nanoseconds;
    bool since_start, since_previous;   /* what times count from */
    const char *switch_on, *switch_off; /* events that start and stop the printing, or NULL */
    bool show_switching;
};

/* The fields must have passed script_fields_check(). */
MUST_USE struct error *script_write(struct out *out, struct pipeline *pipeline,
                                    const struct script_options *options);
