/* Keeps a command from writing over a file that its own command line names as an input. Programs
 * and recordings are known by their contents, wherever an output is opened. */
#pragma once

#include "cli/command.h"

/* The outputs are the options named --output, --recording and --svg. The inputs are the other
 * options that take a FILE or PATH, file:// lists, the arguments and standard input. */
MUST_USE struct error *refuse_overwriting_inputs(const struct command *command,
                                                 const void *settings,
                                                 const struct invocation *invocation);
