#include "view/page/html_code.h"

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
                                       code->source->reader, SYNTAX_ATT);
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
        if (!listing || leaf->binary != function->binary)
            continue;
        size_t index = annotation_index_of(&listing->annotation, leaf->offset);
        if (listing->numbers[index]) {
            listing->locations[index] = leaf;
            *map_at(&code->instructions, leaf->id) = listing->numbers[index];
        }
    }
}

void html_code_init(struct html_code *code, const struct profile *profile,
                    struct html_source *source)
{
    *code = (struct html_code){.profile = profile, .source = source};
    if (profile->options.identity == SAME_NAME)
        return; /* a function of a comparison has the code of several builds */
    hot_symbols_init(&code->hot, profile);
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
    hot_symbols_deinit(&code->hot);
}

struct code_writer {
    struct json *json;
    const struct html_code *code;
    const struct map *function_numbers;
    struct out text;
};

/* The function of each frame at a sampled instruction. */
static void write_frames(struct code_writer *writer, const struct code_location *location)
{
    const struct frame_list *list = location_frames(writer->code->profile->locations, location);
    for (const struct code_frame *frame = list->frames; frame < list->frames + list->count;
         frame++) {
        json_unsigned(writer->json, NULL, map_get(writer->function_numbers, frame->function->id));
        if (frame->file)
            html_source_want(writer->code->source, frame);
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
                    instruction->file ? (int)html_source_file_number(writer->code->source,
                                                                     instruction->file->path)
                                      : -1);
        json_unsigned(json, NULL, instruction->line);
        json_array(json, NULL);
        if (listing->locations[index])
            write_frames(writer, listing->locations[index]);
        json_end(json);
        json_end(json);
    }
    json_end(json);
    json_end(json);
}

void html_code_write(struct json *json, const struct html_code *code,
                     const struct map *function_numbers)
{
    struct code_writer writer = {.json = json, .code = code, .function_numbers = function_numbers};
    json_array(json, "listings");
    VEC_FOREACH (listing, &code->listings)
        write_listing(&writer, listing);
    json_end(json);
    out_deinit(&writer.text);
}
