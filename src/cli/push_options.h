/* --push and its options, for `record` and `export`. */
#pragma once

#include "cli/command.h"
#include "cli/input.h"
#include "push/pusher.h"
#include "record/recorder.h"

/* Groups for a struct push_options. */
extern const struct option push_options[];       /* the server and the labels */
extern const struct option push_spool_options[]; /* where pieces wait */

/* Refuses the other options without --push. */
MUST_USE struct error *push_options_check(const struct push_options *options);
/* For --dry-run: checks their values too, but makes no folder and contacts nobody. */
MUST_USE struct error *push_options_try(const struct push_options *options);

/* With --push, has the recorder hand each finished file to a new pusher. Call it before the events
 * are completed. */
MUST_USE struct error *push_prepare_recorder(const struct push_options *options,
                                             struct recorder_options *recorder,
                                             struct pusher **pusher);
/* Sends one event, or with NULL the first, of each input. */
MUST_USE struct error *push_recordings(const struct push_options *options,
                                       struct input_settings *input, const char *event);
