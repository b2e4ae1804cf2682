#include "view/text/critical_path_text.h"

#include "base/clock.h"
#include "base/sort.h"
#include "view/process_label.h"

enum {
    FIGURE_WIDTH = 8,
    FIGURES_WIDTH = 3 * FIGURE_WIDTH + 2,
    NARROWEST_LABEL = 12,
    LEAST_SHARE = 100 /* of a shortened table, a step has a row from one part in so many */
};

static void put_seconds(struct out *out, uint64_t ns)
{
    out_printf(out, "%*.2f s", FIGURE_WIDTH - 2, (double)ns / NS_PER_S);
}

static void put_figures(struct out *out, const struct critical_path *path,
                        const struct path_step *step)
{
    put_seconds(out, step->elapsed);
    if (path->knows_running)
        put_seconds(out, step->running);
    else
        out_printf(out, "%*s", FIGURE_WIDTH, "?");
    out_repeat(out, ' ', 2);
}

static void put_step(struct out *out, const struct critical_path *path,
                     const struct path_step *step, size_t columns)
{
    put_seconds(out, step->start);
    put_figures(out, path, step);
    size_t room =
        columns ? MAX(columns, FIGURES_WIDTH + NARROWEST_LABEL) - FIGURES_WIDTH : SIZE_MAX;
    AUTO(out_deinit) struct out label = {0};
    process_write_label(&label, &step->process->program, room);
    if (text_width(out_peek(&label)) > room)
        out_text_shortened(out, label.data, room);
    else
        out_text(out, label.data);
    out_char(out, '\n');
}

static bool *choose_steps(const struct critical_path *path, size_t most_rows)
{
    size_t count = path->steps.count;
    bool *chosen = NEW_ARRAY(bool, count);
    AUTO_FREE struct keyed *longest = NEW_ARRAY(struct keyed, count);
    for (size_t i = 0; i < count; i++)
        longest[i] = (struct keyed){~path->steps.items[i].elapsed, i};
    sort_keyed(longest, count);
    for (size_t i = 0; i < MIN(count, most_rows); i++)
        chosen[longest[i].value] =
            count <= most_rows || ~longest[i].key >= path->elapsed / LEAST_SHARE;
    return chosen;
}

void critical_path_write(struct out *out, const struct critical_path *path, size_t most_rows,
                         size_t columns)
{
    out_printf(out, "%*s%*s%*s  Critical path: %.2f s, through %zu of %zu processes\n",
               FIGURE_WIDTH, "Start", FIGURE_WIDTH, "Elapsed", FIGURE_WIDTH, "CPU",
               (double)path->elapsed / NS_PER_S, path->steps.count, path->process_count);
    AUTO_FREE bool *chosen = choose_steps(path, most_rows);
    struct path_step rest = {0};
    size_t others = 0;
    VEC_FOREACH (step, &path->steps) {
        if (chosen[step - path->steps.items]) {
            put_step(out, path, step, columns);
        } else {
            rest.elapsed += step->elapsed;
            rest.running += step->running;
            others++;
        }
    }
    if (!others)
        return;
    out_repeat(out, ' ', FIGURE_WIDTH);
    put_figures(out, path, &rest);
    out_printf(out, "%zu more; see 'sonde report --critical-path'\n", others);
}
