#include "cli/unsupported.h"

#include "base/text.h"

const struct unsupported_command unsupported_commands[] = {
    {"bench"},
    {"check", "sonde doctor"},
    {"config"},
    {"daemon", "sonde record --switch-output"},
    {"data", "sonde export"},
    {"ftrace", "sonde trace"},
    {"iostat"},
    {"kallsyms"},
    {"kmem", "sonde record -e 'kmem:*'"},
    {"kvm"},
    {"kwork"},
    {"test", "sonde doctor"},
    {"timechart", "sonde export --format firefox"},
    {0},
};

static const char *const lacking_options[] = {
    "--buildid-dir", "--debug",     "--debug-file", "--debugfs-dir",
    "--exec-path",   "--html-path", "--list-cmds",  "--list-opts",
    "--paginate",    "-p",          "-vv",
};

struct error *refuse_unsupported_command(const char *name)
{
    for (const struct unsupported_command *command = unsupported_commands; command->name;
         command++) {
        if (!text_equals(name, command->name))
            continue;
        struct error *error =
            error_usage("'%s' is a command of perf that sonde does not support", name);
        return command->instead ? error_hint(error, "the nearest is: %s", command->instead) : error;
    }
    for (size_t i = 0; i < COUNT_OF(lacking_options); i++) {
        const char *rest = text_after(name, lacking_options[i]);
        if (rest && (!*rest || *rest == '='))
            return error_usage("%s is an option of perf that sonde does not support",
                               lacking_options[i]);
    }
    return NULL;
}

struct error *refuse_subcommand(const struct command *command, const char *lacked, const char *word)
{
    AUTO(arena_deinit) struct arena arena = {0};
    AUTO_VEC string_vec names = {0};
    text_split(lacked, " ", &arena, &names);
    VEC_FOREACH (name, &names)
        if (word && names_subcommand(word, *name))
            return error_usage("'%s %s' is a command of perf that sonde does not support",
                               command->name, *name);
    return error_usage("expected one of %.*s", (int)strcspn(command->usage, " "), command->usage);
}

bool names_subcommand(const char *word, const char *name)
{
    enum {
        SHORTEST = 3
    };
    return strlen(word) >= SHORTEST && text_after(name, word);
}
