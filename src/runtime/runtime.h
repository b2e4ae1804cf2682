/* A language runtime whose functions are not machine code with a symbol. Each is a folder that
 * defines one `struct runtime`, and a line in runtimes.def. Every hook may be NULL.
 *
 * Frames are made once, where a live sample is unwound, and from there on they are addresses in
 * its call chain. So a runtime knows nothing of files, pipes or views. */
#pragma once

#include "binary/source/source_function.h"
#include "runtime/process.h"
#include "unwind/unwind.h"

struct leftover_place;
struct live_capture;
struct runtime_launch;
struct runtime_stack;

/* A sample whose machine frames have just been unwound. */
struct runtime_sample {
    const struct sample *sample;
    const struct stack_memory *memory;  /* what was copied with it */
    const struct unwind_space *space;   /* the process's mappings at that moment */
    const struct unwind_frames *frames; /* with their stack pointers and notes */
    enum unwind_end end;
};

struct runtime {
    const char *name; /* "Python". It is stored in recordings, so it never changes */

    /* For whoever reads a recording. The lists end with NULL. */
    const char *const *files;     /* fnmatch patterns for its binaries; no `*` comes first */
    const char *const *functions; /* prefixes of its own functions, for a program that embeds it */
    bool replaces_frames;         /* its frames stand in place of machine frames, not among them */
    /* What the verdict advises if it ran, none of its functions was seen, and no note says why.
     * NULL if its functions come as a perf map's. */
    const char *unseen_remedy;
    const char *map_caveat;  /* what is amiss in the names from a map that we turned on, or NULL */
    const char *line_caveat; /* a sentence that goes under its hot lines, or NULL */

    /* Before the command is forked: see launch.h. */
    void (*prepare_launch)(struct runtime_launch *launch);
    /* Removes what a process wrote, besides /tmp/perf-PID.map, because of `prepare_launch`. */
    void (*remove_leftovers)(const struct leftover_place *place);
    /* Between live_create() and live_start(). What it returns goes to `stop`, after
     * live_destroy(). */
    void *(*start)(struct live_capture *live);
    void (*stop)(void *started);

    /* These four run while no sample is being unwound. */
    /* Whether a program or library holds the runtime. It is asked of every binary, so it must be
     * quick to refuse. A process belongs to the first runtime that it maps, until it execs. */
    bool (*recognizes)(struct binary *binary);
    /* Sets `process->state`, if it needs any. The process may have only just mapped the runtime, or
     * have gone. `parent` is NULL unless it was forked from one that has been attached to. */
    void (*attach)(struct runtime_process *process, const struct runtime_process *parent);
    void (*detach)(struct runtime_process *process);
    /* Before each batch of records, which come ten times a second even if nothing is sampled. */
    void (*poll)(struct runtime_process *process);

    /* These two run on several threads at once, also for one process. */
    /* Finds the caller of a frame in generated code: see unwind.h. */
    enum unwind_step_result (*step)(struct runtime_process *process, struct unwind_step *step);
    /* Builds the user part of the sample's stack, innermost first, with the functions below. If it
     * adds no frame, the machine frames stay as they are. */
    void (*frames)(struct runtime_process *process, const struct runtime_sample *sample,
                   struct runtime_stack *stack);
};

/* Adds the machine frames that have been neither kept nor dropped, up to but without `end`. Those
 * that are left when `frames` returns are kept too. */
void runtime_stack_keep(struct runtime_stack *stack, size_t end);
/* Leaves them out instead, for frames that were added in their place. */
void runtime_stack_drop(struct runtime_stack *stack, size_t end);
/* Adds a frame of the language. It goes before the machine frame that runs it, as if that had
 * called it. `line` is 0 if it is not known. The function is needed only during the call. */
void runtime_stack_add(struct runtime_stack *stack, struct source_function *function,
                       unsigned line);
/* Overrules what the unwinder said of the stack's end. */
void runtime_stack_set_end(struct runtime_stack *stack, enum unwind_end end);

#define RUNTIME(name) extern const struct runtime name##_runtime;
#include "runtime/runtimes.def"
#undef RUNTIME

/* All of them, and then NULL. */
extern const struct runtime *const all_runtimes[];
/* NULL if there is none. */
const struct runtime *runtime_named(const char *name);
/* Whether a binary's name is among its `files`. */
bool runtime_has_file(const struct runtime *runtime, const char *name);
/* The first that has it, or NULL. */
const struct runtime *runtime_of_file(const char *name);
