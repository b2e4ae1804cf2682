/* perf's scripts `flamegraph` and `gecko`, which here are `record` and `export`. */
#pragma once

#include "cli/command.h"

extern const struct command script_record_command, script_report_command;

/* For `script` with arguments: "[OPTIONS] report NAME", or "NAME [RECORD-OPTIONS] COMMAND". */
MUST_USE struct error *canned_script_run(struct invocation *invocation);
