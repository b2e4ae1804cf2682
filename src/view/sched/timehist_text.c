#include "view/sched/timehist_text.h"

#include "view/sched/digits.h"

#include <inttypes.h>

enum {
    PRIORITY_WIDTH = 8,
    TIME_COLUMNS_WIDTH = 34,
};

/* A thread's name as it is printed, which is worked out once for each name that it has. */
struct task_label {
    uint32_t name_version;
    size_t size, padded_size;
    const char *text;
};

struct timehist_printer {
    struct out *out;
    const struct timehist_style *style;
    int cpu_columns;               /* one more than there are CPUs, as in perf */
    VEC(struct task_label) labels; /* by thread */
    struct arena arena;
};

char *timehist_task_label(const struct task *task)
{
    if (!task->tid)
        return xstrdup(task->comm);
    if (task->pid == task->tid || task->pid < 0)
        return xasprintf("%s[%d]", task->comm, task->tid);
    return xasprintf("%s[%d/%d]", task->comm, task->tid, task->pid);
}

void timehist_put_stack(struct out *out, struct timehist_stack stack)
{
    for (size_t i = 0; i < stack.count; i++) {
        const struct code_function *function = stack.functions[i];
        out_string(out, i ? " <- " : "");
        out_text(out, function->kind == FUNCTION_UNNAMED ? "[unknown]" : function_name(function));
    }
}

static const struct task_label *label_of(struct timehist_printer *printer,
                                         const struct sched_thread *thread)
{
    struct task_label *label = SCHED_ITEM(&printer->labels, thread->index);
    if (LIKELY(label->name_version == thread->name_version))
        return label;
    AUTO_FREE char *plain = timehist_task_label(&thread->task);
    AUTO(out_deinit) struct out escaped = {0};
    out_text(&escaped, plain);
    label->size = escaped.length;
    out_repeat(&escaped, ' ', TIMEHIST_TASK_WIDTH - (ptrdiff_t)text_width(plain));
    label->padded_size = escaped.length;
    label->text = arena_copy(&printer->arena, escaped.data, escaped.length);
    label->name_version = thread->name_version;
    return label;
}

static void put_start(struct timehist_printer *printer, uint64_t time, int32_t cpu, char mark,
                      const struct task_label *label)
{
    struct out *out = printer->out;
    char *to = seconds_put(out_reserve(out, 2 * (size_t)DIGITS_ROOM), time, 8);
    to = mempcpy(to, " [", 2);
    to = digits_put(to, digits_text((uint64_t)cpu, 4) >> 32, 4);
    digits_commit(out, mempcpy(to, "]  ", 3));
    if (printer->style->cpu_visual) {
        out_repeat(out, ' ', cpu);
        out_char(out, mark);
        out_repeat(out, ' ', printer->cpu_columns - cpu + 1);
    }
    /* A copy of a constant size needs no call. */
    if (LIKELY(label->padded_size == TIMEHIST_TASK_WIDTH))
        out_bytes(out, label->text, TIMEHIST_TASK_WIDTH);
    else
        out_bytes(out, label->text, label->padded_size);
}

static void put_remarks(struct timehist_printer *printer, const struct timehist_turn *turn)
{
    struct out *out = printer->out;
    const struct sched_departure *departure = turn->departure;
    bool shows_next = printer->style->next && departure->next;
    size_t width = 0;
    if (shows_next) {
        AUTO_FREE char *next =
            xasprintf("next: %s[%d]", departure->next_comm, departure->next->task.tid);
        out_string(out, "  ");
        out_text(out, next);
        width = text_width(next);
    }
    if (!turn->stack.count)
        return;
    if (shows_next)
        out_repeat(out, ' ', TIMEHIST_TASK_WIDTH - (ptrdiff_t)width);
    else if (printer->style->wakeups)
        out_repeat(out, ' ', TIMEHIST_TASK_WIDTH + 2);
    out_string(out, "    ");
    timehist_put_stack(out, turn->stack);
}

static void put_turn(void *context, const struct timehist_turn *turn)
{
    static const struct task_label idle = {.padded_size = TIMEHIST_TASK_WIDTH,
                                           .text = "<idle>                        "};
    struct timehist_printer *printer = context;
    struct out *out = printer->out;
    const struct timehist_style *style = printer->style;
    const struct sched_thread *thread = turn->departure->thread;
    bool is_idle = !thread->task.tid;
    put_start(printer, turn->end, turn->departure->cpu, is_idle ? 'i' : 's',
              is_idle ? &idle : label_of(printer, thread));
    if (style->priority) {
        out_string(out, "  ");
        out_signed(out, thread->priority, -PRIORITY_WIDTH);
    }
    char *to = milliseconds_put(out_reserve(out, 4 * (size_t)DIGITS_ROOM), thread->turn.wait);
    to = milliseconds_put(to, thread->turn.delay);
    to = milliseconds_put(to, turn->duration);
    digits_commit(out,
                  style->pre_migration ? milliseconds_put(to, thread->turn.pre_migration) : to);
    if (style->state) {
        out_string(out, "      ");
        out_char(out, (char)(is_idle ? 'I' : thread->state));
    }
    put_remarks(printer, turn);
    out_char(out, '\n');
}

static void put_action(struct timehist_printer *printer, const struct sched_action *action,
                       char mark, const char *verb)
{
    put_start(printer, action->time, action->cpu, mark, label_of(printer, action->by));
    out_repeat(printer->out, ' ', TIME_COLUMNS_WIDTH + 1);
    out_string(printer->out, verb);
    const struct task_label *label = label_of(printer, action->thread);
    out_bytes(printer->out, label->text, label->size);
}

static void put_wakeup(void *context, const struct sched_action *wakeup)
{
    struct timehist_printer *printer = context;
    put_action(printer, wakeup, ' ', "awakened: ");
    out_char(printer->out, '\n');
}

static void put_migration(void *context, const struct sched_action *migration)
{
    struct timehist_printer *printer = context;
    put_action(printer, migration, 'm', "migrated: ");
    out_printf(printer->out, " cpu %d => %d\n", migration->from, migration->to);
}

static void put_loss(void *context, uint64_t time, int32_t cpu, uint64_t count)
{
    struct timehist_printer *printer = context;
    time_write(printer->out, time, NS_PER_S, 6, 8);
    out_printf(printer->out, " lost %" PRIu64 " events on cpu %d\n", count, cpu);
}

static void put_heading(const struct timehist_printer *printer)
{
    const struct timehist_style *style = printer->style;
    const struct {
        bool shown;
        const char *lines[3];
    } columns[] = {
        {true,
         {"task name                     ", "[tid/pid]                     ",
          "------------------------------"}},
        {style->priority, {"prio    ", "        ", "--------"}},
        {true, {"wait time", "   (msec)", "---------"}},
        {true, {"sch delay", "   (msec)", "---------"}},
        {true, {" run time", "   (msec)", "---------"}},
        {style->pre_migration, {"pre-mig time", "   (msec)", "---------"}},
        {style->state, {"state", "", "-----"}},
    };
    const char *starts[] = {"           time    cpu", "                      ",
                            "--------------- ------"};
    struct out *out = printer->out;
    for (size_t line = 0; line < COUNT_OF(starts); line++) {
        out_string(out, starts[line]);
        out_string(out, style->cpu_visual ? "  " : "");
        for (int cpu = 0; style->cpu_visual && cpu < printer->cpu_columns; cpu++)
            out_char(out, (char[]){"0123456789abcdef"[cpu % 16], ' ', '-'}[line]);
        for (size_t i = 0; i < COUNT_OF(columns); i++)
            if (columns[i].shown)
                out_printf(out, "  %s", columns[i].lines[line]);
        out_trim_spaces(out);
        out_char(out, '\n');
    }
}

struct error *timehist_text_write(struct out *out, struct sched_tracker *tracker,
                                  const struct timehist_options *options,
                                  const struct timehist_style *style)
{
    struct timehist_printer printer = {
        .out = out, .style = style, .cpu_columns = (int)sched_tracker_cpu_count(tracker) + 1};
    struct timehist_view view = {0};
    if (!style->summary_only) {
        put_heading(&printer);
        view = (struct timehist_view){.context = &printer,
                                      .out = out,
                                      .wants_next_comm = style->next,
                                      .turn = put_turn,
                                      .wakeup = style->wakeups ? put_wakeup : NULL,
                                      .migration = style->migrations ? put_migration : NULL,
                                      .loss = put_loss};
    }
    AUTO(timehist_deinit) struct timehist timehist;
    struct error *error = timehist_run(&timehist, tracker, options, &view);
    if (!error && (style->summary_only || style->with_summary))
        timehist_summary_write(out, &timehist, style->state);
    VEC_FREE(&printer.labels);
    arena_deinit(&printer.arena);
    return error;
}
