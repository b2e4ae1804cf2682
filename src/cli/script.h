/* `script` under the names that perf also has for it. */
#pragma once

#include "cli/command.h"

extern const struct command sched_script_command, lock_script_command;
