#include "query/syscall/pairing.h"

#include "base/sort.h"

#include <fcntl.h>

enum {
    RAW_TID = 4 /* the offset of common_pid */
};

/* What both events hold, from their first field on. An exit ends after one argument, its result. */
struct raw_syscall {
    record_word number, arguments[SYSCALL_MOST_ARGUMENTS];
};

/* A thread's latest call. */
struct open_syscall {
    struct hit hit; /* as of the entry; without a type once the call is over */
    struct raw_syscall raw;
    uint32_t kernel_tid;
    location_vec places;
    char *exec_path;
};

static void call_destroy(struct open_syscall *call)
{
    VEC_FREE(&call->places);
    free(call->exec_path);
    free(call);
}

void open_syscalls_deinit(struct open_syscalls *syscalls)
{
    MAP_FOREACH (slot, &syscalls->by_thread)
        call_destroy(map_slot_pointer(slot));
    map_deinit(&syscalls->by_thread);
    string_queue_deinit(&syscalls->strings);
    syscall_table_deinit(&syscalls->table);
    out_deinit(&syscalls->path);
}

/* NULL if the sample is too short for this many arguments. */
static const struct raw_syscall *raw_of(const struct sample *sample, size_t arguments)
{
    size_t start = sample->event->format->fields.items[0].offset;
    return start + (1 + arguments) * sizeof(uint64_t) <= sample->raw_size
               ? (const void *)(sample->raw + start)
               : NULL;
}

static struct open_syscall *thread_of(struct open_syscalls *syscalls, const struct sample *sample)
{
    uint32_t kernel_tid = 0;
    if (sample->raw_size >= RAW_TID + sizeof kernel_tid)
        memcpy(&kernel_tid, sample->raw + RAW_TID, sizeof kernel_tid);
    struct open_syscall *call = map_get_pointer(&syscalls->by_thread, kernel_tid);
    if (UNLIKELY(!call)) {
        map_set_pointer(&syscalls->by_thread, kernel_tid, call = NEW(struct open_syscall));
        call->kernel_tid = kernel_tid;
    }
    return call;
}

/* `texts` has what was copied for each argument. */
static const char *path_of(const struct syscall_type *type, const char *const *texts,
                           struct out *joined)
{
    const char *first = texts[type->path_argument];
    if (!type->has_folder)
        return first;
    const char *name = texts[type->path_argument + 1];
    while (name && text_after(name, "./"))
        name += 1 + strspn(name + 1, "/");
    if (!name || !first || *name == '/')
        return name;
    if (!*name || text_equals(name, "."))
        return first;
    joined->length = 0;
    out_string(joined, first);
    out_string(joined, text_equals(first, "/") ? "" : "/");
    out_string(joined, name);
    return out_peek(joined);
}

static void read_arguments(struct open_syscalls *syscalls, struct open_syscall *call, uint64_t end,
                           bool succeeded)
{
    const struct syscall_type *type = syscall_type_of(call->hit.type);
    const char *texts[SYSCALL_MOST_ARGUMENTS] = {call->exec_path};
    if (type->copies.any)
        string_queue_take(&syscalls->strings,
                          &(struct string_request){.kernel_tid = call->kernel_tid,
                                                   .start = call->hit.time,
                                                   .end = end,
                                                   .replaced_memory = succeeded && type->is_exec},
                          texts);
    for (size_t i = 0; i < type->hit.fields.count - 2; i++) {
        const struct hit_field *field = &type->hit.fields.items[i];
        unsigned spare = 64 - 8 * field->size;
        uint64_t top = call->raw.arguments[i] << spare;
        /* Member by member: a whole value is built on the stack and copied, which stalls. */
        struct value *value = &syscalls->values[i];
        bool is_signed = field->kind == VALUE_SIGNED;
        value->kind = is_signed ? VALUE_SIGNED : VALUE_UNSIGNED;
        value->number = is_signed ? (uint64_t)((int64_t)top >> spare) : top >> spare;
        value->style = field->style;
        if (texts[i] && field->kind == VALUE_TEXT)
            *value = text_value(texts[i]);
        bool is_descriptor = type->copies.arguments[i] == COPY_DESCRIPTOR;
        syscalls->descriptor_paths[i] =
            is_descriptor && (int)value->number != AT_FDCWD ? texts[i] : NULL;
    }
    if (syscalls->wants_paths && type->hit.has_path) {
        call->hit.descriptor_paths = syscalls->descriptor_paths;
        call->hit.path = path_of(type, texts, &syscalls->path);
    }
}

/* `result` is NULL if the call's exit was not seen. */
static void give(struct open_syscalls *syscalls, struct hit *hit, bool has_arguments,
                 const int64_t *result)
{
    size_t count = hit->type->fields.count - 2;
    struct value *values = syscalls->values;
    for (size_t i = has_arguments ? count : 0; i < count + 2; i++)
        memset(&values[i], 0, sizeof *values);
    if (result) {
        values[count].kind = VALUE_SIGNED;
        values[count].number = (uint64_t)*result;
        if (*result < 0)
            values[count + 1] = text_value(syscall_error_name(*result));
        else
            values[count].style = hit->type->fields.items[count].style;
    }
    hit->values = values;
    query_take(syscalls->query, hit);
}

static void finish(struct open_syscalls *syscalls, struct open_syscall *call, uint64_t end,
                   const int64_t *result)
{
    if (syscalls->wants_arguments)
        read_arguments(syscalls, call, end, !result || *result >= 0);
    if (result)
        call->hit.duration = end - MIN(call->hit.time, end);
    give(syscalls, &call->hit, syscalls->wants_arguments, result);
    call->hit.type = NULL;
}

/* NULL if the call is not wanted. */
static const struct syscall_type *wanted_type(struct open_syscalls *syscalls, int64_t number,
                                              bool foreign)
{
    bool nameless = foreign || number < 0 || number >= SYSCALL_LIMIT;
    if (!syscalls->wanted->has[nameless ? SYSCALL_LIMIT - 1 : number])
        return NULL;
    return syscall_table_find(&syscalls->table, number, foreign);
}

void open_syscalls_enter(struct open_syscalls *syscalls, const struct sample *sample,
                         const struct hit *at, bool is_32_bit)
{
    struct open_syscall *call = thread_of(syscalls, sample);
    if (call->hit.type)
        finish(syscalls, call, at->time, NULL);
    const struct raw_syscall *raw = raw_of(sample, SYSCALL_MOST_ARGUMENTS);
    const struct syscall_type *type =
        raw ? wanted_type(syscalls, (int64_t)raw->number, is_32_bit) : NULL;
    if (!type)
        return;
    if (call->exec_path)
        free(STEAL(call->exec_path));
    call->raw = *raw;
    call->hit = *at;
    call->hit.type = &type->hit;
    call->hit.places = &call->places;
    call->places.count = 0;
    VEC_FOREACH (place, at->places)
        VEC_PUSH(&call->places, *place);
    if (type->never_returns)
        finish(syscalls, call, at->time, NULL);
}

void open_syscalls_note_exec(struct open_syscalls *syscalls, const struct sample *sample,
                             const char *path)
{
    struct open_syscall *call = thread_of(syscalls, sample);
    if (path && call->hit.type && !call->exec_path && text_equals(call->hit.type->name, "execve") &&
        !lost_intervals_overlap(syscalls->losses, call->hit.time, sample->time))
        call->exec_path = xstrdup(path);
}

void open_syscalls_exit(struct open_syscalls *syscalls, const struct sample *sample,
                        const struct hit *at, bool is_32_bit)
{
    struct open_syscall *call = thread_of(syscalls, sample);
    const record_word *words = (const void *)raw_of(sample, 1);
    if (!words)
        return;
    int64_t number = (int64_t)words[0], result = (int64_t)words[1];
    if (call->hit.type) {
        /* Returning from a signal handler clears the number, and an exec may change it. */
        bool paired = (words[0] == call->raw.number || number == -1 ||
                       syscall_type_of(call->hit.type)->is_exec) &&
                      !lost_intervals_overlap(syscalls->losses, call->hit.time, at->time);
        finish(syscalls, call, at->time, paired ? &result : NULL);
        return;
    }
    const struct syscall_type *type =
        number == -1 ? NULL : wanted_type(syscalls, number, is_32_bit);
    if (!type || (result == 0 && type->makes_task)) /* the child's return from its parent's call */
        return;
    struct hit hit = *at;
    hit.type = &type->hit;
    give(syscalls, &hit, false, &result);
}

void open_syscalls_expire(struct open_syscalls *syscalls, uint64_t time)
{
    struct map in_calls = {0};
    MAP_FOREACH (slot, &syscalls->by_thread) {
        struct open_syscall *call = map_slot_pointer(slot);
        if (call->hit.type)
            map_set_pointer(&in_calls, slot->key, call);
        else
            call_destroy(call);
    }
    map_deinit(&syscalls->by_thread);
    syscalls->by_thread = in_calls;
    string_queue_expire(&syscalls->strings, time, &in_calls);
}

void open_syscalls_adopt(struct open_syscalls *syscalls, struct recorded_system *system)
{
    MAP_FOREACH (slot, &syscalls->by_thread) {
        struct open_syscall *call = map_slot_pointer(slot);
        history_adopt_task(system->history, &call->hit.task);
        VEC_FOREACH (place, &call->places)
            *place = locations_adopt(system->locations, *place);
    }
}

void open_syscalls_flush(struct open_syscalls *syscalls)
{
    AUTO_VEC VEC(struct keyed) by_time = {0};
    MAP_FOREACH (slot, &syscalls->by_thread) {
        const struct open_syscall *call = map_slot_pointer(slot);
        if (call->hit.type)
            VEC_PUSH(&by_time, (struct keyed){call->hit.time, slot->value});
    }
    sort_keyed(by_time.items, by_time.count);
    VEC_FOREACH (entry, &by_time)
        finish(syscalls, (void *)(uintptr_t)entry->value, UINT64_MAX, NULL);
}
