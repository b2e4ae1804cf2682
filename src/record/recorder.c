/* The live source's thread drains the rings. This one takes what has piled up as one round: it
 * learns the mappings, has the stacks unwound, and writes the records in order. The further it
 * falls behind, the larger a round gets, and the more threads unwind it. */
#include "record/recorder.h"

#include "base/file.h"
#include "base/text.h"
#include "capture/layout.h"
#include "record/stack_chain.h"
#include "record/verdict.h"
#include "record/waits.h"

#include <inttypes.h>
#include <sched.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
    FLIGHT_SIZE_PER_CPU = 512 << 10, /* perf's */
    MOST_BLOCKS_PER_ROUND = 64,
};

struct marked_block {
    struct record_block block;
    struct live_mark mark;
};

struct recorder {
    const struct recorder_options *options;
    struct live *live;
    const struct recording *recording; /* the live one */
    struct stored stored;
    struct keeper *keeper;
    struct output *output;
    struct chains *chains; /* NULL if nothing is unwound */
    struct waits *waits;   /* NULL without --wall */
    VEC(struct marked_block) round;
    struct verdict verdict;
};

static void recorder_deinit(struct recorder *recorder)
{
    waits_destroy(recorder->waits);
    chains_destroy(recorder->chains);
    output_destroy(recorder->output);
    if (recorder->keeper)
        keeper_destroy(recorder->keeper);
    stored_deinit(&recorder->stored);
    live_destroy(recorder->live);
    VEC_FREE(&recorder->round);
    health_deinit(&recorder->verdict.health);
}

static bool is_switch(uint32_t type)
{
    return type == PERF_RECORD_SWITCH || type == PERF_RECORD_SWITCH_CPU_WIDE;
}

static struct error *take_sample(struct recorder *recorder, const void *record)
{
    struct sample sample;
    if (!sample_decode(recorder->recording, record, &sample))
        return sample_error(recorder->recording, record, 0);
    const struct stored_event *event = &recorder->stored.events.items[sample.event->index];
    struct chain chain = {sample.callchain, sample.callchain_count};
    if (event->unwinds) {
        chain = chains_take(recorder->chains);
        recorder->verdict.health.stacks_by_end[chain.end]++;
    }
    recorder->verdict.health.samples++;
    if (event->is_wall_clock)
        waits_clock_sample(recorder->waits, &sample);
    if (event->is_wall_switch)
        waits_switch_sample(recorder->waits, &sample, chain);
    else
        output_sample(recorder->output, &sample, event->unwinds ? &chain : NULL);
    return NULL;
}

static void take_wait(void *context, const void *record, const struct chain *chain)
{
    struct recorder *recorder = context;
    struct sample sample;
    BUG_UNLESS(sample_decode(recorder->recording, record, &sample));
    output_sample(recorder->output, &sample, chain);
}

static struct error *take_other(struct recorder *recorder, const void *record)
{
    struct sideband other;
    TRY(sideband_decode(recorder->recording, record, 0, &other));
    if (recorder->waits)
        waits_observe(recorder->waits, &other);
    recorder->verdict.health.throttles += other.type == PERF_RECORD_THROTTLE;
    if (!is_switch(other.type) || recorder->options->live.sampling.switch_events)
        output_record(recorder->output, record);
    return NULL;
}

/* Ahead of the block's samples, since a process may not live much longer. */
static struct error *keep_binaries(struct recorder *recorder, const struct record_block *block)
{
    VEC_FOREACH (offset, &block->others) {
        uint32_t type = record_header(block->data + *offset).type;
        struct sideband other;
        if (type != PERF_RECORD_MMAP2 && type != PERF_RECORD_EXIT)
            continue;
        TRY(sideband_decode(recorder->recording, block->data + *offset, 0, &other));
        keeper_observe(recorder->keeper, &other);
    }
    return NULL;
}

static struct error *queue_stacks(struct recorder *recorder, const struct record_block *block)
{
    for (size_t at = 0; at < block->size; at += record_header(block->data + at).size) {
        const struct sample_head *head = (const void *)(block->data + at);
        if (head->header.type == PERF_RECORD_SAMPLE) {
            uint32_t index = recording_event_by_id(recorder->recording, head->id)->index;
            const struct stored_event *event = &recorder->stored.events.items[index];
            if (event->unwinds)
                chains_queue(recorder->chains, head, event->most_frames);
        } else if (!is_switch(head->header.type)) {
            struct sideband other;
            TRY(sideband_decode(recorder->recording, head, 0, &other));
            chains_observe(recorder->chains, &other);
        }
    }
    return NULL;
}

static struct error *take_block(struct recorder *recorder, const struct record_block *block,
                                struct live_mark mark, bool *full)
{
    if (recorder->waits)
        waits_before_block(recorder->waits, mark);
    for (size_t at = 0; at < block->size;) {
        struct perf_event_header header = record_header(block->data + at);
        TRY(header.type == PERF_RECORD_SAMPLE ? take_sample(recorder, block->data + at)
                                              : take_other(recorder, block->data + at));
        at += header.size;
    }
    if (recorder->waits)
        waits_after_block(recorder->waits, mark);
    return output_end_block(recorder->output, mark, full);
}

static struct error *gather_round(struct recorder *recorder, bool *end)
{
    struct record_source *source = live_source(recorder->live);
    do {
        struct record_block block = {0};
        TRY(source->next(source, &block, end));
        if (*end)
            break;
        VEC_PUSH(&recorder->round, (struct marked_block){block, live_last_mark(recorder->live)});
        if (recorder->keeper)
            TRY(keep_binaries(recorder, &block));
    } while (recorder->round.count < MOST_BLOCKS_PER_ROUND && live_has_backlog(recorder->live));
    return NULL;
}

static struct error *take_round(struct recorder *recorder, bool *end)
{
    TRY(gather_round(recorder, end));
    if (recorder->chains) {
        chains_begin(recorder->chains);
        VEC_FOREACH (marked, &recorder->round)
            TRY(queue_stacks(recorder, &marked->block));
        chains_run(recorder->chains);
    }
    bool full = false;
    VEC_FOREACH (marked, &recorder->round)
        if (!full)
            TRY(take_block(recorder, &marked->block, marked->mark, &full));
    *end |= full;
    return NULL;
}

static struct error *take_all(struct recorder *recorder)
{
    struct record_source *source = live_source(recorder->live);
    struct error *error = NULL;
    /* A batch thread does not preempt the draining thread that wakes it. */
    const struct sched_param none = {0};
    bool batched =
        sched_getscheduler(0) == SCHED_OTHER && sched_setscheduler(0, SCHED_BATCH, &none) == 0;
    for (bool end = false; !end && !error; recorder->round.count = 0) {
        error = take_round(recorder, &end);
        VEC_FOREACH (marked, &recorder->round)
            source->release(source, &marked->block);
    }
    if (batched)
        sched_setscheduler(0, SCHED_OTHER, &none);
    live_stop(recorder->live);
    return error;
}

static void prepare_waits(struct recorder *recorder)
{
    struct waits_options options = {live_target(recorder->live), .chains = recorder->chains,
                                    .emit = take_wait, .context = recorder};
    for (size_t i = 0; i < recorder->stored.events.count; i++) {
        if (recorder->stored.events.items[i].is_wall_clock)
            options.clock = recorder->recording->events.items[i];
        options.sees_switches |= recorder->stored.events.items[i].is_wall_switch;
    }
    recorder->waits = waits_create(&options);
    recorder->verdict.lacks_blocking_stacks = !options.sees_switches;
}

static bool is_standard_output(const char *path)
{
    struct stat ours, named;
    return path && (text_equals(path, "-") ||
                    (fstat(STDOUT_FILENO, &ours) == 0 && stat(path, &named) == 0 &&
                     !S_ISCHR(named.st_mode) && same_inode(&ours, &named)));
}

static struct error *prepare(struct recorder *recorder)
{
    const struct recorder_options *options = recorder->options;
    struct live_options live = options->live;
    live.spare_stdout |= is_standard_output(options->output.path);
    live.watch.takes_sigusr2 = true;
    /* With --overwrite, -m sizes the flight recorder, and the kernel's rings only feed it. */
    if (options->overwrite)
        live.ring_size = 0;
    TRY(live_create(&live, &recorder->live));
    recorder->recording = live_source(recorder->live)->recording;
    struct stored_options stored = {&options->live.sampling, options->live.command_line,
                                    options->no_time, options->overwrite};
    TRY(stored_init(&recorder->stored, recorder->live, &stored));
    if (recorder->stored.any_unwinds)
        recorder->chains = chains_create(recorder->recording);
    if (live.sampling.wall)
        prepare_waits(recorder);
    if (!options->no_names)
        recorder->keeper = keeper_create(!options->no_cache, live_samples_kernel(recorder->live));
    uint64_t each = options->live.ring_size ? options->live.ring_size : FLIGHT_SIZE_PER_CPU;
    return output_create(&options->output, &recorder->stored, recorder->keeper,
                         each * live_target(recorder->live)->cpus.count, live.watch.quiet,
                         &recorder->output);
}

static void tell(struct recorder *recorder, struct output_totals totals)
{
    AUTO(out_deinit) struct out text = {0};
    out_printf(&text, "[ sonde record: Captured and wrote %.3f MB ",
               (double)totals.bytes / (1 << 20));
    if (totals.files > 1)
        out_printf(&text, "in %" PRIu64 " files, last ", totals.files);
    out_text(&text, output_path(recorder->output));
    (void)fprintf(stderr, "%s (%" PRIu64 " samples) ]\n", out_peek(&text), totals.samples);
    if (recorder->keeper && totals.files == 1)
        keeper_add_unnamed(recorder->keeper, &recorder->verdict.health);
    if (!recorder->options->no_verdict)
        verdict_tell(&recorder->verdict, recorder->live);
}

struct error *recorder_run(const struct recorder_options *options, struct recorder_result *result)
{
    AUTO(recorder_deinit) struct recorder recorder = {options};
    TRY(prepare(&recorder));
    TRY(live_start(recorder.live));
    struct error *error = output_commit(recorder.output);
    if (!error)
        error = take_all(&recorder);
    if (!error)
        error = output_finish(recorder.output);
    *result = (struct recorder_result){live_finish(recorder.live), output_totals(recorder.output)};
    result->by_signal = !live_command_exited(recorder.live);
    if (!error && !options->live.watch.quiet)
        tell(&recorder, result->totals);
    return error;
}
