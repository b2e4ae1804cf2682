#include "cli/global_options.h"

#include "base/file.h"
#include "base/text.h"
#include "binary/cache/cache.h"

#include <errno.h>
#include <strings.h>
#include <unistd.h>

/* VARIABLE[=LEVEL],... */
static struct error *parse_debug(int *verbosity, const char *text)
{
    enum {
        HIGHEST_LEVEL = 10,
        SHOWS_ATTRS = 2
    };
    AUTO(arena_deinit) struct arena arena = {0};
    for (char *rest = arena_strdup(&arena, text), *level; (level = strsep(&rest, ","));) {
        const char *name = text_trim(strsep(&level, "="));
        uint64_t number = 1;
        if (level && (!parse_u64(level, &number) || number > HIGHEST_LEVEL))
            return error_usage("--debug: expected a level from 0 to %d, not '%s'", HIGHEST_LEVEL,
                               level);
        if (strcasecmp(name, "perf-event-open") == 0)
            number = number ? SHOWS_ATTRS : 0;
        else if (strcasecmp(name, "verbose") != 0)
            return error_usage("--debug %s is not an option that sonde supports\n"
                               "the nearest is: --debug verbose, or -v after the command",
                               name);
        *verbosity = MAX(*verbosity, (int)number);
    }
    return NULL;
}

/* Whether the next word is `name`, whose value is attached or follows. It is then stepped over, and
 * a missing value is "". */
static bool take_value(char ***arguments, const char *name, const char **value)
{
    const char *rest = text_after(**arguments, name);
    if (!rest || (*rest && *rest != '='))
        return false;
    ++*arguments;
    if (*rest)
        *value = rest + 1;
    else
        *value = **arguments ? *(*arguments)++ : "";
    return true;
}

static bool take_flag(char ***arguments, const char *name)
{
    bool found = text_equals(**arguments, name);
    *arguments += found;
    return found;
}

/* In full, since a launched command inherits it and may run elsewhere. */
static struct error *move_caches(const char *folder, bool unless_usual)
{
    const char *home = getenv("HOME");
    AUTO_FREE char *start = NULL;
    if (home && (text_equals(folder, "~") || text_after(folder, "~/"))) {
        start = xstrdup(home);
        folder += folder[1] ? 2 : 1;
    } else if (*folder != '/' && !(start = getcwd(NULL, 0))) {
        return error_errno(errno, "cannot find the folder %s", folder);
    }
    AUTO_FREE char *path = start ? xasprintf("%s/%s", start, folder) : xstrdup(folder);
    AUTO_FREE char *usual = xasprintf("%s/.debug", home ? home : "");
    if (!unless_usual || !(text_equals(path, usual) || same_file(path, usual)))
        setenv(CACHE_FOLDER_VARIABLE, path, true);
    return NULL;
}

static struct error *take_all(struct global_options *options, char ***arguments)
{
    while (**arguments) {
        const char *name = **arguments, *value = NULL;
        if (take_flag(arguments, "--no-pager") || take_flag(arguments, "--paginate") ||
            take_flag(arguments, "-p")) {
            options->no_pager = text_equals(name, "--no-pager");
            options->paginate = !options->no_pager;
        } else if (take_flag(arguments, "--list-cmds")) {
            options->list_commands = true;
        } else if (take_flag(arguments, "--list-opts")) {
            options->list_options = true;
        } else if (take_value(arguments, "--buildid-dir", &value)) {
            options->buildid_dir = value;
        } else if (take_value(arguments, "--debugfs-dir", &value)) {
            options->debugfs_dir = value;
        } else if (take_value(arguments, "--debug", &value)) {
            TRY(*value ? parse_debug(&options->verbosity, value) : NULL);
        } else {
            break;
        }
        if (value && !*value)
            return error_usage("%.*s needs a value", (int)strcspn(name, "="), name);
    }
    return NULL;
}

struct error *global_options_parse(struct global_options *options, char ***arguments)
{
    TRY(take_all(options, arguments));
    if (options->no_pager)
        setenv("SONDE_PAGER", "", true);
    if (options->debugfs_dir) {
        AUTO_FREE char *tracefs = xasprintf("%s/tracing", options->debugfs_dir);
        setenv("SONDE_TRACEFS", tracefs, true);
    }
    return options->buildid_dir ? move_caches(options->buildid_dir, false) : NULL;
}

bool global_options_list(const struct global_options *options, struct out *out)
{
    if (options->list_commands) {
        for (const struct command *const *command = all_commands; *command; command++)
            out_printf(out, "%s ", (*command)->name);
        out_string(out, "help\n");
    }
    if (options->list_options)
        out_string(out, "--help --version --paginate --no-pager --debugfs-dir --buildid-dir "
                        "--list-cmds --list-opts --debug\n");
    return options->list_commands || options->list_options;
}

struct error *global_options_configure(const struct global_options *options,
                                       const struct config *config, const struct command *command)
{
    AUTO_FREE char *key = xasprintf("pager.%.*s", (int)strcspn(command->name, " "), command->name);
    const struct config_entry *paging = config_find(config, key);
    bool pages = true;
    if (paging && !options->paginate)
        TRY(config_truth(paging, &pages));
    if (!pages)
        setenv("SONDE_PAGER", "", true);
    const struct config_entry *folder = config_find(config, "buildid.dir");
    if (folder && *folder->value && !getenv(CACHE_FOLDER_VARIABLE))
        return config_blame(folder, move_caches(folder->value, true));
    return NULL;
}
