#include "base/text.h"
#include "cli/command.h"
#include "view/listings.h"

struct kallsyms_settings {
    const char *path;
    int verbose;
};

#define SETTINGS struct kallsyms_settings

static const struct option options[] = {
    {OPTION(STRING, 0, "kallsyms", path), "FILE", "take the kernel's symbols from FILE"},
    {OPTION(COUNT, 'v', "verbose", verbose), NULL, "say where modules' files were sought"},
    {0},
};

static struct error *run(void *parsed, struct invocation *invocation)
{
    const struct kallsyms_settings *settings = parsed;
    AUTO(arena_deinit) struct arena arena = {0};
    AUTO_VEC string_vec names = {0};
    for (char **word = invocation->arguments; *word; word++)
        text_split(*word, ",", &arena, &names);
    if (!names.count)
        return error_usage("expected the name of a symbol; 'sonde probe --funcs' lists them");
    AUTO(kallsyms_search_deinit) struct kallsyms_search search = {0};
    TRY(kallsyms_search_init(&search, settings->path));
    VEC_FOREACH (name, &names) {
        AUTO_VEC kallsyms_match_vec matches = {0};
        kallsyms_search_find(&search, *name, settings->verbose, &matches);
        kallsyms_matches_write(&invocation->out, *name, &matches);
    }
    return NULL;
}

const struct command kallsyms_command = {
    .name = "kallsyms",
    .summary = "look up symbols of the running kernel",
    .usage = "[OPTIONS] NAME[,NAME...]...",
    .description = "Prints each symbol's module, its file, its addresses in the running kernel "
                   "and, in brackets, those in the module's file.",
    .examples = "# where two functions are\n"
                "sonde kallsyms schedule,vfs_read",
    .options = options,
    .arguments = ARGUMENTS_MIXED,
    .settings_size = sizeof(struct kallsyms_settings),
    .run = run,
};
