/* The commands of perf, and its options before a command, that sonde does not have. */
#pragma once

#include "cli/command.h"

struct unsupported_command {
    const char *name;
    const char *instead; /* the nearest that sonde offers, or NULL */
};

/* Ends with a NULL name. */
extern const struct unsupported_command unsupported_commands[];

/* An error if `name` is one of them. */
MUST_USE struct error *refuse_unsupported_command(const char *name);

/* As in perf, three letters are enough: 'lock con'. */
bool names_subcommand(const char *word, const char *name);
/* For a command whose first `word`, which may be NULL, names none of its subcommands. `lacked` are
 * perf's other ones, split by spaces. */
ERROR_CONSTRUCTOR struct error *refuse_subcommand(const struct command *command, const char *lacked,
                                                  const char *word);
