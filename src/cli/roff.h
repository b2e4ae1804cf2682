/* Manual pages, from the commands' tables. */
#pragma once

#include "base/out.h"
#include "cli/command.h"

/* sonde(1) */
void roff_overview(struct out *out);
/* sonde-NAME(1) */
void roff_command(struct out *out, const struct command *command);
/* "sonde-trace-record", or "sonde" for NULL. */
ALLOCATOR char *roff_page_name(const struct command *command);
