/* Sampling as a source of records: what `record`, `top` and `trace` read. A thread of its own
 * drains the kernel's rings, so a slow reader costs memory, up to a limit, before it costs samples.
 *
 * The records come in time order, but for a rare one that the kernel was still writing, and begin
 * with made-up ones for the kernel and for what already runs. Mappings and tasks have rings of
 * their own, so lost samples never cost one of them. Losses come as PERF_RECORD_LOST. Stack dumps
 * hold only the bytes that were copied, and the reader unwinds them. */
#pragma once

#include "capture/bpf/hit_copier.h"
#include "capture/ring/drain.h"
#include "capture/run_control.h"
#include "capture/sampling_plan.h"
#include "perfdata/loss_counts.h"
#include "perfdata/record_source.h"

struct live_options {
    struct capture_selection
        *selection;                 /* gains the default event if it has none; must outlive us */
    char **command;                 /* NULL or empty for none */
    char **command_line;            /* ours, for the recording's header; may be NULL */
    const char *const *environment; /* NAME=VALUE for the command, and then NULL; may be NULL */
    struct sampling_options sampling;
    struct run_control_options run_control; /* its `quiet` silences our notices too */
    uint64_t ring_size;                     /* bytes for each CPU; 0 to choose */
    unsigned tick_ms;                       /* the longest that `next` waits; 0 for 100 */
    int realtime_priority;                  /* of the draining thread; 0 to choose */
    bool stdout_to_stderr;                  /* see workload_init() */
    bool no_synth_tasks, no_synth_mappings; /* make up no records for them */
    bool no_synth_programs;                 /* nor for the eBPF programs that are loaded */
    bool notes_arguments;                   /* see perfdata/arguments_note.h */
    bool reconciles; /* add the CPU time and its gaps; see coverage/reconciler.h */
    const hit_fetches_vec *hit_fetches; /* of probes that are ours alone; may be NULL */
    /* May change what each selected event samples, once that is planned. May be NULL. */
    void (*adjust)(void *context, struct counter_set *set, size_t index);
    void *context;
    int verbose;
    /* If `verbose`, it is told what was opened. */
    void (*describe)(const struct recording *recording, uint64_t ring_size, bool attrs);
};

struct live_losses {
    uint64_t samples;
    struct loss_counts loss_counts;
    bool overflowed;   /* if not, the samples were lost to a timer or PMU that could not keep up */
    bool ring_limited; /* by the limit on locked memory */
};

struct live_capture;

/* Forks the command and opens the events; nothing runs yet. Blocks SIGINT, SIGTERM and SIGHUP,
 * which from now on end the source in good order. */
MUST_USE struct error *live_create(const struct live_options *options, struct live_capture **live);
/* Ends the command if it still runs. */
void live_destroy(struct live_capture *live);
DEFINE_AUTO(struct live_capture, live_destroy)

/* Its recording has the selected events that could be opened, in order, and after them a dummy
 * event for the records that are not samples. */
struct record_source *live_source(struct live_capture *live);
/* The set behind one of the recording's events. */
const struct counter_set *live_counter_set(const struct live_capture *live, uint32_t event_index);
/* 0 without a command. */
pid_t live_command_pid(const struct live_capture *live);

/* NULL if eBPF copies no stacks. */
struct stack_copier *live_stack_copier(const struct live_capture *live);
/* Before live_start(), for what cannot wait for the reader: see drain.h. There is room for one. */
void live_observe_mappings(struct live_capture *live, struct mapping_observer observer);
/* Also drains a ring that an eBPF program fills with whole samples of one of the events. It has no
 * way to wake us, so the program needs another for when it is full. Not with stacks. */
void live_add_ring(struct live_capture *live, int cpu, struct perf_event_mmap_page *control,
                   const uint8_t *data, uint64_t size);

/* Starts the events and the command. Fails if that cannot be executed. */
MUST_USE struct error *live_start(struct live_capture *live);
/* Makes the source end soon, after the records that were taken so far. Any thread may call it. */
void live_stop(struct live_capture *live);
/* For the next second, hands records over within 10 ms. Any thread may call it. */
void live_hurry(struct live_capture *live);
/* Whether records wait to be read, so that `next` would not. */
bool live_has_backlog(const struct live_capture *live);
/* What happened at the end of the last block read. For the reader's thread. */
struct live_mark live_last_mark(const struct live_capture *live);
/* When samples may have been lost. It knows of every loss before the records that were read so
 * far, which PERF_RECORD_LOST does not. Any thread may ask it. */
struct lost_intervals *live_lost_intervals(struct live_capture *live);
/* Once the source has ended. */
struct live_losses live_losses(const struct live_capture *live);
const struct target *live_target(const struct live_capture *live);
/* Whether any event may take samples in the kernel. */
bool live_samples_kernel(const struct live_capture *live);
/* Stops if need be, ends the command, and returns the exit status of run_control_finish(). */
int live_finish(struct live_capture *live);
/* Once it has stopped: see workload_abort(). */
MUST_USE struct error *live_abort(struct live_capture *live, struct error *error);
/* Whether there was a command, and it ended by exiting. */
bool live_command_exited(const struct live_capture *live);
