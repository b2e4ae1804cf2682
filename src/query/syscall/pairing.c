#include "query/syscall/pairing.h"

#include "base/sort.h"

enum {
    RAW_TID = 4 /* the offset of common_pid */
};

/* What both events hold. */
struct raw_syscall {
    int64_t number;
    uint64_t arguments[SYSCALL_MOST_ARGUMENTS]; /* of an exit, the result */
    uint32_t kernel_tid;
};

struct open_syscall {
    struct hit hit; /* as of the entry */
    struct raw_syscall raw;
    location_vec places;
    char *exec_path;
};

static void call_destroy(struct open_syscall *call)
{
    if (call) {
        VEC_FREE(&call->places);
        free(call->exec_path);
        free(call);
    }
}

void open_syscalls_deinit(struct open_syscalls *syscalls)
{
    MAP_FOREACH (slot, &syscalls->by_thread)
        call_destroy(map_slot_pointer(slot));
    map_deinit(&syscalls->by_thread);
    call_destroy(syscalls->spare);
    string_queue_deinit(&syscalls->strings);
    syscall_table_deinit(&syscalls->table);
}

static struct raw_syscall read_raw(const struct sample *sample)
{
    struct raw_syscall raw = {0};
    size_t start = sample->event->format->fields.items[0].offset;
    if (sample->raw_size > MAX(start, RAW_TID + sizeof raw.kernel_tid)) {
        memcpy(&raw, sample->raw + start,
               MIN(sample->raw_size - start, offsetof(struct raw_syscall, kernel_tid)));
        memcpy(&raw.kernel_tid, sample->raw + RAW_TID, sizeof raw.kernel_tid);
    }
    return raw;
}

static void read_arguments(struct open_syscalls *syscalls, const struct open_syscall *call,
                           uint64_t end, bool succeeded, struct value *values)
{
    const struct syscall_type *type = syscall_type_of(call->hit.type);
    const char *texts[SYSCALL_MOST_ARGUMENTS] = {call->exec_path};
    if (type->string_mask)
        string_queue_take(&syscalls->strings,
                          &(struct string_request){.kernel_tid = call->raw.kernel_tid,
                                                   .start = call->hit.time,
                                                   .end = end,
                                                   .replaced_memory = succeeded && type->is_exec},
                          texts);
    for (size_t i = 0; i < type->hit.fields.count - 2; i++) {
        const struct hit_field *field = &type->hit.fields.items[i];
        unsigned spare = 64 - 8 * field->size;
        uint64_t top = call->raw.arguments[i] << spare;
        if (texts[i] && field->kind == VALUE_TEXT)
            values[i] = text_value(texts[i]);
        else if (field->kind == VALUE_SIGNED)
            values[i] = (struct value){.kind = VALUE_SIGNED,
                                       .number = (uint64_t)((int64_t)top >> spare),
                                       .style = field->style};
        else
            values[i] = unsigned_value(top >> spare, field->style);
    }
}

static void read_result(const struct hit_type *type, int64_t result, struct value *values)
{
    size_t index = type->fields.count - 2;
    values[index + 1] = text_value(syscall_error_name(result));
    values[index] = (struct value){.kind = VALUE_SIGNED,
                                   .number = (uint64_t)result,
                                   .style = result < 0 ? NULL : type->fields.items[index].style};
}

/* `result` is NULL if the call's exit was not seen. */
static void finish(struct open_syscalls *syscalls, struct open_syscall *call, uint64_t end,
                   const int64_t *result)
{
    struct value values[SYSCALL_MOST_ARGUMENTS + 2] = {0};
    read_arguments(syscalls, call, end, !result || *result >= 0, values);
    if (result) {
        read_result(call->hit.type, *result, values);
        call->hit.duration = end - call->hit.time;
    }
    call->hit.values = values;
    query_take(syscalls->query, &call->hit);
    map_remove(&syscalls->by_thread, call->raw.kernel_tid);
    call_destroy(syscalls->spare);
    syscalls->spare = call;
}

/* NULL if the call is not wanted. */
static const struct syscall_type *wanted_type(struct open_syscalls *syscalls,
                                              const struct sample *sample, int64_t number)
{
    bool foreign = sample->user_abi == PERF_SAMPLE_REGS_ABI_32;
    bool nameless = foreign || number < 0 || number >= SYSCALL_LIMIT;
    if (!syscalls->wanted->has[nameless ? SYSCALL_LIMIT - 1 : number])
        return NULL;
    return syscall_table_find(&syscalls->table, number, foreign);
}

void open_syscalls_enter(struct open_syscalls *syscalls, const struct sample *sample,
                         const struct hit *at)
{
    struct raw_syscall raw = read_raw(sample);
    struct open_syscall *call = map_get_pointer(&syscalls->by_thread, raw.kernel_tid);
    if (call)
        finish(syscalls, call, at->time, NULL);
    const struct syscall_type *type = wanted_type(syscalls, sample, raw.number);
    if (!type)
        return;

    call = syscalls->spare ? STEAL(syscalls->spare) : NEW(struct open_syscall);
    free(STEAL(call->exec_path));
    call->raw = raw;
    call->hit = *at;
    call->hit.type = &type->hit;
    call->hit.places = &call->places;
    call->places.count = 0;
    VEC_FOREACH (place, at->places)
        VEC_PUSH(&call->places, *place);
    map_set_pointer(&syscalls->by_thread, raw.kernel_tid, call);
    if (type->never_returns)
        finish(syscalls, call, at->time, NULL);
}

void open_syscalls_note_exec(struct open_syscalls *syscalls, const struct sample *sample,
                             const char *path)
{
    struct open_syscall *call = map_get_pointer(&syscalls->by_thread, read_raw(sample).kernel_tid);
    if (path && call && !call->exec_path && text_equals(call->hit.type->name, "execve") &&
        !lost_intervals_overlap(syscalls->losses, call->hit.time, sample->time))
        call->exec_path = xstrdup(path);
}

void open_syscalls_exit(struct open_syscalls *syscalls, const struct sample *sample,
                        const struct hit *at)
{
    struct raw_syscall raw = read_raw(sample);
    int64_t result = (int64_t)raw.arguments[0];
    struct open_syscall *call = map_get_pointer(&syscalls->by_thread, raw.kernel_tid);
    if (call) {
        /* Returning from a signal handler clears the number, and an exec may change it. */
        bool paired = (raw.number == call->raw.number || raw.number == -1 ||
                       syscall_type_of(call->hit.type)->is_exec) &&
                      !lost_intervals_overlap(syscalls->losses, call->hit.time, at->time);
        finish(syscalls, call, at->time, paired ? &result : NULL);
        return;
    }
    const struct syscall_type *type =
        raw.number == -1 ? NULL : wanted_type(syscalls, sample, raw.number);
    if (!type || (result == 0 && type->makes_task)) /* the child's return from its parent's call */
        return;
    struct value values[SYSCALL_MOST_ARGUMENTS + 2] = {0};
    read_result(&type->hit, result, values);
    struct hit hit = *at;
    hit.type = &type->hit;
    hit.values = values;
    query_take(syscalls->query, &hit);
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
        VEC_PUSH(&by_time, (struct keyed){call->hit.time, slot->value});
    }
    sort_keyed(by_time.items, by_time.count);
    VEC_FOREACH (entry, &by_time)
        finish(syscalls, (void *)(uintptr_t)entry->value, UINT64_MAX, NULL);
}
