#include "stap/run/printf.h"

void stap_escape_character(struct out *out, unsigned char character, char quote)
{
    static const char controls[] = "\a\b\f\n\r\t\v", letters[] = "abfnrtv";
    const char *control = character ? strchr(controls, character) : NULL;
    if (control)
        out_printf(out, "\\%c", letters[control - controls]);
    else if (character < ' ' || character > '~')
        out_printf(out, "\\%03o", character);
    else if (character == '\\' || character == (unsigned char)quote)
        out_printf(out, "\\%c", character);
    else
        out_char(out, (char)character);
}

static void put_padded(struct out *out, const struct stap_directive *directive, const char *bytes,
                       size_t size, char fill)
{
    ptrdiff_t padding = directive->width - (ptrdiff_t)size;
    out_repeat(out, fill, directive->left ? 0 : padding);
    out_bytes(out, bytes, size);
    out_repeat(out, fill, directive->left ? padding : 0);
}

static const char *number_prefix(const struct stap_directive *directive, int64_t number)
{
    switch (directive->conversion) {
    case 'd':
        if (number < 0 || directive->plus)
            return number < 0 ? "-" : "+";
        return directive->space ? " " : "";
    case 'o':
        return directive->alternate ? "0" : "";
    case 'x':
        return directive->alternate ? "0x" : "";
    case 'X':
        return directive->alternate ? "0X" : "";
    default:
        return directive->conversion == 'p' ? "0x" : "";
    }
}

static void put_number(struct out *out, const struct stap_directive *directive, int64_t number)
{
    char conversion = directive->conversion, digits[24], *end = digits + sizeof digits,
         *first = end;
    uint64_t rest = conversion == 'd' && number < 0 ? 0 - (uint64_t)number : (uint64_t)number;
    const char *alphabet = conversion == 'X' ? "0123456789ABCDEF" : "0123456789abcdef";
    unsigned bits = conversion == 'o' ? 3 : 4;
    do {
        if (conversion == 'd' || conversion == 'u') {
            *--first = alphabet[rest % 10];
            rest /= 10;
        } else {
            *--first = alphabet[rest & ((1U << bits) - 1)];
            rest >>= bits;
        }
    } while (rest);
    const char *prefix = number_prefix(directive, number);
    ptrdiff_t size = end - first, zeros = MAX(directive->precision - size, 0);
    ptrdiff_t padding = MAX(directive->width - size - zeros - (ptrdiff_t)strlen(prefix), 0);
    if (directive->zeros && !directive->left) {
        zeros += padding;
        padding = 0;
    }
    out_repeat(out, ' ', directive->left ? 0 : padding);
    out_string(out, prefix);
    out_repeat(out, '0', zeros);
    out_bytes(out, first, (size_t)size);
    out_repeat(out, ' ', directive->left ? padding : 0);
}

static void put_binary(struct out *out, const struct stap_directive *directive, int64_t number)
{
    int size = directive->precision > 0 ? directive->precision : directive->width;
    if (size != 1 && size != 2 && size != 4)
        size = sizeof number;
    put_padded(out, directive, (const char *)&number, (size_t)size, '\0');
}

/* %c, %m and %M */
static void put_characters(struct out *out, const struct stap_directive *directive,
                           union stap_value value)
{
    AUTO(out_deinit) struct out text = {0};
    if (directive->conversion == 'M') {
        out_string(&text, value.string);
    } else if (directive->conversion == 'm') {
        for (const char *at = value.string; at[0] && at[1]; at += 2)
            out_char(&text, (char)strtol((char[]){at[0], at[1], '\0'}, NULL, 16));
    } else if (directive->alternate) {
        stap_escape_character(&text, (unsigned char)value.number, '\'');
    } else {
        out_char(&text, (char)value.number);
    }
    put_padded(out, directive, text.data, text.length, ' ');
}

static int take_amount(int amount, const union stap_value **values)
{
    if (amount != STAP_FORMAT_STAR)
        return amount;
    int64_t given = (*values)++->number;
    return (int)MIN(MAX(given, 0), STAP_FORMAT_WIDEST);
}

void stap_format_values(struct out *out, const struct stap_format *format,
                        const union stap_value *values)
{
    for (size_t i = 0; i < format->count; i++) {
        struct stap_directive directive = format->directives[i];
        if (!directive.conversion) {
            out_bytes(out, directive.text, directive.size);
            continue;
        }
        directive.width = take_amount(directive.width, &values);
        directive.precision = take_amount(directive.precision, &values);
        union stap_value value = *values++;
        if (directive.conversion == 's') {
            size_t size = directive.precision < 0
                              ? strlen(value.string)
                              : strnlen(value.string, (size_t)directive.precision);
            put_padded(out, &directive, value.string, size, ' ');
            out_repeat(out, '\0', directive.zeros);
        } else if (directive.conversion == 'b') {
            put_binary(out, &directive, value.number);
        } else if (strchr("cmM", directive.conversion)) {
            put_characters(out, &directive, value);
        } else {
            put_number(out, &directive, value.number);
        }
    }
}
