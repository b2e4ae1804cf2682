#include "tracepoint/print.h"

#include "base/text.h"
#include "tracepoint/arguments.h"

#include <arpa/inet.h>
#include <ctype.h>

enum {
    WIDTH_MAX = 256
};

/* Literal text, and the conversion after it. */
struct print_step {
    const char *text;
    size_t text_size;
    char conversion;       /* 0 for none */
    const char *extension; /* the letters after %p */
    bool left, zeros, alternate, plus;
    bool unknown;         /* its value depends on a constant or a variable of the kernel's */
    int width, precision; /* the precision is -1 if there is none */
    size_t size;          /* of a number */
    const struct expr *argument, *width_argument, *precision_argument;
    const struct tracepoint_field *whole; /* shown by its value, in place of a conversion */
};

struct trace_printer {
    const struct tracepoint_format *format;
    bool compiled; /* if not, every field is shown as NAME=VALUE */
    VEC(struct print_step) steps;
    struct arena arena;
};

struct format_compiler {
    const char *at; /* in the format's string */
    struct expr_parser arguments;
    struct argument_names names;
};

static const struct expr *take_argument(struct format_compiler *compiler)
{
    expr_expect(&compiler->arguments, ",");
    return expr_parse_inner(&compiler->arguments, 0);
}

static int take_size(struct format_compiler *compiler, const struct expr **argument)
{
    int size = 0;
    if (*compiler->at == '*') {
        compiler->at++;
        *argument = take_argument(compiler);
    }
    for (; isdigit((uint8_t)*compiler->at); compiler->at++)
        size = MIN(size * 10 + *compiler->at - '0', WIDTH_MAX);
    return size;
}

/* The size of a number, by the letters such as "ll" before its conversion. */
static size_t take_length(struct format_compiler *compiler)
{
    size_t size = sizeof(int);
    for (const char *first = compiler->at; *compiler->at && strchr("hlLzZtj", *compiler->at);
         compiler->at++) {
        if (*compiler->at == 'h')
            size /= 2;
        else if (compiler->at > first || strchr("Lj", *compiler->at))
            size = sizeof(uint64_t);
        else
            size = compiler->names.format->machine->long_size;
    }
    return size;
}

static void take_conversion(struct format_compiler *compiler, struct print_step *step)
{
    for (; *compiler->at && strchr("-0#+ ", *compiler->at); compiler->at++) {
        step->left |= *compiler->at == '-';
        step->zeros |= *compiler->at == '0';
        step->alternate |= *compiler->at == '#';
        step->plus |= *compiler->at == '+';
    }
    step->width = take_size(compiler, &step->width_argument);
    step->precision = -1;
    if (*compiler->at == '.') {
        compiler->at++;
        step->precision = take_size(compiler, &step->precision_argument);
    }
    step->size = take_length(compiler);
    step->conversion = *compiler->at;
    if (!step->conversion || !step->size || !strchr("diuxXocsp", step->conversion))
        expr_fail(&compiler->arguments, NULL);
    compiler->at += step->conversion != 0;
    size_t letters = 0;
    while (step->conversion == 'p' && isalnum((uint8_t)compiler->at[letters]))
        letters++;
    step->extension = arena_copy(compiler->arguments.arena, compiler->at, letters);
    compiler->at += letters;
    step->argument = take_argument(compiler);
    step->unknown = compiler->names.unknown;
    compiler->names.unknown = false;
}

/* A probe prints " NAME=" and then a conversion, one in quotes, or several in braces. This drops
 * the companions, and gives a field that has some one step. */
static void join_companions(struct trace_printer *printer)
{
    const struct tracepoint_field *replaced = NULL; /* the last field, if its steps are */
    size_t kept = 0;
    VEC_FOREACH (each, &printer->steps) {
        struct print_step step = *each;
        const struct tracepoint_field *field =
            step.conversion ? argument_source(step.argument) : NULL;
        if (replaced && field == replaced)
            continue;
        step.text += replaced ? strcspn(step.text, " ") : 0;
        step.text_size = strlen(step.text);
        replaced = NULL;
        if (field && field->is_companion) {
            step = (struct print_step){.text = step.text, .text_size = strcspn(step.text, " ")};
            replaced = field;
        } else if (field && (tracepoint_field_is_ours(field) || field->is_symbol)) {
            step.text_size = MIN(strcspn(step.text, "=") + 1, step.text_size);
            step.whole = field->is_symbol ? NULL : field;
            step.conversion = 'p';
            step.extension = "S";
            replaced = field;
        }
        printer->steps.items[kept++] = step;
    }
    printer->steps.count = kept;
}

struct trace_printer *trace_printer_create(const struct tracepoint_format *format)
{
    struct trace_printer *printer = NEW(struct trace_printer);
    struct format_compiler compiler = {.arguments = {.syntax = &argument_syntax,
                                                     .at = format->print,
                                                     .arena = &printer->arena,
                                                     .context = &compiler.names},
                                       .names = {.format = format}};
    char *text = expr_take_string(&compiler.arguments);
    if (text_ends_with(text, "\n"))
        text[strlen(text) - 1] = 0;
    for (compiler.at = text; *compiler.at && !compiler.arguments.problem;) {
        size_t size = strcspn(compiler.at, "%");
        bool percent = text_after(compiler.at + size, "%%");
        AUTO(out_deinit) struct out literal = {0};
        out_text_bytes(&literal, compiler.at, size + percent);
        struct print_step *step = VEC_ADD(&printer->steps);
        step->text = arena_strdup(&printer->arena, out_peek(&literal));
        step->text_size = literal.length;
        compiler.at += size + 2 * (size_t)percent;
        if (!percent && *compiler.at) {
            compiler.at++;
            take_conversion(&compiler, step);
        }
    }
    printer->format = format;
    printer->compiled = !compiler.arguments.problem;
    if (printer->compiled)
        join_companions(printer);
    return printer;
}

void trace_printer_destroy(struct trace_printer *printer)
{
    VEC_FREE(&printer->steps);
    arena_deinit(&printer->arena);
    free(printer);
}

/* Inserts `count` characters at `position`. */
static void insert(struct out *out, size_t position, char character, ptrdiff_t count)
{
    if (count <= 0)
        return;
    size_t moved = out->length - position;
    out_repeat(out, character, count);
    memmove(out->data + position + count, out->data + position, moved);
    memset(out->data + position, character, (size_t)count);
}

static void put_number(struct out *out, const struct print_step *step, uint64_t value, int width,
                       int precision)
{
    size_t start = out->length, unused = 64 - 8 * step->size;
    bool is_signed = step->conversion == 'd' || step->conversion == 'i';
    bool negative = is_signed && (int64_t)(value << unused) < 0;
    value = (negative ? -value : value) << unused >> unused;
    if (negative || (is_signed && step->plus))
        out_char(out, negative ? '-' : '+');
    else if (step->alternate && value && step->conversion == 'o')
        out_char(out, '0');
    else if (step->alternate && value && !is_signed && step->conversion != 'u')
        out_string(out, step->conversion == 'x' ? "0x" : "0X");
    size_t digits = out->length;
    if (step->conversion == 'x')
        out_hex(out, value, 0);
    else if (step->conversion == 'X' || step->conversion == 'o')
        out_printf(out, step->conversion == 'X' ? "%llX" : "%llo", (unsigned long long)value);
    else
        out_unsigned(out, value, 0);
    if (precision >= 0)
        insert(out, digits, '0', precision - (ptrdiff_t)(out->length - digits));
    else if (step->zeros && !step->left)
        insert(out, digits, '0', width - (ptrdiff_t)(out->length - start));
}

static void put_ip_address(struct out *out, int family, const uint8_t *address, bool compact)
{
    char text[INET6_ADDRSTRLEN];
    if (compact) {
        out_string(out, inet_ntop(family, address, text, sizeof text));
        return;
    }
    for (size_t i = 0; i < sizeof(struct in6_addr); i += 2)
        out_printf(out, "%s%02x%02x", i ? ":" : "", address[i], address[i + 1]);
}

static void put_socket_address(struct out *out, struct tracepoint_bytes bytes,
                               const char *extension)
{
    struct sockaddr_in6 address = {0};
    memcpy(&address, bytes.data, MIN(bytes.size, sizeof address));
    bool port = strchr(extension, 'p'), long_form = address.sin6_family == AF_INET6;
    if (!long_form && address.sin6_family != AF_INET)
        return;
    out_string(out, port && long_form ? "[" : "");
    if (long_form)
        put_ip_address(out, AF_INET6, address.sin6_addr.s6_addr, strchr(extension, 'c'));
    else
        put_ip_address(out, AF_INET, (const uint8_t *)&address.sin6_flowinfo, true);
    if (port)
        out_printf(out, "%s:%u", long_form ? "]" : "", ntohs(address.sin6_port));
}

/* The kernel's extensions of %p that show what it points at. */
static bool put_pointed_at(struct out *out, const char *extension, struct tracepoint_bytes bytes,
                           int width)
{
    enum {
        MAC_SIZE = 6,
        UUID_SIZE = 16
    };
    if (text_after(extension, "I4") && bytes.size >= sizeof(struct in_addr)) {
        put_ip_address(out, AF_INET, bytes.data, true);
    } else if (text_after(extension, "I6") && bytes.size >= sizeof(struct in6_addr)) {
        put_ip_address(out, AF_INET6, bytes.data, extension[2] == 'c');
    } else if (text_after(extension, "IS") && bytes.size) {
        put_socket_address(out, bytes, extension);
    } else if (tolower(*extension) == 'm' && bytes.size >= MAC_SIZE) {
        tracepoint_put_hex(out, (struct tracepoint_bytes){bytes.data, MAC_SIZE},
                           *extension == 'M' ? ":" : "");
    } else if (*extension == 'U' && bytes.size >= UUID_SIZE) {
        for (size_t i = 0; i < UUID_SIZE; i++)
            out_printf(out, "%s%02x", i >= 4 && i <= 10 && i % 2 == 0 ? "-" : "", bytes.data[i]);
    } else if (*extension == 'h') {
        const char *separator = extension[1] == 'C' ? ":" : " ";
        bytes.size = MIN(bytes.size, (size_t)MAX(width, 1));
        tracepoint_put_hex(out, bytes, extension[1] == 'N' ? "" : separator);
    } else {
        return false;
    }
    return true;
}

static void put_pointer(struct out *out, const struct print_step *step, struct tracepoint_bytes hit,
                        const struct trace_symbols *symbols, int width)
{
    char kind = *step->extension;
    if (kind && put_pointed_at(out, step->extension, argument_bytes(step->argument, hit), width))
        return;
    uint64_t address = argument_number(step->argument, hit), offset = 0;
    bool is_code = kind && strchr("sSfFB", kind);
    const char *name =
        is_code && symbols ? symbols->find(symbols->context, address, &offset) : NULL;
    if (name)
        out_text(out, name);
    if (name && islower(kind))
        return;
    if (!address && !is_code) {
        out_string(out, "(nil)");
        return;
    }
    out_string(out, name ? "+0x" : "0x");
    out_hex(out, name ? offset : address, 0);
}

static int size_of(const struct expr *argument, int fixed, struct tracepoint_bytes hit)
{
    return argument ? (int)MIN(argument_number(argument, hit), UINT16_MAX) : fixed;
}

static void put_conversion(struct out *out, const struct print_step *step,
                           const struct tracepoint_machine *machine, struct tracepoint_bytes hit,
                           const struct trace_symbols *symbols)
{
    int width = size_of(step->width_argument, step->width, hit);
    int precision = size_of(step->precision_argument, step->precision, hit);
    size_t start = out->length;
    if (step->unknown) {
        out_char(out, '?');
    } else if (step->whole) {
        tracepoint_put_value(out, step->whole, hit, true);
    } else if (step->conversion == 's') {
        struct tracepoint_bytes bytes = {0};
        if (precision >= 0 && (bytes = argument_bytes(step->argument, hit)).size)
            tracepoint_put_string(
                out, (struct tracepoint_bytes){bytes.data, MIN(bytes.size, (size_t)precision)});
        else
            argument_put(out, step->argument, hit, machine);
    } else if (step->conversion == 'p') {
        put_pointer(out, step, hit, symbols, width);
    } else if (step->conversion == 'c') {
        char character = (char)argument_number(step->argument, hit);
        out_text_bytes(out, &character, character != 0);
    } else {
        put_number(out, step, argument_number(step->argument, hit), width,
                   MIN(precision, WIDTH_MAX));
    }
    ptrdiff_t missing = MIN(width, WIDTH_MAX) - (ptrdiff_t)(out->length - start);
    insert(out, step->left ? out->length : start, ' ', missing);
}

void trace_printer_put(const struct trace_printer *printer, struct out *out,
                       struct tracepoint_bytes hit, const struct trace_symbols *symbols)
{
    /* Padding moves text that was put before, so none of it may drain in the meantime. */
    bool drains = out->drains;
    out_reserve(out, WIDTH_MAX);
    out->drains = false;
    if (printer->compiled) {
        VEC_FOREACH (step, &printer->steps) {
            out_bytes(out, step->text, step->text_size);
            if (step->conversion)
                put_conversion(out, step, printer->format->machine, hit, symbols);
        }
    } else {
        VEC_FOREACH (field, &printer->format->fields) {
            if (field->is_companion)
                continue;
            out_string(out, field == printer->format->fields.items ? "" : " ");
            out_text(out, field->name);
            out_char(out, '=');
            tracepoint_field_put(out, field, hit);
        }
    }
    out->drains = drains;
}

void trace_printer_put_field(const struct trace_printer *printer, struct out *out,
                             const struct tracepoint_field *field, struct tracepoint_bytes hit)
{
    if (field->form != TRACEPOINT_NUMBER || tracepoint_field_is_ours(field)) {
        tracepoint_field_put(out, field, hit);
        return;
    }
    uint64_t number = tracepoint_field_number(field, hit);
    for (size_t i = 0; printer->compiled && i < printer->steps.count; i++) {
        const struct print_step *step = &printer->steps.items[i];
        if (step->conversion && strchr("diuxXo", step->conversion) &&
            argument_source(step->argument) == field) {
            out_string(out, text_ends_with(step->text, "0x") ? "0x" : "");
            put_number(out, step, number, step->width, MIN(step->precision, WIDTH_MAX));
            return;
        }
    }
    if (!field->is_signed && field->size == printer->format->machine->long_size) {
        out_string(out, "0x");
        out_hex(out, number, 0);
    } else {
        tracepoint_field_put(out, field, hit);
    }
}
