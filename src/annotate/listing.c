#include "annotate/listing.h"

enum {
    CONTEXT_LINES = 3
};

static uint64_t line_key(const struct source_file *file, unsigned line)
{
    return hash_u64((uintptr_t)file) + line;
}

void listing_init(listing *rows, const struct annotation *annotation, bool source)
{
    enum {
        HAS_CODE = 1,
        SHOWN
    };
    AUTO(map_deinit) struct map lines = {0};
    const struct annotated_instruction *previous = NULL;
    *rows = (listing){0};
    VEC_FOREACH (line, &annotation->source)
        *map_at(&lines, line_key(line->file, line->line)) = HAS_CODE;
    VEC_FOREACH (instruction, &annotation->instructions) {
        const struct source_file *file = instruction->file;
        if (source && file && !annotation->is_source &&
            (!previous || previous->file != file || previous->line != instruction->line)) {
            unsigned first = instruction->line;
            bool wants_context = !instruction->inlined &&
                                 map_get(&lines, line_key(file, first)) != SHOWN &&
                                 source_file_state(file, 0) != SOURCE_MISSING;
            while (wants_context && previous && first > 1 &&
                   instruction->line - first < CONTEXT_LINES &&
                   !map_get(&lines, line_key(file, first - 1)))
                first--;
            for (unsigned line = first; line - first <= instruction->line - first; line++) {
                *map_at(&lines, line_key(file, line)) = SHOWN;
                VEC_PUSH(rows, (struct listing_row){instruction, line});
            }
        }
        VEC_PUSH(rows, (struct listing_row){instruction, 0});
        previous = instruction;
    }
}

void listing_files(const struct annotation *annotation, source_file_vec *files)
{
    AUTO(map_deinit) struct map seen = {0};
    VEC_FOREACH (line, &annotation->source)
        if ((*map_at(&seen, (uintptr_t)line->file))++ == 0)
            VEC_PUSH(files, line->file);
}
