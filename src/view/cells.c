#include "view/cells.h"

#include <math.h>

#include "base/terminal.h"

#include <stdio.h>

void ratio_write(struct out *out, const struct event_ratio *ratio, struct ratio_value value,
                 int width)
{
    double shown = ratio->percent ? 100 * value.value : value.value;
    char text[32] = "-";
    if (value.known)
        snprintf(text, sizeof text,
                 shown >= 1e5 || (shown > 0 && shown < 0.01) ? "%.1e%s" : "%.2f%s", shown,
                 ratio->percent ? "%" : "");
    out_repeat(out, ' ', width - 1 - (ptrdiff_t)strlen(text));
    out_string(out, text);
    out_char(out, value.uncertain ? '?' : ' ');
}

void ratio_write_json(struct out *out, struct ratio_value value)
{
    if (!value.known) {
        out_string(out, "null");
        return;
    }
    struct json json = {.out = out};
    json_object(&json, NULL);
    json_printf(&json, "value", "%.6g", value.value);
    json_bool(&json, "uncertain", value.uncertain);
    json_end(&json);
}

void percent_write(struct out *out, double percent, int width, int decimals, bool colour)
{
    out_printf(out, "%s%*.*f%%%s", heat_start(colour, percent), width, decimals, percent,
               heat_end(colour, percent));
}

void source_place_write(struct out *out, const char *path, unsigned line, bool full_paths)
{
    out_text(out, path_shown(path, full_paths));
    out_char(out, ':');
    out_unsigned(out, line, 0);
}

void folded_name_escape(struct out *text, size_t start)
{
    for (char *at = text->data + start; at < text->data + text->length; at++)
        *at = (char)(*at == ';' ? ':' : *at);
}

const char *branch_type_name(uint64_t flags)
{
    enum {
        TYPE_SHIFT = 20,
        NEW_TYPE_SHIFT = 26,
        EXTENDED_TYPE = 15,
    };
    static const char *const types[] = {"",         "COND", "UNCOND",  "IND",    "CALL",
                                        "IND_CALL", "RET",  "SYSCALL", "SYSRET", "COND_CALL",
                                        "COND_RET", "ERET", "IRQ",     "SERROR", "NO_TX"};
    static const char *const new_types[16] = {"FAULT_ALGN", "FAULT_DATA", "FAULT_INST", "ARCH_1",
                                              "ARCH_2",     "ARCH_3",     "ARCH_4",     "ARCH_5"};
    unsigned type = flags >> TYPE_SHIFT & 15;
    const char *name =
        type == EXTENDED_TYPE ? new_types[flags >> NEW_TYPE_SHIFT & 15] : types[type];
    return name ? name : "";
}

void value_write_json(struct json *json, const char *key, struct value value)
{
    if (kind_is_number(value.kind)) {
        out_wide_number(json_item(json, key), value_number(&value));
    } else if (value.kind == VALUE_REAL) {
        const char *quote = isfinite(value_real(&value)) ? "" : "\""; /* JSON has no inf or nan */
        out_string(json_item(json, key), quote);
        out_value(json->out, &value, false);
        out_string(json->out, quote);
    } else if (value.kind == VALUE_STACK) {
        json_array(json, key);
        for (size_t i = 0; i < value.number; i++)
            json_string(json, NULL, function_name(value.stack[i]));
        json_end(json);
    } else {
        json_string(json, key, value.kind == VALUE_TEXT ? value.text : NULL);
    }
}

struct out *field_start_json(struct json *json, const char *name, const char *const *taken)
{
    while (*taken && !text_equals(*taken, name))
        taken++;
    AUTO_FREE char *prefixed = *taken ? xasprintf("field.%s", name) : NULL;
    return json_item(json, prefixed ? prefixed : name);
}
