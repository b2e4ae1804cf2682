#include "record/callchains.h"

#include "base/parallel.h"
#include "capture/ring/ring_record.h"
#include "profile/system/resolver.h"

enum {
    SAMPLES_PER_TASK = 32,
    SAMPLES_PER_WORKER = 128, /* about a millisecond, beside which starting a thread is cheap */
};

struct unwind_job {
    const void *record;
    uint64_t position;
    uint32_t most_frames;
    /* The result. */
    unsigned worker;
    size_t start, count;
};

struct unwind_worker {
    struct sample_resolver *resolver; /* NULL until it is needed */
    u64_vec words;
};

struct callchains {
    struct recorded_system system;
    uint64_t position;
    VEC(struct unwind_job) jobs;
    size_t taken;
    unsigned most_workers;
    struct unwind_worker workers[MOST_WORKERS];
};

struct callchains *callchains_create(const struct recording *recording)
{
    struct callchains *callchains = NEW(struct callchains);
    system_init(&callchains->system, &(struct catalog_options){.frames = FRAMES_ALL}, SAME_SYMBOL);
    system_begin_recording(&callchains->system, recording);
    history_follow_runtimes(callchains->system.history);
    callchains->most_workers = parallel_workers();
    return callchains;
}

void callchains_destroy(struct callchains *callchains)
{
    if (!callchains)
        return;
    for (size_t i = 0; i < MOST_WORKERS; i++) {
        if (callchains->workers[i].resolver)
            resolver_destroy(callchains->workers[i].resolver);
        VEC_FREE(&callchains->workers[i].words);
    }
    system_deinit(&callchains->system);
    VEC_FREE(&callchains->jobs);
    free(callchains);
}

struct function_table *callchains_functions(struct callchains *callchains)
{
    return catalog_functions(callchains->system.catalog);
}

void callchains_begin(struct callchains *callchains, void (*keep)(void *context), void *context)
{
    callchains->jobs.count = callchains->taken = 0;
    for (size_t i = 0; i < MOST_WORKERS; i++)
        callchains->workers[i].words.count = 0;
    history_poll_runtimes(callchains->system.history);
    if (system_should_forget(&callchains->system)) {
        system_forget(&callchains->system);
        keep(context);
        system_release_past(&callchains->system);
    }
}

void callchains_observe(struct callchains *callchains, const struct sideband *record)
{
    history_apply(callchains->system.history, record, callchains->position++);
}

void callchains_queue(struct callchains *callchains, const void *record, uint32_t most_frames)
{
    VEC_PUSH(&callchains->jobs, (struct unwind_job){.record = record,
                                                    .position = callchains->position,
                                                    .most_frames = most_frames});
}

static uint64_t context_of(enum code_level level)
{
    static const uint64_t contexts[] = {
        [LEVEL_USER] = PERF_CONTEXT_USER,
        [LEVEL_KERNEL] = PERF_CONTEXT_KERNEL,
        [LEVEL_GUEST_USER] = PERF_CONTEXT_GUEST_USER,
        [LEVEL_GUEST_KERNEL] = PERF_CONTEXT_GUEST_KERNEL,
        [LEVEL_HYPERVISOR] = PERF_CONTEXT_HV,
    };
    return contexts[level];
}

static void append_chain(const struct sample_stack *stack, uint32_t most_frames, size_t most_words,
                         u64_vec *words)
{
    size_t count = most_frames ? MIN(stack->count, most_frames) : stack->count, i;
    VEC_RESERVE(words, words->count + 2 * count + 2);
    uint64_t *first = words->items + words->count, *word = first;
    /* Each step may take two words, and the cut mark two more. */
    for (i = 0; i < count && (size_t)(word - first) + 4 <= most_words; i++) {
        const struct stack_frame *frame = &stack->frames[i];
        if (!i || frame->level != frame[-1].level)
            *word++ = context_of(frame->level);
        *word++ = frame->address;
    }
    enum unwind_end end = i < count ? UNWIND_TOO_DEEP : stack->end;
    /* Readers know a chain that has as many frames as the user allowed to be cut. */
    if (end != UNWIND_WHOLE && (!most_frames || i < most_frames)) {
        if (!i || stack->frames[i - 1].level != LEVEL_USER)
            *word++ = PERF_CONTEXT_USER;
        *word++ = UNWIND_CUT_MARK + end;
    }
    words->count += (size_t)(word - first);
}

static const struct sample_stack *resolve(struct callchains *callchains, unsigned worker,
                                          const struct sample *sample, uint64_t position)
{
    struct sample_resolver **resolver = &callchains->workers[worker].resolver;
    if (!*resolver)
        *resolver = resolver_create(&callchains->system);
    resolver_select(*resolver, sample, position);
    return resolver_stack(*resolver);
}

/* The words that a sample's record has room for in its call chain, once its dump is gone. */
static size_t chain_room(const struct sample *sample)
{
    struct sample_layout layout =
        sample_layout(&sample->event->attr.base, record_view_of(sample->record));
    size_t others = record_header(sample->record).size - (layout.rest - layout.stack) -
                    (layout.raw - layout.chain);
    return (RECORD_SIZE_MAX - others) / sizeof(uint64_t) - 1;
}

static void run_task(void *context, size_t task, unsigned worker)
{
    struct callchains *callchains = context;
    u64_vec *words = &callchains->workers[worker].words;
    size_t end = MIN((task + 1) * SAMPLES_PER_TASK, callchains->jobs.count);
    for (size_t i = task * SAMPLES_PER_TASK; i < end; i++) {
        struct unwind_job *job = &callchains->jobs.items[i];
        struct sample sample;
        job->worker = worker;
        job->start = words->count;
        if (sample_decode(callchains->system.recording, job->record, &sample))
            append_chain(resolve(callchains, worker, &sample, job->position), job->most_frames,
                         chain_room(&sample), words);
        job->count = words->count - job->start;
    }
}

void callchains_run(struct callchains *callchains)
{
    size_t count = callchains->jobs.count;
    parallel_for((unsigned)MIN(1 + count / SAMPLES_PER_WORKER, callchains->most_workers),
                 ALIGN_UP(count, SAMPLES_PER_TASK) / SAMPLES_PER_TASK, run_task, callchains);
}

struct callchain callchains_take(struct callchains *callchains)
{
    const struct unwind_job *job = &callchains->jobs.items[callchains->taken++];
    return (struct callchain){.words = callchains->workers[job->worker].words.items + job->start,
                              .count = job->count};
}

void callchains_unwind(struct callchains *callchains, const struct sample *sample,
                       size_t most_words, u64_vec *words)
{
    append_chain(resolve(callchains, 0, sample, callchains->position), 0, most_words, words);
}
