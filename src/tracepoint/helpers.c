#include "tracepoint/helpers.h"

#include <fnmatch.h>

static void put_prefixed(struct out *out, uint64_t value)
{
    out_string(out, "0x");
    out_hex(out, value, 0);
}

static void put_flags(struct out *out, const struct expr *call, struct tracepoint_bytes hit)
{
    const struct helper_call *data = call->data;
    const char *separator = "", *between = call->operands[1]->constant.text;
    uint64_t left = argument_number(call->operands[0], hit);
    for (size_t i = 0; i < data->names.count && left; i++) {
        const struct number_name *flag = &data->names.items[i];
        if (flag->bits && (left & flag->bits) == flag->bits) {
            out_text(out, separator);
            out_text(out, flag->name);
            separator = between ? between : "";
            left &= ~flag->bits;
        }
    }
    if (left) {
        out_text(out, separator);
        put_prefixed(out, left);
    }
}

static void put_symbolic(struct out *out, const struct expr *call, struct tracepoint_bytes hit)
{
    const struct helper_call *data = call->data;
    uint64_t value = argument_number(call->operands[0], hit);
    VEC_FOREACH (symbol, &data->names) {
        if (symbol->bits == value) {
            out_text(out, symbol->name);
            return;
        }
    }
    put_prefixed(out, value);
}

static struct tracepoint_bytes counted_bytes(const struct expr *call, struct tracepoint_bytes hit)
{
    struct tracepoint_bytes bytes = argument_bytes(call->operands[0], hit);
    uint64_t count = argument_number(call->operands[1], hit);
    return (struct tracepoint_bytes){bytes.data, MIN(bytes.size, count)};
}

static void put_spaced_hex(struct out *out, const struct expr *call, struct tracepoint_bytes hit)
{
    tracepoint_put_hex(out, counted_bytes(call, hit), " ");
}

static void put_hex(struct out *out, const struct expr *call, struct tracepoint_bytes hit)
{
    tracepoint_put_hex(out, counted_bytes(call, hit), "");
}

/* (ARRAY, COUNT, SIZE), or (ARRAY, SIZE) for all of it. */
static void put_numbers(struct out *out, const struct expr *call, struct tracepoint_bytes hit)
{
    const struct expr *const *operands = call->operands;
    struct tracepoint_bytes array = argument_bytes(operands[0], hit);
    uint64_t count = operands[2] ? argument_number(operands[1], hit) : UINT64_MAX;
    uint64_t size = argument_number(operands[operands[2] ? 2 : 1], hit);
    count = size && size <= sizeof(uint64_t) ? MIN(count, array.size / size) : 0;
    out_char(out, '{');
    for (uint64_t i = 0; i < count; i++) {
        out_string(out, i ? "," : "");
        put_prefixed(out, tracepoint_element(argument_field(operands[0]), array, i, size));
    }
    out_char(out, '}');
}

static void put_bit_mask(struct out *out, const struct expr *call, struct tracepoint_bytes hit)
{
    struct tracepoint_bytes mask = argument_bytes(call->operands[0], hit);
    for (size_t left = mask.size; left--;) {
        tracepoint_put_hex(out, (struct tracepoint_bytes){mask.data + left, 1}, "");
        out_string(out, left && left % 4 == 0 ? "," : "");
    }
}

static void put_cpu_list(struct out *out, const struct expr *call, struct tracepoint_bytes hit)
{
    struct tracepoint_bytes mask = argument_bytes(call->operands[0], hit);
    const char *separator = "";
    for (size_t cpu = 0, first = 0; cpu <= 8 * mask.size; cpu++) {
        if (cpu < 8 * mask.size && mask.data[cpu / 8] >> cpu % 8 & 1)
            continue;
        if (first < cpu) {
            out_printf(out, first + 1 < cpu ? "%s%zu-%zu" : "%s%zu", separator, first, cpu - 1);
            separator = ",";
        }
        first = cpu + 1;
    }
}

const struct print_helper *print_helper_named(const char *name)
{
    static const struct print_helper helpers[] = {
        {"__print_flags*", "een", put_flags},  {"__print_symbolic*", "en", put_symbolic},
        {"__print_hex", "ee", put_spaced_hex}, {"__print_hex_str", "ee", put_hex},
        {"__print_array", "aee", put_numbers}, {"__print_dynamic_array", "fe", put_numbers},
        {"__get_*bitmask", "f", put_bit_mask}, {"__get_*cpumask", "f", put_cpu_list},
    };
    for (size_t i = 0; i < COUNT_OF(helpers); i++)
        if (fnmatch(helpers[i].name, name, 0) == 0)
            return &helpers[i];
    return NULL;
}
