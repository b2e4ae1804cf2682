#include "view/text/annotate_json.h"

static void write_string(struct out *out, const char *key, const char *text)
{
    out_string(out, key);
    out_json_string(out, text);
}

/* As text, since a double cannot hold a kernel address. */
static void write_address(struct out *out, const char *key, uint64_t address)
{
    out_string(out, key);
    out_string(out, "\"0x");
    out_hex(out, address, 0);
    out_char(out, '"');
}

static void write_cost(struct out *out, struct annotate_cost cost)
{
    out_string(out, "\"samples\":");
    out_unsigned(out, cost.samples, 0);
    out_string(out, ",\"period\":");
    out_unsigned(out, cost.weight, 0);
}

static void write_costs(struct out *out, const struct annotate_columns *columns,
                        const struct hot_symbol *symbol, const struct annotate_cost *costs)
{
    out_string(out, ",\"costs\":[");
    VEC_FOREACH (event, &columns->events) {
        double percent = annotate_percent(columns, symbol, costs, *event);
        out_string(out, event == columns->events.items ? "{" : ",{");
        write_cost(out, costs ? costs[*event] : (struct annotate_cost){0});
        if (percent > 0)
            out_printf(out, ",\"percent\":%.6g}", percent);
        else
            out_string(out, ",\"percent\":0}");
    }
    out_string(out, "],\"ratios\":[");
    VEC_FOREACH (ratio, &columns->ratios) {
        out_string(out, ratio == columns->ratios.items ? "" : ",");
        ratio_write_json(out, annotate_ratio(ratio, costs));
    }
    out_char(out, ']');
}

static void write_place(struct out *out, const struct source_file *file, unsigned line,
                        const char *inlined)
{
    write_string(out, "\"file\":", file ? file->path : NULL);
    out_string(out, ",\"line\":");
    out_unsigned(out, line, 0);
    write_string(out, ",\"inlined\":", inlined);
}

static void write_lines(struct out *out, const struct annotate_columns *columns,
                        const struct annotation *annotation, const annotated_line_vec *lines)
{
    AUTO(out_deinit) struct out text = {0};
    VEC_FOREACH (line, lines) {
        out_string(out, line == lines->items ? "\n{" : ",\n{");
        write_place(out, line->file, line->line, line->inlined);
        text.length = 0;
        bool present =
            !columns->style->no_source && source_file_write_line(line->file, line->line, &text);
        write_string(out, ",\"text\":", present ? out_peek(&text) : NULL);
        write_costs(out, columns, annotation->symbol, line->costs);
        out_char(out, '}');
    }
}

static void write_instructions(struct out *out, const struct annotate_columns *columns,
                               const struct annotation *annotation)
{
    static const char *const kinds[] = {
        [INSTRUCTION_OTHER] = "other",   [INSTRUCTION_CALL] = "call",
        [INSTRUCTION_JUMP] = "jump",     [INSTRUCTION_BRANCH] = "branch",
        [INSTRUCTION_RETURN] = "return", [INSTRUCTION_NOP] = "nop",
        [INSTRUCTION_TRAP] = "trap",     [INSTRUCTION_INVALID] = "invalid"};
    AUTO(out_deinit) struct out text = {0};
    VEC_FOREACH (instruction, &annotation->instructions) {
        const struct instruction *decoded = &instruction->decoded;
        write_address(out,
                      instruction == annotation->instructions.items ? "\n{\"address\":"
                                                                    : ",\n{\"address\":",
                      decoded->address);
        out_string(out, ",\"bytes\":\"");
        for (const uint8_t *byte = instruction->bytes; byte < instruction->bytes + decoded->length;
             byte++) {
            out_hex(out, *byte >> 4, 0);
            out_hex(out, *byte & 15, 0);
        }
        text.length = 0;
        annotation_write_instruction(&text, annotation, instruction);
        write_string(out, "\",\"text\":", out_peek(&text));
        write_string(out, ",\"kind\":", kinds[decoded->kind]);
        if (decoded->target_kind != TARGET_NONE || instruction->is_relocated) {
            write_address(
                out, ",\"target\":{\"address\":", instruction->is_relocated ? 0 : decoded->target);
            write_string(out, ",\"name\":", instruction->target_name);
            out_string(out, ",\"offset\":");
            out_unsigned(out, instruction->target_offset, 0);
            out_string(out, instruction->jumps_to == NO_INSTRUCTION ? ",\"local\":false}"
                                                                    : ",\"local\":true}");
        }
        out_char(out, ',');
        write_place(out, instruction->file, instruction->line, instruction->inlined);
        write_costs(out, columns, annotation->symbol, instruction->costs);
        out_char(out, '}');
    }
}

void annotate_write_json_start(struct out *out, const struct annotate_columns *columns)
{
    write_string(
        out, "{\"version\":1,\"percent_type\":", percent_type_name(columns->style->percent_type));
    out_string(out, ",\"events\":[");
    VEC_FOREACH (event, &columns->events) {
        write_string(out, event == columns->events.items ? "{\"name\":" : ",{\"name\":",
                     columns->profile->events.items[*event].name);
        out_char(out, ',');
        write_cost(out, columns->totals[*event]);
        out_char(out, '}');
    }
    out_string(out, "],\"ratios\":[");
    VEC_FOREACH (ratio, &columns->ratios)
        write_string(out, ratio == columns->ratios.items ? "" : ",", ratio->name);
    out_string(out, "],\"symbols\":[");
}

void annotate_write_json(struct out *out, const struct annotate_columns *columns,
                         const struct annotation *annotation)
{
    static const char *const states[] = {
        [SOURCE_PRESENT] = "present", [SOURCE_MISSING] = "missing", [SOURCE_NEWER] = "newer"};
    const struct code_function *function = annotation->symbol->function;
    AUTO_VEC source_file_vec files = {0};
    listing_files(annotation, &files);
    write_string(out, "\n{\"name\":", function_name(function));
    write_string(out, ",\"dso\":", binary_name(function->binary));
    write_string(out, ",\"path\":", binary_path(function->binary));
    write_address(out, ",\"address\":", annotation->instructions.items[0].decoded.address);
    write_costs(out, columns, annotation->symbol, annotation->symbol->costs);
    out_string(out, ",\"files\":[");
    VEC_FOREACH (file, &files) {
        write_string(out, file == files.items ? "{\"file\":" : ",{\"file\":", (*file)->path);
        write_string(out, ",\"state\":", states[source_file_state(*file, annotation->built)]);
        out_char(out, '}');
    }
    out_string(out, "],\"summary\":[");
    write_lines(out, columns, annotation, &annotation->summary);
    out_string(out, "],\"source\":[");
    write_lines(out, columns, annotation, &annotation->source);
    out_string(out, "],\"instructions\":[");
    write_instructions(out, columns, annotation);
    out_string(out, "]}");
}
