#include "unwind/rule_cache.h"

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
    else if (request == ASK_ROW)
        answer = (uintptr_t)unwind_table_row(table, code->offset, code->returning);
    else
        answer = unwind_table_is_return_address(table, code->offset) ? ANSWER_YES : ANSWER_NO;
    return *map_at(&unwinder->entries, key) = answer ? answer : ANSWER_NO;
}

const struct unwind_row *unwind_code_row(struct unwinder *unwinder, const struct unwind_code *code)
{
    uint64_t answer = rule_cache_lookup(unwinder, code, ASK_ROW);
    return answer > ANSWER_NO ? (const struct unwind_row *)(uintptr_t)answer : NULL;
}

bool unwind_code_is_return_address(struct unwinder *unwinder, const struct unwind_code *code)
{
    return rule_cache_lookup(unwinder, code, ASK_RETURN_ADDRESS) != ANSWER_NO;
}
