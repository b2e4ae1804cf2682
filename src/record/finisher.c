#include "record/finisher.h"

#include "base/clock.h"
#include "base/parallel.h"
#include "base/text.h"
#include "perfdata/host_features.h"

#include <errno.h>
#include <malloc.h>
#include <unistd.h>

#define STAMP_UNIT_NS (10 * NS_PER_MS)
#define CUT " was cut or overwritten while it was being recorded"
#define REMEDY "`sonde repair` saves the records before the damage"

void finisher_deinit(struct file_finisher *finisher)
{
    error_free(finisher_wait(finisher));
    VEC_FOREACH (name, &finisher->stamped)
        free(*name);
    VEC_FREE(&finisher->stamped);
    free(finisher->last_path);
}

/* A recording without its names is still a recording. */
static struct error *finish_with_names(struct file_finisher *finisher)
{
    struct closed_file *file = &finisher->file;
    AUTO(names_section_deinit) struct names_section known = file->known;
    AUTO(out_deinit) struct out names = {0};
    writer_move_recording(file->writer, &file->recording);
    /* Over weeks, the date is set and the machine sleeps. */
    AUTO(out_deinit) struct out date = {0};
    struct recording_feature *clock = &file->recording.features[FEATURE_CLOCK_DATA];
    if (finisher->options->switches && clock->data) {
        recording_put_clock_data(&file->recording, &date);
        *clock = (struct recording_feature){.data = (const void *)date.data, .size = date.length};
    }
    TRY(writer_flush(file->writer));
    if (finisher->symbol_saver && writer_path(file->writer) && !writer_was_cut(file->writer)) {
        AUTO_PTR(error_free)
        struct error *error = symbol_saver_write_names(finisher->symbol_saver,
                                                       writer_path(file->writer), &known, &names);
        if (error)
            notice("the recording will not carry its functions' names: %s", error->message);
        file->recording.features[FEATURE_SONDE_NAMES] = (struct recording_feature){
            .data = (const void *)out_peek(&names), .size = error ? 0 : names.length};
    }
    return writer_finish(file->writer);
}

/* As perf names them: NAME.YYYYmmddHHMMSScc. Two in one hundredth of a second still differ. */
static char *stamped_name(struct file_finisher *finisher)
{
    finisher->last_stamp = MAX(clock_ns(CLOCK_REALTIME) / STAMP_UNIT_NS, finisher->last_stamp + 1);
    time_t seconds = (time_t)(finisher->last_stamp / 100);
    struct tm local;
    char date[32] = "";
    (void)strftime(date, sizeof date, "%Y%m%d%H%M%S", localtime_r(&seconds, &local));
    return xasprintf("%s.%s%02u", path_basename(finisher->options->path), date,
                     (unsigned)(finisher->last_stamp % 100));
}

static struct error *stamp_file(struct file_finisher *finisher)
{
    struct output_file *file = writer_file(finisher->file.writer);
    AUTO_FREE char *name = stamped_name(finisher);
    for (struct error *error; (error = output_file_rename(file, name));) {
        if (error->code != EEXIST)
            return error;
        error_free(error); /* another run finished a file at the same moment */
        free(name);
        name = stamped_name(finisher);
    }
    if (!finisher->quiet && finisher->options->switches)
        notice("wrote %s", file->path);
    VEC_PUSH(&finisher->stamped, STEAL(name));
    if (finisher->stamped.count > MAX(finisher->options->most_files, 1)) {
        char **paths = finisher->stamped.items;
        if (finisher->options->most_files)
            unlinkat(file->folder, paths[0], 0);
        free(paths[0]);
        memmove(paths, paths + 1, --finisher->stamped.count * sizeof *paths);
    }
    return NULL;
}

static struct error *finish(struct file_finisher *finisher)
{
    const struct output_options *options = finisher->options;
    TRY(finish_with_names(finisher));
    struct writer_totals totals = writer_totals(finisher->file.writer);
    finisher->totals.samples += totals.samples;
    finisher->totals.bytes += totals.file_bytes;
    finisher->totals.files++;
    struct output_file *file = writer_file(finisher->file.writer);
    if (writer_was_cut(finisher->file.writer)) {
        if (!options->switches)
            return error_new("%s" CUT "\n" REMEDY, file->path);
        notice("%s" CUT ", so this file of the series is damaged", file->path);
    }
    if (options->finished)
        options->finished(options->context, file->reopening);
    if (file->regular && !output_file_locate(file))
        notice("%s was deleted while it was being recorded", file->path);
    else if (options->timestamped)
        TRY(stamp_file(finisher));
    free(finisher->last_path);
    finisher->last_path = xstrdup(file->regular ? file->path : options->path);
    return NULL;
}

struct error *finisher_run(struct file_finisher *finisher, struct closed_file file)
{
    finisher->file = file;
    return finish(finisher);
}

static void *finish_one_of_series(void *argument)
{
    struct file_finisher *finisher = argument;
    struct closed_file *file = &finisher->file;
    finisher->error = finish(finisher);
    if (!finisher->error && file->next)
        finisher->error = output_file_commit(file->next);
    writer_destroy(file->writer);
    if (finisher->symbol_saver)
        symbol_saver_forget(finisher->symbol_saver, &file->present);
    out_deinit(&file->present.records);
    /* Otherwise each of the allocator's arenas keeps the most that it ever needed. */
    malloc_trim(0);
    finisher->is_busy = false;
    return NULL;
}

void finisher_start(struct file_finisher *finisher, struct closed_file file)
{
    finisher->file = file;
    finisher->is_busy = true;
    AUTO_PTR(error_free)
    struct error *error = thread_start(&finisher->thread, finish_one_of_series, finisher);
    finisher->has_thread = !error;
    if (error)
        finish_one_of_series(finisher);
}

struct error *finisher_wait(struct file_finisher *finisher)
{
    if (finisher->has_thread)
        pthread_join(finisher->thread, NULL);
    finisher->has_thread = false;
    return STEAL(finisher->error);
}
