/* Names the fields of one site, and keeps them within what the kernel takes. */
#pragma once

#include "probe/tracefs/definition.h"

enum {
    MOST_COMPANIONS = 6
};

/* What records one value: see event/probe_fields.h. */
struct fetch_result {
    struct probe_field field; /* named after the variable or member, if there is one */
    struct probe_field companions[MOST_COMPANIONS]; /* their names are the suffixes */
    size_t companion_count;
    bool is_elastic;              /* a window that shrinks if the site has many */
    struct fetch_result *members; /* one for each '$' of the field's note */
    size_t member_count;
    const char *remark; /* something to tell the user once, or NULL */
};

void fetch_result_add(struct fetch_result *fetched, const char *suffix, const char *fetch,
                      const char *type);
/* A companion that says something by being there. */
void fetch_result_mark(struct fetch_result *fetched, const char *suffix);

struct field_list {
    struct arena *arena;
    probe_field_vec *fields;
    probe_field_vec companions; /* they go last, so that arg1, arg2... keep their numbers */
    VEC(size_t) elastic;        /* indexes into `fields` */
    size_t members;
};

void field_list_deinit(struct field_list *list);
bool field_list_has(const struct field_list *list, const char *name);
/* `label` is the user's name for it, or NULL. */
MUST_USE struct error *field_list_append(struct field_list *list, const char *label,
                                         struct fetch_result fetched);
/* `place` is for messages. */
MUST_USE struct error *field_list_finish(struct field_list *list, const char *place);
