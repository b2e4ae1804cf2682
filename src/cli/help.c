#include "cli/help.h"

#include "cli/options.h"

enum {
    PAGE_WIDTH = 100,
    HELP_COLUMN = 32
};

/* The cursor is at column `indent`. */
static void put_wrapped(struct out *out, const char *text, size_t indent)
{
    for (size_t column = indent; *text;) {
        size_t size = strcspn(text, " \n");
        if (column > indent && column + size > PAGE_WIDTH) {
            out_printf(out, "\n%*s", (int)indent, "");
            column = indent;
        } else if (column > indent) {
            out_char(out, ' ');
        }
        out_bytes(out, text, size);
        column += size + 1;
        text += size;
        if (*text && *text++ == '\n') {
            out_printf(out, "\n%*s", (int)indent, "");
            column = indent;
        }
    }
    out_char(out, '\n');
}

void help_overview(struct out *out)
{
    out_string(out, "usage: sonde COMMAND [OPTIONS] [ARGUMENTS]\n");
    for (const struct command_row *row = command_rows; row->heading;) {
        bool brief = row->brief;
        out_printf(out, "\n%s:%s", row->heading, brief ? "" : "\n");
        for (row++; row->command; row++) {
            if (brief)
                out_printf(out, " %s%s", row->command->name, row[1].command ? "," : "\n");
            else
                out_printf(out, "  %-15s%s\n", row->command->name, row->command->summary);
        }
    }
    out_string(out, "\n'sonde COMMAND --help' gives a command's options and examples.\n");
}

void help_option_synopsis(struct out *out, const struct option *option)
{
    if (option->letter)
        out_printf(out, "-%c%s", option->letter, option->name ? ", " : "");
    if (option->name)
        out_printf(out, "--%s", option->name);
    if (option->value && option->rule == VALUE_REQUIRED)
        out_printf(out, " %s", option->value);
    else if (option->value)
        out_printf(out, option->name ? "[=%s]" : "[%s]", option->value);
}

void help_command(struct out *out, const struct command *command)
{
    out_printf(out, "usage: sonde %s %s\n\n", command->name, command->usage);
    put_wrapped(out, command->description, 0);

    AUTO_VEC option_vec options = {0};
    options_flatten(command, &options);
    if (options.count)
        out_string(out, "\noptions:\n");
    VEC_FOREACH (option, &options) {
        if (!option->help)
            continue;
        AUTO(out_deinit) struct out synopsis = {0};
        out_repeat(&synopsis, ' ', option->letter ? 2 : 6);
        help_option_synopsis(&synopsis, option);
        if (synopsis.length + 2 > HELP_COLUMN)
            out_printf(out, "%s\n%*s", out_peek(&synopsis), HELP_COLUMN, "");
        else
            out_printf(out, "%-*s", HELP_COLUMN, out_peek(&synopsis));
        put_wrapped(out, option->help, HELP_COLUMN);
    }

    out_string(out, "\nexamples:\n");
    AUTO_FREE char *examples = xstrdup(command->examples);
    for (char *rest = examples, *line; (line = strsep(&rest, "\n"));)
        if (*line)
            out_printf(out, "  %s\n", line);
}
