#include "view/trace/trace_view.h"

#include "base/text.h"
#include "view/cells.h"

void out_milliseconds(struct out *out, uint64_t ns, int width)
{
    time_write(out, ns, NS_PER_MS, 3, MAX(width - 4, 0));
}

static void print_syscall(struct out *out, const struct hit *hit)
{
    size_t arguments = hit->type->fields.count - 2;
    const struct value *result = &hit->values[arguments], *error = result + 1;
    out_char(out, '(');
    for (size_t i = 0; i < arguments; i++) {
        if (hit->values[i].kind == VALUE_ABSENT) { /* its start was not seen */
            out_string(out, "...");
            break;
        }
        out_string(out, i ? ", " : "");
        out_string(out, hit->type->fields.items[i].name);
        out_string(out, ": ");
        out_value(out, &hit->values[i], true);
        if (hit->descriptor_paths && hit->descriptor_paths[i]) {
            out_char(out, '<');
            out_text(out, hit->descriptor_paths[i]);
            out_char(out, '>');
        }
    }
    out_string(out, ") = ");
    if (error->kind == VALUE_ABSENT) {
        out_value(out, result, false);
        return;
    }
    const char *meaning = strerrordesc_np((int)-value_number(result));
    out_printf(out, "-1 %s (%s)", error->text, meaning ? meaning : "Interrupted, to be restarted");
}

static void print_fields(struct out *out, const struct hit *hit)
{
    out_string(out, hit->type->fields.count ? ":" : "");
    for (size_t i = 0; i < hit->type->fields.count; i++) {
        out_char(out, ' ');
        out_text(out, hit->type->fields.items[i].name);
        out_char(out, '=');
        out_value(out, &hit->values[i], true);
    }
}

static void print_fault(struct out *out, const struct value *values)
{
    bool is_mapped = values[FAULT_MAPPING].kind != VALUE_ABSENT;
    out_string(out, " [");
    out_text(out, values[FAULT_CODE].text);
    out_string(out, "] => ");
    if (is_mapped) {
        out_text(out, values[FAULT_MAPPING].text);
        out_char(out, '@');
    }
    out_value(out, &values[is_mapped ? FAULT_OFFSET : FAULT_ADDRESS], false);
    const char *kind = values[FAULT_IS_EXECUTABLE].number ? " (x" : " (d";
    out_string(out, is_mapped ? kind : " (?");
    out_string(out, (int64_t)values[FAULT_ADDRESS].number < 0 ? "k)" : ".)");
}

static void print_frame(struct out *out, const struct code_frame *frame)
{
    const struct code_function *function = frame->function;
    out_text(out, function_name(function));
    if (function->kind == FUNCTION_LABEL)
        return;
    out_string(out, " (");
    out_text(out, function->kind == FUNCTION_INLINED ? "inlined" : function_binary_name(function));
    out_char(out, ')');
    if (frame->file) {
        out_char(out, ' ');
        out_text(out, path_basename(frame->file));
        out_char(out, ':');
        out_unsigned(out, frame->line, 0);
    }
}

static void print_stack(struct query *query, const location_vec *places)
{
    VEC_FOREACH (place, places) {
        const struct frame_list *list = location_frames(query->reader.locations, *place);
        for (size_t i = 0; i < list->count; i++) {
            out_repeat(&query->out, ' ', 16);
            print_frame(&query->out, &list->frames[i]);
            out_char(&query->out, '\n');
        }
    }
}

static void print_hit(struct query *query, const struct hit *hit)
{
    struct out *out = &query->out;
    out_milliseconds(out, hit->time - MIN(hit->time, query->start_time), 10);
    if (hit->duration != NO_DURATION) {
        out_string(out, " (");
        out_milliseconds(out, hit->duration, 6);
        out_string(out, " ms):");
    } else if (hit->type->shape == HIT_SYSCALL) {
        out_string(out, " (         ):");
    }
    out_char(out, ' ');
    if (!query->options->hides_comm) {
        out_text(out, key_read_common(&query->reader, KEY_COMM, hit).text);
        out_char(out, '/');
    }
    out_signed(out, hit->task.tid, 0);
    out_char(out, ' ');
    out_text(out, hit->type->name);
    if (hit->type->is_fault)
        print_fault(out, hit->values);
    else
        (hit->type->shape == HIT_SYSCALL ? print_syscall : print_fields)(out, hit);
    if (hit->type->shape == HIT_SAMPLE && !hit->type->is_fault && !query->has_stacks) {
        out_string(out, " in ");
        print_frame(out, &(struct code_frame){.function = location_function(
                                                  query->reader.locations, hit->places->items[0])});
    }
    out_char(out, '\n');
    if (query->has_stacks)
        print_stack(query, hit->places);
}

const struct query_view trace_text_view = {print_hit, trace_text_summary};
