/* Each batch is cut into stretches for the workers, and so is the search for the next batch's
 * records. Whoever ends that search reads the batch in. The history changes only between batches,
 * so lookups take no lock. */
#include "profile/pipeline.h"

#include "base/parallel.h"
#include "base/terminal.h"
#include "profile/reorder_window.h"

enum {
    FIRST_BATCH_BYTES = 2 << 20,
    /* A stretch's text should fit in a core's cache. */
    STRETCH_BYTES = 128 << 10,
    LEAST_STRETCH = 64,
    LOOK_AHEAD = 8, /* records */
    LOOK_AHEAD_BYTES = 256,
    EARLY_TEXTS_PER_WORKER = 2,
    NO_STRETCH = 0,
};

struct worker_state {
    struct pipeline_worker public;
    struct out text;
    struct error *error;
    uint64_t error_position;
} __attribute__((aligned(CACHE_LINE)));

struct early_text {
    size_t stretch; /* NO_STRETCH if it is free; the first of a batch is never early */
    struct out text;
};

struct pipeline_state {
    struct pipeline *pipeline;
    const struct recording *recording;
    struct pipeline_sink sink;
    struct reorder_window window;
    struct worker_state workers[MOST_WORKERS];
    struct map counts; /* the last value of each counter, plus one */

    size_t batch_bytes, stretch_count, stretch_size;
    bool reads_ahead;
    size_t reading_tasks, preparations;
    atomic_size_t reading_tasks_done;
    pthread_mutex_t lock;
    pthread_cond_t turn_changed;
    size_t turn; /* the stretch whose text goes out next */
    struct early_text early[EARLY_TEXTS_PER_WORKER * MOST_WORKERS];
    size_t early_count;

    bool loads_kernel;
    pthread_t kernel_loader;
};

static void deliver_counts(struct pipeline_state *run, struct worker_state *worker,
                           struct sample *sample)
{
    const struct recording_event *leader = sample->event;
    for (uint32_t i = 0; i < sample->read_count; i++) {
        struct sample_count count = sample_count_at(sample, i);
        /* An inherited event counts each thread by itself. */
        uint64_t thread = leader->attr.base.inherit ? (uint32_t)sample->tid : 0;
        uint64_t *last = map_at(&run->counts, count.id ^ thread << 40);
        uint64_t before = *last ? *last - 1 : 0;
        *last = MAX(count.value + 1, 1);
        struct sample member = *sample;
        member.event = recording_event_by_id(run->recording, count.id);
        if (!member.event && i == 0)
            member.event = leader;
        member.id = count.id;
        member.period = count.value >= before ? count.value - before : count.value;
        if (member.event && member.period)
            run->sink.sample(run->sink.context, &worker->public, &member);
    }
}

static void deliver(struct pipeline_state *run, struct worker_state *worker,
                    const struct window_block *held, size_t offset)
{
    const struct pipeline_sink *sink = &run->sink;
    const uint8_t *record = held->block.data + offset;
    struct sample_resolver *resolver = worker->public.resolver;
    uint64_t position = held->position + offset;
    worker->public.block = &held->block;
    uint32_t type = record_header(record).type;
    if (type != PERF_RECORD_SAMPLE) {
        struct sideband other;
        if (!sink->record || (sink->ignores_switches && type == PERF_RECORD_SWITCH))
            return;
        BUG_UNLESS(!sideband_decode(run->recording, record, 0, &other));
        if (!sink->selects_samples || other.type != PERF_RECORD_SWITCH)
            resolver_select_task(resolver, other.pid, other.tid,
                                 (struct record_moment){other.time, position});
        sink->record(sink->context, &worker->public, &other);
        return;
    }
    struct sample sample;
    if (UNLIKELY(!sample_decode(run->recording, record, &sample))) {
        if (!worker->error) {
            worker->error =
                sample_error(run->recording, record, record_file_offset(&held->block, offset));
            worker->error_position = position;
        }
        return;
    }
    worker->public.position = position;
    if (!sink->selects_samples)
        resolver_select(resolver, &sample, position);
    if (UNLIKELY(sink->recorded))
        sink->recorded(sink->context, &worker->public, &sample);
    if (sample.read_count && !sink->as_recorded)
        deliver_counts(run, worker, &sample);
    else
        sink->sample(sink->context, &worker->public, &sample);
}

static void deliver_block(struct pipeline_state *run, struct worker_state *worker,
                          const struct window_block *held)
{
    const struct record_block *block = &held->block;
    if (run->sink.ignores_stacks && block->records.count) {
        for (size_t i = 0; i < block->records.count; i++) {
            record_prefetch(block, i);
            const uint8_t *later =
                block->data +
                block->records.items[MIN(i + LOOK_AHEAD / 2, block->records.count - 1)];
            if (record_header(later).type == PERF_RECORD_SAMPLE)
                resolver_expect(worker->public.resolver, sample_glance(run->recording, later).ip);
            deliver(run, worker, held, block->records.items[i]);
        }
        return;
    }
    for (size_t offset = 0, swept = 0; offset < block->size; offset = record_after(block, offset)) {
        records_look_ahead(block->data, offset, block->size, &swept);
        deliver(run, worker, held, offset);
    }
}

static void deliver_records(struct pipeline_state *run, struct worker_state *worker, size_t first,
                            size_t end)
{
    /* Records that are neighbours in time come from different CPUs, and so from other blocks. */
    const struct keyed *records = run->window.records.items;
    const struct window_block *blocks[LOOK_AHEAD], *latest = run->window.blocks.items;
    for (size_t i = first; i < end + LOOK_AHEAD; i++) {
        const struct window_block **held = &blocks[i % LOOK_AHEAD];
        if (i >= first + LOOK_AHEAD)
            deliver(run, worker, *held, records[i - LOOK_AHEAD].value - (*held)->position);
        if (i >= end)
            continue;
        if (records[i].value - latest->position >= latest->block.size)
            latest = window_block_at(&run->window, records[i].value);
        *held = latest;
        const uint8_t *record = (*held)->block.data + (records[i].value - (*held)->position);
        for (size_t line = 0; line < LOOK_AHEAD_BYTES; line += CACHE_LINE)
            prefetch(record + line);
    }
}

static void emit(struct pipeline_state *run, struct out *text)
{
    if (run->sink.separator_size && text->length) {
        text->length -= run->sink.separator_size;
        memmove(text->data, text->data + run->sink.separator_size, text->length);
        run->sink.separator_size = 0;
    }
    out_move(run->sink.out, text);
}

/* NULL if there is none. */
static struct early_text *find_early(struct pipeline_state *run, size_t stretch)
{
    for (struct early_text *early = run->early; early < run->early + run->early_count; early++)
        if (early->stretch == stretch)
            return early;
    return NULL;
}

/* A worker that is early leaves its text to the one whose turn it is, and goes on. */
static void emit_in_turn(struct pipeline_state *run, struct worker_state *worker, size_t stretch)
{
    LOCK_SCOPE(&run->lock);
    struct early_text *early = NULL;
    while (run->turn != stretch && !(early = find_early(run, NO_STRETCH)))
        pthread_cond_wait(&run->turn_changed, &run->lock);
    if (early) {
        struct out empty = early->text;
        *early = (struct early_text){stretch, worker->text};
        worker->text = empty;
        return;
    }
    for (struct out *text = &worker->text; text; text = early ? &early->text : NULL) {
        pthread_mutex_unlock(&run->lock);
        emit(run, text);
        pthread_mutex_lock(&run->lock);
        if (early)
            early->stretch = NO_STRETCH;
        early = find_early(run, ++run->turn);
        pthread_cond_broadcast(&run->turn_changed);
    }
}

static void deliver_stretch(struct pipeline_state *run, struct worker_state *worker, size_t stretch)
{
    const struct reorder_window *window = &run->window;
    if (window->by_time)
        deliver_records(run, worker, stretch * run->stretch_size,
                        MIN((stretch + 1) * run->stretch_size, window->ready_records));
    else
        deliver_block(run, worker, &window->blocks.items[stretch]);
    if (run->sink.out)
        emit_in_turn(run, worker, stretch);
}

static void read_ahead(struct pipeline_state *run, size_t task)
{
    struct record_source *source = run->window.source;
    struct record_block *block = run->preparations ? source->prepare(source, task) : NULL;
    if (block)
        window_time_samples(&run->window, block);
    if (++run->reading_tasks_done == run->reading_tasks)
        window_read(&run->window, run->batch_bytes);
}

static void do_task(void *context, size_t task, unsigned worker)
{
    struct pipeline_state *run = context;
    /* A serial sink takes longest, so it goes first. Otherwise the reading does. */
    if (run->sink.serial && task-- == 0)
        for (size_t stretch = 0; stretch < run->stretch_count; stretch++)
            deliver_stretch(run, &run->workers[0], stretch);
    else if (task < run->reading_tasks)
        read_ahead(run, task);
    else
        deliver_stretch(run, &run->workers[worker], task - run->reading_tasks);
}

static void *load_symbols(void *binary)
{
    binary_load_symbols(binary);
    return NULL;
}

static void start_loading_kernel(struct pipeline_state *run)
{
    struct binary *kernel = history_kernel_binary(run->pipeline->system->history);
    if (run->loads_kernel || !kernel || !run->window.intake.saw_kernel_sample ||
        !run->sink.wants_kernel_symbols)
        return;
    AUTO_PTR(error_free)
    struct error *error = thread_start(&run->kernel_loader, load_symbols, kernel);
    run->loads_kernel = !error;
}

static void run_batch(struct pipeline_state *run, struct thread_pool *pool)
{
    const struct reorder_window *window = &run->window;
    const struct window_intake *intake = &window->intake;
    uint64_t record_size = intake->position / MAX(intake->samples, 1);
    run->stretch_size = MAX(STRETCH_BYTES / MAX(record_size, 1), LEAST_STRETCH);
    run->stretch_count =
        window->by_time ? ALIGN_UP(window->ready_records, run->stretch_size) / run->stretch_size
                        : window->ready_blocks;
    run->turn = 0;
    run->reads_ahead = !window->source->live && !intake->ended;
    struct record_source *source = window->source;
    run->preparations =
        run->reads_ahead && source->plan ? source->plan(source, run->batch_bytes) : 0;
    run->reading_tasks = MAX(run->preparations, (size_t)run->reads_ahead);
    run->reading_tasks_done = 0;
    pool_run(pool, run->reading_tasks + (run->sink.serial ? 1 : run->stretch_count), do_task, run);
}

/* The error that came first in the stream. */
static struct error *take_error(struct pipeline_state *run)
{
    struct worker_state *first = NULL;
    for (struct worker_state *worker = run->workers; worker < run->workers + MOST_WORKERS; worker++)
        if (worker->error && (!first || worker->error_position < first->error_position))
            first = worker;
    return first ? STEAL(first->error) : NULL;
}

static struct error *run_batches(struct pipeline_state *run, unsigned workers)
{
    const struct pipeline_sink *sink = &run->sink;
    struct window_intake *intake = &run->window.intake;
    const struct record_source *source = run->pipeline->source;
    AUTO(progress_deinit) struct progress progress = {0};
    /* Text that streams to a person shows the progress by itself. */
    if (!sink->out || out_is_file(sink->out))
        progress = progress_start("reading", source->size);
    AUTO_PTR(pool_destroy) struct thread_pool *pool = pool_create(workers);
    for (bool stop = false, last = false; !stop && !last;) {
        if (!run->reads_ahead)
            window_read(&run->window, FIRST_BATCH_BYTES);
        last = intake->ended;
        run->pipeline->totals = (struct pipeline_totals){
            .samples = intake->samples,
            .lost_records = intake->lost_records,
            .lost_samples = intake->lost_samples,
            .throttles = intake->throttles,
            .bytes = intake->position,
            .loss_counts = intake->loss_counts,
            .cpu_time = intake->cpu_time,
            .awaits_more = intake->awaits_more && intake->ended,
        };
        if (!source->live)
            progress_update(&progress, intake->position);
        window_advance(&run->window);
        start_loading_kernel(run);
        run_batch(run, pool);
        if (sink->pause)
            TRY(sink->pause(sink->context, &stop));
        TRY(take_error(run));
        stop |= sink->out && sink->out->failure;
    }
    return STEAL(intake->error);
}

static bool has_counts(const struct recording *recording)
{
    VEC_FOREACH (event, &recording->events)
        if ((*event)->attr.base.sample_type & PERF_SAMPLE_READ)
            return true;
    return false;
}

struct error *pipeline_run(struct pipeline *pipeline, const struct pipeline_sink *sink)
{
    struct pipeline_state run = {
        .pipeline = pipeline,
        .recording = pipeline->source->recording,
        .sink = *sink,
        .lock = PTHREAD_MUTEX_INITIALIZER,
        .turn_changed = PTHREAD_COND_INITIALIZER,
    };
    if (!sink->as_recorded && has_counts(run.recording)) {
        run.sink.serial = true;
        run.sink.order = ORDER_TIME;
    }
    system_begin_recording(pipeline->system, run.recording);
    if (run.recording->origin.live)
        history_follow_runtimes(pipeline->system->history);
    run.window = (struct reorder_window){
        .source = pipeline->source,
        .history = pipeline->system->history,
        .by_time = run.sink.order == ORDER_TIME,
        .unwanted = sink->unwanted,
        .wants_others = sink->record != NULL,
        .running = sink->running,
    };
    unsigned workers = parallel_workers();
    run.early_count = (size_t)EARLY_TEXTS_PER_WORKER * workers;
    run.batch_bytes = record_batch_bytes(workers);
    for (unsigned i = 0; i < workers; i++)
        run.workers[i].public = (struct pipeline_worker){
            .index = i, .resolver = resolver_create(pipeline->system), .out = &run.workers[i].text};

    struct error *error = run_batches(&run, workers);

    if (run.loads_kernel)
        pthread_join(run.kernel_loader, NULL);
    for (unsigned i = 0; i < workers; i++) {
        resolver_destroy(run.workers[i].public.resolver);
        out_deinit(&run.workers[i].text);
        error_free(run.workers[i].error);
    }
    for (size_t i = 0; i < run.early_count; i++)
        out_deinit(&run.early[i].text);
    map_deinit(&run.counts);
    window_deinit(&run.window);
    return error;
}
