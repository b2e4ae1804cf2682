/* From an expression that reads the traced system, and the origins of its operands, to reads. */
#include "stap/check/origin.h"
#include "stap/library/builtins.h"
#include "stap/spelling.h"

struct stap_fetcher {
    struct stap_read_table *table;
    const struct stap_fetch_context *context;
    struct stap_node *node;
};

static const struct stap_origin *refuse(const struct stap_fetcher *fetcher, struct error *error)
{
    const struct stap_node *node = fetcher->node, *call = fetcher->context->call;
    if (fetcher->context->undefined) {
        *fetcher->context->undefined = true;
    } else if (!node->fetch->refusal) {
        if (call && stap_is_built_in(node->file))
            error = stap_locate(call->place, error_context(error, "%s()", call->name));
        else if (stap_is_built_in(node->file))
            error = stap_locate(fetcher->table->instance->place,
                                error_context(error, "probe %s", fetcher->table->instance->name));
        else
            error = stap_locate(node->place, error);
        node->fetch->refusal = arena_strdup(fetcher->table->checker->arena, error->message);
    }
    error_free(error);
    return stap_origin_unknown(fetcher->table, STAP_FROM_REFUSAL, node);
}

static struct error *explain(const struct stap_origin *origin)
{
    static const char *const reasons[] = {
        [STAP_FROM_GLOBAL] =
            "depends on a global, which the hit cannot see\n"
            "read the value in the probe that has the address, and keep that instead",
        [STAP_FROM_LOOP] =
            "changes in a loop that may not end within 64 rounds, as in a walk along a list\n"
            "give the loop a constant bound, as in 'i < 8 && p'",
        [STAP_FROM_RECURSION] = "changes in a recursion, as in a walk along a list\n"
                                "use a loop with a constant bound, as in 'i < 8 && p'",
        [STAP_FROM_COMPUTATION] = "is worked out by the handler, which runs after the hit",
        [STAP_FROM_MANY] = "may be any of more than 64 values",
        [STAP_FROM_REFUSAL] = "comes from a read that is not possible",
    };
    struct error *error =
        error_new("this cannot be fetched at the hit: its address %s", reasons[origin->obstacle]);
    if (stap_is_built_in(origin->culprit->file) || origin->obstacle == STAP_FROM_GLOBAL)
        return error;
    return stap_error_mention(error, "the cause is", origin->culprit->place);
}

static const struct stap_origin *refuse_unknown(const struct stap_fetcher *fetcher,
                                                const struct stap_origin *origin)
{
    /* The first refusal of a chain is the one to tell. */
    struct stap_fetch *fetch = fetcher->node->fetch;
    if (origin->obstacle == STAP_FROM_REFUSAL && origin->culprit->fetch && !fetch->refusal &&
        !fetcher->context->undefined)
        fetch->refusal = origin->culprit->fetch->refusal;
    return refuse(fetcher, explain(origin));
}

static enum stap_type result_type(const struct stap_node *node)
{
    if (node->builtin)
        return stap_signature_type(node->builtin, 0);
    bool is_listing = node->read_kind == STAP_READ_VARIABLE && node->name[0] == '$';
    return node->pretty || is_listing ? STAP_STRING : STAP_LONG;
}

static struct stap_read *make_read(const struct stap_fetcher *fetcher, struct stap_read **operands,
                                   const struct error **error)
{
    const struct stap_node *node = fetcher->node;
    struct stap_read like = {
        .kind = STAP_READ_CALL, .type = node->fetch->type, .builtin = node->builtin};
    AUTO_FREE struct stap_step *steps = NEW_ARRAY(struct stap_step, node->count + 1);
    if (node->builtin) {
        BUG_UNLESS(node->count <= STAP_MOST_OPERANDS);
        for (; like.operand_count < node->count; like.operand_count++)
            like.operands[like.operand_count] = operands[like.operand_count];
        return stap_read_intern(fetcher->table, &like, error);
    }
    like.kind = node->read_kind;
    like.name = node->name;
    like.module = node->text;
    like.global = node->global;
    like.address_of = node->address_of;
    like.pretty = node->pretty;
    like.steps = steps;
    if (node->children[0])
        like.operands[like.operand_count++] = *operands++;
    for (size_t i = 1; i < node->count; i++) {
        if (node->children[i]->kind == STAP_NODE_MEMBER)
            steps[like.step_count++].member = node->children[i]->name;
        else
            steps[like.step_count++].index = *operands++;
    }
    return stap_read_intern(fetcher->table, &like, error);
}

/* False if the entry cannot give it. */
static bool add_choice(const struct stap_fetcher *fetcher, struct stap_read *read,
                       struct stap_read **operands, const struct error **error)
{
    struct stap_fetch *fetch = fetcher->node->fetch;
    size_t size = fetch->operand_count * sizeof(void *);
    if (fetcher->context->at_entry) {
        read = stap_read_at_entry(fetcher->table, read, error);
        for (size_t i = 0; read && i < fetch->operand_count; i++) {
            operands[i] = stap_read_at_entry(fetcher->table, operands[i], error);
            read = operands[i] ? read : NULL;
        }
    }
    if (!read || fetcher->context->undefined)
        return read;
    struct stap_choice **last = &fetch->choices;
    for (; *last; last = &(*last)->next)
        if ((*last)->read == read && memcmp((*last)->operands, operands, size) == 0)
            return true;
    struct arena *arena = fetcher->table->checker->arena;
    *last = ARENA_NEW(arena, struct stap_choice);
    **last = (struct stap_choice){.read = read, .operands = arena_copy(arena, operands, size)};
    fetch->choice_count++;
    return true;
}

/* Picks the combination of that number. */
static struct error *pick_operands(const struct stap_fetcher *fetcher,
                                   const struct stap_origin **origins, size_t number,
                                   struct stap_read **operands)
{
    const struct stap_node *node = fetcher->node;
    for (size_t i = 0; i < node->fetch->operand_count; i++) {
        struct stap_read *read = origins[i]->reads[number % origins[i]->count];
        number /= origins[i]->count;
        enum stap_type wanted =
            node->builtin ? stap_signature_type(node->builtin, i + 1) : STAP_LONG;
        /* A local that was never assigned looks like 0. */
        if (wanted == STAP_STRING && read->kind == STAP_READ_NUMBER && !read->constant.number)
            read = stap_origin_string(fetcher->table, "")->reads[0];
        if (read->type != wanted)
            return error_new("this needs a %s, but is given a %s", stap_type_name(wanted),
                             stap_type_name(read->type));
        operands[i] = read;
    }
    return NULL;
}

static const struct stap_origin *answer_own(const struct stap_fetcher *fetcher)
{
    const struct stap_instance *instance = fetcher->table->instance;
    bool is_pn = fetcher->node->builtin->code == STAP_BUILTIN_PN;
    const struct stap_origin *origin =
        stap_origin_string(fetcher->table, is_pn ? instance->name : instance->handler.site->name);
    struct stap_read *none = NULL;
    add_choice(fetcher, origin->reads[0], &none, NULL);
    return origin;
}

const struct stap_origin *stap_fetch_node(struct stap_read_table *table,
                                          const struct stap_fetch_context *context,
                                          struct stap_node *node,
                                          const struct stap_origin **origins, size_t count)
{
    struct stap_fetcher fetcher = {.table = table, .context = context, .node = node};
    if (!node->fetch) {
        node->fetch = ARENA_NEW(table->checker->arena, struct stap_fetch);
        *node->fetch = (struct stap_fetch){.operand_count = count, .type = result_type(node)};
    }
    if (stap_is_point_name(node->builtin))
        return answer_own(&fetcher);
    bool needs_type = !node->builtin && node->read_kind == STAP_READ_MEMBER;
    size_t combinations = 1;
    for (size_t i = 0; i < count; i++) {
        /* Whether a member exists does not depend on the address. */
        if (context->undefined && !origins[i]->count && origins[i]->obstacle != STAP_FROM_REFUSAL &&
            !(needs_type && !i))
            origins[i] = stap_origin_number(table, 0);
        if (!origins[i]->count)
            return refuse_unknown(&fetcher, origins[i]);
        combinations *= origins[i]->count;
        if (combinations > STAP_MOST_CHOICES || node->fetch->choice_count > 4UL * STAP_MOST_CHOICES)
            return refuse_unknown(&fetcher, stap_origin_unknown(table, STAP_FROM_MANY, node));
    }
    const struct stap_origin *result = NULL;
    AUTO_FREE struct stap_read **operands = NEW_ARRAY(struct stap_read *, count + 1);
    for (size_t i = 0; i < combinations; i++) {
        struct error *mismatch = pick_operands(&fetcher, origins, i, operands);
        if (mismatch)
            return refuse(&fetcher, mismatch);
        if (needs_type && count && operands[0]->kind == STAP_READ_NUMBER) {
            node->fetch->has_gaps = true;
            continue;
        }
        const struct error *error = NULL;
        struct stap_read *read = make_read(&fetcher, operands, &error);
        if (read && add_choice(&fetcher, read, operands, &error)) {
            result = stap_origin_join(table, result, stap_origin_of(table, read), node);
        } else if (table->checker->options->skips_bad_variables && !context->undefined) {
            result = node->fetch->type == STAP_STRING ? stap_origin_string(table, "")
                                                      : stap_origin_number(table, 0);
            add_choice(&fetcher, result->reads[0], operands, &error);
        } else {
            return refuse(&fetcher, error_new("%s", error->message));
        }
    }
    return result ? result
                  : refuse(&fetcher, error_new("the C type of this pointer is not known\n"
                                               "name it with @cast(POINTER, \"TYPE\")"));
}
