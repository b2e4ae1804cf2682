#include "view/page/html_code.h"

#include "base/intern.h"
#include "base/parallel.h"
#include "binary/remedies.h"
#include "view/annotate/instruction.h"

#include <inttypes.h>

enum {
    LISTINGS_PER_EVENT = 60,
    MOST_LISTINGS = 200,
    LEAST_SHARE = 1000,    /* a function is listed from one part in so many */
    LONG_FUNCTION = 400,   /* instructions; of a longer one, only what is near a sample is listed */
    INSTRUCTIONS_NEAR = 6, /* on each side */
    LINES_NEAR = 4,        /* as in page/detail.js */
    LONGEST_LINE = 400,    /* bytes; generated code can be one line of megabytes */
};

static void choose_symbols(struct html_code *code)
{
    const struct hot_symbols *hot = &code->hot;
    AUTO_FREE bool *chosen = NEW_ARRAY(bool, hot->symbols.count);
    for (size_t event = 0; event < hot->event_count; event++) {
        for (int rank = 0; rank < LISTINGS_PER_EVENT; rank++) {
            const struct hot_symbol *best = NULL;
            uint64_t most = hot->totals[event].weight / LEAST_SHARE;
            VEC_FOREACH (symbol, &hot->symbols) {
                if (symbol->costs[event].weight > most && !symbol->is_only_under &&
                    !chosen[symbol - hot->symbols.items]) {
                    best = symbol;
                    most = symbol->costs[event].weight;
                }
            }
            if (!best || code->listings.count == MOST_LISTINGS)
                break;
            chosen[best - hot->symbols.items] = true;
            VEC_ADD(&code->listings)->annotation.symbol = best;
        }
    }
}

static void annotate(void *context, size_t index, unsigned worker)
{
    struct html_code *code = context;
    struct html_listing *listing = &code->listings.items[index];
    const struct hot_symbol *symbol = listing->annotation.symbol;
    listing->failure = annotation_init(&listing->annotation, symbol, code->hot.event_count,
                                       code->sources, SYNTAX_ATT);
    listing->annotation.symbol = symbol;
}

static size_t instruction_count(const struct html_listing *listing)
{
    return listing->failure ? 0 : listing->annotation.instructions.count;
}

static void number_instructions(struct html_listing *listing, uint32_t *last_number)
{
    size_t count = instruction_count(listing), listed_to = 0;
    listing->numbers = NEW_ARRAY(uint32_t, count);
    listing->locations = NEW_ARRAY(const struct code_location *, count);
    size_t near = count < LONG_FUNCTION ? count : INSTRUCTIONS_NEAR;
    for (size_t index = 0; index < count; index++) {
        if (!listing->annotation.instructions.items[index].costs)
            continue;
        listed_to = MAX(listed_to, index - MIN(index, near));
        for (; listed_to < MIN(count, index + near + 1); listed_to++)
            listing->numbers[listed_to] = ++*last_number;
    }
}

static void place_locations(struct html_code *code)
{
    AUTO(map_deinit) struct map by_function = {0};
    VEC_FOREACH (listing, &code->listings) {
        if (!listing->failure)
            map_set_pointer(&by_function, listing->annotation.symbol->function->id, listing);
    }
    VEC_FOREACH (entry, &code->profile->entries) {
        const struct code_location *leaf = entry->key.leaf;
        const struct code_function *function = location_function(code->profile->locations, leaf);
        struct html_listing *listing = map_get_pointer(&by_function, function->id);
        size_t index = listing ? annotation_index_of(&listing->annotation, leaf->offset) : 0;
        if (listing && listing->numbers[index]) {
            listing->locations[index] = leaf;
            *map_at(&code->instructions, leaf->id) = listing->numbers[index];
        }
    }
}

void html_code_init(struct html_code *code, const struct profile *profile)
{
    *code = (struct html_code){.profile = profile};
    hot_symbols_init(&code->hot, profile);
    code->sources = source_files_create(&(struct source_options){0});
    choose_symbols(code);
    parallel_for(parallel_workers(), code->listings.count, annotate, code);
    uint32_t last_number = 0;
    VEC_FOREACH (listing, &code->listings)
        number_instructions(listing, &last_number);
    place_locations(code);
}

void html_code_deinit(struct html_code *code)
{
    VEC_FOREACH (listing, &code->listings) {
        annotation_deinit(&listing->annotation);
        error_free(listing->failure);
        free(listing->numbers);
        free(listing->locations);
    }
    VEC_FREE(&code->listings);
    map_deinit(&code->instructions);
    source_files_destroy(code->sources);
    hot_symbols_deinit(&code->hot);
}

struct page_file {
    const struct source_file *file;
    const struct annotation *annotation; /* the first that has it */
    bool sampled;
};

struct page_line {
    uint32_t file, number;
};

struct code_writer {
    struct json *json;
    const struct html_code *code;
    const struct map *function_numbers;
    struct interner paths;
    VEC(struct page_file) files;
    struct interner lines; /* struct page_line: those near a sample */
    struct out text;
};

static uint32_t file_number(struct code_writer *writer, const struct html_listing *listing,
                            const char *path)
{
    uint32_t number = intern_string(&writer->paths, path);
    if (number == writer->files.count)
        VEC_PUSH(&writer->files,
                 (struct page_file){.file = source_files_get(writer->code->sources, path),
                                    .annotation = &listing->annotation});
    return number;
}

/* [function, file, line] for each frame at a sampled instruction. */
static void write_frames(struct code_writer *writer, const struct html_listing *listing,
                         const struct code_location *location)
{
    const struct frame_list *list = location_frames(writer->code->profile->locations, location);
    for (const struct code_frame *frame = list->frames; frame < list->frames + list->count;
         frame++) {
        if (!frame->file)
            continue;
        uint32_t file = file_number(writer, listing, frame->file);
        writer->files.items[file].sampled = true;
        json_printf(writer->json, NULL, "[%u,%u,%u]",
                    (unsigned)map_get(writer->function_numbers, frame->function->id), file,
                    frame->line);
        for (int step = -LINES_NEAR; step <= LINES_NEAR && frame->line; step++) {
            struct page_line line = {file, frame->line + (unsigned)step};
            intern(&writer->lines, &line, sizeof line);
        }
    }
}

static void write_listing(struct code_writer *writer, const struct html_listing *listing)
{
    const struct annotation *annotation = &listing->annotation;
    struct json *json = writer->json;
    json_object(json, NULL);
    json_unsigned(json, "owner",
                  map_get(writer->function_numbers, annotation->symbol->function->id));
    json_string(json, "failure", listing->failure ? listing->failure->message : NULL);
    json_string(json, "linesRemedy", binary_remedies(annotation->symbol->function->binary)->lines);
    json_array(json, "instructions");
    for (size_t index = 0; index < instruction_count(listing); index++) {
        if (!listing->numbers[index])
            continue;
        const struct annotated_instruction *instruction = &annotation->instructions.items[index];
        writer->text.length = 0;
        annotation_write_instruction(&writer->text, annotation, instruction);
        json_array(json, NULL);
        json_printf(json, NULL, "\"%" PRIx64 "\"", instruction->decoded.address);
        json_string(json, NULL, out_peek(&writer->text));
        json_unsigned(json, NULL, index && !listing->numbers[index - 1]);
        json_signed(json, NULL,
                    instruction->file ? (int)file_number(writer, listing, instruction->file->path)
                                      : -1);
        json_unsigned(json, NULL, instruction->line);
        json_array(json, NULL);
        if (listing->locations[index])
            write_frames(writer, listing, listing->locations[index]);
        json_end(json);
        json_end(json);
    }
    json_end(json);
    json_end(json);
}

static size_t write_lines(struct code_writer *writer)
{
    size_t written = 0;
    for (uint32_t id = 0; id < writer->lines.keys.count; id++) {
        const struct page_line *line = interner_key(&writer->lines, id);
        struct out *text = &writer->text;
        text->length = 0;
        if (!source_file_write_line(writer->files.items[line->file].file, line->number, text))
            continue;
        text->length = MIN(text->length, LONGEST_LINE);
        AUTO_FREE char *key = xasprintf("%u:%u", line->file, line->number);
        json_string(writer->json, key, out_peek(text));
        written++;
    }
    return written;
}

static void write_files(struct code_writer *writer, bool source)
{
    VEC_FOREACH (file, &writer->files) {
        AUTO_FREE char *newer = xasprintf("the file is newer than %s, so its lines may have moved",
                                          annotation_basis(file->annotation));
        const char *const remarks[] = {[SOURCE_PRESENT] = "",
                                       [SOURCE_MISSING] = "the file was not found",
                                       [SOURCE_NEWER] = newer};
        json_array(writer->json, NULL);
        json_string(writer->json, NULL, file->file->path);
        json_string(writer->json, NULL,
                    source && file->sampled
                        ? remarks[source_file_state(file->file, file->annotation->built)]
                        : "");
        json_end(writer->json);
    }
}

size_t html_code_write(struct json *json, const struct html_code *code,
                       const struct map *function_numbers, bool source)
{
    struct code_writer writer = {.json = json, .code = code, .function_numbers = function_numbers};
    json_array(json, "listings");
    VEC_FOREACH (listing, &code->listings)
        write_listing(&writer, listing);
    json_end(json);
    json_object(json, "lines");
    size_t lines = source ? write_lines(&writer) : 0;
    json_end(json);
    json_array(json, "files");
    write_files(&writer, source);
    json_end(json);
    interner_deinit(&writer.paths);
    interner_deinit(&writer.lines);
    VEC_FREE(&writer.files);
    out_deinit(&writer.text);
    return lines;
}
