#include "runtime/python/blocked.h"

#include "base/file.h"
#include "base/proc.h"

#include <sys/syscall.h>
#include <unistd.h>

static bool read_process(void *process, uint64_t address, void *bytes, size_t size)
{
    return runtime_read(process, address, bytes, size);
}

struct python_memory python_live_memory(struct runtime_process *process)
{
    return (struct python_memory){read_process, process};
}

static uint64_t end_of_mapping(pid_t tid, uint64_t address)
{
    AUTO_FREE char *maps = file_read_trimmed("/proc/%d/maps", tid);
    struct proc_mapping mapping;
    for (char *text = maps; proc_mapping_next(&text, &mapping);)
        if (address >= mapping.start && address < mapping.end)
            return mapping.end;
    return 0;
}

/* Only stopping a thread would give its thread pointer. But glibc keeps the head of its robust
 * futexes in the thread's struct, and musl puts that struct at the top of the stack. */
static uint64_t place_in_control_block(pid_t pid, pid_t tid, uint64_t sp)
{
    void *head = NULL;
    size_t size;
    if (syscall(SYS_get_robust_list, tid, &head, &size) == 0 && head)
        return (uintptr_t)head;
    return tid == pid ? 0 : end_of_mapping(tid, sp) - 1;
}

void python_copy_blocked_thread(struct runtime_process *process,
                                const struct python_process *python, pid_t tid, uint64_t sp,
                                struct out *copy)
{
    struct proc_schedstat before = {0}, after = {0};
    struct proc_stat task;
    bool counts = proc_schedstat_read(process->pid, tid, &before);
    if (!proc_stat_read(process->pid, tid, &task) || task.state == 'R')
        return;
    python_walk_thread(python_live_memory(process), python,
                       place_in_control_block(process->pid, tid, sp), copy);
    if (counts && (!proc_schedstat_read(process->pid, tid, &after) || after.turns != before.turns))
        copy->length = 0;
}
