/* What the parts of the backend share, from resolving the points to the end of the run. */
#pragma once

#include "perfdata/reader.h"
#include "probe/fetch/btf_types.h"
#include "probe/markers.h"
#include "query/syscall/table.h"
#include "stap/backend.h"
#include "stap/fetch/hit.h"
#include "stap/probes/input.h"

enum stap_origin_kind {
    ORIGIN_MOMENT, /* begin, end and error */
    ORIGIN_TIMER,
    ORIGIN_TASK,  /* a process or a thread begins, or with `is_return` ends */
    ORIGIN_EVENT, /* a counter's sample, or a watchpoint's */
    ORIGIN_TRACEPOINT,
    ORIGIN_SYSCALL,
    ORIGIN_CODE, /* a kprobe or a uprobe */
};

enum {
    ANY_SYSCALL = SYSCALL_LIMIT
};

/* Where a site's hits come from: its `data`. */
struct stap_site_origin {
    enum stap_origin_kind kind;
    const char *name;     /* the site's */
    const char *function; /* or NULL */
    bool is_return;

    /* A process's hits are only the target's and its descendants', if there is a target. */
    bool of_process;
    int32_t pid;         /* or 0 */
    const char *program; /* or NULL */

    uint64_t period_ns, jitter_ns;
    bool is_input; /* a timer that fires for each byte of the standard input */
    bool is_thread;
    const char *event;   /* as -e would take it */
    const char *counter; /* the name that @perf reads it by; or NULL */
    int syscall;

    /* In a recording, probes are tracepoints too. */
    const struct recording_event *recorded, *recorded_entry;
    const struct recording_event *recorded_syscall; /* the first event that has the call */
    const struct tracepoint_format *format;         /* see origin_format() */

    struct probe_image *image;
    struct probe_site entry; /* as it was found */
    struct probe_site site;  /* where its variables are read */
    const struct sdt_marker *marker;
    enum point_kind point_kind;
    bool dispensable; /* it is one of a wildcard's */
    bool has_result;  /* context_check_result() has passed */
    unsigned most_active;
};

struct stap_session {
    const struct stap_options *options;
    bool target_only;
    char **command;   /* or NULL */
    bool needs_shell; /* to run the text of -c */
    struct perfdata_reader *reader;
    const struct recording *recording; /* NULL for a live run */
    struct hit_terms terms;
    struct stap_scene scene;
    struct stap_input input;
    struct stap_site_origin moment;
    VEC(const struct stap_site_origin *) counters;

    VEC(struct probe_image *) images;
    struct map by_name; /* images, types and symbols */
    struct syscall_table syscalls;
    struct tracepoint_machine machine;
    char *tracefs;
    int status; /* the command's, or that of the signal which ended the run */
    bool tried_ebpf;
    struct error *no_ebpf;
    struct arena arena;
};

MUST_USE struct error *session_init(struct stap_session *session,
                                    const struct stap_options *options);
void session_deinit(struct stap_session *session);

/* Appends a site with a copy of the origin, which is returned. */
struct stap_site_origin *session_add_site(struct stap_session *session,
                                          const struct stap_site_origin *origin,
                                          stap_site_vec *sites);
/* Why no program can be loaded, or NULL. It stays the session's. */
const struct error *session_lacks_ebpf(struct stap_session *session);
MUST_USE struct error *session_tracefs(struct stap_session *session);

/* A program or library by its path; else a module; else the kernel. Each is opened once. */
MUST_USE struct error *session_image(struct stap_session *session, const char *path,
                                     const char *module, struct probe_image **image);
/* The running kernel or one of its modules with nothing but its BTF, which opens at once. */
struct probe_image *session_btf(struct stap_session *session, const char *module);
/* In the running kernel, or 0. */
uint64_t session_symbol(struct stap_session *session, const char *name);

/* A tracepoint's, or NULL. */
const struct tracepoint_format *origin_format(struct stap_session *session,
                                              struct stap_site_origin *origin);
/* Appends a live tracepoint's arguments. NULL if no BTF describes them. */
struct probe_image *origin_arguments(struct stap_session *session,
                                     const struct stap_site_origin *origin,
                                     ctype_member_vec *arguments);

/* The length of the kernel's tick. */
uint64_t jiffy_ns(void);
