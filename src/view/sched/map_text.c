#include "view/sched/map_text.h"

#include "view/sched/digits.h"

#define CPU_COLOUR "\033[41m"
#define THREAD_COLOUR "\033[34m"
#define PLAIN "\033[m"

enum {
    LETTERS = 26,
    DIGITS = 10
};

struct map_thread {
    char tag[2];        /* "A0"; zeros until it is shown */
    uint32_t announced; /* the version of the name that was last printed with it */
    uint32_t judged;    /* the version that `is_chosen` holds for */
    bool is_chosen, is_marked;
};

struct map_cpu {
    char cell[2]; /* zeros if nothing was seen there */
    bool is_marked, shows_marked_thread;
    bool has_column;
};

struct map_printer {
    struct out *out;
    const struct map_style *style;
    const struct sched_tracker *tracker;
    VEC(struct map_thread) threads;
    VEC(struct map_cpu) cpus;
    int_vec columns;
    unsigned tags;
};

static bool has_chosen_name(const struct map_style *style, const char *comm)
{
    VEC_FOREACH (name, &style->names)
        if (style->fuzzy ? strstr(comm, *name) != NULL : text_equals(comm, *name))
            return true;
    return false;
}

static struct map_thread *look_up(struct map_printer *printer, const struct sched_thread *thread)
{
    const struct map_style *style = printer->style;
    /* The idle tasks are announced as one. */
    struct map_thread *shown =
        SCHED_ITEM(&printer->threads, thread->task.tid ? thread->index + 1 : 0);
    if (shown->judged != thread->name_version) {
        shown->judged = thread->name_version;
        shown->is_chosen =
            !style->names.count || (thread->task.tid && has_chosen_name(style, thread->task.comm));
        shown->is_marked = style->colour && numbers_contain(&style->marked_tids, thread->task.tid);
    }
    return shown;
}

static void give_tag(struct map_printer *printer, struct map_thread *shown, bool is_idle)
{
    if (is_idle) {
        memcpy(shown->tag, ". ", sizeof shown->tag);
    } else if (!shown->tag[0]) {
        shown->tag[0] = (char)('A' + printer->tags % LETTERS);
        shown->tag[1] = (char)('0' + printer->tags++ / LETTERS % DIGITS);
    }
}

static void set_cell(struct map_printer *printer, int32_t number, const char *cell, bool is_marked)
{
    struct map_cpu *cpu = SCHED_ITEM(&printer->cpus, number);
    if (!cpu->cell[0])
        cpu->is_marked =
            printer->style->colour && numbers_contain(&printer->style->marked_cpus, number);
    memcpy(cpu->cell, cell, sizeof cpu->cell);
    cpu->shows_marked_thread = is_marked;
}

/* Returns whether the CPU got a column out of its order. */
static bool add_column(struct map_printer *printer, int32_t number)
{
    if (!printer->style->compact) {
        while (printer->columns.count < printer->cpus.count)
            VEC_PUSH(&printer->columns, (int)printer->columns.count);
        return false;
    }
    if (printer->cpus.items[number].has_column)
        return false;
    printer->cpus.items[number].has_column = true;
    VEC_PUSH(&printer->columns, number);
    return true;
}

static void put_cell(struct out *out, const struct map_cpu *cpu, bool is_active)
{
    const char *colour = cpu->is_marked ? CPU_COLOUR : NULL;
    if (cpu->shows_marked_thread)
        colour = THREAD_COLOUR;
    if (colour)
        out_string(out, colour);
    char text[] = {is_active ? '*' : ' ', ' ', ' ', ' '};
    if (cpu->cell[0])
        memcpy(text + 1, cpu->cell, sizeof cpu->cell);
    out_bytes(out, text, sizeof text);
    if (colour)
        out_string(out, PLAIN);
}

/* `thread` is the one that now has the CPU, if it is shown. */
static void put_line(struct map_printer *printer, int32_t cpu, uint64_t time,
                     const struct sched_thread *thread)
{
    struct out *out = printer->out;
    if (printer->style->cpus.count && !numbers_contain(&printer->style->cpus, cpu))
        return;
    bool is_new_column = add_column(printer, cpu);
    out_string(out, "  ");
    VEC_FOREACH (column, &printer->columns)
        put_cell(out, &printer->cpus.items[*column], *column == cpu);
    out_string(out, "  ");
    digits_commit(out, seconds_put(out_reserve(out, DIGITS_ROOM), time, 5));
    out_string(out, " secs");
    struct map_thread *shown = thread ? look_up(printer, thread) : NULL;
    bool is_news = shown && (shown->announced != thread->name_version ||
                             (printer->style->always_names && thread->task.tid));
    if (is_news) {
        shown->announced = thread->name_version;
        out_printf(out, " %.2s => ", shown->tag);
        out_textf(out, "%s:%d", thread->task.comm, thread->task.tid);
    }
    if (is_new_column)
        out_printf(out, "%s (CPU %d)", is_news ? "" : " ", cpu);
    out_char(out, '\n');
}

static void take_arrival(void *context, const struct sched_arrival *arrival)
{
    struct map_printer *printer = context;
    const struct sched_thread *thread = arrival->thread;
    bool was_chosen = arrival->previous && look_up(printer, arrival->previous)->is_chosen;
    struct map_thread *shown = look_up(printer, thread);
    if (shown->is_chosen) {
        give_tag(printer, shown, !thread->task.tid);
        set_cell(printer, arrival->cpu, shown->tag, shown->is_marked);
        put_line(printer, arrival->cpu, thread->turn.start, thread);
        return;
    }
    if (was_chosen) {
        set_cell(printer, arrival->cpu, "- ", false);
        put_line(printer, arrival->cpu, thread->turn.start, NULL);
    }
    set_cell(printer, arrival->cpu, thread->task.tid ? "- " : ". ", false);
}

/* In a recording of a target, no arrival follows when the CPU goes to somebody else. */
static void take_departure(void *context, const struct sched_departure *departure)
{
    struct map_printer *printer = context;
    const struct sched_thread *next = departure->next;
    if (!printer->tracker->events.target_only || !look_up(printer, departure->thread)->is_chosen ||
        (next && next->is_followed && look_up(printer, next)->is_chosen))
        return;
    set_cell(printer, departure->cpu, "- ", false);
    put_line(printer, departure->cpu, departure->time, NULL);
}

struct error *map_text_write(struct out *out, struct sched_tracker *tracker,
                             const struct map_style *style)
{
    struct map_printer printer = {.out = out, .style = style, .tracker = tracker};
    struct error *error = sched_tracker_run(
        tracker,
        &(struct sched_observer){
            .context = &printer, .out = out, .arrival = take_arrival, .departure = take_departure});
    VEC_FREE(&printer.threads);
    VEC_FREE(&printer.cpus);
    VEC_FREE(&printer.columns);
    return error;
}
