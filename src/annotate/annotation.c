#include "annotate/annotation.h"

#include "base/sort.h"
#include "binary/data_names.h"
#include "binary/elf/elf_file.h"

enum {
    MOST_INLINED = 64,
    MOST_CODE_BYTES = 64 << 20
};

struct annotation_builder {
    struct annotation *annotation;
    struct binary *binary;
    const struct symbol *symbol;
    uint64_t address; /* of the symbol */
    bool relocatable;
    struct source_files *sources;
    struct map files, names; /* by the address of a path or a raw name */
    struct interner summary_keys, source_keys;
};

static const char *display_name(struct annotation_builder *builder, const char *raw_name)
{
    if (!raw_name)
        return NULL;
    uint64_t *known = map_at(&builder->names, (uintptr_t)raw_name);
    if (!*known) {
        AUTO_FREE char *name = binary_demangle(builder->binary, raw_name);
        *known = (uintptr_t)intern_copy(&builder->annotation->names, name);
    }
    return (const char *)(uintptr_t)*known;
}

static const struct source_file *file_at(struct annotation_builder *builder, const char *path)
{
    uint64_t *known = map_at(&builder->files, (uintptr_t)path);
    if (!*known)
        *known = (uintptr_t)source_files_get(builder->sources, path);
    return (const struct source_file *)(uintptr_t)*known;
}

static struct data_name name_of_target(struct annotation_builder *builder,
                                       const struct instruction *decoded)
{
    uint64_t offset = builder->symbol->start + (decoded->target - builder->address);
    const struct symbol *symbol = NULL;
    if (offset >= builder->symbol->start && offset < builder->symbol->end)
        symbol = builder->symbol;
    else if (decoded->target_kind == TARGET_CODE)
        symbol = binary_symbol(builder->binary, offset);
    if (symbol)
        return (struct data_name){
            .raw_name = symbol->raw_name, .offset = offset - symbol->start, .function = symbol};
    return decoded->target_kind == TARGET_DATA ? data_name_at(builder->binary, decoded->target)
                                               : (struct data_name){0};
}

static void name_target(struct annotation_builder *builder,
                        struct annotated_instruction *instruction)
{
    struct instruction *decoded = &instruction->decoded;
    struct data_name name = {0};
    if (builder->relocatable)
        name = data_name_relocated(builder->binary, decoded->address, decoded->length);
    instruction->is_relocated = name.raw_name;
    /* What adrp points at is only a page. */
    if (!name.raw_name && decoded->target_kind != TARGET_NONE &&
        strcmp(instruction->mnemonic, "adrp") != 0)
        name = name_of_target(builder, decoded);
    instruction->target_name = display_name(builder, name.raw_name);
    instruction->target_offset = name.offset;
    instruction->callee = name.function == builder->symbol ? NULL : name.function;
}

static void add_costs(struct annotate_cost *sums, const struct annotate_cost *costs, size_t count)
{
    for (size_t i = 0; costs && i < count; i++)
        cost_add(&sums[i], costs[i]);
}

/* Returns the line's index. */
static uint32_t find_line(struct annotation *annotation, annotated_line_vec *lines,
                          struct interner *keys, struct annotated_line line)
{
    const uintptr_t key[] = {(uintptr_t)line.file, line.line, (uintptr_t)line.inlined};
    uint32_t index = intern(keys, key, sizeof key);
    if (index == lines->count) {
        line.costs = ARENA_ARRAY(&annotation->arena, struct annotate_cost, annotation->event_count);
        VEC_PUSH(lines, line);
    }
    return index;
}

static bool is_among(const uint32_t *numbers, size_t count, uint32_t number)
{
    while (count && numbers[count - 1] != number)
        count--;
    return count;
}

static void add_lines(struct annotation_builder *builder, struct annotated_instruction *instruction,
                      uint64_t offset)
{
    struct annotation *annotation = builder->annotation;
    struct source_frame frames[MOST_INLINED];
    uint32_t credited[MOST_INLINED];
    size_t count = binary_source_frames(builder->binary, offset, frames, COUNT_OF(frames)),
           used = 0;
    for (size_t i = 0; i < count; i++) {
        if (!frames[i].file || !frames[i].line)
            continue;
        struct annotated_line line = {.file = file_at(builder, frames[i].file),
                                      .line = frames[i].line,
                                      .inlined = display_name(builder, frames[i].raw_name)};
        if (!used) {
            instruction->file = line.file;
            instruction->line = line.line;
            instruction->inlined = line.inlined;
        }
        /* A function inlined into itself has a line more than once. */
        uint32_t index = find_line(annotation, &annotation->source, &builder->source_keys, line);
        if (is_among(credited, used, index))
            continue;
        credited[used++] = index;
        add_costs(annotation->source.items[index].costs, instruction->costs,
                  annotation->event_count);
    }
    if (instruction->file && instruction->costs) {
        uint32_t index = find_line(
            annotation, &annotation->summary, &builder->summary_keys,
            (struct annotated_line){.file = instruction->file, .line = instruction->line});
        add_costs(annotation->summary.items[index].costs, instruction->costs,
                  annotation->event_count);
    }
}

/* Makes the costs if they are NULL. */
static struct annotate_cost *add_hit(struct annotation *annotation, struct annotate_cost *costs,
                                     const struct sampled_offset *hit)
{
    if (!costs)
        costs = ARENA_ARRAY(&annotation->arena, struct annotate_cost, annotation->event_count);
    cost_add(&costs[hit->event], hit->cost);
    return costs;
}

static void add_instructions(struct annotation_builder *builder, struct disassembler *disassembler,
                             const uint8_t *code, size_t size)
{
    struct annotation *annotation = builder->annotation;
    const struct sampled_offset *hit = annotation->symbol->hits.items,
                                *end = hit + annotation->symbol->hits.count;
    for (size_t at = 0; at < size;) {
        struct instruction decoded =
            instruction_decode(annotation->arch, code + at, size - at, builder->address + at);
        struct instruction_text text;
        disassembler_format(disassembler, &decoded, code + at, &text);
        struct annotate_cost *costs = NULL;
        for (; hit < end && hit->offset - builder->symbol->start < at + decoded.length; hit++)
            costs = add_hit(annotation, costs, hit);
        VEC_PUSH(&annotation->instructions,
                 (struct annotated_instruction){
                     .decoded = decoded,
                     .bytes = code + at,
                     .mnemonic = arena_strdup(&annotation->arena, text.mnemonic),
                     .operands = arena_strdup(&annotation->arena, text.operands),
                     .ends_in_target = text.ends_in_target,
                     .jumps_to = NO_INSTRUCTION,
                     .costs = costs});
        name_target(builder, &VEC_LAST(&annotation->instructions));
        add_lines(builder, &VEC_LAST(&annotation->instructions), builder->symbol->start + at);
        at += decoded.length;
    }
}

/* From the function's first line to the last that was sampled, since its end is not known. */
static void add_source_lines(struct annotation_builder *builder)
{
    struct annotation *annotation = builder->annotation;
    const struct sampled_offset *hit = annotation->symbol->hits.items,
                                *end = hit + annotation->symbol->hits.count, *known = hit;
    while (known < end && !source_address_line(known->offset))
        known++;
    uint64_t start = builder->symbol->start;
    unsigned declared = binary_source_function(builder->binary, start)->first_line;
    unsigned first = known < end ? source_address_line(known->offset) : declared;
    unsigned last = known < end ? source_address_line(end[-1].offset) : declared;
    first = declared ? MIN(first, declared) : first;
    const struct source_file *file = file_at(builder, binary_path(builder->binary));
    for (unsigned line = first; line <= last; line++) {
        struct annotate_cost *costs = NULL;
        for (; hit < end && hit->offset <= start + line; hit++)
            costs = add_hit(annotation, costs, hit);
        VEC_PUSH(&annotation->instructions,
                 (struct annotated_instruction){.decoded.address = line,
                                                .mnemonic = "",
                                                .operands = "",
                                                .jumps_to = NO_INSTRUCTION,
                                                .file = file,
                                                .line = line,
                                                .costs = costs});
        if (costs || line == first)
            add_lines(builder, &VEC_LAST(&annotation->instructions), start + line);
    }
}

static void link_jumps(struct annotation *annotation)
{
    struct annotated_instruction *all = annotation->instructions.items;
    VEC_FOREACH (jump, &annotation->instructions) {
        if (jump->decoded.target_kind != TARGET_CODE || jump->decoded.kind == INSTRUCTION_CALL ||
            jump->is_relocated)
            continue;
        size_t count =
            count_at_most(all, annotation->instructions.count, sizeof *all, jump->decoded.target);
        if (count && all[count - 1].decoded.address == jump->decoded.target) {
            jump->jumps_to = (uint32_t)count - 1;
            all[count - 1].is_jump_target = true;
        }
    }
}

static int compare_places(const void *left, const void *right)
{
    const struct annotated_line *a = left, *b = right;
    int order = strcmp(a->inlined ? a->inlined : "", b->inlined ? b->inlined : "");
    order = order ? order : strcmp(a->file->path, b->file->path);
    return order ? order : COMPARE(a->line, b->line);
}

static int compare_line_costs(const void *a, const void *b, void *event_count)
{
    int order = costs_compare(((const struct annotated_line *)a)->costs,
                              ((const struct annotated_line *)b)->costs, *(size_t *)event_count);
    return order ? order : compare_places(a, b);
}

static struct error *add_code(struct annotation_builder *builder, enum asm_syntax syntax)
{
    struct annotation *annotation = builder->annotation;
    const struct elf_file *file = binary_elf(builder->binary);
    uint64_t size = builder->symbol->end - builder->symbol->start;
    if (size > MOST_CODE_BYTES)
        return error_new("it has more than %d MB of code", MOST_CODE_BYTES >> 20);
    struct cursor code = binary_code(builder->binary, builder->symbol->start, size);
    if (!cursor_left(&code))
        return binary_lacks_code(builder->binary);
    AUTO_PTR(disassembler_destroy) struct disassembler *disassembler = NULL;
    TRY(disassembler_create(annotation->arch, syntax, &disassembler));
    binary_address(builder->binary, builder->symbol->start, &builder->address);
    builder->relocatable = file && file->type == ET_REL;

    add_instructions(builder, disassembler, code.at, MIN(size, cursor_left(&code)));
    link_jumps(annotation);
    return NULL;
}

time_t code_built(struct binary *binary, time_t recorded)
{
    if (binary_traits(binary)->is_source)
        return recorded;
    const struct elf_file *file = binary_elf(binary);
    return file ? file->status.st_mtime : 0;
}

struct error *annotation_init(struct annotation *annotation, const struct hot_symbol *symbol,
                              size_t event_count, struct source_files *sources,
                              enum asm_syntax syntax)
{
    struct annotation_builder builder = {.annotation = annotation,
                                         .binary = symbol->function->binary,
                                         .symbol = symbol->function->symbol,
                                         .sources = sources};
    const struct elf_file *file = binary_elf(builder.binary);
    *annotation = (struct annotation){.symbol = symbol,
                                      .event_count = event_count,
                                      .arch = file ? file->arch : symbol->arch,
                                      .built = code_built(builder.binary, symbol->recorded)};
    annotation->is_source = binary_traits(builder.binary)->is_source;
    if (annotation->is_source) {
        add_source_lines(&builder);
    } else {
        TRY(add_code(&builder, syntax));
    }
    VEC_SORT(&annotation->source, compare_places);
    if (annotation->summary.count)
        qsort_r(annotation->summary.items, annotation->summary.count,
                sizeof *annotation->summary.items, compare_line_costs, &event_count);
    map_deinit(&builder.files);
    map_deinit(&builder.names);
    interner_deinit(&builder.summary_keys);
    interner_deinit(&builder.source_keys);
    return NULL;
}

void annotation_deinit(struct annotation *annotation)
{
    VEC_FREE(&annotation->instructions);
    VEC_FREE(&annotation->summary);
    VEC_FREE(&annotation->source);
    interner_deinit(&annotation->names);
    arena_deinit(&annotation->arena);
}

uint32_t annotation_index_of(const struct annotation *annotation, uint64_t offset)
{
    const struct annotated_instruction *all = annotation->instructions.items;
    uint64_t address = (annotation->is_source ? 0 : all->decoded.address) +
                       (offset - annotation->symbol->function->symbol->start);
    return (uint32_t)MAX(count_at_most(all, annotation->instructions.count, sizeof *all, address),
                         1) -
           1;
}
