#include "capture/moved_text.h"

#include "base/file.h"
#include "base/text.h"
#include "binary/live_process.h"
#include "capture/synthesize.h"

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

static bool restore_beside(struct proc_mapping *code, const struct proc_mapping *neighbour,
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

static bool may_be_copy(const struct proc_mapping *line)
{
    return (line->prot & PROT_EXEC) &&
           (!line->inode ? *line->path != '[' || text_after(line->path, "[anon")
                         : text_ends_with(line->path, " (deleted)"));
}

void moved_text_restore(struct proc_mapping *lines, size_t count, pid_t thread)
{
    for (size_t i = 0; i < count; i++) {
        struct proc_mapping *line = &lines[i];
        const struct proc_mapping *below = i ? line - 1 : line;
        const struct proc_mapping *above = i + 1 < count ? line + 1 : line;
        if (!may_be_copy(line) ||
            (below->inode != line->inode && restore_beside(line, below, thread)))
            continue;
        if (above->inode != line->inode)
            restore_beside(line, above, thread);
    }
}

static bool is_copy_now(pid_t pid, uint64_t address)
{
    AUTO_FREE char *maps = file_read_trimmed("/proc/%d/maps", pid);
    AUTO_VEC VEC(struct proc_mapping) lines = {0};
    struct proc_mapping line;
    size_t at = SIZE_MAX;
    for (char *rest = maps; proc_mapping_next(&rest, &line);) {
        if (address - line.start < line.end - line.start && may_be_copy(&line))
            at = lines.count;
        VEC_PUSH(&lines, line);
    }
    if (at == SIZE_MAX)
        return false;
    uint64_t inode = lines.items[at].inode;
    moved_text_restore(lines.items, lines.count, pid);
    return lines.items[at].inode != inode;
}

bool moved_text_is_record(struct recent_texts *texts, const void *record)
{
    const struct perf_event_header *header = record;
    const struct mmap2_body *body = (const void *)(header + 1);
    if (header->type != PERF_RECORD_MMAP2 || !(body->prot & PROT_EXEC))
        return false;
    const char *path = (const char *)(body + 1);
    struct text_range range = {
        .pid = (uint32_t)body->pid, .start = body->start, .end = body->start + body->size};
    if (!text_after(path, "//anon") && !text_after(path, "[anon") &&
        !text_ends_with(path, " (deleted)")) {
        texts->ranges[texts->count++ % RECENT_TEXTS] = range;
        return false;
    }
    for (size_t i = 0; i < MIN(texts->count, RECENT_TEXTS); i++) {
        struct text_range *text = &texts->ranges[i];
        if (text->pid != range.pid || range.start < text->start || range.end > text->end)
            continue;
        if (is_copy_now((pid_t)range.pid, range.start))
            return true;
        /* A JIT maps its pages again and again. */
        *text = (struct text_range){0};
    }
    return false;
}
