/* The shells' scripts in packaging/ only pass the words here, so completion follows the tables. */
#include "base/out.h"
#include "base/text.h"
#include "cli/complete_names.h"
#include "cli/global_options.h"
#include "cli/options.h"

#include <unistd.h>

static const struct option *option_spelled(const option_vec *options, const char *word, size_t size)
{
    bool is_long = text_after(word, "--") != NULL;
    VEC_FOREACH (option, options) {
        if (is_long ? option->name && strlen(option->name) == size - 2 &&
                          strncmp(option->name, word + 2, size - 2) == 0
                    : *word == '-' && size > 1 && option->letter == word[size - 1])
            return option;
    }
    return NULL;
}

/* The option that takes the next word as its value, if `word` ends with one. */
static const struct option *option_awaiting_value(const option_vec *options, const char *word)
{
    size_t length = strlen(word);
    for (size_t size = text_after(word, "--") ? length : 2; size <= length; size++) {
        const struct option *option = option_spelled(options, word, size);
        if (option && option->value)
            return size == length && option->rule != VALUE_IF_ATTACHED ? option : NULL;
    }
    return NULL;
}

static bool is_named(const struct option *option, const char *name)
{
    return option->name && text_equals(option->name, name);
}

static void note_value(struct completion *completion, const struct option *option,
                       const char *value)
{
    if (is_named(option, "exec"))
        completion->program = value;
    if (is_named(option, "input"))
        completion->recording = value;
    if (is_named(option, "pid"))
        completion->program =
            arena_printf(&completion->arena, "/proc/%d/exe", (int)strtol(value, NULL, 10));
}

static void complete_value(struct completion *completion, const struct option *option)
{
    if (text_equals(option->value, "EVENTS"))
        complete_events(completion);
    else if (is_named(option, "metrics"))
        complete_metrics(completion);
    else if (is_named(option, "symbol") || is_named(option, "symbols"))
        complete_sampled_functions(completion);
    else if (is_named(option, "probe") || is_named(option, "add") || is_named(option, "line") ||
             is_named(option, "vars") || is_named(option, "definition") ||
             is_named(option, "latency"))
        complete_functions(completion);
}

static void complete_option(struct completion *completion, const option_vec *options)
{
    const char *word = completion->word, *equals = strchr(word, '=');
    const struct option *valued = equals ? option_spelled(options, word, equals - word) : NULL;
    if (valued && valued->value) {
        completion->start = equals + 1 - word;
        complete_value(completion, valued);
        return;
    }
    VEC_FOREACH (option, options)
        if (option->name && option->help)
            completion_offer(completion, arena_printf(&completion->arena, "--%s", option->name),
                             option->help);
    completion_offer(completion, "--help", "print the options and examples");
}

static void complete_command_name(struct completion *completion)
{
    for (const struct command *const *command = all_commands; *command; command++)
        completion_offer(completion, (*command)->name, (*command)->summary);
}

static void complete_argument(struct completion *completion, const struct command *command)
{
    if (command == &list_command)
        complete_events(completion);
    else if (command == &manual_command)
        complete_command_name(completion);
    else if (text_equals(command->name, "annotate"))
        complete_sampled_functions(completion);
    else if (text_equals(command->name, "probe") && !strchr(completion->word, '/'))
        complete_functions(completion);
}

/* `words` follow the command's name, and the last is the one being typed. */
static void complete_for(struct completion *completion, const struct command *command, char **words)
{
    AUTO_VEC option_vec options = {0};
    options_flatten(command, &options);
    const struct option *awaiting = NULL;
    for (; words[1]; words++) {
        if (awaiting)
            note_value(completion, awaiting, *words);
        else if (text_equals(*words, "--") ||
                 (**words != '-' && command->arguments == ARGUMENTS_COMMAND))
            return;
        else if (**words != '-' && strchr(*words, '/') && access(*words, R_OK) == 0)
            completion->program = *words;
        const char *equals = awaiting ? NULL : strchr(*words, '=');
        const struct option *valued =
            equals ? option_spelled(&options, *words, equals - *words) : NULL;
        if (valued)
            note_value(completion, valued, equals + 1);
        awaiting = awaiting ? NULL : option_awaiting_value(&options, *words);
    }
    if (awaiting && (awaiting->rule == VALUE_REQUIRED || **words != '-'))
        complete_value(completion, awaiting);
    else if (**words == '-')
        complete_option(completion, &options);
    else
        complete_argument(completion, command);
}

static struct error *run(void *settings, struct invocation *invocation)
{
    char **words = invocation->arguments;
    int count = invocation->argument_count;
    if (count > 1) {
        TRY(global_options_parse(&invocation->globals, &words));
        count -= (int)(words - invocation->arguments);
        if (!count)
            return NULL;
    }
    AUTO(completion_deinit)
    struct completion completion = {.word = count ? words[count - 1] : "",
                                    .out = out_to_fd(STDOUT_FILENO)};
    if (count <= 1 || (count == 2 && text_equals(words[0], "help"))) {
        complete_command_name(&completion);
    } else {
        const struct command *command = NULL;
        TRY(command_find(words[0], &command));
        words++;
        command = count > 2 ? command_descend(command, &words) : command;
        complete_for(&completion, command, words);
    }
    return out_finish(&completion.out);
}

const struct command complete_command = {
    .name = "complete",
    .summary = "complete a command line, for bash and zsh",
    .usage = "-- [WORD...]",
    .description =
        "Prints what the last of the words may become: a command, an option, an event or a "
        "function. Each line has a word and may have a tab and its meaning. No output stands for "
        "file names. The scripts that are installed for bash and zsh call this.\n\n"
        "Functions to probe come from the program of -x or -p, or else from the kernel. Functions "
        "to annotate come from the recording.",
    .examples = "# The events that start with 'page'\nsonde complete -- stat -e page\n",
    .options = (const struct option[]){{0}},
    .arguments = ARGUMENTS_COMMAND,
    .run = run,
};
