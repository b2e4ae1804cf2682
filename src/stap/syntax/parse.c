/* The top level: globals, functions, probes and aliases. */
#include "stap/syntax/parser.h"

enum {
    MOST_BRACE_POINTS = 1000,
    MOST_COMPONENTS = 32
};

typedef VEC(struct stap_point_use) point_use_vec;

static bool is_component_part(const struct stap_token *token)
{
    return (token->kind == STAP_TOKEN_WORD && token->text[0] != '@') ||
           token->kind == STAP_TOKEN_NUMBER || stap_token_is(token, "*");
}

static struct stap_point_use parse_component(struct stap_parser *parser)
{
    struct stap_component *component = ARENA_NEW(parser->arena, struct stap_component);
    struct stap_point_use use = {.point = {component, 1}, .place = parser->token->place};
    if (!is_component_part(parser->token))
        stap_parser_expected(parser, "a probe point");
    AUTO(out_deinit) struct out name = {0};
    do
        out_string(&name, stap_parser_advance(parser)->text);
    while (!parser->token->spaced && is_component_part(parser->token));
    component->name = arena_strdup(parser->arena, out_peek(&name));
    if (stap_parser_accept(parser, "(")) {
        const struct stap_node *literal = stap_parse_literal(parser);
        component->type = literal->text ? STAP_STRING : STAP_LONG;
        if (literal->text)
            component->argument.string = literal->text;
        else
            component->argument.number = literal->number;
        stap_parser_expect(parser, ")");
    }
    return use;
}

/* Each of the heads with each of the tails. */
static void multiply(struct stap_parser *parser, point_use_vec *heads, const point_use_vec *tails)
{
    AUTO_VEC point_use_vec old = STEAL_VEC(heads);
    VEC_FOREACH (head, &old)
        VEC_FOREACH (tail, tails) {
            struct stap_point_use use = *tail;
            if (head->optional || head->condition)
                stap_parser_fail(
                    parser, STAP_ERROR(tail->place, "nothing can follow a ?, a ! or a condition"));
            else if (heads->count >= MOST_BRACE_POINTS ||
                     head->point.count + tail->point.count > MOST_COMPONENTS)
                stap_parser_fail(parser,
                                 STAP_ERROR(tail->place,
                                            "this gives more than %d points, or %d components",
                                            MOST_BRACE_POINTS, MOST_COMPONENTS));
            if (parser->error)
                return;
            use.point = stap_point_join(parser->arena, head->point, tail->point);
            use.place = head->place;
            VEC_PUSH(heads, use);
        }
}

static void parse_points(struct stap_parser *parser, point_use_vec *points);

static void parse_qualifiers(struct stap_parser *parser, point_use_vec *points)
{
    bool sufficient = stap_parser_accept(parser, "!");
    bool optional = sufficient || stap_parser_accept(parser, "?");
    struct stap_node *condition = NULL;
    if (stap_parser_accept(parser, "if")) {
        stap_parser_expect(parser, "(");
        condition = stap_parse_expression(parser);
        stap_parser_expect(parser, ")");
    }
    VEC_FOREACH (use, points) {
        use->optional |= optional;
        use->sufficient |= sufficient;
        if (condition && use->condition) {
            use->condition = STAP_NODE(parser, BINARY, parser->token, condition, use->condition);
            use->condition->op = STAP_AND;
        } else if (condition) {
            use->condition = condition;
        }
    }
}

/* One point, which braces may make several. */
static void parse_point(struct stap_parser *parser, point_use_vec *points)
{
    AUTO_VEC point_use_vec heads = {0};
    VEC_PUSH(&heads, (struct stap_point_use){.place = parser->token->place});
    do {
        AUTO_VEC point_use_vec tails = {0};
        if (stap_parser_accept(parser, "{")) {
            parse_points(parser, &tails);
            stap_parser_expect(parser, "}");
        } else {
            VEC_PUSH(&tails, parse_component(parser));
        }
        multiply(parser, &heads, &tails);
    } while (stap_parser_accept(parser, "."));
    parse_qualifiers(parser, &heads);
    VEC_FOREACH (use, &heads)
        VEC_PUSH(points, *use);
}

static void parse_points(struct stap_parser *parser, point_use_vec *points)
{
    stap_parser_descend(parser);
    do
        parse_point(parser, points);
    while (stap_parser_accept(parser, ","));
    parser->depth--;
}

static struct stap_point_use *parse_point_list(struct stap_parser *parser, size_t *count)
{
    AUTO_VEC point_use_vec points = {0};
    parse_points(parser, &points);
    *count = points.count;
    return *count ? arena_copy(parser->arena, points.items, *count * sizeof *points.items) : NULL;
}

static void parse_probe(struct stap_parser *parser)
{
    struct stap_probe *probe = ARENA_NEW(parser->arena, struct stap_probe);
    probe->file = parser->file;
    probe->points = parse_point_list(parser, &probe->point_count);
    bool is_epilogue = stap_parser_accept(parser, "+=");
    if (is_epilogue || stap_parser_accept(parser, "=")) {
        probe->names = probe->points;
        probe->name_count = probe->point_count;
        probe->points = parse_point_list(parser, &probe->point_count);
    }
    *(is_epilogue ? &probe->epilogue : &probe->body) = stap_parse_block(parser);
    if (probe->names && !is_epilogue && stap_parser_accept(parser, ","))
        probe->epilogue = stap_parse_block(parser);
    VEC_PUSH(&parser->file->probes, probe);
}

static void parse_globals(struct stap_parser *parser, bool is_private)
{
    do {
        struct stap_global *global = ARENA_NEW(parser->arena, struct stap_global);
        *global = (struct stap_global){
            .place = parser->token->place, .file = parser->file, .is_private = is_private};
        global->name = stap_parser_name(parser, "the name of a global variable");
        global->wraps = stap_parser_accept(parser, "%");
        if (stap_parser_accept(parser, "[")) {
            global->size = stap_parser_number(parser);
            if (global->size < 1)
                stap_parser_fail(parser,
                                 STAP_ERROR(global->place, "an array's size must be 1 or more"));
            stap_parser_expect(parser, "]");
        } else if (!global->wraps && stap_parser_accept(parser, "=")) {
            global->initial = stap_parse_literal(parser);
        }
        VEC_PUSH(&parser->file->globals, global);
    } while (stap_parser_accept(parser, ","));
}

static enum stap_type parse_type(struct stap_parser *parser)
{
    if (!stap_parser_accept(parser, ":"))
        return STAP_VOID;
    if (stap_parser_accept(parser, "string"))
        return STAP_STRING;
    if (!stap_parser_accept(parser, "long"))
        stap_parser_expected(parser, "'long' or 'string'");
    return STAP_LONG;
}

static void parse_function(struct stap_parser *parser, bool is_private)
{
    struct stap_function *function = ARENA_NEW(parser->arena, struct stap_function);
    *function =
        (struct stap_function){.place = parser->token->place,
                               .file = parser->file,
                               .is_private = is_private,
                               .priority = parser->file->source->kind != STAP_SOURCE_SCRIPT};
    function->name = stap_parser_name(parser, "the function's name");
    function->type = parse_type(parser);
    stap_parser_expect(parser, "(");
    if (!stap_token_is(parser->token, ")")) {
        AUTO_VEC VEC(struct stap_parameter) parameters = {0};
        do {
            struct stap_parameter *parameter = VEC_ADD(&parameters);
            parameter->place = parser->token->place;
            parameter->name = stap_parser_name(parser, "a parameter's name");
            parameter->type = parse_type(parser);
        } while (stap_parser_accept(parser, ","));
        function->parameter_count = parameters.count;
        function->parameters = arena_copy(parser->arena, parameters.items,
                                          parameters.count * sizeof *parameters.items);
    }
    stap_parser_expect(parser, ")");
    if (stap_parser_accept(parser, ":"))
        function->priority = stap_parser_number(parser);
    parser->in_function = true;
    function->body = stap_parse_block(parser);
    parser->in_function = false;
    VEC_PUSH(&parser->file->functions, function);
}

static void parse_definition(struct stap_parser *parser)
{
    bool is_private = stap_parser_accept(parser, "private");
    if (stap_parser_accept(parser, "function")) {
        parse_function(parser, is_private);
    } else if (stap_parser_accept(parser, "global") || is_private) {
        parse_globals(parser, is_private);
    } else if (stap_parser_accept(parser, "probe")) {
        parse_probe(parser);
    } else if (!stap_parser_accept(parser, ";")) {
        struct nearest_name nearest = {.wanted = parser->token->text};
        nearest_offer(&nearest, "probe");
        nearest_offer(&nearest, "global");
        nearest_offer(&nearest, "function");
        stap_parser_fail(
            parser, nearest_hint(&nearest, stap_unexpected(parser->token,
                                                           "'probe', 'global' or 'function'")));
    }
}

static struct error *lex(struct stap_syntax *syntax, const struct stap_source *source,
                         stap_token_vec *tokens)
{
    if (source->size > STAP_LARGEST_SOURCE)
        return error_new("%s is larger than a script can be, which is %d MB", source->name,
                         STAP_LARGEST_SOURCE >> 20);
    if (strlen(source->text) != source->size)
        return error_new("%s is not a script, since it holds a zero byte\n"
                         "a script is text in UTF-8 or ASCII",
                         source->name);
    stap_lex(source, &syntax->arguments, syntax->arena, tokens);
    return NULL;
}

struct error *stap_parse(struct stap_syntax *syntax, struct stap_file *file)
{
    AUTO_VEC stap_token_vec tokens = {0};
    AUTO_VEC stap_macro_vec macros = {0};
    TRY(lex(syntax, file->source, &tokens));
    TRY(stap_expand_macros(&tokens, &macros, &syntax->macros, syntax->arena));
    TRY(stap_choose_conditionals(&tokens, &syntax->platform, syntax->arena));
    struct stap_parser parser = {.syntax = syntax,
                                 .arena = syntax->arena,
                                 .file = file,
                                 .macros = macros,
                                 .token = tokens.items,
                                 .last = &VEC_LAST(&tokens)};
    while (parser.token != parser.last)
        parse_definition(&parser);
    return parser.error;
}

struct error *stap_parse_macros(struct stap_syntax *syntax, const struct stap_source *source,
                                stap_macro_vec *macros)
{
    AUTO_VEC stap_token_vec tokens = {0};
    TRY(lex(syntax, source, &tokens));
    TRY(stap_choose_conditionals(&tokens, &syntax->platform, syntax->arena));
    return stap_collect_macros(&tokens, macros, syntax->arena);
}
