/* Parses a command line by a command's table, with perf's conventions: bundled letters, attached
 * values, unique prefixes of long names, and --no-NAME. */
#pragma once

#include "cli/command.h"

/* A command's options with its groups spliced in, and offsets from the start of its settings. */
typedef VEC(struct option) option_vec;
void options_flatten(const struct command *command, option_vec *options);

/* `arguments` follow the command's name and end with NULL. The caller frees
 * `invocation->arguments`. Stops early with `wants_help` set at -h or --help. */
MUST_USE struct error *options_parse(const struct command *command, char **arguments,
                                     void *settings, struct invocation *invocation,
                                     bool *wants_help);
/* Frees what parsing allocated in the settings. */
void options_release(const struct command *command, void *settings);

/* Parses `arguments` and runs the command, or prints its help. */
MUST_USE struct error *run_command(const struct command *command, char **arguments,
                                   struct invocation *invocation);
