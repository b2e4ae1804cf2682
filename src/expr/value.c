#include "expr/value.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>

const struct number_style hex_style = {16}, octal_style = {8}, composite_style = {10};

enum {
    REAL_TEXT_SIZE = 32
};

/* The fewest digits that are read back as the same number. */
static const char *real_text(double real, bool single, char text[REAL_TEXT_SIZE])
{
    for (int digits = single ? 6 : 15; digits <= 17; digits++) {
        snprintf(text, REAL_TEXT_SIZE, "%.*g", digits, real);
        if ((single ? (double)strtof(text, NULL) : strtod(text, NULL)) == real)
            break;
    }
    return text;
}

struct value real_value(uint64_t bits, size_t size)
{
    if (size == sizeof(float)) {
        /* By way of its text, so that 0.1f is shown as 0.1, and equals it in a filter. */
        char text[REAL_TEXT_SIZE];
        float single;
        memcpy(&single, &bits, sizeof single);
        return double_value(strtod(real_text((double)single, true, text), NULL));
    }
    return (struct value){.kind = VALUE_REAL, .number = bits};
}

int value_compare(const struct value *a, const struct value *b)
{
    if (kind_is_number(a->kind) && kind_is_number(b->kind))
        return COMPARE(value_number(a), value_number(b));
    if (a->kind == VALUE_REAL && b->kind == VALUE_REAL)
        return isunordered(value_real(a), value_real(b))
                   ? COMPARE(isnan(value_real(a)), isnan(value_real(b)))
                   : COMPARE(value_real(a), value_real(b));
    if (a->kind == VALUE_TEXT && b->kind == VALUE_TEXT)
        return strcmp(a->text, b->text);
    return COMPARE(a->kind, b->kind);
}

void out_wide_number(struct out *out, wide_number number)
{
    const uint64_t split = UINT64_C(10000000000000000000);
    if (number < 0) {
        out_char(out, '-');
        number = -number;
    }
    if (number <= UINT64_MAX) {
        out_unsigned(out, (uint64_t)number, 0);
        return;
    }
    out_unsigned(out, (uint64_t)(number / split), 0);
    out_zero_padded(out, (uint64_t)(number % split), 19);
}

static void out_styled_number(struct out *out, struct value value)
{
    bool named = false;
    uint64_t whole = value.number;
    for (const struct number_name *each = value.style->names; each && each->name; each++) {
        if ((whole & each->mask) != each->bits || (value.number & each->mask) != each->bits)
            continue;
        if (named)
            out_char(out, '|');
        out_text(out, value.style->as_in_c && each->c_name ? each->c_name : each->name);
        value.number &= ~each->mask;
        named = true;
    }
    if (named && !value.number)
        return;
    if (named)
        out_char(out, '|');
    if (value.style->radix == 10 || !value.number) {
        out_wide_number(out, value_number(&value));
    } else if (value.style->radix == 8) {
        out_printf(out, "0%" PRIo64, value.number);
    } else {
        out_string(out, "0x");
        out_hex(out, value.number, 0);
    }
}

static void out_quoted(struct out *out, const char *text)
{
    out_char(out, '"');
    for (size_t plain; text[plain = strcspn(text, "\"\\")]; text += plain + 1) {
        out_text_bytes(out, text, plain);
        out_char(out, '\\');
        out_char(out, text[plain]);
    }
    out_text(out, text);
    out_char(out, '"');
}

void out_value(struct out *out, const struct value *value, bool quote_text)
{
    if (value->kind == VALUE_TEXT)
        (quote_text && value->style != &composite_style ? out_quoted : out_text)(out, value->text);
    else if (value->kind == VALUE_REAL)
        out_string(out, real_text(value_real(value), false, (char[REAL_TEXT_SIZE]){0}));
    else if (!kind_is_number(value->kind))
        out_char(out, '?');
    else if (value->style)
        out_styled_number(out, *value);
    else
        out_wide_number(out, value_number(value));
}
