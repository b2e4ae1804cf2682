/* From a primitive probe point to its sites. */
#pragma once

#include "stap/probes/session.h"

/* Takes a point's components from the front. */
struct stap_point_reader {
    struct stap_session *session;
    const struct stap_component *next, *end;
    struct stap_site_origin origin; /* what is known so far; its name is the whole point's */
    stap_site_vec *sites;
};

/* Each is false, and takes nothing, unless the name and the kind of argument are the next one's. */
bool point_take(struct stap_point_reader *reader, const char *name);
bool point_take_string(struct stap_point_reader *reader, const char *name, const char **argument);
bool point_take_number(struct stap_point_reader *reader, const char *name, int64_t *argument);

static inline bool point_is_over(const struct stap_point_reader *reader)
{
    return reader->next == reader->end;
}

/* As the backend's `resolve`. */
MUST_USE struct error *points_resolve(struct stap_session *session, const struct stap_point *point,
                                      stap_site_vec *sites);
extern const char *const stap_point_forms[];

/* These take the rest of a point. The first adds the reader's origin if there is none. */
MUST_USE struct error *point_add_site(struct stap_point_reader *reader, enum stap_origin_kind kind);
/* A NULL `name` is any call. */
MUST_USE struct error *point_resolve_syscall(struct stap_point_reader *reader, const char *name);
/* The error is that of the first file, if none has a site. */
MUST_USE struct error *point_resolve_in_each(struct stap_point_reader *reader,
                                             const string_vec *files, const char *prefix,
                                             bool are_modules);

/* In process_points.c: what follows `process`, whose argument is `name` or NULL. */
MUST_USE struct error *process_points_resolve(struct stap_point_reader *reader, const char *name);
/* By PATH, and without links. A script stands for its interpreter. */
MUST_USE struct error *process_find_program(struct stap_session *session, const char *name,
                                            const char **path);

/* In code_points.c: the rest of a point whose file is known, from .function, .statement or .mark
 * on. `prefix` spells what came before. With neither a path nor a module, it is the kernel's. */
MUST_USE struct error *code_points_resolve(struct stap_point_reader reader, const char *prefix,
                                           const char *path, const char *module);

/* In recorded_points.c: the recording's events that stand for the reader's origin. */
MUST_USE struct error *recorded_tracepoints(struct stap_point_reader *reader, const char *system,
                                            const char *name);
MUST_USE struct error *recorded_syscalls(struct stap_point_reader *reader, const char *name);
/* With a NULL `attr`, the first event that measures time. */
MUST_USE struct error *recorded_samples(struct stap_point_reader *reader,
                                        const struct perf_event_attr *attr);
/* `provider` is NULL for a function. */
MUST_USE struct error *recorded_probes(struct stap_point_reader *reader, const char *prefix,
                                       const char *path, const char *provider, const char *name);
/* Whether it has entries or exits of system calls. */
bool recorded_is_syscall(const struct recording_event *event, bool exits);
