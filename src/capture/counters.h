/* Events, opened on every thread and CPU of a target. Counting and sampling both start here. */
#pragma once

#include "capture/target.h"

struct counter {
    int fd;
    int cpu;                     /* -1 if it follows its thread everywhere */
    struct target_thread thread; /* both -1 if it counts all that runs on its CPU */
    bool filtered;               /* it counts all of that, but samples only the target */
};

/* One event. */
struct counter_set {
    const struct event *event;
    /* The caller fills in what it wants, but for `size`, `disabled` and `enable_on_exec`. Opening
     * leaves what the kernel accepted. */
    union {
        struct perf_event_attr attr;
        struct event_attr full_attr;
    };
    const char *name;   /* the event's, with ":u" if only user space was permitted */
    const char *cgroup; /* or NULL */
    uint32_t leader;    /* an index of a set; its own once a weak group has been split */
    bool tracking;      /* runs from the start, on every CPU, whatever is switched on or off */
    bool kernel_denied; /* it was narrowed to user space */
    bool on;            /* or will be, at the command's exec */
    bool dormant;       /* its counters stay off, even while it is on */
    uint32_t twin_of;   /* if not 0, an index plus one: its samples count as that set's */
    /* If it was left out, the errno value that says why; see open_failure_explain(). EACCES also
     * stands for an event that would count a false zero in user space alone. */
    int failure;
    VEC(struct counter) counters; /* empty if left out, and for a tool event */
    int cgroup_fd;
    uint32_t stack_copy_limit; /* if not 0, the stack copier serves it, with this many bytes */
    uint64_t first_id;         /* for a sampler to keep the id of its first counter */
};

typedef struct error *counter_hook(void *context, struct counter_set *set,
                                   const struct counter *counter);

struct counters {
    /* The caller sets these. */
    const struct target *target;
    bool per_cpu;      /* follow threads with one counter for each CPU, as rings need */
    bool start_off;    /* do not start at the command's exec; run_control_starts_disabled() tells */
    bool skip_refused; /* leave out unsupported and forbidden events instead of failing */
    /* Called for each new counter, before it can count. May be NULL. */
    counter_hook *opened;
    /* Called just after a set is switched on, and just before it is switched off. May be NULL. */
    void (*switching)(void *context, const struct counter_set *set, bool on);
    void *context;

    VEC(struct counter_set) sets;
    size_t refused_threads;     /* of -u or --descendants: those that we may not observe */
    struct uprobe_guard *guard; /* or NULL */
    struct arena arena;
    bool switched; /* by counters_switch(), ever */
};

void counters_deinit(struct counters *counters);

/* Adds a set for each selected event, at the same index, with the event's attr. */
void counters_select(struct counters *counters, const struct capture_selection *selection);
/* Adds a set that leads itself. The pointer lasts until the next is added. */
struct counter_set *counters_add(struct counters *counters, const struct event *event);

/* One past the last set of the group that `leader` leads. */
size_t counters_group_end(const struct counters *counters, size_t leader);
/* The size of a CPU's ring of stacks: `most`, or less if they come at a low frequency. */
uint64_t counters_stack_ring_size(const struct counters *counters, uint64_t most);
/* False for the other cores of a hybrid CPU, and the CPUs that do not speak for an uncore PMU. */
bool event_serves_cpu(const struct event *event, int cpu);
/* Raises the soft limit to the hard one. False if it was there already. */
bool raise_descriptor_limit(void);

/* Opens them all, switched off, and applies their filters. On the way it raises the limit on
 * descriptors, finds the highest precision for :P, narrows events to user space where no more is
 * permitted, splits weak groups that do not fit, refuses groups that could never be scheduled,
 * leaves out optional events that cannot be opened, and passes over threads that have exited. */
MUST_USE struct error *counters_open(struct counters *counters);
/* Opens them on one more thread. */
MUST_USE struct error *counters_attach(struct counters *counters, struct target_thread thread);

/* The same once the sets have started. Each new counter is switched as its set is. */
MUST_USE struct error *counters_attach_running(struct counters *counters,
                                               struct target_thread thread);
/* How many counters each set has. `counters_close_since` closes those that were opened later. */
u64_vec counters_count(const struct counters *counters);
void counters_close_since(struct counters *counters, const u64_vec *counts);
/* Puts one counter for the whole CPU in the place of those that the set's threads have there. It is
 * not started unless `filter` keeps it to the target. Counters that record switches stay. */
MUST_USE struct error *counters_move_to_cpu(struct counters *counters, struct counter_set *set,
                                            int cpu, counter_hook *filter, void *context);
/* Appends to an open set a counter through which an eBPF program on that CPU can write samples of
 * the set's layout. Their stacks are empty. */
MUST_USE struct error *counters_add_bpf_output(struct counters *counters, struct counter_set *set,
                                               int cpu);

void counters_set_dormant(struct counter_set *set, bool dormant);
/* Starts what the command's exec will not start. */
void counters_start(struct counters *counters);
/* Switches the events with this name, or all for NULL. False if none has the name. */
bool counters_switch(struct counters *counters, const char *name, bool on);
