/* --help, from the commands' tables. */
#pragma once

#include "base/out.h"
#include "cli/command.h"

void help_overview(struct out *out);
void help_command(struct out *out, const struct command *command);
/* "-o, --output FILE" */
void help_option_synopsis(struct out *out, const struct option *option);
