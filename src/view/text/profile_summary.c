#include "view/text/profile_summary.h"

#include "annotate/source_files.h"
#include "base/clock.h"
#include "base/sort.h"
#include "binary/remedies.h"
#include "binary/source/function_table.h"
#include "profile/language/language.h"
#include "profile/table.h"
#include "profile/verdict/sample_selection.h"
#include "profile/wait_sites.h"
#include "runtime/runtime.h"
#include "view/cells.h"
#include "view/text/critical_path_text.h"
#include "view/waits/waits_text.h"

#include <inttypes.h>

enum {
    FUNCTION_ROWS = 8,
    LINE_ROWS = 5,
    WAIT_ROWS = 7, /* with their heading, they take the place of half of the other two */
    PATH_ROWS = 6,
    SHARE_WIDTH = 8,
    WIDEST_MODULE = 22,
    WIDEST_PLACE = 28,
    NARROWEST_NAME = 12,
    LEAST_SHARE = 400 /* a row is shown from one part in so many */
};

struct summary_writer {
    struct out *out;
    const struct profile *profile;
    uint32_t event;
    size_t columns;
    bool colour;
    size_t function_rows, line_rows;
};

static void put_share(const struct summary_writer *summary, uint64_t weight)
{
    double percent = percent_of(weight, summary->profile->events.items[summary->event].weight);
    percent_write(summary->out, percent, SHARE_WIDTH - 1, 1, summary->colour);
}

/* A cell of `width` columns, which ends in dots if the text is cut. The last one ends the line. */
static void put_cell(struct out *out, const char *text, size_t width, bool last)
{
    size_t needed = text_width(text);
    out_repeat(out, ' ', needed || !last ? 2 : 0);
    if (needed > width && width > 2)
        out_text_shortened(out, text, width);
    else
        out_text_fitted(out, text, last ? MIN(needed, width) : width);
    out_repeat(out, '\n', last);
}

static size_t room_after(const struct summary_writer *summary, size_t used)
{
    return MAX(summary->columns, used + NARROWEST_NAME) - used;
}

/* The rows with the most self cost, as values. */
static size_t hottest_rows(const struct profile_table *table, struct keyed **rows)
{
    size_t count = 0;
    *rows = NEW_ARRAY(struct keyed, table->rows.count);
    VEC_FOREACH (row, &table->rows) {
        if (row->costs->self > table->totals->self / LEAST_SHARE)
            (*rows)[count++] =
                (struct keyed){~row->costs->self, (uint64_t)(row - table->rows.items)};
    }
    sort_keyed(*rows, count);
    return count;
}

/* With the native function under an interpreted one, where that is the cost. */
static const char *row_name(const struct summary_writer *summary, const struct table_row *row,
                            struct arena *arena)
{
    const struct code_function *function = row->subject.function;
    struct native_cost native = {0};
    if (binary_traits(function->binary)->is_source)
        native = profile_native_cost(summary->profile, summary->event, function);
    if (!native.function)
        return function_name(function);
    return arena_printf(arena, "%s (%.0f%% in %s)", function_name(function),
                        percent_of(native.weight, row->costs->self),
                        function_lacks_name(native.function) ? binary_name(native.function->binary)
                                                             : function_name(native.function));
}

static void put_functions(const struct summary_writer *summary)
{
    AUTO_PTR(table_destroy)
    struct profile_table *table =
        table_create_by_keys(summary->profile, "sym,dso", summary->event, true);
    AUTO_FREE struct keyed *rows = NULL;
    size_t count = hottest_rows(table, &rows), names = strlen("Function"),
           modules = strlen("Module");
    count = MIN(count, summary->function_rows);
    AUTO(arena_deinit) struct arena arena = {0};
    const char *texts[FUNCTION_ROWS];
    for (size_t i = 0; i < count; i++) {
        const struct code_function *function = table->rows.items[rows[i].value].subject.function;
        texts[i] = row_name(summary, &table->rows.items[rows[i].value], &arena);
        names = MAX(names, text_width(texts[i]));
        modules = MAX(modules, text_width(function_binary_name(function)));
    }
    modules = MIN(modules, WIDEST_MODULE);
    names = MIN(names, room_after(summary, 2 * SHARE_WIDTH + 4 + modules));

    out_printf(summary->out, "\n%*s%*s", SHARE_WIDTH, "Self", SHARE_WIDTH, "Total");
    put_cell(summary->out, "Function", names, false);
    put_cell(summary->out, "Module", modules, true);
    for (size_t i = 0; i < count; i++) {
        const struct table_row *row = &table->rows.items[rows[i].value];
        const struct code_function *function = row->subject.function;
        put_share(summary, row->costs->self);
        put_share(summary, row->costs->children);
        const char *module = function->binary ? binary_name(function->binary) : "";
        put_cell(summary->out, texts[i], names, !*module);
        if (*module)
            put_cell(summary->out, module, modules, true);
    }
}

/* If most of the time in user code has no line, says why for the hottest of that. */
static void put_lack_of_lines(const struct summary_writer *summary,
                              const struct profile_table *table)
{
    struct binary *hottest = NULL;
    uint64_t with_lines = 0, without = 0;
    VEC_FOREACH (row, &table->rows) {
        const struct code_location *leaf = row->subject.key->leaf;
        if (!leaf->binary || leaf->level != LEVEL_USER)
            continue;
        bool has_line = location_frames(summary->profile->locations, leaf)->frames->file;
        *(has_line ? &with_lines : &without) += row->costs->self;
        hottest = hottest || has_line ? hottest : leaf->binary;
    }
    if (without > with_lines && without > table->totals->self / LEAST_SHARE)
        out_textf(summary->out, "\nThe hot code in %s has no line information: %s.\n",
                  binary_name(hottest), binary_remedies(hottest)->lines);
}

static void put_lines(const struct summary_writer *summary)
{
    const struct profile *profile = summary->profile;
    AUTO_PTR(table_destroy)
    struct profile_table *table = table_create_by_keys(profile, "srcline", summary->event, false);
    AUTO_PTR(source_files_destroy)
    struct source_files *sources = source_files_create(&(struct source_options){0});
    const struct table_row *rows[LINE_ROWS];
    size_t count = 0, places = strlen("Line");
    if (!profile_offers_frames(profile, FRAMES_ALL) || profile->system.frames != FRAMES_SOURCE)
        put_lack_of_lines(summary, table);
    VEC_FOREACH (row, &table->rows) {
        if (count == summary->line_rows || row->costs->self <= table->totals->self / LEAST_SHARE)
            break;
        const struct code_frame *frame =
            location_frames(profile->locations, row->subject.key->leaf)->frames;
        if (frame->file && (frame->line || !binary_traits(frame->function->binary)->is_source)) {
            rows[count++] = row;
            places = MAX(places, text_width(table_text(table, row, 0)));
        }
    }
    if (!count)
        return;
    places = MIN(places, WIDEST_PLACE);
    out_printf(summary->out, "\n%*s  Line\n", SHARE_WIDTH, "Self");
    for (size_t i = 0; i < count; i++) {
        const struct code_frame *frame =
            location_frames(profile->locations, rows[i]->subject.key->leaf)->frames;
        AUTO(out_deinit) struct out text = {0};
        if (!source_file_write_line(source_files_get(sources, frame->file), frame->line, &text))
            out_printf(&text, "in %s", function_name(frame->function));
        out_peek(&text);
        put_share(summary, rows[i]->costs->self);
        put_cell(summary->out, table_text(table, rows[i], 0), places, false);
        put_cell(summary->out, text_trim(text.data), room_after(summary, SHARE_WIDTH + 4 + places),
                 true);
    }
    for (const struct runtime *const *runtime = all_runtimes; *runtime; runtime++)
        if ((*runtime)->line_caveat &&
            function_table_has_runtime(catalog_functions(profile->system.catalog),
                                       (*runtime)->name))
            out_printf(summary->out, "\n%s\n", (*runtime)->line_caveat);
}

static void put_critical_path(const struct summary_writer *summary)
{
    AUTO(critical_path_deinit) struct critical_path path;
    critical_path_init(&path, summary->profile, summary->event);
    if (!critical_path_is_telling(&path))
        return;
    out_char(summary->out, '\n');
    critical_path_write(summary->out, &path, PATH_ROWS, summary->columns);
}

void profile_summary_write(struct out *out, const struct profile *profile, uint32_t event,
                           size_t columns, bool colour)
{
    const struct profile_event *about = &profile->events.items[event];
    AUTO_FREE char *title = sample_selection_title(profile, event);
    out_textf(out, "%" PRIu64 " samples of %s", about->samples, title);
    if (about->in_nanoseconds)
        out_printf(out, ": %.2f s", (double)about->weight / NS_PER_S);
    else
        out_printf(out, ": %" PRIu64 " events", about->weight);
    out_printf(out, " over %.2f s\n",
               (double)(profile->last_time - profile->first_time) / NS_PER_S);
    if (!about->samples)
        return;
    struct summary_writer summary = {.out = out,
                                     .profile = profile,
                                     .event = event,
                                     .columns = columns,
                                     .colour = colour,
                                     .function_rows = FUNCTION_ROWS,
                                     .line_rows = LINE_ROWS};
    if (about->waits) {
        AUTO(wait_list_deinit) struct wait_list waits;
        wait_list_init(&waits, profile, event);
        out_char(out, '\n');
        waits_text_write(out, &waits, about->weight, WAIT_ROWS, columns, colour);
        summary.function_rows /= 2;
        summary.line_rows /= 2;
    }
    put_functions(&summary);
    put_lines(&summary);
    if (profile->processes)
        put_critical_path(&summary);
}
