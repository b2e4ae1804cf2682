#include "capture/moved_text.h"

#include "binary/live_process.h"

#include <sys/mman.h>
#include <unistd.h>

/* What the loader added to the file's addresses. Two segments can share a page of the file, so
 * the one is taken that lies on the right side of the text. */
static bool find_bias(const struct elf_file *file, const struct elf_segment *text,
                      const struct proc_mapping *mapping, bool is_below, uint64_t *bias)
{
    uint64_t page = (uint64_t)getpagesize();
    VEC_FOREACH (segment, &file->segments) {
        bool fits = mapping->prot & PROT_EXEC
                        ? segment == text
                        : segment != text && (segment->address < text->address) == is_below;
        if (fits && segment->type == PT_LOAD && mapping->offset >= segment->offset / page * page &&
            mapping->offset < segment->offset + segment->file_size) {
            *bias = mapping->start - (segment->address + mapping->offset - segment->offset);
            return true;
        }
    }
    return false;
}

static bool restore_from(struct proc_mapping *code, const struct proc_mapping *neighbour,
                         const struct elf_file *file, const struct elf_segment *text)
{
    uint64_t bias, page = (uint64_t)getpagesize();
    if (!find_bias(file, text, neighbour, neighbour->start < code->start, &bias))
        return false;
    uint64_t start = (text->address + bias) / page * page;
    uint64_t end = ALIGN_UP(text->address + bias + text->memory_size, page);
    if (code->start >= end || code->end <= start)
        return false;
    struct proc_mapping restored = *neighbour;
    restored.start = MAX(code->start, start);
    restored.end = MIN(code->end, end);
    restored.offset = restored.start - bias - text->address + text->offset;
    restored.prot = code->prot;
    *code = restored;
    return true;
}

bool moved_text_restore(struct proc_mapping *code, const struct proc_mapping *neighbour,
                        pid_t thread)
{
    uint64_t gap = neighbour->start < code->start ? code->start - neighbour->end
                                                  : neighbour->start - code->end;
    if (!neighbour->inode || gap > HUGE_PAGE)
        return false;
    AUTO_PTR(elf_file_close)
    struct elf_file *file = live_open_binary(&(struct binary_key){.path = neighbour->path,
                                                                  .inode = neighbour->inode,
                                                                  .pid = thread,
                                                                  .start = neighbour->start,
                                                                  .end = neighbour->end},
                                             NULL);
    if (file)
        VEC_FOREACH (segment, &file->segments)
            if (segment->type == PT_LOAD && (segment->flags & PF_X) &&
                restore_from(code, neighbour, file, segment))
                return true;
    return false;
}
