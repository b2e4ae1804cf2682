/* From a read to the term that gives it at one site. */
#pragma once

#include "probe/fetch/value.h"
#include "stap/probes/session.h"

/* A bound read's `data`. */
struct stap_binding {
    const struct hit_term *term;
    struct probe_image *image; /* NULL if it has no C type */
    struct ctype type;
    bool is_address; /* the term is where an object of that type is, and not its value */
    bool user_memory;
};

struct stap_binder {
    struct stap_session *session;
    struct hit_terms *terms;
    struct stap_site_origin *origin;
    bool on_entry;  /* a return's variable is being read as it was on entry */
    bool by_number; /* a system call's arguments are not wanted by their names */
};

/* As the backend's `bind` and `list_variables`. */
MUST_USE struct error *binder_bind(struct stap_session *session, struct stap_site_origin *origin,
                                   struct stap_read *read);
void binder_list_variables(struct stap_session *session, struct stap_site_origin *origin,
                           struct out *out);

/* Of a read that is bound, or of an operand. */
const struct hit_term *binder_term(struct hit_terms *terms, const struct stap_read *read);
/* Why no program can fetch at the site, or NULL. */
MUST_USE struct error *binder_check_program(const struct stap_binder *binder);

/* In builtins.c. */
extern const struct stap_builtin stap_fetched_builtins[];
MUST_USE struct error *builtin_term(struct stap_binder *binder, const struct stap_read *read,
                                    const struct hit_term **term);

/* In variables.c: a STAP_READ_VARIABLE, and a STAP_READ_CAST. */
MUST_USE struct error *variable_bind(struct stap_binder *binder, const struct stap_read *read,
                                     struct stap_binding *binding);
MUST_USE struct error *cast_bind(struct stap_binder *binder, const struct stap_read *read,
                                 struct stap_binding *binding);
/* Where a member of one of the kernel's structs is, and its size, in bytes. */
MUST_USE struct error *kernel_member(struct stap_session *session, const char *type,
                                     const char *member, int32_t *offset, unsigned *size);
