/* The options that shape a report's rows and columns. */
#pragma once

#include "cli/input.h"
#include "view/report.h"

/* A group for a struct report_settings. It leaves out -g and -F, which differ between commands. */
extern const struct option report_options[];

/* report_init(), and sets the input's options to what the report needs kept of the recording. */
MUST_USE struct error *report_prepare(struct report *report, struct report_settings *settings,
                                      const struct recording *recording,
                                      struct input_settings *input, bool browses);

/* For a custom option whose field is a bool that means "relative". */
MUST_USE struct error *percentage_parse(void *relative, const char *text);
/* For a double: "5" or "5%". */
MUST_USE struct error *percent_parse(void *percent, const char *text);
/* For a string that may not be empty. */
MUST_USE struct error *separator_parse(void *separator, const char *text);
/* For a string that is an extended regular expression. */
MUST_USE struct error *pattern_parse(void *pattern, const char *text);
/* For a custom option whose field is a struct call_graph_style: "graph,0.5,caller". */
MUST_USE struct error *call_graph_style_parse(void *style, const char *text);
