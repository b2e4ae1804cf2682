/* Every thread that a recording tells of, under the one that started it, with what its process had
 * mapped in the end. It reads no sample and opens no binary. */
#pragma once

#include "perfdata/reader.h"
#include "perfdata/sideband.h"
#include "profile/system/range_tree.h"

struct listed_process {
    const struct range_tree *mappings; /* each value is the `struct sideband` that mapped it */
};

struct listed_task {
    int32_t pid, tid;
    int32_t parent_tid; /* -1 if that is not known */
    const char *comm;   /* its last; NULL if it was never named */
    struct listed_process *process;
    uint32_t parent; /* an index; the idle task, which is first, stands for an unknown one */
    uint32_t depth;
    bool has_exited;
};

struct task_list {
    VEC(struct listed_task) tasks;
    u32_vec order; /* each before those that it started, which go by tid */
    struct arena arena;
};

/* Deinitialise it also after an error. */
MUST_USE struct error *task_list_read(struct task_list *list, struct perfdata_reader *reader,
                                      bool mappings);
void task_list_deinit(struct task_list *list);
