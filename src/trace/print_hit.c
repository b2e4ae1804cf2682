#include "trace/print.h"

#include "base/clock.h"
#include "base/text.h"

void out_milliseconds(struct out *out, uint64_t ns, int width)
{
    out_unsigned(out, ns / NS_PER_MS, MAX(width - 4, 0));
    out_char(out, '.');
    out_zero_padded(out, ns % NS_PER_MS / NS_PER_US, 3);
}

static struct value read_common(const struct hit_printer *printer, enum key_kind kind,
                                const struct hit *hit)
{
    return key_read(printer->reader, &(struct query_key){.kind = kind}, hit);
}

static void print_json_member(const struct hit_printer *printer, const char *name,
                              enum key_kind kind, const struct hit *hit)
{
    struct value value = read_common(printer, kind, hit);
    out_string(printer->out, name);
    out_json_value(printer->out, &value);
}

static void print_json(const struct hit_printer *printer, const struct hit *hit)
{
    struct out *out = printer->out;
    out_string(out, "{\"time\": ");
    out_unsigned(out, hit->time, 0);
    print_json_member(printer, ", \"event\": ", KEY_EVENT, hit);
    print_json_member(printer, ", \"comm\": ", KEY_COMM, hit);
    print_json_member(printer, ", \"pid\": ", KEY_PID, hit);
    print_json_member(printer, ", \"tid\": ", KEY_TID, hit);
    print_json_member(printer, ", \"cpu\": ", KEY_CPU, hit);
    if (hit->type->shape >= HIT_CALL)
        print_json_member(printer, ", \"duration\": ", KEY_DURATION, hit);
    if (hit->type->shape == HIT_SAMPLE) {
        print_json_member(printer, ", \"sym\": ", KEY_SYM, hit);
        print_json_member(printer, ", \"dso\": ", KEY_DSO, hit);
    }
    for (size_t i = 0; i < hit->type->fields.count; i++) {
        out_string(out, ", ");
        out_json_field_name(out, hit->type->fields.items[i].name, false);
        out_json_value(out, &hit->values[i]);
    }
    if (printer->stacks)
        print_json_member(printer, ", \"stack\": ", KEY_STACK, hit);
    out_string(out, "}\n");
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

static void print_stack(const struct hit_printer *printer, const location_vec *places)
{
    VEC_FOREACH (place, places) {
        const struct frame_list *list = location_frames(printer->reader->locations, *place);
        for (size_t i = 0; i < list->count; i++) {
            out_repeat(printer->out, ' ', 16);
            print_frame(printer->out, &list->frames[i]);
            out_char(printer->out, '\n');
        }
    }
}

static void print_text(const struct hit_printer *printer, const struct hit *hit)
{
    struct out *out = printer->out;
    out_milliseconds(out, hit->time - MIN(hit->time, printer->start_time), 10);
    if (hit->duration != NO_DURATION) {
        out_string(out, " (");
        out_milliseconds(out, hit->duration, 6);
        out_string(out, " ms):");
    } else if (hit->type->shape == HIT_SYSCALL) {
        out_string(out, " (         ):");
    }
    out_char(out, ' ');
    out_text(out, read_common(printer, KEY_COMM, hit).text);
    out_char(out, '/');
    out_signed(out, hit->task.tid, 0);
    out_char(out, ' ');
    out_text(out, hit->type->name);
    (hit->type->shape == HIT_SYSCALL ? print_syscall : print_fields)(out, hit);
    if (hit->type->shape == HIT_SAMPLE && !printer->stacks) {
        out_string(out, " in ");
        print_frame(out,
                    &(struct code_frame){.function = location_function(printer->reader->locations,
                                                                       hit->places->items[0])});
    }
    out_char(out, '\n');
    if (printer->stacks)
        print_stack(printer, hit->places);
}

void print_hit(const struct hit_printer *printer, const struct hit *hit)
{
    (printer->json ? print_json : print_text)(printer, hit);
}
