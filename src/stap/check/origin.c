#include "stap/check/origin.h"

#include "stap/arithmetic.h"

enum {
    /* Of operators in one read, counting those that it shares as often as they are used. */
    LARGEST_ARITHMETIC = 100
};

void stap_read_table_deinit(struct stap_read_table *table)
{
    VEC_FOREACH (entry, &table->entries)
        error_free(entry->error);
    VEC_FREE(&table->entries);
    interner_deinit(&table->keys);
    arena_deinit(&table->origins);
}

static void key_text(struct out *key, const char *text)
{
    out_string(key, text ? text : "");
    out_char(key, '\0');
}

static uint32_t read_id(struct stap_read_table *table, const struct stap_read *read)
{
    AUTO(out_deinit) struct out key = {0};
    int64_t numbers[] = {read->kind,
                         read->op,
                         read->global,
                         read->address_of,
                         read->pretty,
                         (intptr_t)read->builtin,
                         read->kind == STAP_READ_NUMBER ? read->constant.number : 0};
    for (size_t i = 0; i < COUNT_OF(numbers); i++)
        out_uleb128(&key, (uint64_t)numbers[i]);
    key_text(&key, read->kind == STAP_READ_STRING ? read->constant.string : read->name);
    key_text(&key, read->module);
    out_bytes(&key, read->operands, read->operand_count * sizeof(void *));
    for (size_t i = 0; i < read->step_count; i++) {
        key_text(&key, read->steps[i].member);
        out_uleb128(&key, (uintptr_t)read->steps[i].index);
    }
    return intern(&table->keys, key.data, key.length);
}

struct stap_read *stap_read_intern(struct stap_read_table *table, const struct stap_read *like,
                                   const struct error **error)
{
    uint32_t id = read_id(table, like);
    if (id == table->entries.count) {
        struct arena *arena = table->checker->arena;
        const struct stap_backend *backend = table->checker->backend;
        struct stap_read_entry entry = {.read = arena_copy(arena, like, sizeof *like)};
        if (like->step_count)
            entry.read->steps =
                arena_copy(arena, like->steps, like->step_count * sizeof *like->steps);
        if (like->kind >= STAP_READ_VARIABLE)
            entry.error = backend->bind(backend->self, table->instance->handler.site, entry.read);
        VEC_PUSH(&table->entries, entry);
    }
    if (error)
        *error = table->entries.items[id].error;
    return table->entries.items[id].error ? NULL : table->entries.items[id].read;
}

struct stap_read *stap_read_at_entry(struct stap_read_table *table, struct stap_read *read,
                                     const struct error **error)
{
    if (stap_read_is_constant(read) || read->kind == STAP_READ_ENTRY)
        return read;
    struct stap_read like = {
        .kind = STAP_READ_ENTRY, .type = read->type, .operands = {read}, .operand_count = 1};
    if (read->kind == STAP_READ_UNARY || read->kind == STAP_READ_BINARY) {
        like = *read;
        for (size_t i = 0; i < read->operand_count; i++) {
            like.operands[i] = stap_read_at_entry(table, read->operands[i], error);
            if (!like.operands[i])
                return NULL;
        }
    }
    return stap_read_intern(table, &like, error);
}

static struct stap_origin *origin_new(struct stap_read_table *table, struct stap_read *const *reads,
                                      size_t count)
{
    struct stap_origin *origin =
        arena_alloc(&table->origins, sizeof *origin + count * sizeof(void *));
    for (; origin->count < count; origin->count++)
        origin->reads[origin->count] = reads[origin->count];
    return origin;
}

const struct stap_origin *stap_origin_of(struct stap_read_table *table, struct stap_read *read)
{
    return origin_new(table, &read, 1);
}

static struct stap_read *number_read(struct stap_read_table *table, int64_t number)
{
    struct stap_read like = {
        .kind = STAP_READ_NUMBER, .type = STAP_LONG, .constant.number = number};
    return stap_read_intern(table, &like, NULL);
}

const struct stap_origin *stap_origin_number(struct stap_read_table *table, int64_t number)
{
    return stap_origin_of(table, number_read(table, number));
}

const struct stap_origin *stap_origin_string(struct stap_read_table *table, const char *text)
{
    struct stap_read like = {
        .kind = STAP_READ_STRING, .type = STAP_STRING, .constant.string = text};
    return stap_origin_of(table, stap_read_intern(table, &like, NULL));
}

const struct stap_origin *stap_origin_unknown(struct stap_read_table *table,
                                              enum stap_obstacle obstacle,
                                              const struct stap_node *culprit)
{
    struct stap_origin *origin = origin_new(table, NULL, 0);
    origin->obstacle = obstacle;
    origin->culprit = culprit;
    return origin;
}

/* False if there is no room. */
static bool add_read(struct stap_read **reads, size_t *count, struct stap_read *read)
{
    for (size_t i = 0; i < *count; i++)
        if (reads[i] == read)
            return true;
    if (*count == STAP_MOST_CHOICES)
        return false;
    reads[(*count)++] = read;
    return true;
}

const struct stap_origin *stap_origin_join(struct stap_read_table *table,
                                           const struct stap_origin *a, const struct stap_origin *b,
                                           const struct stap_node *at)
{
    if (!b || a == b || (a && !a->count))
        return a;
    if (!a || !b->count)
        return b;
    struct stap_read *reads[STAP_MOST_CHOICES];
    size_t count = a->count;
    memcpy(reads, a->reads, count * sizeof(void *));
    for (size_t i = 0; i < b->count; i++)
        if (!add_read(reads, &count, b->reads[i]))
            return stap_origin_unknown(table, STAP_FROM_MANY, at);
    return count == a->count ? a : origin_new(table, reads, count);
}

static size_t arithmetic_size(const struct stap_read *read)
{
    size_t size = 1;
    for (size_t i = 0; read->kind <= STAP_READ_BINARY && i < read->operand_count; i++)
        size += arithmetic_size(read->operands[i]);
    return size;
}

/* NULL if no read can say it. */
static struct stap_read *operate(struct stap_read_table *table, enum stap_operator op,
                                 struct stap_read *left, struct stap_read *right)
{
    if (right && left->kind == STAP_READ_STRING && right->kind == STAP_READ_STRING &&
        stap_is_comparison(op))
        return number_read(
            table, stap_operate(op, strcmp(left->constant.string, right->constant.string), 0));
    if (op == STAP_CONCATENATE || left->type != STAP_LONG || (right && right->type != STAP_LONG))
        return NULL;
    if (op == STAP_PLUS)
        return left;
    bool right_is_constant = !right || right->kind == STAP_READ_NUMBER;
    int64_t amount = right ? right->constant.number : 0;
    if (right_is_constant && !amount && stap_divides(op))
        return NULL;
    if (right_is_constant && left->kind == STAP_READ_NUMBER)
        return number_read(table, stap_operate(op, left->constant.number, amount));
    struct stap_read like = {.kind = right ? STAP_READ_BINARY : STAP_READ_UNARY,
                             .type = STAP_LONG,
                             .op = op,
                             .operands = {left, right},
                             .operand_count = right ? 2 : 1};
    /* A pointer that a loop moves along stays one addition. */
    if (op == STAP_ADD && right_is_constant && left->kind == STAP_READ_BINARY &&
        left->op == STAP_ADD && left->operands[1]->kind == STAP_READ_NUMBER) {
        like.operands[0] = left->operands[0];
        like.operands[1] =
            number_read(table, stap_operate(op, left->operands[1]->constant.number, amount));
    }
    return arithmetic_size(&like) > LARGEST_ARITHMETIC ? NULL
                                                       : stap_read_intern(table, &like, NULL);
}

const struct stap_origin *stap_origin_operate(struct stap_read_table *table,
                                              const struct stap_node *node,
                                              const struct stap_origin *left,
                                              const struct stap_origin *right)
{
    const struct stap_origin *unknown = right && !right->count ? right : NULL;
    if (!left->count)
        unknown = left;
    size_t width = right ? right->count : 1, count = 0;
    if (!unknown && left->count * width > STAP_MOST_CHOICES)
        unknown = stap_origin_unknown(table, STAP_FROM_MANY, node);
    struct stap_read *reads[STAP_MOST_CHOICES];
    for (size_t i = 0; !unknown && i < left->count * width; i++) {
        struct stap_read *read = operate(table, node->op, left->reads[i / width],
                                         right ? right->reads[i % width] : NULL);
        if (read)
            add_read(reads, &count, read);
        else
            unknown = stap_origin_unknown(table, STAP_FROM_COMPUTATION, node);
    }
    if (unknown && (stap_is_comparison(node->op) || node->op == STAP_NOT))
        return stap_origin_boolean(table, STAP_MAY_BE_EITHER);
    return unknown ? unknown : origin_new(table, reads, count);
}

unsigned stap_origin_truth(const struct stap_origin *origin)
{
    unsigned truth = origin->count ? 0 : STAP_MAY_BE_EITHER;
    for (size_t i = 0; i < origin->count; i++) {
        if (origin->reads[i]->kind != STAP_READ_NUMBER)
            return STAP_MAY_BE_EITHER;
        truth |= origin->reads[i]->constant.number ? STAP_MAY_BE_TRUE : STAP_MAY_BE_FALSE;
    }
    return truth;
}

const struct stap_origin *stap_origin_boolean(struct stap_read_table *table, unsigned truth)
{
    struct stap_read *reads[] = {number_read(table, 0), number_read(table, 1)};
    return origin_new(table, reads + (truth == STAP_MAY_BE_TRUE),
                      truth == STAP_MAY_BE_EITHER ? 2 : 1);
}
