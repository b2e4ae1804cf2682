#include "binary/source_lines.h"

struct source_lines {
    const struct elf_file *debug;
};

struct source_lines *source_lines_create(const struct elf_file *debug, const struct elf_file *dwz,
                                         const char *path, const struct search *search)
{
    return NEW(struct source_lines);
}

void source_lines_destroy(struct source_lines *lines)
{
    free(lines);
}

size_t source_lines_find(struct source_lines *lines, uint64_t address, struct source_frame *frames,
                         size_t capacity)
{
    return 0;
}
