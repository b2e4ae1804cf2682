/* Parses a command line by a command's table, with perf's conventions: bundled letters, attached
 * values, unique prefixes of long names, and --no-NAME. */
#pragma once

#include "cli/command.h"
#include "config/config.h"

/* A command's options with its groups spliced in, and offsets from the start of its settings. */
typedef VEC(struct option) option_vec;
void options_flatten(const struct command *command, option_vec *options);

/* What gives a command options, other than its own arguments. */
struct option_context {
    struct config *config; /* may be NULL; must outlive the settings */
    int verbosity;         /* as if -v were given so many times */
};

/* For the caller to free. */
ALLOCATOR void *options_default_settings(const struct command *command);

/* `arguments` follow the command's name and end with NULL. The caller frees
 * `invocation->arguments`. Stops early with `wants_help` set at -h or --help. */
MUST_USE struct error *options_parse(const struct command *command, char **arguments,
                                     const struct option_context *context, void *settings,
                                     struct invocation *invocation, bool *wants_help);
/* Fails if one of the command's options would refuse the value that a key gives it. */
MUST_USE struct error *options_try_config(const struct command *command, struct config *config);
/* Frees what parsing allocated in the settings. */
void options_release(const struct command *command, void *settings);

/* Parses `arguments` and runs the command, or prints its help. */
MUST_USE struct error *run_command(const struct command *command, char **arguments,
                                   struct invocation *invocation);
