/* Frames as JSON objects. script_frames.c keeps them, as it keeps their text. */
#pragma once

#include "base/json.h"
#include "view/script/script_frames.h"

/* A place in the code, and the address that is shown for it. */
struct frame_place {
    const struct code_location *location;
    const struct code_function *function; /* NULL if no name is wanted */
    uint64_t address, offset;
    bool in_kernel;
};

/* Not a label, and not a runtime's frame. */
static inline bool place_is_code(const struct frame_place *place)
{
    return !place->location->label && !binary_traits(place->location->binary)->is_made_up;
}

static inline bool place_has_symbol_offset(const struct frame_place *place)
{
    return place->function->symbol && !is_source_address(place->offset);
}

/* The object and a comma. `frame` is the place's function, or one that is `inlined` there. */
void frame_put_json(struct out *out, const struct frame_style *style,
                    const struct frame_place *place, const struct code_frame *frame, bool inlined,
                    uint32_t fields);

/* After the last frame, in a buffer that does not drain. */
static inline void frame_drop_comma(struct out *out)
{
    out->length--;
}

/* Opens an array and fills it with the selected sample's stack, or with its one address. */
void frames_put_json(struct frame_printer *printer, struct json *json, const char *key,
                     struct sample_resolver *resolver, uint32_t fields, bool with_stack);
