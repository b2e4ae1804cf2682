#include "event/sampling_terms.h"

#include "base/text.h"
#include "event/abi.h"

#include <strings.h>

struct error *stack_size_parse(const char *text, uint32_t *stack_size)
{
    uint64_t bytes;
    if (!parse_size(text, &bytes) || !bytes || bytes > LARGEST_STACK_DUMP)
        return error_usage("bad stack size '%s': expected 1 to %d bytes", text, LARGEST_STACK_DUMP);
    *stack_size = ALIGN_UP(bytes, 8);
    return NULL;
}

struct error *max_stack_parse(const char *text, uint32_t *max_stack)
{
    uint64_t frames;
    if (!parse_u64(text, &frames) || !frames || frames > UINT16_MAX)
        return error_usage("bad stack depth '%s': expected 1 to %d frames", text, UINT16_MAX);
    *max_stack = frames;
    return NULL;
}

struct error *call_graph_parse(const char *text, struct call_graph *call_graph)
{
    static const char *const modes[] = {[CALL_GRAPH_NONE] = "no",
                                        [CALL_GRAPH_FP] = "fp",
                                        [CALL_GRAPH_DWARF] = "dwarf",
                                        [CALL_GRAPH_LBR] = "lbr"};
    AUTO_FREE char *copy = xstrdup(text);
    char *amount = copy;
    const char *name = text_trim(strsep(&amount, ","));
    struct nearest_name nearest = {.wanted = name};
    for (enum call_graph_mode mode = CALL_GRAPH_NONE; mode <= CALL_GRAPH_LBR; mode++) {
        nearest_offer(&nearest, modes[mode]);
        if (strcasecmp(name, modes[mode]) != 0)
            continue;
        call_graph->mode = mode;
        if (!amount)
            return NULL;
        if (mode == CALL_GRAPH_DWARF)
            return stack_size_parse(amount, &call_graph->stack_size);
        if (mode == CALL_GRAPH_FP)
            return max_stack_parse(amount, &call_graph->max_stack);
        return error_usage("the call graph mode '%s' takes no size", name);
    }
    return nearest_hint(
        &nearest, error_usage("unknown call graph mode '%s': expected fp, dwarf, lbr or no", name));
}

/* By bit of branch_sample_type. */
static const char *const branch_filters[] = {
    "u",        "k",         "hv",        "any",      "any_call", "any_ret", "ind_call",
    "abort_tx", "in_tx",     "no_tx",     "cond",     "stack",    "ind_jmp", "call",
    "no_flags", "no_cycles", "save_type", "hw_index", "priv",     "counter",
};

static struct error *add_branch_filter(const char *name, uint64_t *bits)
{
    struct nearest_name nearest = {.wanted = name};
    for (size_t bit = 0; bit < COUNT_OF(branch_filters); bit++) {
        if (strcasecmp(name, branch_filters[bit]) == 0) {
            *bits |= UINT64_C(1) << bit;
            return NULL;
        }
        nearest_offer(&nearest, branch_filters[bit]);
    }
    return nearest_hint(&nearest,
                        error_usage("unknown branch filter '%s': expected any, any_call, any_ret, "
                                    "ind_call, ind_jmp, call, cond, u, k or the like",
                                    name));
}

struct error *branch_filter_parse(const char *text, uint64_t *branch_sample_type)
{
    const uint64_t kinds =
        PERF_SAMPLE_BRANCH_ANY | PERF_SAMPLE_BRANCH_ANY_CALL | PERF_SAMPLE_BRANCH_ANY_RETURN |
        PERF_SAMPLE_BRANCH_IND_CALL | PERF_SAMPLE_BRANCH_ABORT_TX | PERF_SAMPLE_BRANCH_COND |
        PERF_SAMPLE_BRANCH_CALL_STACK | PERF_SAMPLE_BRANCH_IND_JUMP | PERF_SAMPLE_BRANCH_CALL;
    AUTO(arena_deinit) struct arena arena = {0};
    AUTO_VEC string_vec names = {0};
    text_split(text, ",", &arena, &names);
    uint64_t bits = 0;
    VEC_FOREACH (name, &names)
        TRY(add_branch_filter(*name, &bits));
    *branch_sample_type = bits & kinds ? bits : bits | PERF_SAMPLE_BRANCH_ANY;
    return NULL;
}
