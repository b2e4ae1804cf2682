/* Refuses the commands and options of perf that sonde does not have, and names the nearest. */
#pragma once

#include "cli/command.h"

struct unsupported_command {
    const char *name;
    const char *instead; /* the nearest that sonde offers */
};

/* Ends with a NULL name. */
extern const struct unsupported_command unsupported_commands[];

/* An error if `name` is one of them, or an option that perf takes before a command. */
MUST_USE struct error *refuse_unsupported_command(const char *name);
/* An error if `spelling` is in the command's `lacks`. */
MUST_USE struct error *refuse_lacked_option(const struct command *command, const char *spelling);

/* As in perf, three letters are enough: 'lock con'. */
bool names_subcommand(const char *word, const char *name);
/* For a command whose first `word`, which may be NULL, names none of its subcommands. */
ERROR_CONSTRUCTOR struct error *refuse_subcommand(const struct command *command, const char *word);
