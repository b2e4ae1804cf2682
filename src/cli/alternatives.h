/* What to do in place of each option of perf that a command refuses. */
#pragma once

/* `command` is a command's whole name, or "" for the options before one. `option` is the long name,
 * with its dashes. NULL if the table has no row for it. */
const char *option_alternative(const char *command, const char *option);
