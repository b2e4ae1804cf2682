/* The fields of `script` that few recordings have. `fields` are of enum script_field. */
#pragma once

#include "view/script/script_frames.h"

/* The letters of -F misc, and a space. */
void script_put_misc(struct out *out, uint32_t type, uint16_t misc);
void script_put_time_of_day(struct out *out, const struct recording *recording, uint64_t time,
                            bool nanoseconds);
/* What comes between the event's name and the code address, and what comes after that. */
void script_put_data_fields(struct frame_printer *printer, struct out *out,
                            struct sample_resolver *resolver, const struct sample *sample,
                            uint32_t fields);
void script_put_last_fields(struct frame_printer *printer, struct out *out,
                            struct sample_resolver *resolver, const struct sample *sample,
                            uint32_t fields, enum arch arch);

/* Of the lowest register in a mask that is not 0. */
const char *first_register_name(enum arch arch, uint64_t mask);

/* What a branch record's flags say, in perf's words. Each may be empty. */
struct branch_words {
    const char *type, *speculation;
};

struct branch_words branch_words_of(uint64_t flags);
