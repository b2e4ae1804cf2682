/* The options before a command, and the keys of the configuration that stand for them. */
#pragma once

#include "cli/command.h"
#include "config/config.h"

/* Steps over them, and puts them into the environment, where the layers below look. What follows is
 * a command, or else an option that is not one of them. */
MUST_USE struct error *global_options_parse(struct global_options *options, char ***arguments);
/* Prints what --list-cmds or --list-opts asks for. False if neither was given. */
bool global_options_list(const struct global_options *options, struct out *out);
/* Does the same for the keys that none of them overrides. */
MUST_USE struct error *global_options_configure(const struct global_options *options,
                                                const struct config *config,
                                                const struct command *command);
