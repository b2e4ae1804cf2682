/* A summary by stack as a flame graph. Its other keys are the lowest frames. */
#include "view/cells.h"
#include "view/export/flame_graph.h"
#include "view/trace/trace_view.h"

typedef VEC(struct flame_stack) flame_stack_vec;

static void read_frames(const struct summary_query *query, const struct summary_row *row,
                        struct arena *arena, struct flame_stack *stack)
{
    AUTO_VEC VEC(struct flame_frame) frames = {0};
    struct value callers = {0};
    const char *packed = row->keys;
    VEC_FOREACH (key, &query->keys) {
        struct value value = value_unpack(&packed);
        if (value.kind == VALUE_STACK) {
            callers = value;
            continue;
        }
        AUTO(out_deinit) struct out name = {0};
        out_value(&name, &value, false);
        const char *text = value.kind == VALUE_TEXT ? value.text : out_peek(&name);
        VEC_PUSH(&frames, (struct flame_frame){.name = arena_strdup(arena, *text ? text : "\"\"")});
    }
    for (size_t i = callers.number; i--;)
        VEC_PUSH(&frames, (struct flame_frame){function_name(callers.stack[i]), callers.stack[i]});
    stack->depth = frames.count;
    if (frames.count)
        stack->frames = arena_copy(arena, frames.items, frames.count * sizeof *frames.items);
}

static void read_stacks(const struct hit_summary *summary, struct arena *arena,
                        flame_stack_vec *stacks)
{
    size_t left_out = 0;
    uint64_t total = 0;
    VEC_FOREACH (row, &summary->rows) {
        wide_number weight = summary->query.sum.name ? row->sum : row->count;
        bool fits = weight >= 0 && weight <= UINT64_MAX - total;
        left_out += !fits;
        if (!fits || !weight)
            continue;
        struct flame_stack *stack = VEC_ADD(stacks);
        total += stack->weight = (uint64_t)weight;
        read_frames(&summary->query, row, arena, stack);
    }
    if (left_out)
        notice("%zu stacks are left out, since their sums are negative or beyond 64 bits",
               left_out);
}

static void write_folded(struct query *query, uint64_t lost, uint64_t time)
{
    AUTO(arena_deinit) struct arena arena = {0};
    AUTO_VEC flame_stack_vec stacks = {0};
    AUTO(out_deinit) struct out line = {0};
    read_stacks(&query->summary, &arena, &stacks);
    VEC_FOREACH (stack, &stacks) {
        line.length = 0;
        for (size_t i = 0; i < stack->depth; i++) {
            out_string(&line, i ? ";" : "");
            size_t start = line.length;
            out_text(&line, stack->frames[i].name);
            folded_name_escape(&line, start);
        }
        out_string(&query->out, line.length ? out_peek(&line) : "[unknown]");
        out_char(&query->out, ' ');
        out_unsigned(&query->out, stack->weight, 0);
        out_char(&query->out, '\n');
    }
}

static void write_picture(struct query *query, uint64_t lost, uint64_t time)
{
    AUTO(arena_deinit) struct arena arena = {0};
    AUTO_VEC flame_stack_vec stacks = {0};
    read_stacks(&query->summary, &arena, &stacks);
    const struct query_key *sum = &query->summary.query.sum;
    const char *unit = sum->name ? sum->name : "hits";
    flame_graph_write_stacks(&query->out,
                             sum->name ? arena_printf(&arena, "sum(%s)", sum->name) : "count",
                             sum->kind == KEY_DURATION ? "ns" : unit, stacks.items, stacks.count);
}

const struct query_view trace_folded_view = {.summary = write_folded};
const struct query_view trace_flame_graph_view = {.summary = write_picture};
