#include "unwind/code_cache.h"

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
        map_deinit(&unwinder->answers);
    free(unwinder);
}

uint64_t code_cache_fill(struct unwinder *unwinder, const struct code *code,
                         enum code_question question, uint64_t key)
{
    struct unwind_table *table = binary_unwind_table(code->binary);
    uint64_t answer;
    if (question == ASK_RULE)
        answer = unwind_table_rule(table, code->offset, code->returning).bits;
    else if (question == ASK_ROW)
        answer = (uintptr_t)unwind_table_row(table, code->offset, code->returning);
    else
        answer = unwind_table_is_return_address(table, code->offset) ? ANSWER_YES : ANSWER_NO;
    return *map_at(&unwinder->answers, key) = answer ? answer : ANSWER_NO;
}

const struct unwind_row *code_row(struct unwinder *unwinder, const struct code *code)
{
    uint64_t answer = code_ask(unwinder, code, ASK_ROW);
    return answer > ANSWER_NO ? (const struct unwind_row *)(uintptr_t)answer : NULL;
}

bool code_is_return_address(struct unwinder *unwinder, const struct code *code)
{
    return code_ask(unwinder, code, ASK_RETURN_ADDRESS) != ANSWER_NO;
}
