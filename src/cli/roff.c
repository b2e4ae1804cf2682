#include "cli/roff.h"

#include "cli/help.h"
#include "cli/options.h"
#include "cli/unsupported.h"

#include <ctype.h>

static const struct environment_variable {
    const char *name, *meaning;
} variables[] = {
    {"NO_COLOR", "turns colour off"},
    {"PERF_CONFIG", "the only configuration file to read; /dev/null for none"},
    {"PERF_CONFIG_NOSYSTEM, PERF_CONFIG_NOGLOBAL",
     "leave /etc/perfconfig, or ~/.perfconfig, unread"},
    {"PERF_CPUID", "the CPU whose vendor events and metrics to use, as in GenuineIntel-6-8F-4"},
    {"SONDE_BUILDID_DIR", "the same as --buildid-dir, which sets it; a full path"},
    {"SONDE_EVENT_TABLES", "the file that holds the tables of vendor events and metrics"},
    {"SONDE_PAGER, PAGER", "the pager for long output on a terminal; empty for none"},
    {"SONDE_PUSH_TOKEN", "the token, or USER:PASSWORD, for --push"},
    {"SONDE_THREADS", "the number of threads for analysis"},
    {"SONDE_TRACEFS", "where tracefs is, if not where the mount table says"},
    {"SYSFS_PATH", "where to read the PMUs and the CPU topology, in place of /sys"},
    {"XDG_CACHE_HOME", "holds sonde's cache of binaries; by default ~/.cache"},
    {"XDG_STATE_HOME", "holds what waits to be pushed; by default ~/.local/state"},
    {"DEBUGINFOD_URLS", "the servers that --debuginfod asks"},
};

/* Dashes and quotes must survive being copied from the page into a shell. */
static void put_line(struct out *out, const char *text)
{
    if (*text == '.')
        out_string(out, "\\&");
    for (; *text; text++) {
        if (*text == '-')
            out_string(out, "\\-");
        else if (*text == '\\')
            out_string(out, "\\e");
        else if (*text == '\'')
            out_string(out, "\\(aq");
        else
            out_char(out, *text);
    }
    out_char(out, '\n');
}

static void put_paragraphs(struct out *out, const char *text, const char *paragraph_break)
{
    AUTO_FREE char *copy = xstrdup(text);
    for (char *rest = copy, *line; (line = strsep(&rest, "\n"));) {
        if (*line)
            put_line(out, line);
        if (rest && *rest && (!*line || *rest != '\n'))
            out_string(out, *line ? ".br\n" : paragraph_break);
    }
}

static void put_item(struct out *out, const char *term, const char *meaning)
{
    out_string(out, ".TP\n\\fB");
    put_line(out, term);
    out->length--;
    out_string(out, "\\fR\n");
    put_paragraphs(out, meaning, ".IP\n");
}

static void put_start(struct out *out, const char *page, const char *summary, const char *synopsis,
                      const char *description)
{
    out_string(out, ".TH ");
    for (const char *letter = page; *letter; letter++)
        out_char(out, (char)toupper(*letter));
    out_string(out, " 1 \"\" \"sonde " SONDE_VERSION "\" \"sonde manual\"\n.nh\n.ad l\n.SH NAME\n");
    AUTO_FREE char *name = xasprintf("%s - %s", page, summary);
    put_line(out, name);
    out_string(out, ".SH SYNOPSIS\n");
    put_paragraphs(out, synopsis, ".PP\n");
    out_string(out, ".SH DESCRIPTION\n");
    put_paragraphs(out, description, ".PP\n");
}

void roff_overview(struct out *out)
{
    put_start(out, "sonde", "a profiler and dynamic tracer for Linux",
              "sonde [GLOBAL OPTIONS] COMMAND [OPTIONS] [ARGUMENTS]",
              "sonde has perf's commands, event syntax and perf.data files, and SystemTap's perf "
              "probe points. It records whole stacks without frame pointers.\n\n"
              "To start, run 'sonde profile -- PROGRAM'. 'sonde doctor' says what this machine "
              "allows. Guides and references are installed in share/doc/sonde.");
    out_string(out, ".SH GLOBAL OPTIONS\n");
    put_item(out, "--no-pager", "use no pager");
    put_item(out, "-p, --paginate", "on a terminal, send any command's text through the pager");
    put_item(out, "--buildid-dir DIR", "read perf's cache from DIR, and keep sonde's in DIR/sonde");
    put_item(out, "--debugfs-dir DIR", "use DIR/tracing as tracefs");
    put_item(out, "--debug verbose[=N]", "give the command -v, N times");
    put_item(out, "--list-cmds, --list-opts",
             "print the names of the commands, or of these options");
    out_string(out, ".SH COMMANDS\n");
    for (const struct command_row *row = command_rows; row->heading;) {
        out_string(out, ".SS ");
        put_line(out, row->heading);
        for (row++; row->command; row++) {
            AUTO_FREE char *page = xasprintf("sonde-%s(1)", row->command->name);
            put_item(out, page, row->command->summary);
        }
    }
    out_string(out, ".SS Not supported\nThese commands of perf are refused by name:\n");
    for (const struct unsupported_command *command = unsupported_commands; command->name; command++)
        out_printf(out, "%s%s\n", command->name, command[1].name ? "," : ".");
    out_string(out, ".SH ENVIRONMENT\n");
    for (size_t i = 0; i < COUNT_OF(variables); i++)
        put_item(out, variables[i].name, variables[i].meaning);
    out_string(out, ".SH EXIT STATUS\n0 for success, 1 for a failure and 129 for a bad command "
                    "line. A command that runs a program passes on its status. diff --fail-over "
                    "has 2 and 3.\n");
}

static void put_options(struct out *out, const struct command *command)
{
    AUTO_VEC option_vec options = {0};
    options_flatten(command, &options);
    out_string(out, ".SH OPTIONS\n");
    VEC_FOREACH (option, &options) {
        if (!option->help)
            continue;
        AUTO(out_deinit) struct out synopsis = {0};
        help_option_synopsis(&synopsis, option);
        put_item(out, out_peek(&synopsis), option->help);
    }
    put_item(out, "--help", "print the options and examples");

    bool any_hidden = false;
    VEC_FOREACH (option, &options) {
        if (option->help)
            continue;
        out_string(out, any_hidden ? ".br\n" : ".PP\nAlso taken, as perf spells them:\n.br\n");
        any_hidden = true;
        AUTO(out_deinit) struct out synopsis = {0};
        help_option_synopsis(&synopsis, option);
        put_line(out, out_peek(&synopsis));
    }
}

char *roff_page_name(const struct command *command)
{
    char *name = command ? xasprintf("sonde-%s", command->name) : xstrdup("sonde");
    for (char *space; (space = strchr(name, ' '));)
        *space = '-';
    return name;
}

void roff_command(struct out *out, const struct command *command)
{
    AUTO_FREE char *page = roff_page_name(command);
    AUTO_FREE char *synopsis = xasprintf("sonde %s %s", command->name, command->usage);
    put_start(out, page, command->summary, synopsis, command->description);
    put_options(out, command);
    out_string(out, ".SH EXAMPLES\n.EX\n");
    AUTO_FREE char *examples = xstrdup(command->examples);
    for (char *rest = examples, *line; (line = strsep(&rest, "\n"));) {
        out_repeat(out, '\n', *line == '#' && line != examples);
        if (*line)
            put_line(out, line);
    }
    out_string(out, ".EE\n");
    if (command->lacks && *command->lacks) {
        out_string(out, ".SH NOT SUPPORTED\nThese options of perf are refused by name:\n");
        put_line(out, command->lacks);
    }
    out_string(out, ".SH SEE ALSO\n.BR sonde (1)\n");
}
