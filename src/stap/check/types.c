/* Types by unification: each use says that two things have one type, or that one has a certain
 * type. */
#include "stap/arithmetic.h"
#include "stap/check/checker.h"
#include "stap/library/builtins.h"
#include "stap/spelling.h"

struct stap_typer {
    struct stap_checker *checker;
    struct stap_routine *routine;
};

static struct stap_typing *root_of(struct stap_typing *typing)
{
    for (; typing->parent; typing = typing->parent)
        if (typing->parent->parent)
            typing->parent = typing->parent->parent;
    return typing;
}

enum stap_type stap_type_of(struct stap_typing *typing)
{
    typing = root_of(typing);
    if (typing->type != STAP_VOID)
        return typing->type;
    return typing->likely_string ? STAP_STRING : STAP_LONG;
}

static struct stap_typing *known(struct stap_typer *typer, enum stap_type type,
                                 const struct stap_node *node)
{
    struct stap_typing *typing = ARENA_NEW(typer->checker->arena, struct stap_typing);
    *typing = (struct stap_typing){.type = type, .place = node->place};
    return typing;
}

static const char *a_value_of(enum stap_type type)
{
    static const char *const names[] = {
        [STAP_LONG] = "a long", [STAP_STRING] = "a string", [STAP_STATS] = "an aggregate"};
    return names[type];
}

static struct error *mention_origin(struct error *error, const struct stap_node *node,
                                    const struct stap_typing *typing, const char *text)
{
    struct stap_place place = typing->place;
    bool is_here = place.source == node->place.source && place.offset == node->place.offset;
    return is_here || !place.source || place.source->kind == STAP_SOURCE_BUILT_IN
               ? error
               : stap_error_mention(error, text, place);
}

/* The node, whose type is `given`, stands where `wanted` is needed. */
static void unify(struct stap_typer *typer, const struct stap_node *node, struct stap_typing *given,
                  struct stap_typing *wanted)
{
    given = root_of(given);
    wanted = root_of(wanted);
    if (given == wanted)
        return;
    if (given->type == STAP_VOID || wanted->type == STAP_VOID) {
        struct stap_typing *open = given->type == STAP_VOID ? given : wanted;
        open->parent = open == given ? wanted : given;
        open->parent->likely_string |= open->likely_string;
    } else if (given->type != wanted->type) {
        const char *what = node->variable && !node->count
                               ? arena_printf(typer->checker->arena, "'%s'", node->name)
                               : "this";
        struct error *error = STAP_ERROR(node->place, "%s is %s, but %s is needed", what,
                                         a_value_of(given->type), a_value_of(wanted->type));
        error = mention_origin(error, node, given, "its type was decided");
        stap_checker_fail(typer->checker, mention_origin(error, node, wanted,
                                                         "the type that is needed was decided"));
    }
}

static struct stap_typing *infer(struct stap_typer *typer, struct stap_node *node);

/* `typing` is what infer() gave. */
static struct stap_typing *as_value(struct stap_typer *typer, const struct stap_node *node,
                                    struct stap_typing *typing)
{
    if (typing)
        return typing;
    if (node->kind == STAP_NODE_HISTOGRAM)
        stap_checker_fail(
            typer->checker,
            STAP_ERROR(node->place,
                       "a histogram can only be printed by itself, indexed or iterated"));
    else if (node->name)
        stap_checker_fail(typer->checker,
                          STAP_ERROR(node->place, "%s() gives no value", node->name));
    else
        stap_checker_fail(typer->checker, STAP_ERROR(node->place, "this gives no value"));
    return known(typer, STAP_VOID, node);
}

static struct stap_typing *infer_value(struct stap_typer *typer, struct stap_node *node)
{
    return as_value(typer, node, infer(typer, node));
}

/* The node may be NULL. */
static void require_same(struct stap_typer *typer, struct stap_node *node,
                         struct stap_typing *typing)
{
    if (node)
        unify(typer, node, infer_value(typer, node), typing);
}

static void require(struct stap_typer *typer, struct stap_node *node, enum stap_type type)
{
    struct stap_typing *typing = infer(typer, node);
    /* A call that gives nothing counts as 0, as in `done && exit()`. */
    if (node && (typing || type != STAP_LONG || node->kind != STAP_NODE_CALL))
        unify(typer, node, as_value(typer, node, typing), known(typer, type, node));
}

static void require_aggregate(struct stap_typer *typer, struct stap_node *node)
{
    if (!node->variable->global)
        stap_checker_fail(typer->checker,
                          STAP_ERROR(node->place,
                                     "'%s' is used as an aggregate, which only a global can be\n"
                                     "declare it with 'global %s'",
                                     node->name, node->name));
    require(typer, node, STAP_STATS);
}

static struct stap_typing *infer_call(struct stap_typer *typer, struct stap_node *node)
{
    if (node->builtin) {
        for (size_t i = 0; i < node->count; i++)
            require(typer, node->children[i], stap_signature_type(node->builtin, i + 1));
        enum stap_type type = stap_signature_type(node->builtin, 0);
        return type == STAP_VOID ? NULL : known(typer, type, node);
    }
    struct stap_routine *first = node->callee;
    bool gives_value = false;
    for (struct stap_routine *callee = first; callee; callee = callee->overload) {
        stap_infer_types(typer->checker, callee);
        gives_value |= callee->gives_value;
        unify(typer, node, &callee->result, &first->result);
        for (size_t i = 0; i < node->count; i++)
            unify(typer, node, &callee->locals.items[i]->typing, &first->locals.items[i]->typing);
    }
    for (size_t i = 0; i < node->count; i++)
        require_same(typer, node->children[i], &first->locals.items[i]->typing);
    return gives_value || stap_node_contains(first->function->body, STAP_NODE_NEXT) ? &first->result
                                                                                    : NULL;
}

static struct stap_typing *infer_print(struct stap_typer *typer, struct stap_node *node)
{
    struct stap_node **value = node->children;
    for (size_t i = 0; node->format && i < node->format->count; i++) {
        const struct stap_directive *directive = &node->format->directives[i];
        for (size_t left = stap_directive_arguments(directive); left; left--)
            require(typer, *value++,
                    left == 1 && strchr("smM", directive->conversion) ? STAP_STRING : STAP_LONG);
    }
    if (!node->format && node->count == 1 && (*value)->kind == STAP_NODE_HISTOGRAM)
        infer(typer, *value++);
    while (value < node->children + node->count)
        infer_value(typer, *value++);
    return stap_print_gives_string(node) ? known(typer, STAP_STRING, node) : NULL;
}

static struct stap_typing *infer_operator(struct stap_typer *typer, struct stap_node *node)
{
    struct stap_node *left = node->children[0], *right = node->count > 1 ? node->children[1] : NULL;
    if (node->op == STAP_ACCUMULATE) {
        require_aggregate(typer, left);
        require(typer, right, STAP_LONG);
    } else if (node->op == STAP_STORE || stap_is_comparison(node->op)) {
        struct stap_typing *typing = infer_value(typer, left);
        require_same(typer, right, typing);
        if (node->op == STAP_STORE)
            return typing;
    } else {
        enum stap_type type = node->op == STAP_CONCATENATE ? STAP_STRING : STAP_LONG;
        require(typer, left, type);
        require(typer, right, type);
        return known(typer, type, node);
    }
    return known(typer, STAP_LONG, node);
}

static void infer_histogram(struct stap_typer *typer, struct stap_node *node)
{
    require_aggregate(typer, node->children[0]);
    struct stap_variable *variable = node->children[0]->variable;
    if (variable->histogram && memcmp(variable->histogram, node->shape, sizeof *node->shape) != 0)
        stap_checker_fail(
            typer->checker,
            STAP_ERROR(node->place,
                       "'%s' has another kind of histogram elsewhere, and can keep only one",
                       variable->name));
    variable->histogram = node->shape;
}

static void infer_foreach(struct stap_typer *typer, struct stap_node *node)
{
    struct stap_node *over = node->children[STAP_FOREACH_OVER],
                     **keys = node->children + STAP_FOREACH_KEYS;
    size_t key_count = node->count - STAP_FOREACH_KEYS;
    infer(typer, over);
    if (over->kind == STAP_NODE_HISTOGRAM) {
        if (key_count != 1)
            stap_checker_fail(
                typer->checker,
                STAP_ERROR(node->place, "a histogram has one key, the bucket's number"));
        require(typer, keys[0], STAP_LONG);
        require(typer, node->children[STAP_FOREACH_VALUE], STAP_LONG);
    } else {
        for (size_t i = 0; i < key_count; i++)
            require_same(typer, keys[i], &over->variable->keys[i]);
        require_same(typer, node->children[STAP_FOREACH_VALUE], &over->variable->typing);
        if (node->order.statistic != STAP_COUNT)
            unify(typer, over, &over->variable->typing, known(typer, STAP_STATS, node));
        over->variable->has_variance |= node->order.statistic == STAP_VARIANCE;
    }
    require(typer, node->children[STAP_FOREACH_LIMIT], STAP_LONG);
    infer(typer, node->children[STAP_FOREACH_BODY]);
}

static struct stap_typing *infer_ternary(struct stap_typer *typer, struct stap_node *node)
{
    require(typer, node->children[0], STAP_LONG);
    struct stap_typing *then = infer(typer, node->children[1]),
                       *otherwise = infer(typer, node->children[2]);
    if (then && otherwise)
        unify(typer, node->children[2], otherwise, then);
    if ((node->children[1] && !then) || (node->children[2] && !otherwise))
        return NULL;
    return then ? then : otherwise;
}

static struct stap_typing *infer_expression(struct stap_typer *typer, struct stap_node *node)
{
    switch (node->kind) {
    case STAP_NODE_STRING:
        return known(typer, STAP_STRING, node);
    case STAP_NODE_SYMBOL:
    case STAP_NODE_ELEMENT:
        for (size_t i = 0; i < node->count; i++)
            require_same(typer, node->children[i], &node->variable->keys[i]);
        return &node->variable->typing;
    case STAP_NODE_UNARY:
    case STAP_NODE_BINARY:
    case STAP_NODE_ASSIGN:
        return infer_operator(typer, node);
    case STAP_NODE_TERNARY:
        return infer_ternary(typer, node);
    case STAP_NODE_CALL:
        return infer_call(typer, node);
    case STAP_NODE_PRINT:
        return infer_print(typer, node);
    case STAP_NODE_HISTOGRAM:
        infer_histogram(typer, node);
        return NULL;
    case STAP_NODE_FETCH:
        for (size_t i = 0; i < node->count; i++)
            require(typer, node->children[i],
                    node->builtin ? stap_signature_type(node->builtin, i + 1) : STAP_LONG);
        return node->fetch->type == STAP_VOID ? NULL : known(typer, node->fetch->type, node);
    case STAP_NODE_MATCH:
        require(typer, node->children[0], STAP_STRING);
        break;
    case STAP_NODE_STATISTIC:
        require_aggregate(typer, node->children[0]);
        node->children[0]->variable->has_variance |= node->statistic == STAP_VARIANCE;
        break;
    case STAP_NODE_IN:
    case STAP_NODE_BUCKET:
        infer(typer, node->children[0]);
        require(typer, node->count > 1 ? node->children[1] : NULL, STAP_LONG);
        break;
    default:
        break;
    }
    return known(typer, STAP_LONG, node);
}

static struct stap_typing *infer(struct stap_typer *typer, struct stap_node *node)
{
    if (!node)
        return NULL;
    if (node->kind < STAP_NODE_BLOCK)
        return node->typing = infer_expression(typer, node);
    if (node->kind == STAP_NODE_FOREACH) {
        infer_foreach(typer, node);
        return NULL;
    }
    for (size_t i = 0; i < node->count; i++) {
        if ((node->kind == STAP_NODE_IF && i == 0) ||
            (node->kind == STAP_NODE_FOR && i == STAP_FOR_CONDITION))
            require(typer, node->children[i], STAP_LONG);
        else if (node->kind == STAP_NODE_TRY && i == 1)
            require(typer, node->children[i], STAP_STRING);
        else if (node->kind == STAP_NODE_RETURN)
            require_same(typer, node->children[i], &typer->routine->result);
        else
            infer(typer, node->children[i]);
    }
    return NULL;
}

void stap_infer_types(struct stap_checker *checker, struct stap_routine *routine)
{
    if (routine->typed)
        return;
    routine->typed = true;
    struct stap_typer typer = {checker, routine};
    infer(&typer, routine->body);
}

static bool refuse_aggregate_values(const struct stap_node *node, void *checker)
{
    for (size_t i = 0; i < node->count; i++) {
        const struct stap_node *child = node->children[i];
        bool takes_one = node->kind == STAP_NODE_STATISTIC || node->kind == STAP_NODE_HISTOGRAM ||
                         node->kind == STAP_NODE_IN || node->kind == STAP_NODE_DELETE ||
                         node->kind == STAP_NODE_FOREACH ||
                         (node->kind == STAP_NODE_ASSIGN && node->op == STAP_ACCUMULATE);
        if (child && child->variable && !(takes_one && i == 0) &&
            stap_type_of(&child->variable->typing) == STAP_STATS) {
            stap_checker_fail(checker,
                              STAP_ERROR(child->place,
                                         "'%s' would be an aggregate here, which is not a value\n"
                                         "use @count, @sum, @min, @max, @avg or a histogram of it",
                                         child->name));
            return true;
        }
    }
    return false;
}

void stap_finish_types(struct stap_checker *checker)
{
    VEC_FOREACH (routine, &checker->program->routines) {
        if (!(*routine)->typed || stap_node_any((*routine)->body, refuse_aggregate_values, checker))
            continue;
        VEC_FOREACH (each, &(*routine)->locals) {
            struct stap_variable *local = *each;
            if (!local->live || local->assigned ||
                local->place.source->kind == STAP_SOURCE_BUILT_IN)
                continue;
            struct error *error = stap_never_assigned(checker, *routine, local);
            if (root_of(&local->typing)->type == STAP_VOID)
                stap_checker_fail(checker, error);
            else
                stap_checker_warn(checker, local->place, error);
        }
    }
    VEC_FOREACH (global, &checker->program->globals)
        (*global)->displayed &= (*global)->assigned && (*global)->key_count != STAP_SHAPE_UNKNOWN &&
                                root_of(&(*global)->typing)->type != STAP_VOID;
}
