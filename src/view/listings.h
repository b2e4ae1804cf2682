/* The lines of `config` and `kallsyms`, as perf prints them. */
#pragma once

#include "binary/kernel/kallsyms_search.h"
#include "config/config_text.h"

void config_entry_write(struct out *out, const struct config_entry *entry);
/* A line for each symbol of that name, or one that says that there is none. */
void kallsyms_matches_write(struct out *out, const char *name, const kallsyms_match_vec *matches);
