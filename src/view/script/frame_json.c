#include "view/script/frame_json.h"

#include "view/cells.h"
#include "view/script/script_fields.h"

static const char *name_of(const struct code_function *function)
{
    return function->kind == FUNCTION_UNNAMED ? NULL : function_name(function);
}

static void put_members(struct json *json, const struct frame_style *style,
                        const struct frame_place *place, const struct code_frame *frame,
                        uint32_t fields)
{
    const struct binary *binary = place->location->binary;
    if (fields & SHOW_IP && place_is_code(place))
        address_write_json(json, "ip", place->address);
    if (fields & SHOW_SYM)
        json_string(json, "sym", name_of(frame->function));
    if (fields & SHOW_SYM && fields & SHOW_SYMOFF && place_has_symbol_offset(place))
        json_unsigned(json, "symoff", place->offset - place->function->symbol->start);
    if (fields & SHOW_DSO)
        json_string(json, "dso", binary ? binary_path(binary) : NULL);
    if (fields & SHOW_DSOFF && binary && place_is_code(place) && !place->in_kernel)
        json_unsigned(json, "dsoff", place->offset);
    if (fields & SHOW_SRCLINE && frame->file) {
        json_string(json, "file", path_shown(frame->file, style->full_paths));
        json_unsigned(json, "line", frame->line);
    } else if (fields & SHOW_DSO && binary_traits(binary)->is_source) {
        json_unsigned(json, "line", source_address_line(place->location->offset));
    }
}

static void put_as_perf(struct out *out, const struct frame_place *place)
{
    struct json json = {.out = out, .style = JSON_SPACED};
    out_string(out, "\n\t\t\t\t");
    json_object(&json, NULL);
    json_lines(&json, "\n\t\t\t\t\t");
    address_write_json(&json, "ip", place_is_code(place) ? place->address : 0);
    if (name_of(place->function)) {
        json_string(&json, "symbol", name_of(place->function));
        json_string(&json, "dso", function_binary_name(place->function));
    }
    out_string(out, "\n\t\t\t\t");
    json_end(&json);
}

void frame_put_json(struct out *out, const struct frame_style *style,
                    const struct frame_place *place, const struct code_frame *frame, bool inlined,
                    uint32_t fields)
{
    if (style->syntax == FRAMES_AS_PERF_JSON) {
        put_as_perf(out, place);
    } else {
        struct json json = {.out = out};
        json_object(&json, NULL);
        put_members(&json, style, place, frame, fields);
        if (inlined)
            json_bool(&json, "inlined", true);
        json_end(&json);
    }
    out_char(out, ',');
}

void frames_put_json(struct frame_printer *printer, struct json *json, const char *key,
                     struct sample_resolver *resolver, uint32_t fields, bool with_stack)
{
    json_array(json, key);
    (with_stack ? frame_put_stack : frame_put_leaf)(printer, json->out, resolver, fields);
    frame_drop_comma(json->out);
}
