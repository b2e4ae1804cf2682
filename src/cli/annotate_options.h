/* The options of the commands that show annotations. */
#pragma once

#include "cli/command.h"
#include "view/annotate/columns.h"

/* A group for a struct annotate_style: -M, --asm-raw, --no-source, --percent-type, --prefix... */
extern const struct option annotate_style_options[];
