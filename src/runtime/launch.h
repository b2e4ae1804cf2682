/* What the runtimes do about one live capture: to the command before it is forked, and while the
 * events run. */
#pragma once

#include "base/arena.h"
#include "capture/live.h"
#include "runtime/leftovers.h"

struct runtime_launch {
    const struct live_options *options;
    /* The user has asked for a profile of the program rather than for a recording of it as it is,
     * and the perf maps will be kept and then removed. Only then may a runtime have them written.
     */
    bool may_write_maps;

    struct live_capture *live;
    string_vec environment;     /* NAME=VALUE, and then NULL */
    struct leftovers leftovers; /* for the caller to give the records to */
    VEC(void *) started;        /* by the index in `all_runtimes` */
    struct arena arena;
};

/* For `prepare_launch`: gives the command, and so all that it starts, a variable. */
void runtime_launch_set(struct runtime_launch *launch, const char *name, const char *value);
/* For `prepare_launch`: if a process then maps one of the runtime's `files`, the user is told `how`
 * its map was turned on, and the map is removed at the end. */
void runtime_launch_wrote_map(struct runtime_launch *launch, const struct runtime *runtime,
                              const char *how);

/* live_create(), with the runtimes' `prepare_launch` before it and their `start` after it. Set
 * `may_write_maps` first, in a launch that is otherwise zeroed. */
MUST_USE struct error *runtime_launch_create_live(struct runtime_launch *launch,
                                                  const struct live_options *options,
                                                  struct live_capture **live);
/* After live_destroy(). */
void runtime_launch_deinit(struct runtime_launch *launch);
