/* What the keys of perf-config(1) mean: each is an option that a command is given beforehand. */
#pragma once

#include "config/config.h"

struct preset {
    const char *option; /* the long name, without its dashes */
    const char *value;  /* NULL for a flag */
    const struct config_entry *entry;
};

typedef VEC(struct preset) preset_vec;

/* Appends the command's presets. `given` are the long names of the options on its command line, and
 * the letters of those without one. Unless they hold "quiet", it gives a notice for each key that
 * would change the command's result in perf and does not here. With `given` NULL, it appends those
 * of any command line, and gives no notice. */
MUST_USE struct error *presets_find(struct config *config, const char *command,
                                    const string_vec *given, preset_vec *presets);

/* For a key that is about to be set: gives a notice if sonde has no use for it, changes its
 * spelling to the one that perf reads, and fails if its value is none of its choices. If only an
 * option can tell, `command` becomes one that has the option, and else NULL. */
MUST_USE struct error *presets_check(struct config_entry *entry, struct arena *arena,
                                     const char **command);
