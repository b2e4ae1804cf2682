/* The instructions of the hottest functions, for the web page. */
#pragma once

#include "annotate/annotation.h"
#include "view/page/html_source.h"

struct html_listing {
    struct annotation annotation;
    struct error *failure; /* then nothing is listed */
    /* By instruction: its number in the page, or 0 if it is left out; and a sample's location. */
    uint32_t *numbers;
    const struct code_location **locations;
};

struct html_code {
    const struct profile *profile;
    struct hot_symbols hot;
    struct html_source *source;
    VEC(struct html_listing) listings;
    struct map instructions; /* the page's number for each sampled location, by its id */
};

void html_code_init(struct html_code *code, const struct profile *profile,
                    struct html_source *source);
void html_code_deinit(struct html_code *code);

/* Writes the member "listings" of a JSON object, and asks for the text of their sampled lines.
 * `function_numbers` is by function id. */
void html_code_write(struct json *json, const struct html_code *code,
                     const struct map *function_numbers);
