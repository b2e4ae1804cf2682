/* What is measured: a launched command, running threads, or CPUs. */
#pragma once

#include "event/event.h"

#include <sys/types.h>

struct deferred_option {
    enum {
        DEFERRED_EVENTS,
        DEFERRED_FILTER,
        DEFERRED_CGROUPS,
        DEFERRED_PROBE
    } kind;
    const char *text;
};

/* What the command line selects. Events are part of it because -G refers to those before it. */
struct capture_selection {
    struct event_list events;
    string_vec pids, tids; /* each a list, as typed */
    bool descendants;      /* of -p */
    const char *user;
    const char *cpus;
    bool all_cpus;
    string_vec cgroups;    /* by the index of the event; NULL or past the end for none */
    const char *in_cgroup; /* a -G that came before any event, and holds for all */

    /* Probes need the target, which is known last. From the first one on, the options that
     * concern events wait here in their order; see cli/probing.h. */
    VEC(struct deferred_option) waiting;
    const char *probed_program, *probed_module;
    int max_probes;
};

void selection_deinit(struct capture_selection *selection);
/* -G: hands out the names to the events so far that have none yet. One name serves them all. */
MUST_USE struct error *selection_add_cgroups(struct capture_selection *selection,
                                             const char *names);
/* Whether it names a user, CPUs or cgroups. */
bool selection_is_wide(const struct capture_selection *selection);
/* NULL if the event is not confined to a cgroup. */
const char *selection_cgroup(const struct capture_selection *selection, size_t event_index);

enum target_kind {
    TARGET_COMMAND, /* the launched command; see target_set_command() */
    TARGET_TASKS,   /* -p, -t, -u */
    TARGET_CPUS,    /* -a, -C, -G, or nothing at all */
};

struct target_thread {
    pid_t pid, tid;
};

typedef VEC(struct target_thread) thread_vec;

struct target {
    enum target_kind kind;
    thread_vec threads; /* empty for TARGET_CPUS */
    int_vec cpus;       /* those of -C, else all that are online */
    int_vec online_cpus;
    bool cpus_given;
    int_vec pids, tids; /* of -p and -t */
    bool descendants;   /* of `pids` */
    bool by_user;
    uid_t uid;
};

/* Fails if a process, thread, user or CPU does not exist. */
MUST_USE struct error *target_init(struct target *target, const struct capture_selection *selection,
                                   bool has_command);
void target_deinit(struct target *target);

/* Makes this process the one thread of a TARGET_COMMAND. Other kinds stay as they are. */
void target_set_command(struct target *target, pid_t pid);
/* Appends the threads that belong to a TARGET_TASKS now, or all threads for a TARGET_CPUS. A
 * process's threads are consecutive. */
void target_list_threads(const struct target *target, thread_vec *threads);
void process_list_threads(pid_t pid, thread_vec *threads);
/* Appends the threads of all processes below these threads, parents first, but for our own. */
void threads_add_descendants(thread_vec *threads);
void processes_add_descendants(int_vec *pids);
/* Appends the processes that this thread started. False if the kernel does not tell. */
bool thread_list_children(struct target_thread thread, int_vec *children);
bool numbers_contain(const int_vec *numbers, int wanted);
/* Whether the thread is there only because its user or an ancestor was named. */
bool target_merely_includes(const struct target *target, struct target_thread thread);
/* Says so if a process of -p already has children that -p does not name. The parent of a server's
 * workers is often idle, and it is the process that users name. */
void target_note_left_out_children(const struct target *target);
/* Whether all that -p and -t named has exited. */
bool target_has_ended(const struct target *target);

/* Where the cgroups that events know are mounted, for the caller to free; or NULL. */
MUST_USE char *cgroup_root(void);
/* Opens the directory of a cgroup, named by its path from the root of the hierarchy. */
MUST_USE struct error *cgroup_open(const char *name, int *fd);
