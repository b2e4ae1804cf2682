#include "cli/unsupported.h"

#include "base/text.h"
#include "cli/alternatives.h"

const struct unsupported_command unsupported_commands[] = {
    {"bench", "sonde stat -r 10 on a benchmark of your own"},
    {"check", "sonde doctor"},
    {"daemon", "sonde record --switch-output"},
    {"ftrace", "sonde trace"},
    {"iostat", "sonde stat -a -M io_bandwidth_read,io_bandwidth_write"},
    {"kmem", "sonde record -e 'kmem:*'"},
    {"kvm", "sonde trace -a -e kvm:kvm_exit --by exit_reason"},
    {"kwork", "sonde trace -a --latency workqueue:workqueue_execute_start --until "
              "workqueue:workqueue_execute_end"},
    {"test", "sonde doctor"},
    {"timechart", "sonde export --format firefox"},
    {0},
};

static const struct unsupported_command unsupported_subcommands[] = {
    {"lock info", "sonde lock contention --lock-addr or --threads"},
    {"lock report", "sonde lock contention"},
    {"sched replay", "sonde sched timehist"},
    {"sched stats", "sonde sched latency"},
    {0},
};

static struct error *refuse_command(const struct unsupported_command *command)
{
    return error_hint(
        error_usage("'%s' is a command of perf that sonde does not support", command->name),
        "the nearest is: %s", command->instead);
}

struct error *refuse_unsupported_command(const char *name)
{
    for (const struct unsupported_command *command = unsupported_commands; command->name; command++)
        if (text_equals(name, command->name))
            return refuse_command(command);
    AUTO_FREE char *option = xasprintf("%.*s", (int)strcspn(name, "="), name);
    const char *advice = option_alternative("", option);
    if (!advice)
        return NULL;
    return error_hint(error_usage("%s is an option of perf that sonde does not support", option),
                      "%s", advice);
}

struct error *refuse_lacked_option(const struct command *command, const char *spelling)
{
    AUTO(arena_deinit) struct arena arena = {0};
    AUTO_VEC string_vec lacked = {0};
    text_split(command->lacks ? command->lacks : "", " ", &arena, &lacked);
    const char *negated = text_after(spelling, "--no-");
    VEC_FOREACH (option, &lacked) {
        const char *comma = strchr(*option, ','), *name = comma ? comma + 1 : *option;
        bool is_letter = comma && text_after(*option, spelling) == comma;
        bool is_negation = negated && text_equals_nullable(negated, text_after(name, "--"));
        if (!text_equals(name, spelling) && !is_letter && !is_negation)
            continue;
        struct error *error = error_usage("%s is an option of perf %s that sonde does not support",
                                          spelling, command->name);
        const char *advice = option_alternative(command->name, name);
        return advice ? error_hint(error, "%s", advice) : error;
    }
    return NULL;
}

struct error *refuse_subcommand(const struct command *command, const char *word)
{
    for (const struct unsupported_command *sub = unsupported_subcommands; word && sub->name;
         sub++) {
        const char *rest = text_after(sub->name, command->name);
        if (rest && names_subcommand(word, rest + 1))
            return refuse_command(sub);
    }
    return error_usage("expected one of %.*s", (int)strcspn(command->usage, " "), command->usage);
}

bool names_subcommand(const char *word, const char *name)
{
    enum {
        SHORTEST = 3
    };
    return strlen(word) >= SHORTEST && text_after(name, word);
}
