/* What operators work on: literals, variables, calls, context variables and the @ forms. */
#include "stap/syntax/parser.h"

enum {
    MOST_LINEAR_BUCKETS = 1 << 16
};

struct stap_node *stap_parse_literal(struct stap_parser *parser)
{
    struct stap_node *node = STAP_LEAF(parser, NUMBER, parser->token);
    if (parser->token->kind == STAP_TOKEN_STRING) {
        node->kind = STAP_NODE_STRING;
        node->text = stap_parser_string(parser);
    } else if (parser->token->kind == STAP_TOKEN_NUMBER || stap_token_is(parser->token, "-")) {
        node->number = stap_parser_number(parser);
    } else {
        stap_parser_expected(parser, "a literal number or string");
    }
    return node;
}

struct stap_node *stap_parse_symbol(struct stap_parser *parser)
{
    struct stap_node *node = STAP_LEAF(parser, SYMBOL, parser->token);
    node->name = stap_parser_name(parser, "a variable");
    return node;
}

struct stap_node *stap_parse_keys(struct stap_parser *parser, const struct stap_token *array)
{
    AUTO_VEC stap_node_vec keys = {0};
    do {
        if (keys.count == STAP_MOST_KEYS)
            stap_parser_fail(parser, STAP_ERROR(parser->token->place,
                                                "an array has at most %d keys", STAP_MOST_KEYS));
        VEC_PUSH(&keys, stap_parser_accept(parser, "*") ? NULL : stap_parse_expression(parser));
    } while (stap_parser_accept(parser, ","));
    stap_parser_expect(parser, "]");
    struct stap_node *node =
        stap_parser_node(parser, STAP_NODE_ELEMENT, array, keys.items, keys.count);
    node->name = array->text;
    return node;
}

struct stap_node *stap_parse_target(struct stap_parser *parser)
{
    const struct stap_token *name = parser->token;
    struct stap_node *symbol = stap_parse_symbol(parser);
    return stap_parser_accept(parser, "[") ? stap_parse_keys(parser, name) : symbol;
}

static struct stap_node *parse_single_target(struct stap_parser *parser)
{
    struct stap_node *target = stap_parse_target(parser);
    if (stap_node_is_slice(target))
        stap_parser_fail(
            parser,
            STAP_ERROR(target->place, "a * can be a key only for 'in', 'delete' and 'foreach'"));
    return target;
}

struct stap_node *stap_parse_histogram(struct stap_parser *parser)
{
    const struct stap_token *at = stap_parser_advance(parser);
    stap_parser_expect(parser, "(");
    struct stap_node *node = STAP_NODE(parser, HISTOGRAM, at, parse_single_target(parser));
    struct stap_histogram_shape *shape = ARENA_NEW(parser->arena, struct stap_histogram_shape);
    node->shape = shape;
    if (stap_token_is(at, "@hist_linear")) {
        int64_t *fields[] = {&shape->start, &shape->stop, &shape->interval};
        for (size_t i = 0; i < COUNT_OF(fields); i++) {
            stap_parser_expect(parser, ",");
            *fields[i] = stap_parser_number(parser);
        }
        if (shape->interval <= 0 || shape->stop < shape->start ||
            ((__int128)shape->stop - shape->start) / shape->interval >= MOST_LINEAR_BUCKETS)
            stap_parser_fail(
                parser, STAP_ERROR(at->place,
                                   "a linear histogram needs a start, a stop that is not below "
                                   "it, and a positive interval that gives at most %d buckets",
                                   MOST_LINEAR_BUCKETS));
    }
    stap_parser_expect(parser, ")");
    return node;
}

static bool is_histogram(const struct stap_token *token)
{
    return stap_token_is(token, "@hist_log") || stap_token_is(token, "@hist_linear");
}

/* Counts and cuts the $ or $$ at the end of a name. */
static const char *without_suffix(struct stap_parser *parser, const char *name, uint8_t *pretty)
{
    size_t size = strlen(name);
    for (*pretty = 0; size && name[size - 1] == '$' && *pretty < 2; ++*pretty)
        size--;
    return *pretty ? arena_copy(parser->arena, name, size) : name;
}

/* Any ->member, [index] and $ after the start of a context expression. */
static struct stap_node *parse_steps(struct stap_parser *parser, const struct stap_token *at,
                                     struct stap_node *operand, struct stap_node head)
{
    AUTO_VEC stap_node_vec children = {0};
    VEC_PUSH(&children, operand);
    while (!head.pretty) {
        const struct stap_token *token = parser->token;
        if (stap_parser_accept(parser, "->")) {
            if (parser->token->kind != STAP_TOKEN_WORD)
                stap_parser_expected(parser, "a member's name");
            struct stap_node *member = STAP_LEAF(parser, MEMBER, parser->token);
            member->name = without_suffix(parser, stap_parser_advance(parser)->text, &head.pretty);
            if (*member->name)
                VEC_PUSH(&children, member);
        } else if (stap_parser_accept(parser, "[")) {
            VEC_PUSH(&children, stap_parse_expression(parser));
            stap_parser_expect(parser, "]");
        } else if (stap_parser_accept(parser, "$") || stap_parser_accept(parser, "$$")) {
            head.pretty = (uint8_t)strlen(token->text);
        } else {
            break;
        }
    }
    struct stap_node *node =
        stap_parser_node(parser, STAP_NODE_CONTEXT, at, children.items, children.count);
    node->name = head.name;
    node->text = head.text;
    node->read_kind = head.read_kind;
    node->global = head.global;
    node->pretty = head.pretty;
    return node;
}

static struct stap_node *parse_context_variable(struct stap_parser *parser)
{
    const struct stap_token *at = parser->token;
    struct stap_node head = {.read_kind = STAP_READ_VARIABLE};
    head.name = without_suffix(parser, at->text + 1, &head.pretty);
    if (!*head.name)
        stap_parser_expected(parser, "a value");
    stap_parser_advance(parser);
    return parse_steps(parser, at, NULL, head);
}

/* @cast, @var and @perf, after the bracket. */
static struct stap_node *parse_named_context(struct stap_parser *parser,
                                             const struct stap_token *at, enum stap_read_kind kind)
{
    struct stap_node head = {.read_kind = kind, .global = kind == STAP_READ_VARIABLE};
    struct stap_node *operand = NULL;
    if (kind == STAP_READ_CAST) {
        operand = stap_parse_expression(parser);
        stap_parser_expect(parser, ",");
    }
    head.name = stap_parser_string(parser);
    if (kind != STAP_READ_COUNTER && stap_parser_accept(parser, ","))
        head.text = stap_parser_string(parser);
    stap_parser_expect(parser, ")");
    return parse_steps(parser, at, operand, head);
}

static struct error *unknown_operator(struct stap_parser *parser, const struct stap_token *at)
{
    static const char *const others[] = {"@cast",    "@var",      "@perf",        "@entry",
                                         "@defined", "@hist_log", "@hist_linear", "@probewrite"};
    if (stap_token_is(at, "@const"))
        return STAP_ERROR(at->place, "@const is not supported, since it is embedded C\n"
                                     "write the constant's value instead");
    struct nearest_name nearest = {.wanted = at->text};
    for (size_t i = 0; i < COUNT_OF(others); i++)
        nearest_offer(&nearest, others[i]);
    for (size_t i = 0; i < STAP_STATISTIC_COUNT; i++)
        nearest_offer(&nearest, stap_statistic_names[i]);
    VEC_FOREACH (macro, &parser->macros)
        nearest_offer(&nearest, (*macro)->name);
    parser->syntax->macros.offer_names(parser->syntax->macros.self, &nearest);
    return nearest_hint(&nearest,
                        STAP_ERROR(at->place, "there is no operator or macro %s", at->text));
}

static struct stap_node *parse_at_form(struct stap_parser *parser)
{
    const struct stap_token *at = parser->token;
    if (is_histogram(at)) {
        struct stap_node *histogram = stap_parse_histogram(parser);
        if (!stap_parser_accept(parser, "["))
            return histogram;
        struct stap_node *bucket =
            STAP_NODE(parser, BUCKET, at, histogram, stap_parse_expression(parser));
        stap_parser_expect(parser, "]");
        return bucket;
    }
    enum stap_statistic statistic = 0;
    while (statistic < STAP_STATISTIC_COUNT && !stap_token_is(at, stap_statistic_names[statistic]))
        statistic++;
    stap_parser_advance(parser);
    bool opens = stap_parser_accept(parser, "(");
    struct stap_node *node;
    if (opens && stap_token_is(at, "@cast"))
        return parse_named_context(parser, at, STAP_READ_CAST);
    if (opens && stap_token_is(at, "@var"))
        return parse_named_context(parser, at, STAP_READ_VARIABLE);
    if (opens && stap_token_is(at, "@perf"))
        return parse_named_context(parser, at, STAP_READ_COUNTER);
    if (opens && stap_token_is(at, "@entry")) {
        node = STAP_NODE(parser, ENTRY, at, stap_parse_expression(parser));
    } else if (opens && stap_token_is(at, "@defined")) {
        node = STAP_NODE(parser, DEFINED, at, stap_parse_expression(parser));
    } else if (opens && stap_token_is(at, "@probewrite")) {
        node = STAP_LEAF(parser, PROBEWRITE, at);
        node->name = parser->token->text[0] == '$' ? stap_parser_advance(parser)->text
                                                   : stap_parser_name(parser, "a variable");
    } else if (opens && statistic < STAP_STATISTIC_COUNT) {
        node = STAP_NODE(parser, STATISTIC, at, parse_single_target(parser));
        node->statistic = statistic;
        /* SystemTap's bit shift buys precision, and ours is exact without it. */
        if (statistic == STAP_VARIANCE && stap_parser_accept(parser, ","))
            stap_parser_number(parser);
    } else {
        stap_parser_fail(parser, unknown_operator(parser, at));
        return STAP_LEAF(parser, NUMBER, at);
    }
    stap_parser_expect(parser, ")");
    return node;
}

/* What follows print or sprint in the name of one of that family; else NULL. */
static const char *print_suffix(const char *name)
{
    const char *suffix = text_after(name + (*name == 's'), "print");
    if (!suffix || text_equals(suffix, "f"))
        return suffix;
    const char *rest = suffix + (*suffix == 'd');
    return !*rest || text_equals(rest, "ln") ? suffix : NULL;
}

static void parse_format(struct stap_parser *parser, struct stap_node *node,
                         struct stap_place place)
{
    struct stap_format *format = ARENA_NEW(parser->arena, struct stap_format);
    struct error *error = stap_format_parse(node->text, parser->arena, format);
    size_t wanted = 0;
    for (size_t i = 0; i < format->count; i++)
        wanted += stap_directive_arguments(&format->directives[i]);
    if (!error && wanted != node->count)
        error = error_new("this format takes %zu value%s, but is given %zu", wanted,
                          wanted == 1 ? "" : "s", node->count);
    if (error)
        stap_parser_fail(parser, stap_locate(place, error));
    node->format = format;
}

static struct stap_node *parse_call(struct stap_parser *parser)
{
    const struct stap_token *name = stap_parser_advance(parser);
    stap_parser_expect(parser, "(");
    struct stap_place first = parser->token->place;
    const char *suffix = print_suffix(name->text);
    const char *text =
        suffix && (*suffix == 'f' || *suffix == 'd') ? stap_parser_string(parser) : NULL;
    AUTO_VEC stap_node_vec arguments = {0};
    if (text ? stap_parser_accept(parser, ",") : !stap_token_is(parser->token, ")")) {
        do
            VEC_PUSH(&arguments, stap_parse_expression(parser));
        while (stap_parser_accept(parser, ","));
    }
    if (!stap_parser_accept(parser, ")"))
        stap_parser_expected(parser, "',' or ')'");
    struct stap_node *node = stap_parser_node(parser, suffix ? STAP_NODE_PRINT : STAP_NODE_CALL,
                                              name, arguments.items, arguments.count);
    node->name = name->text;
    node->text = text;
    if (text && *suffix == 'f')
        parse_format(parser, node, first);
    return node;
}

struct stap_node *stap_parse_value(struct stap_parser *parser)
{
    const struct stap_token *at = parser->token;
    if (at->kind == STAP_TOKEN_NUMBER || at->kind == STAP_TOKEN_STRING)
        return stap_parse_literal(parser);
    struct stap_node *node;
    if (stap_parser_accept(parser, "(")) {
        node = stap_parse_expression(parser);
        stap_parser_expect(parser, ")");
    } else if (at->kind == STAP_TOKEN_WORD && at->text[0] == '$') {
        return parse_context_variable(parser);
    } else if (at->kind == STAP_TOKEN_WORD && at->text[0] == '@') {
        node = parse_at_form(parser);
    } else if (stap_token_is_name(at)) {
        node = stap_token_is(at + 1, "(") ? parse_call(parser) : parse_single_target(parser);
    } else {
        stap_parser_expected(parser, "a value");
        return STAP_LEAF(parser, NUMBER, at);
    }
    if (!stap_token_is(parser->token, "->") && !stap_token_is(parser->token, "["))
        return node;
    if (node->kind != STAP_NODE_CONTEXT || node->address_of || node->pretty)
        return parse_steps(parser, parser->token, node,
                           (struct stap_node){.read_kind = STAP_READ_MEMBER});
    /* ($a->b)->c is $a->b->c, and b may be a struct, which has no value. */
    struct stap_node *rest = parse_steps(parser, at, NULL, *node);
    AUTO_VEC stap_node_vec children = {0};
    for (size_t i = 0; i < node->count + rest->count - 1; i++)
        VEC_PUSH(&children,
                 i < node->count ? node->children[i] : rest->children[i - node->count + 1]);
    rest->height = MAX(rest->height, node->height);
    rest->children = arena_copy(parser->arena, children.items, children.count * sizeof(void *));
    rest->count = children.count;
    rest->place = node->place;
    return rest;
}
