/* A sample or another record as one line of JSON. The members are named as -F names the fields. */
#pragma once

#include "base/json.h"
#include "view/script/script_fields.h"
#include "view/script/script_frames.h"

enum {
    JSON_STACK_FIELDS = SHOW_IP | SHOW_SYM | SHOW_DSO | SHOW_SRCLINE /* any of them gives "stack" */
};

struct script_object {
    struct json json; /* into a buffer that does not drain */
    const struct recording *recording;
    struct sample_resolver *resolver; /* has the sample, or the record's thread, selected */
    struct frame_printer *frames;
    struct out *scratch;
    const char *cgroup; /* of a sample; NULL if unknown */
    uint32_t fields;    /* of enum script_field */
    bool with_stack;
    uint64_t time; /* as it is to be shown */
};

void script_put_sample_json(struct script_object *object, const struct sample *sample);
void script_put_record_json(struct script_object *object, const struct sideband *record);
