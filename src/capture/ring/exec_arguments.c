#include "capture/ring/exec_arguments.h"

#include "base/clock.h"
#include "base/file.h"
#include "perfdata/arguments_note.h"

#include <fcntl.h>
#include <stdio.h>
#include <unistd.h>

void exec_arguments_deinit(struct exec_arguments *arguments)
{
    map_deinit(&arguments->unread);
}

void exec_arguments_expect(struct exec_arguments *arguments, pid_t pid)
{
    if (arguments->wanted && !map_get(&arguments->unread, (uint32_t)pid))
        *map_at(&arguments->unread, (uint32_t)pid) = 1;
}

void exec_arguments_observe(struct exec_arguments *arguments, const void *record)
{
    struct perf_event_header header = record_header(record);
    if (!arguments->wanted || header.type != PERF_RECORD_COMM ||
        !(header.misc & PERF_RECORD_MISC_COMM_EXEC))
        return;
    struct record_view view = record_view_of(record);
    uint32_t pid = (uint32_t)record_view_word(view, sizeof header);
    *map_at(&arguments->unread, pid) = record_view_time(view) + 1;
}

/* The kernel records an exec before it has laid out the arguments, and shows none until then. */
static bool is_worth_retrying(const struct arguments_note *note)
{
    return note->exec_time && note->read_time < note->exec_time + NS_PER_S;
}

/* Returns whether the process is done with. */
static bool put_note(struct arguments_note note, clockid_t clock,
                     const struct record_trailer *trailer, struct out *records)
{
    struct {
        struct arguments_note note;
        char words[MOST_ARGUMENT_BYTES + sizeof(uint64_t)];
    } body = {.note = note};
    char path[sizeof "/proc/-2147483648/cmdline"];
    snprintf(path, sizeof path, "/proc/%d/cmdline", note.head.pid);
    AUTO_CLOSE int fd = open(path, O_RDONLY | O_CLOEXEC);
    ssize_t size = fd < 0 ? -1 : read(fd, body.words, MOST_ARGUMENT_BYTES + 1);
    body.note.read_time = clock_ns(clock);
    if (size <= 0)
        return size < 0 || !is_worth_retrying(&body.note);
    body.note.is_cut = size > MOST_ARGUMENT_BYTES;
    body.words[MOST_ARGUMENT_BYTES] = '\0';
    /* A program that sets its title may leave no zero byte, or many. */
    while (size && !body.words[size - 1])
        size--;
    body.note.size = (uint32_t)size + 1;
    record_put(records, PERF_RECORD_ITRACE_START, 0, &body,
               sizeof body.note + ALIGN_UP(body.note.size, sizeof(uint64_t)), NULL, trailer);
    return true;
}

void exec_arguments_read(struct exec_arguments *arguments, clockid_t clock,
                         struct record_trailer trailer, struct out *records)
{
    AUTO_VEC u64_vec done = {0};
    MAP_FOREACH (slot, &arguments->unread) {
        trailer.pid = trailer.tid = (int32_t)slot->key;
        struct arguments_note note = {
            .head = {.pid = trailer.pid, .tid = trailer.tid, .mark = NOTE_ARGUMENTS},
            .exec_time = slot->value - 1};
        if (put_note(note, clock, &trailer, records))
            VEC_PUSH(&done, slot->key);
    }
    VEC_FOREACH (pid, &done)
        map_remove(&arguments->unread, *pid);
}
