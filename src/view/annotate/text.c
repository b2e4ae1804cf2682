#include "view/annotate/text.h"

#include "base/terminal.h"
#include "base/text.h"
#include "binary/remedies.h"
#include "view/annotate/instruction.h"

enum {
    RAW_BYTES_WIDTH = 24,
    LARGEST_GAP = 12 /* lines without code that --source-only still shows */
};

static void write_events(struct out *out, const struct annotate_columns *columns)
{
    bool group = columns->events.count > 1;
    const char *name =
        columns->profile->events.items[columns->events.items[0]].recorded->group_name;
    if (group)
        out_textf(out, "%s { ", name && !text_equals(name, "{anon_group}") ? name : "anon group");
    VEC_FOREACH (event, &columns->events)
        out_textf(out, "%s%s", event == columns->events.items ? "" : ", ",
                  columns->profile->events.items[*event].name);
    out_string(out, group ? " }" : "");
}

static struct annotate_cost total_of(const struct annotate_columns *columns,
                                     const struct annotation *annotation)
{
    struct annotate_cost total = {0};
    VEC_FOREACH (event, &columns->events)
        cost_add(&total, annotation->symbol->costs[*event]);
    return total;
}

static bool is_hot(const struct annotate_columns *columns, const struct annotation *annotation,
                   const struct annotate_cost *costs)
{
    return costs &&
           heat_of(annotate_highest_percent(columns, annotation->symbol, costs)) != HEAT_NONE;
}

static int compare_in_columns(const void *left, const void *right, void *context)
{
    const struct annotated_line *a = *(const void *const *)left, *b = *(const void *const *)right;
    VEC_FOREACH (event, &((const struct annotate_columns *)context)->events) {
        int order = costs_compare(a->costs + *event, b->costs + *event, 1);
        if (order)
            return order;
    }
    return COMPARE(a, b);
}

static void write_summary(struct out *out, const struct annotate_columns *columns,
                          const struct annotation *annotation)
{
    AUTO_VEC VEC(const struct annotated_line *) hot = {0};
    if (!columns->style->print_line)
        return;
    VEC_FOREACH (line, &annotation->summary)
        if (is_hot(columns, annotation, line->costs))
            VEC_PUSH(&hot, line);
    out_textf(out,
              "\nSorted summary for file %s\n----------------------------------------------\n\n",
              binary_path(annotation->symbol->function->binary));
    if (!hot.count) {
        out_string(out, annotation->source.count ? " Nothing higher than 0.5%\n"
                                                 : " No line information\n");
        return;
    }
    qsort_r(hot.items, hot.count, VEC_ITEM_SIZE(&hot), compare_in_columns, (void *)columns);
    VEC_FOREACH (line, &hot) {
        annotate_columns_write(out, columns, annotation->symbol, (*line)->costs);
        out_char(out, ' ');
        source_place_write(out, (*line)->file->path, (*line)->line, columns->style->full_paths);
        out_char(out, '\n');
    }
}

static void write_margin(struct out *out, const struct annotate_columns *columns, const char *rule)
{
    out_repeat(out, ' ', (ptrdiff_t)annotate_columns_width(columns));
    out_string(out, rule);
}

/* The function's own ratios, and what is wrong with its source. */
static void write_remarks(struct out *out, const struct annotate_columns *columns,
                          const struct annotation *annotation, const char *rule, bool source)
{
    VEC_FOREACH (ratio, &columns->ratios) {
        write_margin(out, columns, rule);
        out_textf(out, "%s of the function: ", ratio->name);
        ratio_write(out, ratio, annotate_ratio(ratio, annotation->symbol->costs), 0);
        out_string(out,
                   ratio == &VEC_LAST(&columns->ratios) ? " (? marks too few samples)\n" : "\n");
    }
    AUTO_VEC source_file_vec files = {0};
    if (source)
        listing_files(annotation, &files);
    VEC_FOREACH (file, &files) {
        enum source_state state = source_file_state(*file, annotation->built);
        if (state == SOURCE_PRESENT)
            continue;
        write_margin(out, columns, rule);
        if (state == SOURCE_MISSING)
            out_textf(out, "source file %s is missing\n", (*file)->sought);
        else
            out_textf(out, "source file %s is newer than %s: its lines may have moved\n",
                      (*file)->sought, annotation_basis(annotation));
    }
}

static void write_source_line(struct out *out, const struct annotate_style *style,
                              const struct source_file *file, unsigned line)
{
    out_unsigned(out, line, -5);
    out_char(out, ' ');
    if (!source_file_write_line(file, line, out))
        source_place_write(out, file->path, line, style->full_paths);
}

static void write_source_row(struct out *out, const struct annotate_style *style,
                             const struct listing_row *row)
{
    write_source_line(out, style, row->instruction->file, row->line);
    if (row->instruction->inlined) {
        out_string(out, "  // inlined ");
        out_text(out, row->instruction->inlined);
    }
}

static void write_raw_bytes(struct out *out, const struct annotation *annotation,
                            const struct annotated_instruction *instruction)
{
    unsigned length = instruction->decoded.length;
    bool word = annotation->arch == ARCH_AARCH64;
    for (unsigned i = 0; i < length; i++) {
        byte_write(out, instruction->bytes[word ? length - 1 - i : i]);
        if (!word)
            out_char(out, ' ');
    }
    out_repeat(out, ' ', word ? 3 : RAW_BYTES_WIDTH - 3 * (ptrdiff_t)length);
}

static void end_instruction_row(struct out *out, const struct annotate_columns *columns,
                                const struct annotation *annotation,
                                const struct annotated_instruction *instruction)
{
    if (columns->style->print_line && instruction->file &&
        is_hot(columns, annotation, instruction->costs)) {
        out_string(out, " // ");
        source_place_write(out, instruction->file->path, instruction->line,
                           columns->style->full_paths);
    }
    out_char(out, '\n');
}

static void write_heading(struct out *out, const struct annotate_columns *columns,
                          const struct annotation *annotation, const char *what)
{
    const struct code_function *function = annotation->symbol->function;
    AUTO(out_deinit) struct out title = {0};
    write_summary(out, columns, annotation);
    out_textf(&title, "%s for ",
              columns->style->full_paths ? binary_path(function->binary)
                                         : binary_name(function->binary));
    write_events(&title, columns);
    out_printf(&title, " (%ju samples, percent: %s)",
               (uintmax_t)annotation->symbol->costs[columns->events.items[0]].samples,
               percent_type_name(columns->style->percent_type));
    annotate_columns_write_titles(out, columns);
    out_printf(out, " |\t%s of %s\n", what, out_peek(&title));
    out_repeat(out, '-',
               (ptrdiff_t)(ALIGN_UP(annotate_columns_width(columns) + 3, 8) + strlen(what) + 4 +
                           text_width(out_peek(&title))));
    out_char(out, '\n');
    if (annotation->is_source)
        return;
    write_margin(out, columns, " : ");
    out_textf(out, "%016jx <%s>:\n", (uintmax_t)annotation->instructions.items[0].decoded.address,
              function_name(function));
}

void annotate_write_stdio(struct out *out, const struct annotate_columns *columns,
                          const struct annotation *annotation)
{
    const struct annotate_style *style = columns->style;
    AUTO_VEC listing rows;
    listing_init(&rows, annotation, !style->no_source);
    write_heading(out, columns, annotation, "Source code & Disassembly");
    write_remarks(out, columns, annotation, " : ", !style->no_source);
    VEC_FOREACH (row, &rows) {
        const struct annotated_instruction *instruction = row->instruction;
        if (row->line) {
            write_margin(out, columns, " : ");
            write_source_row(out, style, row);
            out_char(out, '\n');
            continue;
        }
        annotate_columns_write(out, columns, annotation->symbol, instruction->costs);
        out_string(out, " :   ");
        out_hex(out, instruction->decoded.address, 0);
        out_string(out, ":   ");
        if (style->asm_raw)
            write_raw_bytes(out, annotation, instruction);
        annotation_write_instruction(out, annotation, instruction);
        end_instruction_row(out, columns, annotation, instruction);
    }
}

static const char *arrow_of(const struct annotation *annotation,
                            const struct annotated_instruction *instruction)
{
    if (instruction->jumps_to != NO_INSTRUCTION)
        return annotation->instructions.items + instruction->jumps_to > instruction ? "↓ " : "↑ ";
    switch (instruction->decoded.kind) {
    case INSTRUCTION_CALL:
    case INSTRUCTION_JUMP:
    case INSTRUCTION_BRANCH:
        return "→ ";
    case INSTRUCTION_RETURN:
        return "← ";
    default:
        return "  ";
    }
}

void annotate_write_row(struct out *out, const struct annotate_style *style,
                        const struct annotation *annotation, const struct listing_row *row)
{
    const struct annotated_instruction *instruction = row->instruction;
    uint64_t start = annotation->instructions.items[0].decoded.address;
    int digits =
        (67 - __builtin_clzll((VEC_LAST(&annotation->instructions).decoded.address - start) | 1)) /
        4;
    if (row->line) {
        write_source_row(out, style, row);
        return;
    }
    if (annotation->is_source) {
        write_source_line(out, style, instruction->file, instruction->line);
        return;
    }
    if (instruction->is_jump_target)
        out_hex(out, instruction->decoded.address - start, digits + 2);
    else
        out_repeat(out, ' ', digits + 2);
    out_string(out, instruction->is_jump_target ? ": " : "  ");
    if (style->asm_raw)
        write_raw_bytes(out, annotation, instruction);
    out_string(out, arrow_of(annotation, instruction));
    if (!instruction->ends_in_target || !instruction->target_name) {
        annotation_write_instruction(out, annotation, instruction);
        return;
    }
    annotation_write_mnemonic(out, instruction);
    if (instruction->jumps_to != NO_INSTRUCTION)
        out_hex(out, instruction->decoded.target - start, 0);
    else
        annotation_write_target_name(out, instruction);
}

void annotate_write_stdio2(struct out *out, const struct annotate_columns *columns,
                           const struct annotation *annotation)
{
    const struct annotate_style *style = columns->style;
    const struct code_function *function = annotation->symbol->function;
    struct annotate_cost total = total_of(columns, annotation);
    AUTO_VEC listing rows;
    listing_init(&rows, annotation, !style->no_source);
    write_summary(out, columns, annotation);
    out_printf(out, "Samples: %ju  of event%s '", (uintmax_t)total.samples,
               columns->events.count > 1 ? "s" : "");
    write_events(out, columns);
    out_printf(out, "', Event count (approx.): %ju, [percent: %s]\n", (uintmax_t)total.weight,
               percent_type_name(style->percent_type));
    out_textf(out, "%s() %s\n", function_name(function), binary_path(function->binary));
    annotate_columns_write_titles(out, columns);
    out_char(out, '\n');
    write_remarks(out, columns, annotation, " ", !style->no_source);
    VEC_FOREACH (row, &rows) {
        const struct annotate_cost *costs = row->line ? NULL : row->instruction->costs;
        if (annotate_highest_percent(columns, annotation->symbol, costs) > 0)
            annotate_columns_write(out, columns, annotation->symbol, costs);
        else
            write_margin(out, columns, "");
        out_char(out, ' ');
        annotate_write_row(out, style, annotation, row);
        if (row->line)
            out_char(out, '\n');
        else
            end_instruction_row(out, columns, annotation, row->instruction);
    }
}

/* The lines between two that have code. */
static void write_gap(struct out *out, const struct annotate_columns *columns,
                      const struct source_file *file, unsigned after, unsigned before)
{
    if (source_file_state(file, 0) == SOURCE_MISSING)
        return;
    if (before - after - 1 > LARGEST_GAP) {
        write_margin(out, columns, " : ...\n");
        return;
    }
    for (unsigned line = after + 1; line < before; line++) {
        write_margin(out, columns, " : ");
        write_source_line(out, columns->style, file, line);
        out_char(out, '\n');
    }
}

void annotate_write_source(struct out *out, const struct annotate_columns *columns,
                           const struct annotation *annotation)
{
    write_heading(out, columns, annotation, "Source code");
    write_remarks(out, columns, annotation, " : ", true);
    if (!annotation->source.count) {
        write_margin(out, columns, " : no line information: ");
        out_printf(out, "%s\n", binary_remedies(annotation->symbol->function->binary)->lines);
    }
    AUTO(map_deinit) struct map costly = {0}; /* the inlined functions that have samples */
    VEC_FOREACH (line, &annotation->source)
        if (annotate_highest_percent(columns, annotation->symbol, line->costs) > 0)
            *map_at(&costly, (uintptr_t)line->inlined) = 1;
    const struct annotated_line *previous = NULL;
    VEC_FOREACH (line, &annotation->source) {
        if (!map_get(&costly, (uintptr_t)line->inlined) ||
            (source_file_state(line->file, 0) == SOURCE_MISSING &&
             annotate_highest_percent(columns, annotation->symbol, line->costs) == 0))
            continue;
        if (previous && previous->file == line->file && previous->inlined == line->inlined) {
            write_gap(out, columns, line->file, previous->line, line->line);
        } else {
            write_margin(out, columns, " :\n");
            write_margin(out, columns, line->inlined ? " : inlined " : " : ");
            out_textf(out, "%s in %s\n",
                      line->inlined ? line->inlined : function_name(annotation->symbol->function),
                      path_shown(line->file->path, columns->style->full_paths));
        }
        annotate_columns_write(out, columns, annotation->symbol, line->costs);
        out_string(out, " : ");
        write_source_line(out, columns->style, line->file, line->line);
        out_char(out, '\n');
        previous = line;
    }
}
