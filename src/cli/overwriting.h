/* Keeps a command from writing over a file that its command line or its recording names as an
 * input. Programs, recordings, JIT files and most sources are also known wherever an output is
 * opened. */
#pragma once

#include "cli/command.h"
#include "profile/profile.h"

/* The outputs are the options named --output, --recording, --svg and --html. The inputs are the
 * other options that take a FILE or PATH, file:// lists, the arguments and standard input. */
MUST_USE struct error *refuse_overwriting_inputs(const struct command *command,
                                                 const void *settings,
                                                 const struct invocation *invocation);

/* The inputs are the files that hold the profile's code, and with `sources` those of its lines. */
MUST_USE struct error *refuse_overwriting_sampled(const struct profile *profile, const char *output,
                                                  bool sources);
