#include "view/sched/latency_text.h"

#include "view/cells.h"

#include <inttypes.h>

enum {
    TASK_WIDTH = 22,
    HEADING_RULE = 139,
    TOTAL_RULE = 113,
    LAST_RULE = 51,
};

static void put_rule(struct out *out, int width)
{
    out_char(out, ' ');
    out_repeat(out, '-', width);
    out_char(out, '\n');
}

static double milliseconds(uint64_t ns)
{
    return (double)ns / NS_PER_MS;
}

static void put_row(struct out *out, const struct delay_row *row)
{
    AUTO_FREE char *task = row->thread_count > 1
                               ? xasprintf("%s:(%u)", row->comm, row->thread_count)
                               : xasprintf("%s:%d", row->comm, row->tid);
    out_string(out, "  ");
    out_text_padded(out, task, -TASK_WIDTH);
    out_printf(out, "|%11.3f ms |%9" PRIu64 " | avg:%8.3f ms | max:%8.3f ms | max start: ",
               milliseconds(row->runtime), row->count, milliseconds(row->total / row->count),
               milliseconds(row->longest));
    time_write(out, row->longest_start, NS_PER_S, 6, 5);
    out_string(out, " s | max end: ");
    time_write(out, row->longest_start + row->longest, NS_PER_S, 6, 5);
    out_string(out, " s\n");
}

void latency_text_write(struct out *out, const delay_row_vec *rows)
{
    out_char(out, '\n');
    put_rule(out, HEADING_RULE);
    out_string(out, "  Task                  |   Runtime ms  |  Count   | Avg delay ms    | Max "
                    "delay ms    | Max delay start           | Max delay end          |\n");
    put_rule(out, HEADING_RULE);
    uint64_t runtime = 0, count = 0;
    VEC_FOREACH (row, rows) {
        put_row(out, row);
        runtime += row->runtime;
        count += row->count;
    }
    put_rule(out, TOTAL_RULE);
    out_printf(out, "  %-*s|%11.3f ms |%9" PRIu64 " |\n", TASK_WIDTH,
               "TOTAL:", milliseconds(runtime), count);
    put_rule(out, LAST_RULE);
    out_char(out, '\n');
}
