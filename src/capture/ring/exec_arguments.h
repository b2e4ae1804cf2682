/* Reads each process's arguments as soon as its exec shows in the rings, since many processes of a
 * build live for milliseconds. */
#pragma once

#include "base/map.h"
#include "capture/ring/ring_record.h"

#include <sys/types.h>
#include <time.h>

/* A zeroed one is off. */
struct exec_arguments {
    bool wanted;
    struct map unread; /* by pid: the time of its exec, plus one */
};

void exec_arguments_deinit(struct exec_arguments *arguments);

/* For a process that already runs. */
void exec_arguments_expect(struct exec_arguments *arguments, pid_t pid);
/* Takes the records that are not samples. */
void exec_arguments_observe(struct exec_arguments *arguments, const void *record);
/* Appends a note, with that trailer's time and id, for each process that shows its arguments. */
void exec_arguments_read(struct exec_arguments *arguments, clockid_t clock,
                         struct record_trailer trailer, struct out *records);
