/* perf's configuration files: which are read, what they hold, and changing one. */
#pragma once

#include "config/config_text.h"

enum config_scope {
    CONFIG_ALL, /* the system's and then the user's, or $PERF_CONFIG alone */
    CONFIG_USER,
    CONFIG_SYSTEM,
};

/* Zeroed, it is empty. */
struct config {
    config_entry_vec entries; /* each key once, with its last value */
    struct arena arena;
};

/* A file that is absent is empty. */
MUST_USE struct error *config_read(struct config *config, enum config_scope scope);
void config_deinit(struct config *config);

/* NULL if it is not set. */
const struct config_entry *config_find(const struct config *config, const char *key);
/* true, yes, on or a number other than 0; or false, no, off, 0 or nothing. */
MUST_USE struct error *config_truth(const struct config_entry *entry, bool *truth);
/* Says where the entry is, and makes the error a failure rather than one of usage. NULL stays. */
MUST_USE struct error *config_blame(const struct config_entry *entry, struct error *error);

/* Sets all the keys or none. CONFIG_ALL writes to the user's file, or to $PERF_CONFIG. */
MUST_USE struct error *config_write(enum config_scope scope, const config_entry_vec *changes);
