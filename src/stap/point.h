/* A probe point such as process("ls").function("main").return, and the sites that it stands for. */
#pragma once

#include "base/arena.h"
#include "base/out.h"
#include "base/vec.h"
#include "stap/value.h"

struct stap_component {
    const char *name;    /* may hold *, or be ** for any number of components */
    enum stap_type type; /* of the argument; STAP_VOID without one */
    union stap_value argument;
};

struct stap_point {
    const struct stap_component *components;
    size_t count;
};

struct stap_point stap_point_join(struct arena *arena, struct stap_point head,
                                  struct stap_point tail);
/* As a script would spell it. */
void stap_point_print(struct out *out, const struct stap_point *point);

enum stap_site_kind {
    STAP_SITE_EVENT, /* the backend's */
    STAP_SITE_BEGIN,
    STAP_SITE_END,
    STAP_SITE_ERROR,
};

/* One function, line, tracepoint, counter or timer. Its hits all have the same variables. */
struct stap_site {
    enum stap_site_kind kind;
    const char *name; /* the point without wildcards, as pp() and -l give it */
    void *data;       /* the backend's; NULL unless the kind is STAP_SITE_EVENT */
};

typedef VEC(struct stap_site *) stap_site_vec;
