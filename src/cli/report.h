/* What `report` shares with `mem`. */
#pragma once

#include "cli/command.h"

extern const struct command mem_report_command;
