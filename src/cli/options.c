#include "cli/options.h"

#include "base/text.h"
#include "cli/unsupported.h"
#include "config/presets.h"

#include <limits.h>

/* Options are stored only once all are known, since that decides which presets go before them. */
struct given_option {
    const struct option *option;
    const char *spelling, *value;
    bool negated;
};

struct option_parser {
    const struct command *command;
    option_vec options;
    VEC(struct given_option) given;
    string_vec lacked; /* "-W", "--weight" */
    struct arena arena;
    char **rest;
    char *settings;
    bool wants_help;
};

static void parser_deinit(struct option_parser *parser)
{
    VEC_FREE(&parser->options);
    VEC_FREE(&parser->given);
    VEC_FREE(&parser->lacked);
    arena_deinit(&parser->arena);
}

static void splice(const struct option *table, size_t offset, option_vec *options)
{
    for (; table->kind != OPTION_END; table++) {
        if (table->kind == OPTION_GROUP) {
            splice(table->group, offset + table->offset, options);
        } else {
            struct option option = *table;
            option.offset += offset;
            /* A command may use for itself a letter that a shared option has elsewhere. */
            VEC_FOREACH (earlier, options)
                option.letter = (char)(earlier->letter == option.letter ? 0 : option.letter);
            VEC_PUSH(options, option);
        }
    }
}

void options_flatten(const struct command *command, option_vec *options)
{
    splice(command->options, 0, options);
}

static struct error *store(const struct option *option, void *field, const char *value)
{
    int64_t number;
    switch (option->kind) {
    case OPTION_FLAG:
        *(bool *)field = true;
        return NULL;
    case OPTION_COUNT:
        ++*(int *)field;
        return NULL;
    case OPTION_STRING:
        *(const char **)field = value;
        return NULL;
    case OPTION_STRINGS:
        VEC_PUSH((string_vec *)field, value);
        return NULL;
    case OPTION_INT:
        if (!parse_i64(value, &number) || number < INT_MIN || number > INT_MAX)
            return error_usage("expected a whole number, not '%s'", value);
        *(int *)field = (int)number;
        return NULL;
    case OPTION_U64:
        return parse_u64(value, field)
                   ? NULL
                   : error_usage("expected a whole number of 0 or more, not '%s'", value);
    case OPTION_DOUBLE:
        return parse_double(value, field) ? NULL
                                          : error_usage("expected a number, not '%s'", value);
    default:
        return option->parse(field, value);
    }
}

/* `value` is what was attached to the option, or NULL. */
static struct error *take(struct option_parser *parser, const struct option *option,
                          const char *spelling, const char *value)
{
    const char *next = *parser->rest;
    if (value && !option->value)
        return error_usage("%s takes no value", spelling);
    if (!value && option->value) {
        if (option->rule == VALUE_REQUIRED && !next)
            return error_usage("%s needs a value: %s", spelling, option->value);
        bool takes_next = option->rule == VALUE_REQUIRED ||
                          (option->rule == VALUE_IF_PRESENT && next && *next != '-');
        value = takes_next ? *parser->rest++ : option->implied;
    }
    VEC_PUSH(&parser->given,
             (struct given_option){.option = option,
                                   .spelling = arena_strdup(&parser->arena, spelling),
                                   .value = value});
    return NULL;
}

static struct error *refuse(struct option_parser *parser, const char *spelling)
{
    TRY(refuse_lacked_option(parser->command, spelling));
    struct nearest_name nearest = {.wanted = spelling};
    VEC_FOREACH (option, &parser->options)
        if (option->name && spelling[1] == '-')
            nearest_offer(&nearest, arena_printf(&parser->arena, "--%s", option->name));
    return nearest_hint(&nearest, error_usage("%s is not an option that sonde %s supports",
                                              spelling, parser->command->name));
}

static struct error *parse_letters(struct option_parser *parser, const char *letters)
{
    for (; *letters; letters++) {
        const char spelling[] = {'-', *letters, '\0'};
        const struct option *found = NULL;
        VEC_FOREACH (option, &parser->options)
            if (!found && option->letter == *letters)
                found = option;
        if (!found) {
            parser->wants_help = *letters == 'h';
            return parser->wants_help ? NULL : refuse(parser, spelling);
        }
        if (found->value)
            return take(parser, found, spelling, letters[1] ? letters + 1 : NULL);
        TRY(take(parser, found, spelling, NULL));
    }
    return NULL;
}

static const char *opposite_name(struct option_parser *parser, const struct option *option)
{
    const char *positive = text_after(option->name, "no-");
    return positive ? positive : arena_printf(&parser->arena, "no-%s", option->name);
}

struct option_match {
    const struct option *option;
    bool negated;
    size_t count;
};

static struct option_match match_name(struct option_parser *parser, const char *name,
                                      bool by_prefix)
{
    struct option_match match = {0};
    size_t size = strlen(name) + !by_prefix;
    for (int negated = 0; negated < 2 && !match.count; negated++)
        VEC_FOREACH (option, &parser->options) {
            if (!option->name || (negated && option->kind != OPTION_FLAG) ||
                strncmp(negated ? opposite_name(parser, option) : option->name, name, size) != 0)
                continue;
            if (!match.count)
                match = (struct option_match){.option = option, .negated = negated, .count = 1};
            else if (by_prefix && match.option->offset != option->offset)
                match.count++;
        }
    return match;
}

static struct error *parse_long(struct option_parser *parser, const char *argument)
{
    size_t size = strcspn(argument, "=");
    const char *spelling = arena_copy(&parser->arena, argument, size);
    const char *value = argument[size] ? argument + size + 1 : NULL;
    struct option_match match = match_name(parser, spelling + 2, false);
    if (!match.count) {
        /* A prefix of an option that we lack may mean that option. */
        TRY(refuse_lacked_option(parser->command, spelling));
        match = match_name(parser, spelling + 2, true);
        VEC_FOREACH (lacked, &parser->lacked)
            match.count += text_after(*lacked, spelling) != NULL;
    }
    if (match.count > 1)
        return error_usage("%s is ambiguous; spell the option out", spelling);
    if (!match.option)
        return refuse(parser, spelling);
    TRY(take(parser, match.option, spelling, value));
    VEC_LAST(&parser->given).negated = match.negated;
    return NULL;
}

static struct error *apply(struct option_parser *parser, const struct given_option *given)
{
    void *field = parser->settings + given->option->offset;
    struct error *error = store(given->option, field, given->value);
    if (error)
        error->usage = true;
    if (given->negated)
        *(bool *)field = false;
    return error;
}

static struct error *apply_presets(struct option_parser *parser, struct config *config,
                                   const string_vec *given)
{
    AUTO_VEC preset_vec presets = {0};
    TRY(presets_find(config, parser->command->name, given, &presets));
    VEC_FOREACH (preset, &presets) {
        struct option_match match = match_name(parser, preset->option, false);
        BUG_UNLESS(match.option);
        TRY(config_blame(preset->entry,
                         apply(parser, &(struct given_option){.option = match.option,
                                                              .value = preset->value,
                                                              .negated = match.negated})));
    }
    return NULL;
}

static struct error *apply_all(struct option_parser *parser, const struct option_context *context)
{
    const struct option *verbose = match_name(parser, "verbose", false).option;
    if (context->verbosity && !verbose)
        return error_usage("--debug stands for -v, which sonde %s does not have",
                           parser->command->name);
    for (int i = 0; i < context->verbosity; i++)
        TRY(take(parser, verbose, "--debug", NULL));
    AUTO_VEC string_vec names = {0};
    VEC_FOREACH (given, &parser->given)
        VEC_PUSH(&names, given->option->name ? given->option->name : given->spelling + 1);
    if (context->config)
        TRY(apply_presets(parser, context->config, &names));
    VEC_FOREACH (given, &parser->given)
        TRY(error_context(apply(parser, given), "%s", given->spelling));
    return NULL;
}

struct error *options_parse(const struct command *command, char **arguments,
                            const struct option_context *context, void *settings,
                            struct invocation *invocation, bool *wants_help)
{
    AUTO(parser_deinit)
    struct option_parser parser = {.command = command, .rest = arguments, .settings = settings};
    options_flatten(command, &parser.options);
    text_split(command->lacks ? command->lacks : "", " ,", &parser.arena, &parser.lacked);

    AUTO_VEC VEC(char *) others = {0};
    for (bool options_ended = false; *parser.rest && !parser.wants_help;) {
        char *argument = *parser.rest++;
        if (options_ended || argument[0] != '-' || !argument[1]) {
            if (command->arguments == ARGUMENTS_NONE)
                return error_usage("unexpected argument '%s'", argument);
            VEC_PUSH(&others, argument);
            options_ended |= command->arguments != ARGUMENTS_MIXED;
        } else if (text_equals(argument, "--")) {
            options_ended = true;
        } else if (text_equals(argument, "--help")) {
            parser.wants_help = true;
        } else {
            TRY(argument[1] == '-' ? parse_long(&parser, argument)
                                   : parse_letters(&parser, argument + 1));
        }
    }
    *wants_help = parser.wants_help;
    invocation->argument_count = (int)others.count;
    VEC_PUSH(&others, NULL);
    invocation->arguments = STEAL(others.items);
    return parser.wants_help ? NULL : apply_all(&parser, context);
}

void *options_default_settings(const struct command *command)
{
    return command->defaults ? xmemdup(command->defaults, command->settings_size)
                             : xcalloc(1, command->settings_size);
}

struct error *options_try_config(const struct command *command, struct config *config)
{
    AUTO_FREE void *settings = options_default_settings(command);
    AUTO(parser_deinit) struct option_parser parser = {.command = command, .settings = settings};
    options_flatten(command, &parser.options);
    struct error *error = apply_presets(&parser, config, NULL);
    options_release(command, settings);
    return error;
}

static void release_table(const struct option *row, char *settings)
{
    for (; row->kind != OPTION_END; row++) {
        if (row->kind == OPTION_GROUP)
            release_table(row->group, settings + row->offset);
        else if (row->kind == OPTION_STRINGS)
            VEC_FREE((string_vec *)(void *)(settings + row->offset));
    }
    if (row->release)
        row->release(settings);
}

void options_release(const struct command *command, void *settings)
{
    release_table(command->options, settings);
}
