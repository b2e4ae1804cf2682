#include "runtime/hotspot/reclaim.h"

#include "base/file.h"
#include "base/proc.h"
#include "base/text.h"

#define REDEFINITION_COUNT "_ZN11JvmtiExport19_redefinition_countE"
#define LONGEST_UNWATCHED_NS NS_PER_S

static bool add_source(struct reclaim_counter *counter, uint64_t address, uint8_t width,
                       uint8_t initial)
{
    if (!address || counter->source_count == COUNT_OF(counter->sources))
        return false;
    counter->sources[counter->source_count++] =
        (struct reclaim_source){.address = address, .width = width, .initial = initial};
    return true;
}

static bool add_symbol(const struct reclaim *reclaim, struct reclaim_counter *counter,
                       const char *name, uint8_t width, uint8_t initial)
{
    return add_source(counter, runtime_symbol(reclaim->vm->process, name), width, initial);
}

/* The counters that jstat shows. They are missing with -XX:-UsePerfData. */
static bool add_perf_counters(const struct vm_structs *vm, struct reclaim_counter *counter,
                              const char *prefix, const char *suffix)
{
    uint64_t start = vm_read(vm, 0, PERF_PROLOGUE);
    uint64_t used = start ? vm_read(vm, start, PERF_USED) : 0;
    AUTO_FREE uint8_t *bytes = vm_copy(vm, start, used);
    struct cursor all = cursor_over(bytes, bytes ? used : 0, NULL, 0);
    bool found = false;
    for (uint64_t at = vm_get(vm, all, PERF_FIRST_ENTRY), length = 1; at < used && length;
         at += length) {
        struct cursor entry = cursor_slice(&all, at, used - at), name = entry;
        length = vm_get(vm, entry, PERF_ENTRY_LENGTH);
        cursor_bytes(&name, vm_get(vm, entry, PERF_ENTRY_NAME));
        const char *rest = text_after(cursor_string(&name), prefix);
        if (rest && text_ends_with(rest, suffix))
            found |= add_source(counter, start + at + vm_get(vm, entry, PERF_ENTRY_DATA), 8, 0);
    }
    return found;
}

/* Shenandoah leaves the heap's own count at zero. */
static void add_collections(const struct vm_structs *vm, struct reclaim_counter *counter)
{
    add_source(counter, vm_read(vm, 0, JAVA_HEAP) + vm_place(vm, JAVA_HEAP_COLLECTIONS), 4, 0);
    add_perf_counters(vm, counter, "sun.gc.collector.", ".invocations");
}

static pid_t find_sweeper(pid_t pid)
{
    AUTO(arena_deinit) struct arena arena = {0};
    AUTO_VEC string_vec threads = {0};
    error_free(file_list(arena_printf(&arena, "/proc/%d/task", pid), &arena, &threads));
    VEC_FOREACH (thread, &threads) {
        struct proc_stat status;
        uint64_t tid;
        if (parse_u64(*thread, &tid) && proc_stat_read(pid, (pid_t)tid, &status) &&
            text_equals(status.name, "Sweeper thread"))
            return (pid_t)tid;
    }
    return 0;
}

void reclaim_init(struct reclaim *reclaim, const struct vm_structs *vm, clockid_t clock)
{
    *reclaim = (struct reclaim){.vm = vm, .clock = clock};
    add_source(&reclaim->collections,
               vm_read(vm, 0, JAVA_HEAP) + vm_place(vm, JAVA_HEAP_COLLECTIONS), 4, 0);
    /* Redefining a class lets go of its methods, as unloading it does. */
    add_symbol(reclaim, &reclaim->redefinitions, REDEFINITION_COUNT, 8, 0);
    add_symbol(reclaim, &reclaim->classes, REDEFINITION_COUNT, 8, 0);
    /* The exact counters need libjvm's symbol table. Their stand-ins count more than they must. */
    if (vm->version < 20)
        add_symbol(reclaim, &reclaim->code, "_ZN14NMethodSweeper11_traversalsE", 8, 0);
    else if (!add_symbol(reclaim, &reclaim->code, "_ZN9CodeCache9_gc_epochE", 8, 2))
        add_collections(vm, &reclaim->code);
    if (!add_perf_counters(vm, &reclaim->classes, "java.cls.unloadedClasses", "") &&
        (vm->version < 20 ||
         !add_symbol(reclaim, &reclaim->classes, "_ZN9CodeCache9_gc_epochE", 8, 2))) {
        add_collections(vm, &reclaim->classes);
        add_symbol(reclaim, &reclaim->classes, "_ZN9CodeCache16_unloading_cycleE", 1, 1);
    }
    reclaim_read(reclaim);
}

static bool read_counter(const struct reclaim *reclaim, const struct reclaim_counter *counter,
                         uint64_t *value)
{
    *value = 0;
    for (size_t i = 0; i < counter->source_count; i++) {
        const struct reclaim_source *source = &counter->sources[i];
        uint64_t count = 0;
        if (!runtime_read(reclaim->vm->process, source->address, &count, source->width))
            return false;
        *value = *value * 1000003 + (count - source->initial);
    }
    return true;
}

/* The sweeper sleeps unless it sweeps, and must wait for the VM's thread each time it does. */
static uint64_t sweeper_turns(struct reclaim *reclaim)
{
    pid_t pid = reclaim->vm->process->pid;
    struct proc_schedstat times;
    if (!reclaim->sweeper)
        reclaim->sweeper = find_sweeper(pid);
    if (!reclaim->sweeper)
        return 0;
    if (proc_schedstat_read(pid, reclaim->sweeper, &times))
        return times.turns + times.running_ns;
    return reclaim->code.value + 1;
}

void reclaim_read(struct reclaim *reclaim)
{
    struct reclaim_counter *counters[] = {&reclaim->code, &reclaim->classes,
                                          &reclaim->redefinitions, &reclaim->collections};
    uint64_t began = clock_ns(reclaim->clock), values[COUNT_OF(counters)];
    uint64_t turns = reclaim->code.source_count || reclaim->has_gone ? 0 : sweeper_turns(reclaim);
    for (size_t i = 0; i < COUNT_OF(counters); i++)
        reclaim->has_gone = reclaim->has_gone || !read_counter(reclaim, counters[i], &values[i]);
    if (reclaim->has_gone)
        return;
    values[0] += turns;
    for (size_t i = 0; i < COUNT_OF(counters); i++) {
        struct reclaim_counter *counter = counters[i];
        if (values[i] != counter->value)
            counter->since = clock_ns(reclaim->clock);
        counter->changes += values[i] != counter->value || !counter->changes;
        counter->value = values[i];
    }
    reclaim->read_at = began;
}

bool reclaim_confirm(struct reclaim *reclaim, const struct reclaim_counter *counter)
{
    uint64_t value;
    if (!counter->source_count || !read_counter(reclaim, counter, &value) ||
        value != counter->value)
        reclaim_read(reclaim);
    return !reclaim->has_gone;
}

struct residence residence_seen(const struct reclaim *reclaim)
{
    /* It was read at some moment between the last reading and now, so each end errs inwards. */
    return (struct residence){.from = clock_ns(reclaim->clock), .to = reclaim->read_at};
}

bool residence_prove(struct residence *residence, const struct reclaim_counter *counter,
                     uint64_t time, bool in_use)
{
    if (time >= counter->since) {
        residence->from = MIN(residence->from, time);
        if (in_use)
            residence->pin = counter->changes;
    }
    return time >= residence->from && time <= residence->to;
}

/* The last samples of a JVM come after the last reading. The counter is taken to have stood still
 * for them, but not for longer than it was seen to, so a JVM that keeps freeing gets no credit. */
static uint64_t unwatched_ns(const struct reclaim *reclaim, const struct reclaim_counter *counter)
{
    if (!reclaim->has_gone || reclaim->read_at < counter->since)
        return 0;
    return MIN(reclaim->read_at - counter->since, LONGEST_UNWATCHED_NS);
}

bool residence_covers(struct residence *residence, const struct reclaim *reclaim,
                      const struct reclaim_counter *counter, uint64_t time)
{
    if (residence->pin == counter->changes)
        residence->to = reclaim->read_at + unwatched_ns(reclaim, counter);
    return time >= residence->from && time <= residence->to;
}
