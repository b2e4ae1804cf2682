/* Finding tracefs, and the tracepoints in it. */
#pragma once

#include "base/arena.h"
#include "base/vec.h"

/* Where tracefs is mounted, for the caller to free. SONDE_TRACEFS overrides the search. If it is
 * mounted nowhere and we may, it is mounted at /sys/kernel/tracing, as perf does. The error says
 * whether it is missing or closed to this user, with the remedy. */
MUST_USE struct error *tracefs_locate(char **path);

/* Appends "SYSTEM:NAME" for each tracepoint that matches both globs, sorted. */
MUST_USE struct error *tracepoints_match(const char *tracefs, const char *system_glob,
                                         const char *name_glob, struct arena *arena,
                                         string_vec *names);
/* The attr.config of "SYSTEM:NAME". The error's code is ENOENT if there is no such tracepoint. */
MUST_USE struct error *tracepoint_id(const char *tracefs, const char *name, uint64_t *id);
/* The "SYSTEM:NAME" that has this id, or NULL. It reads every id, so use it sparingly. */
const char *tracepoint_with_id(const char *tracefs, uint64_t id, struct arena *arena);
/* System calls and uprobes fire with the user's registers, and all else in the kernel. `uprobes` is
 * the text of uprobe_events, or NULL. */
bool tracepoint_fires_in_user_space(const char *name, const char *uprobes);
