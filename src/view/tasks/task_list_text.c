#include "view/tasks/task_list_text.h"

#include <inttypes.h>
#include <sys/mman.h>

enum {
    MAPPING_MARGIN = 32,
    DEEPEST_INDENT = 200 /* so that a chain of forks does not make text that grows as its square */
};

static void put_mapping(struct out *out, const struct range_tree *range)
{
    const struct sideband *record = range->value;
    uint32_t prot = record->mmap.prot;
    out_hex(out, range->start, 0);
    out_char(out, '-');
    out_hex(out, range->end, 0);
    out_printf(out, " %c%c%c%c %08" PRIx64 " ", prot & PROT_READ ? 'r' : '-',
               prot & PROT_WRITE ? 'w' : '-', prot & PROT_EXEC ? 'x' : '-',
               record->mmap.flags & MAP_SHARED ? 's' : 'p',
               record->mmap.offset + (range->start - record->mmap.start));
    if (record->mmap.build_id.size)
        out_string(out, build_id_text(&record->mmap.build_id).text);
    else
        out_unsigned(out, record->mmap.inode, 0);
    out_char(out, ' ');
    out_text(out, record->mmap.path);
    out_char(out, '\n');
}

void task_list_write(struct out *out, const struct task_list *list,
                     const struct sample_filter *filter)
{
    out_string(out, "#      pid      tid     ppid  comm\n");
    VEC_FOREACH (index, &list->order) {
        const struct listed_task *listed = &list->tasks.items[*index];
        struct task task = {.pid = listed->pid, .tid = listed->tid, .comm = listed->comm};
        if (!sample_filter_passes_task(filter, &task))
            continue;
        int indent = (int)MIN(listed->depth, DEEPEST_INDENT);
        char buffer[TASK_NAME_SIZE];
        out_printf(out, "  %8d %8d %8d |%*s", task.pid, task.tid, listed->parent_tid, indent, "");
        out_text(out, task_name(&task, buffer));
        out_char(out, '\n');
        const struct range_tree *mappings = listed->process->mappings;
        for (const struct range_tree *range = range_tree_ceiling(mappings, 0); range;
             range = range_tree_ceiling(mappings, range->end)) {
            out_repeat(out, ' ', MAPPING_MARGIN + indent);
            put_mapping(out, range);
        }
    }
}
