/* The live source's thread drains the rings. This one takes what has piled up as one round: it
 * learns the mappings, has the stacks unwound, and writes the records in order. The further it
 * falls behind, the larger a round gets, and the more threads unwind it. */
#include "record/recorder.h"

#include "base/output/place.h"
#include "capture/ring/ring_record.h"
#include "record/callchains.h"
#include "record/off_cpu.h"
#include "record/verdict.h"
#include "record/waker_names.h"
#include "runtime/launch.h"
#include "trace/stored.h"

#include <inttypes.h>
#include <sched.h>
#include <unistd.h>

enum {
    FLIGHT_SIZE_PER_CPU = 512 << 10, /* perf's */
    MOST_BLOCKS_PER_ROUND = 64,
    WALL_TICK_MS = 20, /* what /proc says of a thread goes when it exits */
};

struct marked_block {
    struct record_block block;
    struct live_mark mark;
};

struct recorder {
    const struct recorder_options *options;
    struct runtime_launch launch;
    struct live_capture *live;
    const struct recording *recording; /* the live one */
    struct record_encoder record_encoder;
    struct symbol_saver *symbol_saver;
    struct record_output *output;
    struct callchains *callchains;   /* NULL if nothing is unwound */
    struct off_cpu_tracker *off_cpu; /* NULL without --wall */
    struct stored_notes *notes;      /* NULL but for `trace record` */
    struct waker_names wakers;
    VEC(struct marked_block) round;
    struct profile_health health;
};

static void recorder_deinit(struct recorder *recorder)
{
    stored_notes_destroy(recorder->notes);
    off_cpu_destroy(recorder->off_cpu);
    callchains_destroy(recorder->callchains);
    output_destroy(recorder->output);
    if (recorder->symbol_saver)
        symbol_saver_destroy(recorder->symbol_saver);
    record_encoder_deinit(&recorder->record_encoder);
    live_destroy(recorder->live);
    runtime_launch_deinit(&recorder->launch);
    waker_names_deinit(&recorder->wakers);
    VEC_FREE(&recorder->round);
    health_deinit(&recorder->health);
}

static bool is_switch(uint32_t type)
{
    return type == PERF_RECORD_SWITCH || type == PERF_RECORD_SWITCH_CPU_WIDE;
}

static void take_notes(struct recorder *recorder, const struct sample *next)
{
    for (const void *record;
         recorder->notes && (record = stored_notes_next(recorder->notes, next));)
        output_record(recorder->output, record);
}

static void write_sample(struct recorder *recorder, const struct sample *sample,
                         const struct callchain *chain)
{
    verdict_count(&recorder->health, &recorder->record_encoder.events.items[sample->event->index],
                  sample, chain);
    output_sample(recorder->output, sample, chain);
}

static struct error *take_sample(struct recorder *recorder, const void *record)
{
    struct sample sample;
    if (!sample_decode(recorder->recording, record, &sample))
        return sample_error(recorder->recording, record, 0);
    const struct encoded_event *event = &recorder->record_encoder.events.items[sample.event->index];
    struct callchain chain = {.words = sample.callchain, .count = sample.callchain_count};
    if (event->unwinds)
        chain = callchains_take(recorder->callchains);
    take_notes(recorder, &sample);
    const void *name = recorder->options->live.sampling.outside_wakeups
                           ? waker_names_record(&recorder->wakers, &sample)
                           : NULL;
    if (name)
        output_record(recorder->output, name);
    if (event->is_wall_clock)
        sample.period = off_cpu_clock_sample(recorder->off_cpu, &sample, chain);
    if (event->is_wall_switch)
        off_cpu_switch_sample(recorder->off_cpu, &sample, chain);
    else if (event->is_wall_note)
        off_cpu_note_sample(recorder->off_cpu, &sample, chain);
    else
        write_sample(recorder, &sample, event->unwinds ? &chain : NULL);
    return NULL;
}

static void take_wait(void *context, const void *record, const struct callchain *chain)
{
    struct recorder *recorder = context;
    struct sample sample;
    BUG_UNLESS(sample_decode(recorder->recording, record, &sample));
    write_sample(recorder, &sample, chain);
}

static struct error *take_other(struct recorder *recorder, const void *record)
{
    struct sideband other;
    TRY(sideband_decode(recorder->recording, record, 0, &other));
    if (recorder->off_cpu)
        off_cpu_observe(recorder->off_cpu, &other);
    if (recorder->options->live.sampling.outside_wakeups)
        waker_names_observe(&recorder->wakers, &other);
    recorder->health.throttles += other.type == PERF_RECORD_THROTTLE;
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
        if (type != PERF_RECORD_MMAP2 && type != PERF_RECORD_FORK && type != PERF_RECORD_EXIT)
            continue;
        TRY(sideband_decode(recorder->recording, block->data + *offset, 0, &other));
        symbol_saver_observe(recorder->symbol_saver, &other);
        leftovers_observe(&recorder->launch.leftovers, &other);
    }
    return NULL;
}

static struct error *queue_stacks(struct recorder *recorder, const struct record_block *block)
{
    for (size_t at = 0; at < block->size; at += record_header(block->data + at).size) {
        const struct sample_head *head = (const void *)(block->data + at);
        if (head->header.type == PERF_RECORD_SAMPLE) {
            uint32_t index = recording_event_by_id(recorder->recording, head->id)->index;
            const struct encoded_event *event = &recorder->record_encoder.events.items[index];
            if (event->unwinds)
                callchains_queue(recorder->callchains, head, event->most_frames);
        } else if (!is_switch(head->header.type)) {
            struct sideband other;
            TRY(sideband_decode(recorder->recording, head, 0, &other));
            callchains_observe(recorder->callchains, &other);
        }
    }
    return NULL;
}

static struct error *take_block(struct recorder *recorder, const struct record_block *block,
                                struct live_mark mark, bool *full)
{
    if (recorder->off_cpu)
        off_cpu_before_block(recorder->off_cpu, mark);
    for (size_t at = 0; at < block->size;) {
        struct perf_event_header header = record_header(block->data + at);
        TRY(header.type == PERF_RECORD_SAMPLE ? take_sample(recorder, block->data + at)
                                              : take_other(recorder, block->data + at));
        at += header.size;
    }
    bool ends_round = !recorder->off_cpu || off_cpu_after_block(recorder->off_cpu, mark);
    return output_end_block(recorder->output, mark, ends_round, full);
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
        if (recorder->symbol_saver)
            TRY(keep_binaries(recorder, &block));
    } while (recorder->round.count < MOST_BLOCKS_PER_ROUND && live_has_backlog(recorder->live));
    return NULL;
}

static void keep_functions(void *context)
{
    struct recorder *recorder = context;
    output_keep_functions(recorder->output);
    if (recorder->off_cpu)
        off_cpu_keep_functions(recorder->off_cpu, callchains_functions(recorder->callchains));
}

static struct error *take_round(struct recorder *recorder, bool *end)
{
    TRY(gather_round(recorder, end));
    if (recorder->callchains) {
        callchains_begin(recorder->callchains, keep_functions, recorder);
        VEC_FOREACH (marked, &recorder->round)
            TRY(queue_stacks(recorder, &marked->block));
        callchains_run(recorder->callchains);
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
    take_notes(recorder, NULL);
    return error;
}

static void prepare_off_cpu(struct recorder *recorder)
{
    struct off_cpu_options options = {.target = live_target(recorder->live),
                                      .callchains = recorder->callchains,
                                      .time_base =
                                          sampling_clock(&recorder->options->live.sampling),
                                      .emit = take_wait,
                                      .context = recorder};
    for (size_t i = 0; i < recorder->record_encoder.events.count; i++) {
        if (recorder->record_encoder.events.items[i].is_wall_clock)
            options.clock = recorder->recording->events.items[i];
        options.sees_switches |= recorder->record_encoder.events.items[i].is_wall_switch;
        options.has_notes |= recorder->record_encoder.events.items[i].is_wall_note;
    }
    recorder->off_cpu = off_cpu_create(&options);
}

static struct error *prepare(struct recorder *recorder)
{
    const struct recorder_options *options = recorder->options;
    struct live_options live = options->live;
    live.stdout_to_stderr |= output_is_standard(options->output.path);
    live.run_control.takes_sigusr2 = true;
    live.reconciles = !options->trace_plan;
    if (live.sampling.wall || live.sampling.outside_wakeups)
        live.tick_ms = WALL_TICK_MS;
    /* With --overwrite, -m sizes the flight recorder, and the kernel's rings only feed it. */
    if (options->overwrite)
        live.ring_size = 0;
    recorder->launch.may_write_maps = options->names_jit_code;
    TRY(runtime_launch_create_live(&recorder->launch, &live, &recorder->live));
    recorder->recording = live_source(recorder->live)->recording;
    struct record_encoder_options record_encoder = {.sampling = &options->live.sampling,
                                                    .command_line = options->live.command_line,
                                                    .no_time = options->no_time,
                                                    .overwrite = options->overwrite};
    TRY(record_encoder_init(&recorder->record_encoder, recorder->live, &record_encoder));
    verdict_init(&recorder->health, &recorder->record_encoder);
    if (recorder->record_encoder.any_unwinds)
        recorder->callchains = callchains_create(recorder->recording);
    if (options->trace_plan)
        recorder->notes = stored_notes_create(options->trace_plan, recorder->live,
                                              &recorder->record_encoder.recording);
    if (live.sampling.wall)
        prepare_off_cpu(recorder);
    if (!options->no_names)
        recorder->symbol_saver =
            symbol_saver_create(!options->no_cache, live_samples_kernel(recorder->live));
    uint64_t each = options->live.ring_size ? options->live.ring_size : FLIGHT_SIZE_PER_CPU;
    struct output_options output = options->output;
    output.functions = recorder->callchains ? callchains_functions(recorder->callchains) : NULL;
    return output_create(&output, &recorder->record_encoder, recorder->symbol_saver,
                         each * live_target(recorder->live)->cpus.count, live.run_control.quiet,
                         &recorder->output);
}

static void tell(struct recorder *recorder, struct output_totals totals)
{
    leftovers_tell(&recorder->launch.leftovers);
    AUTO(out_deinit) struct out text = out_to_fd(STDERR_FILENO);
    bool is_kept = !recorder->options->is_scratch;
    out_printf(&text, "[ sonde record: Captured%s %.3f MB", is_kept ? " and wrote" : "",
               (double)totals.bytes / (1 << 20));
    if (totals.files > 1)
        out_printf(&text, " in %" PRIu64 " files, last", totals.files);
    if (is_kept)
        out_textf(&text, " %s", output_path(recorder->output));
    out_printf(&text, " (%" PRIu64 " samples) ]\n", totals.samples);
    out_flush(&text);
    if (recorder->symbol_saver && totals.files == 1)
        symbol_saver_add_unnamed(recorder->symbol_saver, recorder->callchains, &recorder->health);
    if (!recorder->options->no_verdict)
        verdict_warn(&recorder->health, recorder->live);
}

struct error *recorder_run(const struct recorder_options *options, struct recorder_result *result)
{
    AUTO(recorder_deinit) struct recorder recorder = {.options = options};
    TRY(prepare(&recorder));
    TRY(live_start(recorder.live));
    struct error *error = output_commit(recorder.output);
    if (!error)
        error = take_all(&recorder);
    if (!error)
        error = output_finish(recorder.output);
    *result = (struct recorder_result){.status = live_finish(recorder.live),
                                       .totals = output_totals(recorder.output)};
    result->by_signal = !live_command_exited(recorder.live);
    if (!error && !options->live.run_control.quiet && !options->no_summary)
        tell(&recorder, result->totals);
    return live_abort(recorder.live, error);
}
