#include "record/waits/wakeups.h"

#include "base/clock.h"
#include "base/file.h"
#include "base/text.h"
#include "capture/bpf/wait_notes.h"
#include "record/waits/futex_releases.h"
#include "record/waits/waited_file.h"

#include <linux/futex.h>
#include <sys/syscall.h>

/* A thread can be woken on its way off the CPU, but not by much ahead of its note. */
#define EARLIEST_WAKE_NS NS_PER_MS

enum {
    HOLDER_LOOKS = 8, /* a wait is shared among the holders at so many even moments of it */
    REMEMBERED_EXITS = 256,
    RELEASING_WORDS = 4 /* two releases are of one kind of lock if their chains begin alike */
};

/* A copy of a party, or none while its chain is empty. */
struct held_party {
    struct wait_party party;
    char name[sizeof((struct wait_note){0}).wake.name + 1];
    u64_vec chain;
};

struct sleeper {
    struct wait_cause cause; /* its pointers are set when it is told */
    struct out file_name;
    bool peer_is_local;
    uint64_t futex; /* the key that it has joined, or 0 */

    uint64_t woken_at; /* or 0 */
    uint64_t queued_before, queued_after;
    bool has_run, is_told;
    struct held_party waker;
    /* Where each thread parks on a futex of its own, as the JVM's do, a lock's releases share no
     * address. So a thread hands on whom it waited for longest, if it releases as that one did. */
    struct held_party last_holder, handed_on;
};

struct wakeups {
    struct switch_tracker *threads;
    wakeup_part_hook *on_part;
    void *context;
    struct map sleepers;           /* by tid */
    VEC(struct waited_file) files; /* as the eBPF program has them: by CPU, then by slot */
    struct futex_releases releases;
    /* A thread wakes its joiner and its parent after it has lost our events. */
    int32_t exited[REMEMBERED_EXITS];
    size_t exits;
};

struct wakeups *wakeups_create(struct switch_tracker *threads, wakeup_part_hook *on_part,
                               void *context)
{
    struct wakeups *wakeups = NEW(struct wakeups);
    *wakeups = (struct wakeups){.threads = threads, .on_part = on_part, .context = context};
    return wakeups;
}

static void sleeper_destroy(struct sleeper *sleeper)
{
    out_deinit(&sleeper->file_name);
    VEC_FREE(&sleeper->waker.chain);
    VEC_FREE(&sleeper->last_holder.chain);
    VEC_FREE(&sleeper->handed_on.chain);
    free(sleeper);
}

void wakeups_destroy(struct wakeups *wakeups)
{
    if (!wakeups)
        return;
    MAP_FOREACH (slot, &wakeups->sleepers)
        sleeper_destroy(map_slot_pointer(slot));
    map_deinit(&wakeups->sleepers);
    VEC_FOREACH (file, &wakeups->files)
        out_deinit(&file->name);
    VEC_FREE(&wakeups->files);
    futex_releases_deinit(&wakeups->releases);
    free(wakeups);
}

static struct sleeper *sleeper_of(struct wakeups *wakeups, int32_t tid)
{
    struct sleeper *sleeper = map_get_pointer(&wakeups->sleepers, (uint32_t)tid);
    if (!sleeper)
        map_set_pointer(&wakeups->sleepers, (uint32_t)tid, sleeper = NEW(struct sleeper));
    return sleeper;
}

static void wait_on_futex(struct wakeups *wakeups, struct sleeper *sleeper, uint64_t key)
{
    if (key == sleeper->futex)
        return;
    if (sleeper->futex)
        futex_releases_leave(&wakeups->releases, sleeper->futex);
    if (key)
        futex_releases_join(&wakeups->releases, key);
    sleeper->futex = key;
}

static void forget_wait(struct wakeups *wakeups, struct sleeper *sleeper)
{
    wait_on_futex(wakeups, sleeper, 0);
    sleeper->file_name.length = sleeper->waker.chain.count = sleeper->handed_on.chain.count = 0;
    *sleeper = (struct sleeper){.file_name = sleeper->file_name,
                                .waker = sleeper->waker,
                                .last_holder = sleeper->last_holder,
                                .handed_on = sleeper->handed_on};
}

static struct waited_file *file_slot(struct wakeups *wakeups, int32_t cpu, uint64_t key)
{
    size_t index = (size_t)cpu * NOTED_FILE_SLOTS + noted_file_slot(key);
    if (index >= wakeups->files.count)
        VEC_EXTEND(&wakeups->files, index + 1 - wakeups->files.count);
    return &wakeups->files.items[index];
}

/* `file` is NULL if the call has no descriptor, or that is not known. */
static void set_object(struct wakeups *wakeups, struct sleeper *sleeper, int32_t pid,
                       const struct wait_note *note, const struct waited_file *file)
{
    static const enum wait_object objects[] = {
        [NOTED_FUTEX] = WAIT_ON_FUTEX,         [NOTED_CHILD] = WAIT_ON_CHILD,
        [NOTED_SLEEP] = WAIT_ON_TIME,          [NOTED_SIGNAL] = WAIT_ON_SIGNAL,
        [NOTED_SEMAPHORE] = WAIT_ON_SEMAPHORE, [NOTED_EXIT_GROUP] = WAIT_ON_UNKNOWN};
    struct wait_cause *cause = &sleeper->cause;
    bool is_futex = note->call == NOTED_FUTEX, is_shared = note->flags & NOTED_SHARED_FUTEX;
    cause->object = file ? file->object : objects[note->call];
    cause->address = is_futex ? note->object : 0;
    cause->flags &= WAIT_AFTER_PIECES;
    cause->flags |= is_shared ? WAIT_SHARED_FUTEX : 0;
    cause->flags |= note->call == NOTED_WRITE ? WAIT_TO_WRITE : 0;
    wait_on_futex(wakeups, sleeper, is_futex ? futex_key(pid, note->object, is_shared) : 0);
    sleeper->file_name.length = 0;
    sleeper->peer_is_local = file && file->is_local;
    if (file)
        out_bytes(&sleeper->file_name, file->name.data, file->name.length);
    if (file && note->others)
        out_printf(&sleeper->file_name, " and %u more", note->others);
}

static bool has_just_exited(const struct wakeups *wakeups, int32_t tid)
{
    for (size_t i = 0; i < REMEMBERED_EXITS; i++)
        if (wakeups->exited[i] == tid)
            return true;
    return false;
}

static enum wait_ender ender_of(const struct wakeups *wakeups, const struct sleeper *sleeper,
                                const struct wait_note *note, int32_t waker)
{
    enum wait_object object = sleeper->cause.object;
    bool by_program = note->flags & NOTED_WAKER_IS_PROGRAM;
    if (note->context == NOTED_IN_TIMER)
        return WAIT_ENDED_BY_TIMER;
    if (note->context == NOTED_IN_BLOCK_LAYER || (note->flags & NOTED_IO_WAIT && !by_program))
        return WAIT_ENDED_BY_DISK;
    if (note->context == NOTED_IN_NETWORK && !(by_program && sleeper->peer_is_local))
        return WAIT_ENDED_BY_NETWORK;
    if (note->context == NOTED_IN_INTERRUPT)
        return object == WAIT_ON_SOCKET || object == WAIT_ON_CLIENT ? WAIT_ENDED_BY_NETWORK
                                                                    : WAIT_ENDED_BY_INTERRUPT;
    bool in_target = note->flags & NOTED_WAKER_IN_TARGET;
    if (note->flags & NOTED_WAKER_EXITS)
        return in_target || has_just_exited(wakeups, waker) ? WAIT_ENDED_BY_EXIT
                                                            : WAIT_ENDED_BY_PROCESS;
    return in_target ? WAIT_ENDED_BY_THREAD : WAIT_ENDED_BY_PROCESS;
}

static void hold_party(struct held_party *held, const struct wait_party *party)
{
    size_t count = MIN(party->chain_count, WAIT_PARTY_WORDS);
    held->chain.count = 0;
    if (count)
        memcpy(VEC_EXTEND(&held->chain, count), party->chain, count * sizeof *party->chain);
    if (count < party->chain_count)
        VEC_LAST(&held->chain) = UNWIND_CUT_MARK + UNWIND_TOO_DEEP;
    *stpncpy(held->name, party->name, sizeof held->name - 1) = '\0';
    held->party = *party;
    held->party.name = held->name;
    held->party.chain = held->chain.items;
    held->party.chain_count = (uint32_t)count;
}

static void hand_on(struct sleeper *sleeper, const struct sleeper *releaser)
{
    const u64_vec *own = &sleeper->waker.chain, *earlier = &releaser->last_holder.chain;
    if (MIN(own->count, earlier->count) >= RELEASING_WORDS &&
        releaser->last_holder.party.time > sleeper->cause.began &&
        memcmp(own->items, earlier->items, RELEASING_WORDS * sizeof *own->items) == 0)
        hold_party(&sleeper->handed_on, &releaser->last_holder.party);
}

static void take_wake(struct wakeups *wakeups, struct sleeper *sleeper,
                      const struct wait_note *note, const struct sample *sample,
                      struct callchain chain)
{
    enum wait_ender ender = sleeper->cause.ender = ender_of(wakeups, sleeper, note, sample->tid);
    sleeper->woken_at = sample->time;
    sleeper->queued_before = note->wake.queued_ns;
    sleeper->has_run = false;
    sleeper->handed_on.chain.count = 0;
    struct wait_party waker = {.name = ender <= WAIT_ENDED_BY_PROCESS ? note->wake.name : ""};
    if (ender < WAIT_ENDED_BY_PROCESS)
        waker = (struct wait_party){.pid = sample->pid,
                                    .tid = sample->tid,
                                    .time = sample->time,
                                    .name = note->wake.name,
                                    .chain = chain.words,
                                    .chain_count = (uint32_t)chain.count};
    hold_party(&sleeper->waker, &waker);
    sleeper->cause.waker = sleeper->waker.party;
    if (!sleeper->futex || !(note->flags & NOTED_WAKER_IN_FUTEX) || !waker.chain_count)
        return;
    futex_releases_add(&wakeups->releases, sleeper->futex, &sleeper->cause.waker);
    const struct sleeper *releaser = map_get_pointer(&wakeups->sleepers, (uint32_t)sample->tid);
    if (releaser)
        hand_on(sleeper, releaser);
}

static void take_file(struct wakeups *wakeups, const struct sample *sample)
{
    struct noted_file noted = {0};
    size_t size = MIN(sample->raw_size, sizeof noted);
    memcpy(&noted, sample->raw, size);
    waited_file_describe(file_slot(wakeups, sample->cpu, noted.key), &noted, size);
}

static void take_object(struct wakeups *wakeups, struct sleeper *sleeper, int32_t pid,
                        const struct wait_note *note, int32_t cpu)
{
    const struct waited_file *file = NULL;
    if (note->object && note->call != NOTED_FUTEX)
        file = file_slot(wakeups, cpu, note->object);
    set_object(wakeups, sleeper, pid, note, file && file->key == note->object ? file : NULL);
}

static void take_switch(struct wakeups *wakeups, const struct wait_note *note,
                        const struct sample *sample)
{
    struct sideband record = {.type = PERF_RECORD_SWITCH, .time = sample->time, .cpu = sample->cpu};
    struct sleeper *sleeper = map_get_pointer(&wakeups->sleepers, (uint32_t)note->run.tid);
    if (sleeper) {
        sleeper->has_run = note->run.is_counted;
        sleeper->queued_after = note->run.queued_ns;
    }
    if ((record.tid = note->run.tid))
        switch_tracker_observe(wakeups->threads, &record);

    const struct tracked_thread *thread = switch_tracker_find(wakeups->threads, note->tid);
    if (!thread)
        return;
    bool is_preempted = note->flags & NOTED_PREEMPTED;
    record.tid = note->tid;
    record.misc =
        PERF_RECORD_MISC_SWITCH_OUT | (is_preempted ? PERF_RECORD_MISC_SWITCH_OUT_PREEMPT : 0);
    switch_tracker_observe(wakeups->threads, &record);
    if (is_preempted)
        return;
    sleeper = sleeper_of(wakeups, note->tid);
    if (sleeper->has_run || sleeper->woken_at + EARLIEST_WAKE_NS < sample->time)
        forget_wait(wakeups, sleeper);
    sleeper->cause.began = sample->time;
    take_object(wakeups, sleeper, thread->pid, note, sample->cpu);
}

void wakeups_take_note(struct wakeups *wakeups, const struct sample *sample, struct callchain chain)
{
    struct wait_note note = {0};
    memcpy(&note, sample->raw, MIN(sample->raw_size, sizeof note));
    const struct tracked_thread *thread;
    if (note.kind == NOTE_FILE) {
        take_file(wakeups, sample);
    } else if (note.kind == NOTE_SWITCH) {
        take_switch(wakeups, &note, sample);
    } else if ((thread = switch_tracker_find(wakeups->threads, note.tid))) {
        struct sleeper *sleeper = sleeper_of(wakeups, note.tid);
        take_object(wakeups, sleeper, thread->pid, &note, sample->cpu);
        take_wake(wakeups, sleeper, &note, sample, chain);
    }
}

void wakeups_restart(struct wakeups *wakeups, const struct tracked_thread *thread)
{
    struct sleeper *sleeper = sleeper_of(wakeups, thread->tid);
    forget_wait(wakeups, sleeper);
    if (thread->activity != ACTIVITY_BLOCKED)
        return;
    AUTO_FREE char *call = file_read_trimmed("/proc/%d/task/%d/syscall", thread->pid, thread->tid);
    AUTO(arena_deinit) struct arena arena = {0};
    AUTO_VEC string_vec words = {0};
    text_split(call ? call : "", " ", &arena, &words);
    uint64_t number, first, second;
    if (words.count < 3 || !parse_u64(words.items[0], &number) ||
        !parse_u64(words.items[1], &first) || !parse_u64(words.items[2], &second))
        return;
    struct wait_note note = {.call = (uint8_t)noted_call_of(number), .object = first};
    if (note.call == NOTED_FUTEX && !(second & FUTEX_PRIVATE_FLAG))
        note.flags = NOTED_SHARED_FUTEX;
    struct waited_file file = {0};
    bool has_file = note.call >= NOTED_READ && note.call <= NOTED_EPOLL &&
                    waited_file_read(&file, thread->tid, (int)first);
    if (number == SYS_accept || number == SYS_accept4)
        file.object = WAIT_ON_LISTENER;
    set_object(wakeups, sleeper, thread->pid, &note, has_file ? &file : NULL);
    out_deinit(&file.name);
}

static bool same_stack(const struct wait_party *a, const struct wait_party *b)
{
    return a->pid == b->pid && a->chain_count == b->chain_count &&
           (!a->chain_count || memcmp(a->chain, b->chain, a->chain_count * sizeof *a->chain) == 0);
}

static const struct wait_party *holder_at(const struct wakeups *wakeups,
                                          const struct sleeper *sleeper, uint64_t time)
{
    const struct wait_party *release =
        futex_releases_next(&wakeups->releases, sleeper->futex, time);
    if (release && release->time < sleeper->woken_at)
        return release;
    const struct held_party *earlier = &sleeper->handed_on;
    return earlier->chain.count && earlier->party.time >= time ? &earlier->party
                                                               : &sleeper->cause.waker;
}

static void tell_ended(struct wakeups *wakeups, const struct tracked_thread *thread,
                       struct sleeper *sleeper, uint64_t start, uint64_t end)
{
    struct wait_cause cause = sleeper->cause;
    cause.file_name = out_peek(&sleeper->file_name);
    uint64_t step = (end - start) / HOLDER_LOOKS, from = start;
    const struct wait_party *holder = holder_at(wakeups, sleeper, start + step / 2);
    hold_party(&sleeper->last_holder, holder_at(wakeups, sleeper, start + (end - start) / 2));
    /* Earlier pieces get the holder of the first part, so that is a nanosecond with theirs. */
    bool follows_pieces = cause.flags & WAIT_AFTER_PIECES && cause.began < start;
    if (follows_pieces)
        holder = holder_at(wakeups, sleeper, cause.began + (start - cause.began) / 2);
    for (unsigned look = follows_pieces && step > 1 ? 0 : 1; look <= HOLDER_LOOKS; look++) {
        uint64_t to = look < HOLDER_LOOKS && step ? start + MAX(look * step, 1) : end;
        const struct wait_party *next = holder;
        if (to < end && holder != &sleeper->cause.waker)
            next = holder_at(wakeups, sleeper, to + step / 2);
        if (to < end && same_stack(holder, next))
            continue;
        cause.holder = same_stack(holder, &cause.waker) ? (struct wait_party){0} : *holder;
        cause.flags |= to == end ? WAIT_LAST_PART : 0;
        wakeups->on_part(wakeups->context, thread, to, to - from, &cause);
        if (to == end)
            return;
        cause.flags &= ~(unsigned)WAIT_AFTER_PIECES;
        holder = next;
        from = to;
    }
}

static void tell_piece(struct wakeups *wakeups, const struct tracked_thread *thread,
                       struct sleeper *sleeper, uint64_t duration)
{
    const struct wait_cause *known = &sleeper->cause;
    wakeups->on_part(wakeups->context, thread, thread->since, duration,
                     &(struct wait_cause){.object = known->object,
                                          .flags = known->flags & ~(unsigned)WAIT_AFTER_PIECES,
                                          .began = known->began,
                                          .address = known->address,
                                          .file_name = out_peek(&sleeper->file_name)});
    sleeper->cause.flags |= WAIT_AFTER_PIECES;
}

/* A wake-up takes a moment to reach the run queue, and the kernel's figure leaves that out. */
static uint64_t queued_since(const struct sleeper *sleeper, uint64_t end)
{
    if (!sleeper->has_run)
        return sleeper->woken_at;
    uint64_t queued = sleeper->queued_after - sleeper->queued_before;
    return MAX(sleeper->woken_at, end - MIN(queued, end));
}

static void take_sleep(struct wakeups *wakeups, const struct tracked_thread *thread,
                       struct sleeper *sleeper, uint64_t duration, bool is_over)
{
    uint64_t end = thread->since, start = end - duration, woken = start;
    if (!sleeper->cause.began)
        sleeper->cause.began = start;
    /* A wake-up from before the sleep may not be the one that ends it. */
    if (!sleeper->woken_at || (!is_over && sleeper->woken_at < sleeper->cause.began)) {
        tell_piece(wakeups, thread, sleeper, duration);
        return;
    }
    if (!sleeper->is_told) {
        woken = MIN(MAX(queued_since(sleeper, end), start + 1), end);
        tell_ended(wakeups, thread, sleeper, start, woken);
        sleeper->is_told = true;
    }
    if (woken < end)
        wakeups->on_part(wakeups->context, thread, end, end - woken, NULL);
}

void wakeups_take_span(struct wakeups *wakeups, const struct tracked_thread *thread,
                       uint64_t duration, bool is_over)
{
    struct sleeper *sleeper = sleeper_of(wakeups, thread->tid);
    if (thread->activity == ACTIVITY_BLOCKED)
        take_sleep(wakeups, thread, sleeper, duration, is_over);
    else
        wakeups->on_part(wakeups->context, thread, thread->since, duration, NULL);
    if (is_over)
        forget_wait(wakeups, sleeper);
}

void wakeups_take_exit(struct wakeups *wakeups, int32_t tid)
{
    struct sleeper *sleeper = sleeper_of(wakeups, tid);
    forget_wait(wakeups, sleeper);
    map_remove(&wakeups->sleepers, (uint32_t)tid);
    sleeper_destroy(sleeper);
    wakeups->exited[wakeups->exits++ % REMEMBERED_EXITS] = tid;
}

void wakeups_keep_functions(const struct wakeups *wakeups, struct function_table *table)
{
    MAP_FOREACH (slot, &wakeups->sleepers) {
        const struct sleeper *sleeper = map_slot_pointer(slot);
        const u64_vec *chains[] = {&sleeper->waker.chain, &sleeper->last_holder.chain,
                                   &sleeper->handed_on.chain};
        for (size_t i = 0; i < COUNT_OF(chains); i++)
            function_table_keep(table, chains[i]->items, chains[i]->count * sizeof(uint64_t));
    }
    futex_releases_keep_functions(&wakeups->releases, table);
}
