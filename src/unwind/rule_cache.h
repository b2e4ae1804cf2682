/* One thread's way from an address to its unwind rule, without a lock. Private to src/unwind. */
#pragma once

#include "base/map.h"
#include "binary/dwarf/unwind_table.h"
#include "unwind/unwind.h"

struct unwinder {
    struct map entries;    /* by binary, offset and question */
    struct binary *binary; /* the last one met, and what is known of it */
    uint64_t binary_key;
    struct binary_traits traits;
};

/* An address, found. */
struct unwind_code {
    struct binary *binary;
    uint64_t offset;
    bool returning;
};

enum rule_cache_request {
    ASK_RULE,
    ASK_ROW,
    ASK_INFERRED_RULE,
    ASK_INFERRED_ROW,
    ASK_RETURN_ADDRESS,
    ASK_PLANTED
};

enum {
    CODE_OFFSET_BITS = 36
};

/* Asks the binary's shared table and remembers the answer, which is never 0. */
uint64_t rule_cache_fill(struct unwinder *unwinder, const struct unwind_code *code,
                         enum rule_cache_request request, uint64_t key);

/* Returns 0 for code that is not in a file, and so has no table. */
static inline uint64_t rule_cache_lookup(struct unwinder *unwinder, const struct unwind_code *code,
                                         enum rule_cache_request request)
{
    if (code->binary != unwinder->binary) {
        unwinder->binary = code->binary;
        unwinder->binary_key = (uint64_t)binary_id(code->binary) << (CODE_OFFSET_BITS + 4);
        unwinder->traits = *binary_traits(code->binary);
    }
    if (!unwinder->traits.relative_offsets || code->offset >> CODE_OFFSET_BITS)
        return 0;
    uint64_t key = unwinder->binary_key | code->offset << 4 | request << 1 | code->returning;
    uint64_t answer = map_get(&unwinder->entries, key);
    return LIKELY(answer) ? answer : rule_cache_fill(unwinder, code, request, key);
}

union unwind_rule unwind_code_rule_without_file(const struct unwind_code *code);

static inline union unwind_rule unwind_code_rule(struct unwinder *unwinder,
                                                 const struct unwind_code *code)
{
    union unwind_rule rule = {.bits = rule_cache_lookup(unwinder, code, ASK_RULE)};
    return LIKELY(rule.bits) ? rule : unwind_code_rule_without_file(code);
}

/* What the machine code alone says. */
union unwind_rule unwind_code_inferred_rule(struct unwinder *unwinder,
                                            const struct unwind_code *code);
/* NULL if there is none. */
const struct unwind_row *unwind_code_row(struct unwinder *unwinder, const struct unwind_code *code,
                                         bool inferred);
bool unwind_code_is_fake_return(struct unwinder *unwinder, const struct unwind_code *code);
bool unwind_code_is_return_address(struct unwinder *unwinder, const struct unwind_code *code);
