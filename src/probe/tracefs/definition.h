/* One line of kprobe_events or uprobe_events. An event is one or more, with the same fields. */
#pragma once

#include "base/arena.h"
#include "base/out.h"
#include "base/vec.h"

enum {
    EVENT_NAME_MAX = 63, /* also of a group */
    FIELD_NAME_MAX = 32,
};

struct probe_field {
    const char *name; /* NULL leaves it to the kernel: arg1, arg2... */
    const char *fetch;
    const char *type; /* or NULL */
    const char *note; /* for readers, and not for the kernel: see event/probe_fields.h; or NULL */
};
typedef VEC(struct probe_field) probe_field_vec;

struct probe_definition {
    const char *group, *event;
    bool is_return;       /* the kernel's kind, which replaces the return address */
    unsigned most_active; /* such a kernel probe's calls at one time; 0 is the kernel's default */
    const char *path;     /* NULL in the kernel */
    uint64_t offset, semaphore; /* in that file; the second may be 0 */
    const char *place;          /* in the kernel: "[MODULE:]SYMBOL+OFFSET" */
    struct probe_field *fields;
    size_t field_count;

    /* For one that a spec gave. */
    const char *spec;
    const char *function;                    /* that the site belongs to, or NULL */
    uint64_t asked_offset;                   /* before an equivalent instruction was chosen */
    const struct probe_definition *costlier; /* what it was before it took a cheaper one */
    const char *description;                 /* "on handle:3 in ./app with n" */
    const char *usual_group; /* of a temporary probe: the one that it would have had */
    bool named_by_user;
    bool dispensable; /* the user did not choose this site, so the kernel may refuse it */
    bool is_exit;     /* of a pair that times a call */
};
typedef VEC(struct probe_definition) definition_vec;

/* Without a line end. `path` stands in for the definition's own, unless it is NULL. */
void definition_write(const struct probe_definition *definition, const char *path, struct out *out);
/* Reads a line as the kernel or a probe cache holds it. */
MUST_USE bool definition_parse(const char *line, struct arena *arena,
                               struct probe_definition *definition);
/* The kernel's name for a field. */
const char *definition_field_name(const struct probe_definition *definition, size_t index,
                                  struct arena *arena);
/* The kernel's boot configuration for kernel probes. */
void definitions_write_bootconfig(const definition_vec *definitions, struct out *out);

bool definitions_share_event(const struct probe_definition *a, const struct probe_definition *b);
/* Whether it is the first in the vector of its event. */
bool definition_starts_event(const definition_vec *definitions,
                             const struct probe_definition *definition);

/* A name that the kernel accepts, made of any text and a suffix that is kept. One that is too long
 * is cut, and ends in a hash of the whole. */
const char *tracefs_legal_name(const char *text, const char *suffix, size_t limit,
                               struct arena *arena);

/* Makes the events' names differ from each other and from those of `existing`, by adding _1, _2...
 * A name that exists already, or that the user gave twice, is an error unless `force`. */
MUST_USE struct error *definitions_make_names_unique(definition_vec *definitions,
                                                     const definition_vec *existing, bool force,
                                                     struct arena *arena);
