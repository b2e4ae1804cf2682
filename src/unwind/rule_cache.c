#include "unwind/rule_cache.h"

#include "base/text.h"

enum {
    ANSWER_NO = 1,
    ANSWER_YES
};

struct unwinder *unwinder_create(void)
{
    return NEW(struct unwinder);
}

void unwinder_destroy(struct unwinder *unwinder)
{
    if (unwinder)
        map_deinit(&unwinder->entries);
    free(unwinder);
}

uint64_t rule_cache_fill(struct unwinder *unwinder, const struct unwind_code *code,
                         enum rule_cache_request request, uint64_t key)
{
    struct unwind_table *table = binary_unwind_table(code->binary);
    uint64_t answer;
    if (request == ASK_RULE)
        answer = unwind_table_rule(table, code->offset, code->returning).bits;
    else if (request == ASK_INFERRED_RULE)
        answer = unwind_table_inferred_rule(table, code->offset, code->returning).bits;
    else if (request == ASK_ROW || request == ASK_INFERRED_ROW)
        answer = (uintptr_t)unwind_table_row(table, code->offset, code->returning,
                                             request == ASK_INFERRED_ROW);
    else if (request == ASK_PLANTED)
        answer = unwind_table_is_fake_return(table, code->offset) ? ANSWER_YES : ANSWER_NO;
    else
        answer = unwind_table_is_return_address(table, code->offset) ? ANSWER_YES : ANSWER_NO;
    return *map_at(&unwinder->entries, key) = answer ? answer : ANSWER_NO;
}

/* The compilers whose code has no file keep frame pointers. */
union unwind_rule unwind_code_rule_without_file(const struct unwind_code *code)
{
    if (!binary_traits(code->binary)->name_only)
        return unwind_rule_of_kind(binary_links_stacks(code->binary) ? RULE_GO : RULE_NONE);
    if (text_equals(binary_path(code->binary), "[uprobes-trampoline]"))
        return unwind_rule_of_kind(RULE_PROBE_CALL);
    return unwind_rule_of_kind(
        text_equals(binary_path(code->binary), "[uprobes]") ? RULE_PROBE_PAGE : RULE_NO_BINARY);
}

union unwind_rule unwind_code_inferred_rule(struct unwinder *unwinder,
                                            const struct unwind_code *code)
{
    union unwind_rule rule = {.bits = rule_cache_lookup(unwinder, code, ASK_INFERRED_RULE)};
    return rule.bits ? rule : unwind_rule_of_kind(RULE_NONE);
}

const struct unwind_row *unwind_code_row(struct unwinder *unwinder, const struct unwind_code *code,
                                         bool inferred)
{
    uint64_t answer = rule_cache_lookup(unwinder, code, inferred ? ASK_INFERRED_ROW : ASK_ROW);
    return answer > ANSWER_NO ? (const struct unwind_row *)(uintptr_t)answer : NULL;
}

bool unwind_code_is_fake_return(struct unwinder *unwinder, const struct unwind_code *code)
{
    return rule_cache_lookup(unwinder, code, ASK_PLANTED) == ANSWER_YES;
}

bool unwind_code_is_return_address(struct unwinder *unwinder, const struct unwind_code *code)
{
    uint64_t answer = rule_cache_lookup(unwinder, code, ASK_RETURN_ADDRESS);
    return answer ? answer == ANSWER_YES
                  : unwind_code_rule_without_file(code).kind != RULE_NO_BINARY;
}
