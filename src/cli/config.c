#include "base/text.h"
#include "cli/options.h"
#include "config/presets.h"
#include "view/listings.h"

struct config_settings {
    bool list, user, system;
};

#define SETTINGS struct config_settings

static const struct option options[] = {
    {OPTION(FLAG, 'l', "list", list), NULL, "print every key that is set, which is the default"},
    {OPTION(FLAG, 0, "user", user), NULL, "use only ~/.perfconfig"},
    {OPTION(FLAG, 0, "system", system), NULL, "use only /etc/perfconfig"},
    {0},
};

/* A value that its option refuses would make every run of that command fail. */
static struct error *check_change(struct config_entry *change, struct arena *arena)
{
    const char *name;
    TRY(presets_check(change, arena, &name));
    if (!name)
        return NULL;
    const struct command *command;
    TRY(command_find(name, &command));
    AUTO(config_deinit) struct config alone = {0};
    VEC_PUSH(&alone.entries, *change);
    return options_try_config(command, &alone);
}

/* KEY=VALUE is a change, and KEY a question. */
static struct error *sort_arguments(char **arguments, struct arena *arena,
                                    config_entry_vec *changes, string_vec *asked)
{
    for (; *arguments; arguments++) {
        char *value = arena_strdup(arena, *arguments);
        const char *key = text_trim(strsep(&value, "="));
        TRY(config_key_check(key));
        if (!value) {
            VEC_PUSH(asked, key);
            continue;
        }
        struct config_entry change = {.key = key, .value = text_trim(value)};
        if (!*change.value)
            return error_usage("%s needs a value after the =", key);
        TRY(check_change(&change, arena));
        VEC_PUSH(changes, change);
    }
    return NULL;
}

static struct error *run(void *parsed, struct invocation *invocation)
{
    const struct config_settings *settings = parsed;
    if (settings->user && settings->system)
        return error_usage("give either --user or --system");
    if (settings->list && invocation->argument_count)
        return error_usage("--list prints every key, and takes none");
    enum config_scope scope = settings->user ? CONFIG_USER : CONFIG_ALL;
    scope = settings->system ? CONFIG_SYSTEM : scope;
    AUTO(config_deinit) struct config config = {0};
    AUTO_VEC config_entry_vec changes = {0};
    AUTO_VEC string_vec asked = {0};
    TRY(sort_arguments(invocation->arguments, &config.arena, &changes, &asked));
    if (changes.count)
        TRY(config_write(scope, &changes));
    if (changes.count && !asked.count)
        return NULL;
    TRY(config_read(&config, scope));
    if (!asked.count)
        VEC_FOREACH (entry, &config.entries)
            config_entry_write(&invocation->out, entry);
    VEC_FOREACH (key, &asked)
        if (config_find(&config, *key))
            config_entry_write(&invocation->out, config_find(&config, *key));
    return NULL;
}

const struct command config_command = {
    .name = "config",
    .summary = "show and set the defaults in .perfconfig",
    .usage = "[OPTIONS] [KEY[=VALUE]...]",
    .description = "Prints or sets keys of perf's configuration files, /etc/perfconfig and "
                   "~/.perfconfig. A key gives an option a default, and the command line wins over "
                   "it. Setting one leaves the rest of the file as it is.",
    .examples = "# every key that is set\n"
                "sonde config\n"
                "# always show only each function's own cost\n"
                "sonde config report.children=false",
    .options = options,
    .arguments = ARGUMENTS_MIXED,
    .settings_size = sizeof(struct config_settings),
    .run = run,
};
