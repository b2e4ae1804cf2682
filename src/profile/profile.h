/* The one model that every view draws: distinct stacks, and a total for each distinct combination
 * of event, task, place and stack. Its size follows what is distinct, not the recording's length.
 */
#pragma once

#include "profile/filter.h"
#include "profile/memory/access.h"
#include "profile/pipeline.h"
#include "profile/processes/process_tree.h"

/* What makes two frames of a stack the same. */
enum stack_detail {
    STACKS_NONE, /* keep no stacks */
    STACKS_BY_FUNCTION,
    STACKS_BY_LINE,
    STACKS_BY_ADDRESS,
};

/* What a sample weighs. */
enum sample_weighing {
    WEIGH_PERIOD,
    WEIGH_LATENCY,
    WEIGH_LATENCY_OR_ONE, /* so that stores, which have none, still show */
};

/* Extended regular expressions for the names of a stack's functions. Each may be NULL. */
struct stack_patterns {
    const char *parent;          /* see profile_context() */
    const char *ignored_callees; /* a sample counts as taken in its outermost such function */
    bool outermost_parent;       /* of several; else the innermost */
};

struct profile_options {
    struct catalog_options names;
    enum function_identity identity; /* SAME_NAME compares inputs, so it keeps their events apart */
    enum stack_detail stacks;
    bool no_inline;
    bool full_paths;       /* of source files, in sort keys */
    bool no_symbols;       /* none will be asked for, so load none ahead of need */
    int max_stack;         /* the innermost frames to keep; 0 for all */
    bool by_cpu;           /* keep each entry's `cpu` */
    bool split_cores;      /* keep an event apart for each kind of core */
    bool branches;         /* count branch records, not samples */
    bool branch_history;   /* a sample's stack ends in its branches; see stacks/branch_history.h */
    bool namespaces;       /* keep each task's `cgroup_namespace` */
    bool parallelism;      /* see profile_context() */
    bool thread_totals;    /* keep the counts that threads left as they ended */
    bool timeline;         /* keep each sample's time */
    bool processes;        /* keep the tree of processes, with their arguments; for one input */
    bool waits;            /* keep the places and causes of waits; not for a live profile */
    bool functions_only;   /* an entry's leaf may be any location in the sampled function */
    bool merges_threads;   /* a process's threads of one name are one task, whose tid is its pid */
    uint64_t time_quantum; /* keep samples apart in stretches of this length; see profile_time() */
    string_vec fields;     /* tracepoint fields to keep, as "FIELD" or "EVENT.FIELD" */
    struct access_needs access; /* not for a live profile, which may forget binaries */
    enum sample_weighing weighing;
    struct stack_patterns patterns; /* they need stacks */
    /* Its time and CPUs apply as samples are read. Tables apply the rest, unless `filter_early`
     * says to leave what does not pass out of the profile. May be NULL. */
    struct sample_filter *filter;
    bool filter_early;
};

struct profile_input {
    const struct recording *recording;
    struct perfdata_reader *reader; /* NULL if live */
    struct pipeline_totals totals;
};

/* Of the samples that came at random. */
struct period_sums {
    uint64_t count, sum;
    double squares;
};

static inline void period_sums_add(struct period_sums *sums, struct period_sums more)
{
    sums->count += more.count;
    sums->sum += more.sum;
    sums->squares += more.squares;
}

/* How many of them tell as much as one would if their periods were all the same: 1 or more. */
static inline double period_unevenness(struct period_sums sums)
{
    double sum = (double)sums.sum;
    return sums.sum ? MAX((double)sums.count * sums.squares / (sum * sum), 1) : 1;
}

/* Events of several inputs are one if they have the same name, and so are the parts of an event on
 * each kind of core. */
struct profile_event {
    const char *name;
    const struct recording_event *recorded; /* in the first input that has it */
    uint32_t leader, member_count;          /* as there, but indexes of the profile's events */
    uint32_t input;
    bool is_partial; /* it counts on only one kind of core */
    bool has_stacks;
    bool in_nanoseconds; /* the weight is time */
    uint64_t samples, weight;
    uint64_t time_enabled, time_running; /* of its counters; 0 if not recorded */
    uint64_t unfiltered_samples;
    uint64_t waits, wait_weight; /* of its samples and weight: measured, not sampled */
    struct period_sums periods;
};

/* Whether it is there only to carry side-band records. */
static inline bool event_only_tracks(const struct profile_event *event)
{
    return !event->samples && attr_is_software(&event->recorded->attr.base, PERF_COUNT_SW_DUMMY);
}

struct profile_task {
    const char *comm; /* never NULL; equal names are equal pointers */
    int32_t pid, tid;
    uint32_t input;
    uint64_t cgroup;           /* 0 unless it was sampled; see profile_cgroup() */
    uint64_t cgroup_namespace; /* its device and its inode, as a key_pair(); or 0 */
};

struct profile_frame {
    struct code_frame frame;              /* has a line from STACKS_BY_LINE on */
    const struct code_location *location; /* only for STACKS_BY_ADDRESS */
};

/* A stack is its innermost frame and the stack of its caller, which has a lower index. */
struct profile_stack {
    uint32_t caller;
    uint32_t frame;
};

enum {
    EMPTY_STACK = 0 /* the caller of every root; it has no frame */
};

struct profile_key {
    const struct code_location *leaf; /* see resolver_leaf(); or a branch's source */
    uint32_t event, task;
    uint32_t stack;  /* ends in the machine leaf's frames; EMPTY_STACK only for STACKS_NONE */
    int32_t cpu;     /* -1 unless `by_cpu` */
    uint32_t detail; /* see profile_branch(), profile_access() and profile_field() */
    uint32_t wait;   /* see waits/wait_table.h; 0 unless the options ask for it */
};

struct profile_entry {
    struct profile_key key;
    uint64_t samples, weight; /* a weight is a sum of periods */
};

struct profile_sample {
    union {
        uint64_t time;
        uint64_t address; /* with ACCESS_RELATIVE, which leaves the profile no times and no order */
    };
    uint64_t weight;
    uint32_t entry;
};

enum {
    BRANCH_MISPREDICTED = 1,
    BRANCH_PREDICTED = 2,
    BRANCH_IN_TRANSACTION = 4,
    BRANCH_ABORTED = 8,
    BRANCH_CYCLES_SHIFT = 4,
    BRANCH_KNOWN_FLAGS = 0xfffff,
};

struct profile_branch {
    const struct code_location *target;
    uint64_t flags;
};

/* What a sample was taken under. Not kept with `branches`. */
struct profile_context {
    const struct code_function *parent; /* the one on its stack that matches; or NULL */
    uint64_t parallelism;               /* how many threads ran then; 0 unless that is kept */
};

enum branch_side {
    BRANCH_END_NONE,
    BRANCH_END_SOURCE,
    BRANCH_END_TARGET,
};

/* What makes a frame of a branch history differ from the others at its place. It has no padding. */
struct branch_end {
    uint32_t plain_frame;        /* the frame of that place that is no end of a branch */
    uint32_t flags;              /* those of the record that are shown at this end */
    uint32_t turns, loop_cycles; /* of a source that closes a loop; the cycles of all turns */
    uint8_t side;                /* an enum branch_side */
    bool is_backward, crosses_small_page, crosses_huge_page; /* of a target that has a type */
};

typedef VEC(struct profile_stack) profile_stack_vec;
typedef VEC(struct profile_entry) profile_entry_vec;
typedef VEC(struct profile_sample) profile_sample_vec;

struct profile {
    struct profile_options options;
    struct recorded_system system;
    struct location_set *locations; /* of the generation that the entries and frames are of */
    VEC(struct profile_input) inputs;
    VEC(struct profile_event) events;
    VEC(struct profile_task) tasks;
    VEC(struct profile_frame) frames;
    VEC(struct branch_end) branch_ends; /* by frame, as far as the last that is one */
    profile_stack_vec stacks;
    profile_entry_vec entries;           /* in no particular order */
    profile_sample_vec timeline;         /* by time */
    struct process_tree *processes;      /* NULL unless the options ask for it */
    struct wait_table *waits;            /* likewise */
    struct thread_totals *thread_totals; /* likewise */
    uint64_t first_time, last_time;
    struct map renamed_binaries; /* by the hash of a name, the name to show it under */
    struct profile_index *index;
};

/* What the options point to must outlive the profile. */
ALLOCATOR struct profile *profile_create(const struct profile_options *options);
void profile_destroy(struct profile *profile);
DEFINE_AUTO(struct profile, profile_destroy)

/* Adds a recording: a path or "-". */
MUST_USE struct error *profile_read(struct profile *profile, const char *path);

/* The same, for one that is open. The profile owns the reader, even on failure. */
MUST_USE struct error *profile_add_reader(struct profile *profile, struct perfdata_reader *reader);

typedef struct error *profile_batch_hook(void *context, bool *stop);

/* Adds a source, which must outlive the profile. `on_batch` may be NULL. It is called between
 * batches of records; for a live source the profile then holds all that came so far, and it may
 * draw or decay it. Setting `stop` ends the reading. */
MUST_USE struct error *profile_add(struct profile *profile, struct record_source *source,
                                   profile_batch_hook *on_batch, void *context);

/* Scales every total, and forgets the entries and stacks that come to nothing. Indexes change. */
void profile_decay(struct profile *profile, double factor);

/* From `on_batch`: system_forget(), with all that the entries still need carried over. Indexes
 * change, but what a copy of the profile points to lasts until profile_release_past(). */
void profile_forget(struct profile *profile);
void profile_release_past(struct profile *profile);

const struct profile_branch *profile_branch(const struct profile *profile,
                                            const struct profile_key *key);
/* Not for a profile of `branches`. */
const struct profile_context *profile_context(const struct profile *profile,
                                              const struct profile_key *key);
/* The instruction or the label, where the leaf is the interpreted function that it counts for. */
const struct code_location *profile_machine_leaf(const struct profile *profile,
                                                 const struct profile_key *key);
/* Only if the options ask for a part of it. */
const struct memory_access *profile_access(const struct profile *profile,
                                           const struct profile_key *key);
/* The path of the task's cgroup, or NULL if the recording does not have it. */
const char *profile_cgroup(const struct profile *profile, const struct profile_task *task);
/* When the entry's stretch of time starts. */
uint64_t profile_time(const struct profile *profile, const struct profile_key *key);
/* The text of options.fields[index], or NULL if the entry's event has no such field. */
const char *profile_field(const struct profile *profile, const struct profile_key *key,
                          size_t index);

/* The time of day of the first input's first sample, in nanoseconds since 1970. A recording that
 * does not tie its clock to the time of day is taken to have ended when its file was last written.
 * 0 if that is not known either. */
uint64_t profile_start_date(const struct profile *profile);

/* Over all inputs. */
struct profile_totals {
    uint64_t samples, lost, throttles;
    struct loss_counts loss_counts;
};

struct profile_totals profile_totals(const struct profile *profile);

/* The first event with this whole name, or else with this name before its modifiers or terms.
 * Letter case and spaces around the name are ignored. NO_ID if there is none. */
uint32_t profile_find_event(const struct profile *profile, const char *name, size_t size);
/* The same, or an error that lists the events. For NULL, the first that has samples,
 * with a notice if others have some too. */
MUST_USE struct error *profile_choose_event(const struct profile *profile, const char *name,
                                            uint32_t *event);

bool event_has_stacks(const struct recording_event *event);

static inline const struct code_function *profile_stack_function(const struct profile *profile,
                                                                 uint32_t stack)
{
    return profile->frames.items[profile->stacks.items[stack].frame].frame.function;
}
