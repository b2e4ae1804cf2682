#include "base/json.h"
#include "cli/options.h"
#include "cli/roff.h"

#include <errno.h>
#include <sys/stat.h>

struct manual_settings {
    const char *folder;
    bool json;
};

#define SETTINGS struct manual_settings
static const struct option options[] = {
    {OPTION(STRING, 0, "folder", folder), "DIR", "write every page into DIR"},
    {OPTION(FLAG, 0, "json", json), NULL,
     "print each command's options, and those of perf that it refuses, as JSON"},
    {0},
};

/* A NULL command is the overview. */
static struct error *write_page(const struct command *command, const char *folder)
{
    AUTO_FREE char *name = roff_page_name(command);
    AUTO_FREE char *path = folder ? xasprintf("%s/%s.1", folder, name) : NULL;
    AUTO(out_deinit) struct out out = {0};
    TRY(out_open(&out, path));
    if (command)
        roff_command(&out, command);
    else
        roff_overview(&out);
    return out_finish(&out);
}

static struct error *write_all_pages(const char *folder)
{
    if (mkdir(folder, 0777) != 0 && errno != EEXIST)
        return error_errno(errno, "cannot make %s", folder);
    for (const struct command *const *command = all_commands; *command; command++) {
        TRY(write_page(*command, folder));
        for (const struct command *const *sub = (*command)->subcommands; sub && *sub; sub++)
            TRY(write_page(*sub, folder));
    }
    return write_page(NULL, folder);
}

static void put_json_command(struct json *json, const struct command *command)
{
    AUTO_VEC option_vec table = {0};
    options_flatten(command, &table);
    json_object(json, command->name);
    json_string(json, "lacks", command->lacks ? command->lacks : "");
    json_array(json, "options");
    json_lines(json, "\n  ");
    VEC_FOREACH (option, &table) {
        json_object(json, NULL);
        json_string(json, "letter", option->letter ? (char[]){option->letter, 0} : NULL);
        json_string(json, "name", option->name);
        json_string(json, "value", option->value);
        json_string(json, "help", option->help);
        json_bool(json, "flag", option->kind == OPTION_FLAG);
        json_end(json);
    }
    json_end(json);
    json_object(json, "subcommands");
    for (const struct command *const *sub = command->subcommands; sub && *sub; sub++)
        put_json_command(json, *sub);
    json_end(json);
    json_end(json);
}

static void write_json(struct out *out)
{
    struct json json = {.out = out, .style = JSON_SPACED};
    json_object(&json, NULL);
    for (const struct command *const *command = all_commands; *command; command++) {
        put_json_command(&json, *command);
        json_lines(&json, "\n");
    }
    json_finish(&json, "");
}

static struct error *run(void *untyped, struct invocation *invocation)
{
    const struct manual_settings *settings = untyped;
    if (invocation->argument_count + settings->json + !!settings->folder > 1)
        return error_usage("give one command, or --folder, or --json");
    if (settings->json) {
        write_json(&invocation->out);
        return NULL;
    }
    if (settings->folder)
        return write_all_pages(settings->folder);
    const struct command *command = NULL;
    if (invocation->argument_count)
        TRY(command_find(invocation->arguments[0], &command));
    return write_page(command, NULL);
}

const struct command manual_command = {
    .name = "manual",
    .summary = "write the manual pages",
    .usage = "[OPTIONS] [NAME]",
    .description = "Prints the manual page of the command NAME, or that of sonde itself, in roff. "
                   "Installing sonde installs them all.",
    .examples = "# Read a page without installing it\nsonde manual stat | man -l -\n",
    .options = options,
    .arguments = ARGUMENTS_MIXED,
    .settings_size = sizeof(struct manual_settings),
    .run = run,
};
