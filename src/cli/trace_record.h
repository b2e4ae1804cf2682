/* `sonde trace record`. */
#pragma once

#include "cli/command.h"

extern const struct command trace_record_command;
