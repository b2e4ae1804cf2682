/* The options of the commands that measure. */
#pragma once

#include "capture/live.h"
#include "cli/command.h"

/* Groups for a struct capture_selection; target_options releases it. */
extern const struct option event_options[];  /* -e, --filter */
extern const struct option target_options[]; /* -p, -t, -u, -a, -C, -G */
/* A group for a struct run_control_options. */
extern const struct option control_options[]; /* -D, --control */
/* A group for a struct sampling_options. */
extern const struct option rate_and_stack_options[]; /* -F, -c, -g, --call-graph */

/* The `parse` function of -m, for a uint64_t of bytes. */
struct error *ring_size_option(void *bytes, const char *text);
/* For a uint64_t of nanoseconds, given in seconds or with a unit. */
struct error *seconds_option(void *ns, const char *text);
