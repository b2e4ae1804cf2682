#include "trace/syscalls.h"

#include "base/sort.h"
#include "event/tracefs.h"
#include "trace/fields.h"
#include "trace/syscall_strings.h"

#include <asm/unistd.h>

enum {
    RAW_TID = 4,     /* the offset of common_pid */
    AFTER_NUMBER = 8 /* from the call's number to its arguments or its result */
};

struct call {
    struct hit hit; /* as of the entry */
    int64_t number;
    bool foreign; /* a 32-bit call, whose number means something else */
    uint32_t kernel_tid;
    uint64_t arguments[SYSCALL_MOST_ARGUMENTS];
    location_vec places;
    char *exec_path;
};

struct syscalls {
    struct syscall_options options;
    char *tracefs;
    struct arena arena;
    struct map types;    /* by number */
    struct map in_calls; /* by kernel_tid */
    struct call *spare;
    struct syscall_strings *strings;
    uint64_t time; /* of the last sample */
};

static struct hit_type *type_of(struct syscalls *syscalls, int64_t number, bool foreign)
{
    uint64_t key = key_pair(foreign, (uint32_t)number);
    struct hit_type *type = map_get_pointer(&syscalls->types, key);
    if (type)
        return type;
    const char *name = foreign ? NULL : syscall_name(number);
    type = ARENA_NEW(&syscalls->arena, struct hit_type);
    syscall_describe(
        type,
        name ? name
             : arena_printf(&syscalls->arena, "syscall%s_%d", foreign ? "32" : "", (int)number),
        name ? syscalls->tracefs : NULL, &syscalls->arena);
    type->filter = syscalls->options.filter;
    map_set_pointer(&syscalls->types, key, type);
    return type;
}

struct syscalls *syscalls_create(const struct syscall_options *options, hit_type_vec *types)
{
    struct syscalls *syscalls = NEW(struct syscalls);
    syscalls->options = *options;
    error_free(tracefs_locate(&syscalls->tracefs)); /* the events came from there */
    for (int number = 0; number < SYSCALL_LIMIT; number++)
        if (options->wanted->has[number] && syscall_name(number))
            VEC_PUSH(types, type_of(syscalls, number, false));
    return syscalls;
}

static void call_destroy(struct call *call)
{
    if (call) {
        VEC_FREE(&call->places);
        free(call->exec_path);
        free(call);
    }
}

void syscalls_destroy(struct syscalls *syscalls)
{
    MAP_FOREACH (slot, &syscalls->types) {
        struct hit_type *type = map_slot_pointer(slot);
        VEC_FREE(&type->fields);
    }
    MAP_FOREACH (slot, &syscalls->in_calls)
        call_destroy(map_slot_pointer(slot));
    call_destroy(syscalls->spare);
    if (syscalls->strings)
        syscall_strings_destroy(syscalls->strings);
    map_deinit(&syscalls->types);
    map_deinit(&syscalls->in_calls);
    arena_deinit(&syscalls->arena);
    free(syscalls->tracefs);
    free(syscalls);
}

static uint8_t string_mask(const struct hit_type *type)
{
    uint8_t mask = 0;
    for (size_t i = 0; i < type->fields.count - 2; i++)
        mask |= (uint8_t)((type->fields.items[i].kind == VALUE_TEXT) << i);
    return mask;
}

struct error *syscalls_copy_strings(struct syscalls *syscalls, const struct counter_set *set)
{
    uint8_t masks[SYSCALL_LIMIT] = {0}, any = 0;
    for (uint32_t number = 0; number < SYSCALL_LIMIT; number++) {
        const struct hit_type *type = map_get_pointer(&syscalls->types, number);
        any |= masks[number] = type ? string_mask(type) : 0;
    }
    AUTO_VEC thread_vec threads = {0};
    VEC_FOREACH (counter, &set->counters)
        if (counter->thread.tid >= 0)
            VEC_PUSH(&threads, counter->thread);
    return any ? syscall_strings_create(masks, &threads, &syscalls->strings) : NULL;
}

static bool is_exec(const struct call *call)
{
    return !call->foreign && (call->number == __NR_execve || call->number == __NR_execveat);
}

static void read_arguments(struct syscalls *syscalls, const struct call *call, uint64_t end,
                           bool succeeded, struct value *values)
{
    const struct hit_type *type = call->hit.type;
    const char *texts[SYSCALL_MOST_ARGUMENTS] = {call->exec_path};
    if (syscalls->strings && string_mask(type))
        syscall_strings_take(
            syscalls->strings,
            &(struct string_request){.kernel_tid = call->kernel_tid,
                                     .start = call->hit.time,
                                     .end = end,
                                     .replaced_memory = succeeded && is_exec(call)},
            texts);
    for (size_t i = 0; i < type->fields.count - 2; i++) {
        const struct hit_field *field = &type->fields.items[i];
        unsigned spare = 64 - 8 * field->size;
        uint64_t top = call->arguments[i] << spare;
        if (texts[i])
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
static void finish(struct syscalls *syscalls, struct call *call, uint64_t end,
                   const int64_t *result)
{
    struct value values[SYSCALL_MOST_ARGUMENTS + 2] = {0};
    read_arguments(syscalls, call, end, !result || *result >= 0, values);
    if (result) {
        read_result(call->hit.type, *result, values);
        call->hit.duration = end - call->hit.time;
    }
    call->hit.values = values;
    syscalls->options.sink.take(syscalls->options.sink.context, &call->hit);
    map_remove(&syscalls->in_calls, call->kernel_tid);
    call_destroy(syscalls->spare);
    syscalls->spare = call;
}

static size_t number_offset(const struct sample *sample)
{
    return sample->event->format->fields.items->offset;
}

static bool is_wanted(const struct syscalls *syscalls, int64_t number, bool foreign)
{
    bool nameless = foreign || number < 0 || number >= SYSCALL_LIMIT;
    return syscalls->options.wanted->has[nameless ? SYSCALL_LIMIT - 1 : number];
}

static bool never_returns(const struct call *call)
{
    return !call->foreign && (call->number == __NR_exit || call->number == __NR_exit_group);
}

void syscalls_enter(struct syscalls *syscalls, const struct sample *sample, const struct hit *at)
{
    uint32_t kernel_tid = (uint32_t)raw_number(sample, RAW_TID, 4, false);
    size_t offset = number_offset(sample);
    int64_t number = (int64_t)raw_number(sample, offset, 8, true);
    bool foreign = sample->user_abi == PERF_SAMPLE_REGS_ABI_32;
    syscalls->time = at->time;
    struct call *call = map_get_pointer(&syscalls->in_calls, kernel_tid);
    if (call)
        finish(syscalls, call, at->time, NULL);
    if (!is_wanted(syscalls, number, foreign))
        return;

    call = syscalls->spare ? STEAL(syscalls->spare) : NEW(struct call);
    free(call->exec_path);
    *call = (struct call){.hit = *at,
                          .number = number,
                          .foreign = foreign,
                          .kernel_tid = kernel_tid,
                          .places = call->places};
    call->hit.type = type_of(syscalls, number, foreign);
    call->hit.places = &call->places;
    call->places.count = 0;
    VEC_FOREACH (place, at->places)
        VEC_PUSH(&call->places, *place);
    for (size_t i = 0; i < SYSCALL_MOST_ARGUMENTS; i++)
        call->arguments[i] = raw_number(sample, offset + AFTER_NUMBER + 8 * i, 8, false);
    map_set_pointer(&syscalls->in_calls, kernel_tid, call);
    if (never_returns(call))
        finish(syscalls, call, at->time, NULL);
}

void syscalls_note_exec(struct syscalls *syscalls, const struct sample *sample, const char *path)
{
    struct call *call = map_get_pointer(&syscalls->in_calls, raw_number(sample, RAW_TID, 4, false));
    if (path && call && !call->exec_path && !call->foreign && call->number == __NR_execve &&
        !live_lost_between(syscalls->options.live, call->hit.time, sample->time))
        call->exec_path = xstrdup(path);
}

static bool makes_task(const char *name)
{
    return text_after(name, "clone") || text_ends_with(name, "fork");
}

void syscalls_exit(struct syscalls *syscalls, const struct sample *sample, const struct hit *at)
{
    size_t offset = number_offset(sample);
    int64_t number = (int64_t)raw_number(sample, offset, 8, true);
    int64_t result = (int64_t)raw_number(sample, offset + AFTER_NUMBER, 8, true);
    bool foreign = sample->user_abi == PERF_SAMPLE_REGS_ABI_32;
    syscalls->time = at->time;
    struct call *call = map_get_pointer(&syscalls->in_calls, raw_number(sample, RAW_TID, 4, false));
    if (call) {
        /* Returning from a signal handler clears the number, and an exec may change it. */
        bool paired = (number == call->number || number == -1 || is_exec(call)) &&
                      !live_lost_between(syscalls->options.live, call->hit.time, at->time);
        finish(syscalls, call, at->time, paired ? &result : NULL);
        return;
    }
    if (number == -1 || !is_wanted(syscalls, number, foreign))
        return;
    struct hit hit = *at;
    hit.type = type_of(syscalls, number, foreign);
    if (result == 0 && makes_task(hit.type->name)) /* the child's return from its parent's call */
        return;
    struct value values[SYSCALL_MOST_ARGUMENTS + 2] = {0};
    read_result(hit.type, result, values);
    hit.values = values;
    syscalls->options.sink.take(syscalls->options.sink.context, &hit);
}

void syscalls_expire(struct syscalls *syscalls)
{
    if (syscalls->strings)
        syscall_strings_expire(syscalls->strings, syscalls->time, &syscalls->in_calls);
}

void syscalls_flush(struct syscalls *syscalls)
{
    AUTO_VEC VEC(struct keyed) by_time = {0};
    MAP_FOREACH (slot, &syscalls->in_calls) {
        const struct call *call = map_slot_pointer(slot);
        VEC_PUSH(&by_time, (struct keyed){call->hit.time, (uintptr_t)call});
    }
    sort_keyed(by_time.items, by_time.count);
    VEC_FOREACH (entry, &by_time)
        finish(syscalls, (void *)(uintptr_t)entry->value, UINT64_MAX, NULL);
}
