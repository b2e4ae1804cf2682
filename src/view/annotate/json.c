#include "view/annotate/json.h"
#include "view/annotate/instruction.h"

/* As text, since a double cannot hold a kernel address. */
static void write_address(struct json *json, uint64_t address)
{
    struct out *out = json_item(json, "address");
    out_string(out, "\"0x");
    out_hex(out, address, 0);
    out_char(out, '"');
}

static void write_cost(struct json *json, struct annotate_cost cost)
{
    json_unsigned(json, "samples", cost.samples);
    json_unsigned(json, "period", cost.weight);
}

static void write_costs(struct json *json, const struct annotate_columns *columns,
                        const struct hot_symbol *symbol, const struct annotate_cost *costs)
{
    json_array(json, "costs");
    VEC_FOREACH (event, &columns->events) {
        double percent = annotate_percent(columns, symbol, costs, *event);
        json_object(json, NULL);
        write_cost(json, costs ? costs[*event] : (struct annotate_cost){0});
        if (percent > 0)
            json_printf(json, "percent", "%.6g", percent);
        else
            json_literal(json, "percent", "0");
        json_end(json);
    }
    json_end(json);
    json_array(json, "ratios");
    VEC_FOREACH (ratio, &columns->ratios)
        ratio_write_json(json_item(json, NULL), annotate_ratio(ratio, costs));
    json_end(json);
}

static void write_place(struct json *json, const struct source_file *file, unsigned line,
                        const char *inlined)
{
    json_string(json, "file", file ? file->path : NULL);
    json_unsigned(json, "line", line);
    json_string(json, "inlined", inlined);
}

static void write_lines(struct json *json, const char *key, const struct annotate_columns *columns,
                        const struct annotation *annotation, const annotated_line_vec *lines)
{
    AUTO(out_deinit) struct out text = {0};
    json_array(json, key);
    json_lines(json, "\n");
    VEC_FOREACH (line, lines) {
        json_object(json, NULL);
        write_place(json, line->file, line->line, line->inlined);
        text.length = 0;
        bool present =
            !columns->style->no_source && source_file_write_line(line->file, line->line, &text);
        json_string(json, "text", present ? out_peek(&text) : NULL);
        write_costs(json, columns, annotation->symbol, line->costs);
        json_end(json);
    }
    json_end(json);
}

static void write_instructions(struct json *json, const struct annotate_columns *columns,
                               const struct annotation *annotation)
{
    static const char *const kinds[] = {
        [INSTRUCTION_OTHER] = "other",   [INSTRUCTION_CALL] = "call",
        [INSTRUCTION_JUMP] = "jump",     [INSTRUCTION_BRANCH] = "branch",
        [INSTRUCTION_RETURN] = "return", [INSTRUCTION_NOP] = "nop",
        [INSTRUCTION_TRAP] = "trap",     [INSTRUCTION_INVALID] = "invalid"};
    AUTO(out_deinit) struct out text = {0};
    json_array(json, "instructions");
    json_lines(json, "\n");
    VEC_FOREACH (instruction, &annotation->instructions) {
        if (annotation->is_source)
            break;
        const struct instruction *decoded = &instruction->decoded;
        json_object(json, NULL);
        write_address(json, decoded->address);
        text.length = 0;
        for (unsigned i = 0; i < decoded->length; i++)
            byte_write(&text, instruction->bytes[i]);
        json_string(json, "bytes", out_peek(&text));
        text.length = 0;
        annotation_write_instruction(&text, annotation, instruction);
        json_string(json, "text", out_peek(&text));
        json_string(json, "kind", kinds[decoded->kind]);
        if (decoded->target_kind != TARGET_NONE || instruction->is_relocated) {
            json_object(json, "target");
            write_address(json, instruction->is_relocated ? 0 : decoded->target);
            json_string(json, "name", instruction->target_name);
            json_unsigned(json, "offset", instruction->target_offset);
            json_bool(json, "local", instruction->jumps_to != NO_INSTRUCTION);
            json_end(json);
        }
        write_place(json, instruction->file, instruction->line, instruction->inlined);
        write_costs(json, columns, annotation->symbol, instruction->costs);
        json_end(json);
    }
    json_end(json);
}

void annotate_json_start(struct json *json, const struct annotate_columns *columns)
{
    json_object(json, NULL);
    json_unsigned(json, "version", 1);
    json_string(json, "percent_type", percent_type_name(columns->style->percent_type));
    json_array(json, "events");
    VEC_FOREACH (event, &columns->events) {
        json_object(json, NULL);
        json_string(json, "name", columns->profile->events.items[*event].name);
        write_cost(json, columns->totals[*event]);
        json_end(json);
    }
    json_end(json);
    json_array(json, "ratios");
    VEC_FOREACH (ratio, &columns->ratios)
        json_string(json, NULL, ratio->name);
    json_end(json);
    json_array(json, "symbols");
    json_lines(json, "\n");
}

void annotate_write_json(struct out *out, const struct annotate_columns *columns,
                         const struct annotation *annotation)
{
    static const char *const states[] = {
        [SOURCE_PRESENT] = "present", [SOURCE_MISSING] = "missing", [SOURCE_NEWER] = "newer"};
    const struct code_function *function = annotation->symbol->function;
    AUTO_VEC source_file_vec files = {0};
    listing_files(annotation, &files);
    struct json json = {.out = out};
    json_object(&json, NULL);
    json_string(&json, "name", function_name(function));
    json_string(&json, "dso", binary_name(function->binary));
    json_string(&json, "path", binary_path(function->binary));
    write_address(&json, annotation->instructions.items[0].decoded.address);
    write_costs(&json, columns, annotation->symbol, annotation->symbol->costs);
    json_array(&json, "files");
    VEC_FOREACH (file, &files) {
        json_object(&json, NULL);
        json_string(&json, "file", (*file)->path);
        json_string(&json, "state", states[source_file_state(*file, annotation->built)]);
        json_end(&json);
    }
    json_end(&json);
    write_lines(&json, "summary", columns, annotation, &annotation->summary);
    write_lines(&json, "source", columns, annotation, &annotation->source);
    write_instructions(&json, columns, annotation);
    json_end(&json);
}
