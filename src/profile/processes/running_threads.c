/* Each thread has a state, where a mere count of switches would stay wrong for good after one that
 * was lost, or that came before the recording. */
#include "profile/processes/running_threads.h"

#include "base/sort.h"
#include "base/text.h"
#include "perfdata/sample.h"
#include "perfdata/wait_mark.h"

enum running_state {
    THREAD_NOT_SEEN,
    THREAD_ON_CPU,
    THREAD_OFF_CPU,
    THREAD_GONE, /* it may still switch, but its last switch has no tid */
};

static bool has_switches(const struct recording *recording)
{
    VEC_FOREACH (event, &recording->events)
        if ((*event)->attr.base.context_switch &&
            (*event)->attr.base.sample_type & PERF_SAMPLE_TIME)
            return true;
    return false;
}

bool recording_is_for_latency(const struct recording *recording)
{
    struct cursor words = recording_feature(recording, FEATURE_CMDLINE);
    for (uint32_t left = cursor_u32(&words); left && !words.overrun; left--) {
        struct cursor padded = cursor_take(&words, cursor_u32(&words));
        const char *word = cursor_string(&padded);
        /* To `trace record`, the option means something else. */
        if (padded.overrun || words.overrun || text_equals(word, "--") ||
            text_equals(word, "trace"))
            return false;
        if (text_equals(word, "--latency"))
            return has_switches(recording) && !recording_has_waits(recording);
    }
    return false;
}

struct error *running_threads_init(struct running_threads *running,
                                   const struct recording *recording)
{
    struct cursor cpus = recording_feature(recording, FEATURE_NRCPUS);
    uint32_t available = cursor_u32(&cpus);
    *running = (struct running_threads){.most = available ? available : UINT32_MAX};
    if (recording_has_waits(recording))
        return error_hint(
            error_new("latency and parallelism are for time on a CPU, and %s has waits too",
                      recording->name),
            "record with --latency in place of --wall");
    if (!has_switches(recording))
        return error_hint(
            error_new("latency and parallelism need context switches, and %s has none",
                      recording->name),
            "record with --latency");
    VEC_PUSH(&running->steps, (struct parallelism_step){.threads = 1});
    return NULL;
}

void running_threads_deinit(struct running_threads *running)
{
    map_deinit(&running->threads);
    VEC_FREE(&running->steps);
}

static enum running_state state_of(const struct running_threads *running, int32_t tid)
{
    return (uint32_t)map_get(&running->threads, (uint32_t)tid);
}

static void set_state(struct running_threads *running, int32_t pid, int32_t tid,
                      enum running_state state)
{
    if (tid <= 0) /* the idle task, or one that has been reaped */
        return;
    uint64_t *known = map_at(&running->threads, (uint32_t)tid);
    running->count += (uint32_t)(state == THREAD_ON_CPU) - ((uint32_t)*known == THREAD_ON_CPU);
    *known = key_pair((uint32_t)pid, state);
}

/* A thread that calls exec takes the tid of its process's first, which has exited. */
static void retire_other_threads(struct running_threads *running, int32_t pid)
{
    AUTO_VEC int_vec tids = {0};
    MAP_FOREACH (slot, &running->threads)
        if (slot->value == key_pair((uint32_t)pid, THREAD_ON_CPU))
            VEC_PUSH(&tids, (int)slot->key);
    VEC_FOREACH (tid, &tids)
        set_state(running, pid, *tid, THREAD_GONE);
}

bool running_threads_heed(uint32_t type)
{
    return type == PERF_RECORD_SWITCH || type == PERF_RECORD_SWITCH_CPU_WIDE ||
           type == PERF_RECORD_COMM || type == PERF_RECORD_FORK || type == PERF_RECORD_EXIT;
}

static void observe_other(struct running_threads *running, const struct sideband *record)
{
    bool is_gone = state_of(running, record->tid) == THREAD_GONE;
    switch (record->type) {
    case PERF_RECORD_SWITCH:
    case PERF_RECORD_SWITCH_CPU_WIDE:
        if (!is_gone)
            set_state(running, record->pid, record->tid,
                      record->misc & PERF_RECORD_MISC_SWITCH_OUT ? THREAD_OFF_CPU : THREAD_ON_CPU);
        break;
    case PERF_RECORD_COMM:
        if (!(record->misc & PERF_RECORD_MISC_COMM_EXEC))
            break;
        if (is_gone)
            retire_other_threads(running, record->pid);
        set_state(running, record->pid, record->tid, THREAD_ON_CPU);
        break;
    case PERF_RECORD_FORK:
        if (is_gone)
            set_state(running, record->pid, record->tid, THREAD_OFF_CPU);
        break;
    case PERF_RECORD_EXIT:
        set_state(running, record->pid, record->tid, THREAD_GONE);
        break;
    default:
        break;
    }
}

static void observe_sample(struct running_threads *running, struct sample_glance sample)
{
    if (state_of(running, sample.tid) == THREAD_NOT_SEEN)
        set_state(running, sample.pid, sample.tid, THREAD_ON_CPU);
}

void running_threads_observe(struct running_threads *running, const struct recording *recording,
                             const void *record, struct record_moment now)
{
    if (record_header(record).type == PERF_RECORD_SAMPLE) {
        observe_sample(running, sample_glance(recording, record));
    } else {
        struct sideband other;
        BUG_UNLESS(!sideband_decode(recording, record, 0, &other));
        observe_other(running, &other);
    }
    struct parallelism_step last = VEC_LAST(&running->steps);
    uint32_t threads = MAX(MIN(running->count, running->most), 1);
    if (threads != last.threads)
        VEC_PUSH(&running->steps,
                 (struct parallelism_step){moment_after(last.since, now), threads});
}

void running_threads_forget(struct running_threads *running, uint64_t time)
{
    size_t past = time ? count_at_most(running->steps.items + 1, running->steps.count - 1,
                                       sizeof(struct parallelism_step), time - 1)
                       : 0;
    VEC_DROP_FIRST(&running->steps, past);
}
