#include "record/stack_chain.h"

#include "base/parallel.h"
#include "capture/layout.h"
#include "profile/resolver.h"
#include "record/ledger.h"

enum {
    FEWEST_RECORDS_TO_FORGET = 20000,
    SAMPLES_PER_TASK = 32,
    SAMPLES_PER_WORKER = 128, /* about a millisecond, beside which starting a thread is cheap */
};

struct job {
    const void *record;
    uint64_t position;
    uint32_t most_frames;
    /* The result. */
    unsigned worker;
    size_t start, count;
    enum unwind_end end;
};

struct worker {
    struct resolver *resolver; /* NULL until it is needed */
    u64_vec words;
};

struct chains {
    const struct recording *recording;
    struct catalog *catalog;
    struct locations *locations;
    struct history *history;
    struct ledger ledger;
    uint64_t position, forget_at;
    VEC(struct job) jobs;
    size_t taken;
    unsigned most_workers;
    struct worker workers[MOST_WORKERS];
};

static void begin_history(struct chains *chains)
{
    chains->history = history_create(chains->recording, chains->catalog);
    chains->position = 0;
    AUTO(out_deinit) struct out records = {0};
    ledger_write(&chains->ledger, &records);
    for (size_t at = 0; at < records.length; at += record_header(records.data + at).size) {
        struct sideband record;
        AUTO_PTR(error_free)
        struct error *error = sideband_decode(chains->recording, records.data + at, 0, &record);
        if (!error)
            history_apply(chains->history, &record, chains->position++);
    }
    chains->forget_at = 2 * chains->position + FEWEST_RECORDS_TO_FORGET;
}

static void end_history(struct chains *chains)
{
    for (struct worker *worker = chains->workers; worker < chains->workers + MOST_WORKERS; worker++)
        if (worker->resolver)
            resolver_destroy(STEAL(worker->resolver));
    history_destroy(chains->history);
}

struct chains *chains_create(const struct recording *recording)
{
    struct chains *chains = NEW(struct chains);
    chains->recording = recording;
    chains->catalog = catalog_create(&(struct catalog_options){0});
    chains->most_workers = parallel_workers();
    chains->locations = locations_create(false);
    begin_history(chains);
    return chains;
}

void chains_destroy(struct chains *chains)
{
    if (!chains)
        return;
    end_history(chains);
    locations_destroy(chains->locations);
    catalog_destroy(chains->catalog);
    ledger_deinit(&chains->ledger);
    for (size_t i = 0; i < MOST_WORKERS; i++)
        VEC_FREE(&chains->workers[i].words);
    VEC_FREE(&chains->jobs);
    free(chains);
}

void chains_begin(struct chains *chains)
{
    chains->jobs.count = chains->taken = 0;
    for (size_t i = 0; i < MOST_WORKERS; i++)
        chains->workers[i].words.count = 0;
    if (chains->position >= chains->forget_at) {
        end_history(chains);
        begin_history(chains);
    }
}

void chains_observe(struct chains *chains, const struct sideband *record)
{
    ledger_apply(&chains->ledger, record->record);
    history_apply(chains->history, record, chains->position++);
}

void chains_queue(struct chains *chains, const void *record, uint32_t most_frames)
{
    VEC_PUSH(&chains->jobs, (struct job){record, chains->position, most_frames});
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

static enum unwind_end append_chain(const struct sample_stack *stack, uint32_t most_frames,
                                    size_t most_words, u64_vec *words)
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
    if (most_frames && i == most_frames) {
        end = UNWIND_WHOLE;
    } else if (end != UNWIND_WHOLE) {
        if (!i || stack->frames[i - 1].level != LEVEL_USER)
            *word++ = PERF_CONTEXT_USER;
        *word++ = UNWIND_CUT_MARK + end;
    }
    words->count += (size_t)(word - first);
    return end;
}

static const struct sample_stack *resolve(struct chains *chains, unsigned worker,
                                          const struct sample *sample, uint64_t position)
{
    struct resolver **resolver = &chains->workers[worker].resolver;
    if (!*resolver)
        *resolver = resolver_create(chains->recording, chains->history, chains->locations);
    resolver_select(*resolver, sample, position);
    return resolver_stack(*resolver);
}

/* The words that a sample's record has room for in its call chain, once its dump is gone. */
static size_t chain_room(const struct sample *sample)
{
    struct sample_layout layout = sample_layout(&sample->event->attr.base, view_of(sample->record));
    size_t others = record_header(sample->record).size - (layout.rest - layout.stack) -
                    (layout.raw - layout.chain);
    return (RECORD_SIZE_MAX - others) / sizeof(uint64_t) - 1;
}

static void run_task(void *context, size_t task, unsigned worker)
{
    struct chains *chains = context;
    u64_vec *words = &chains->workers[worker].words;
    size_t end = MIN((task + 1) * SAMPLES_PER_TASK, chains->jobs.count);
    for (size_t i = task * SAMPLES_PER_TASK; i < end; i++) {
        struct job *job = &chains->jobs.items[i];
        struct sample sample;
        job->worker = worker;
        job->start = words->count;
        if (sample_decode(chains->recording, job->record, &sample))
            job->end = append_chain(resolve(chains, worker, &sample, job->position),
                                    job->most_frames, chain_room(&sample), words);
        job->count = words->count - job->start;
    }
}

void chains_run(struct chains *chains)
{
    size_t count = chains->jobs.count;
    parallel_for((unsigned)MIN(1 + count / SAMPLES_PER_WORKER, chains->most_workers),
                 ALIGN_UP(count, SAMPLES_PER_TASK) / SAMPLES_PER_TASK, run_task, chains);
}

struct chain chains_take(struct chains *chains)
{
    const struct job *job = &chains->jobs.items[chains->taken++];
    return (struct chain){chains->workers[job->worker].words.items + job->start, job->count,
                          job->end};
}

void chains_unwind(struct chains *chains, const struct sample *sample, size_t most_words,
                   u64_vec *words)
{
    append_chain(resolve(chains, 0, sample, chains->position), 0, most_words, words);
}
