#include "record/blocked_thread.h"

#include "arch/registers.h"
#include "base/file.h"
#include "base/proc.h"
#include "base/text.h"
#include "unwind/unwind.h"

#include <fcntl.h>
#include <unistd.h>

enum thread_run_state thread_state_read(struct target_thread thread)
{
    struct proc_stat task;
    if (!proc_stat_read(thread.pid, thread.tid, &task) || strchr("ZX", task.state))
        return THREAD_GONE;
    return task.state == 'R' ? THREAD_RUNNABLE : THREAD_BLOCKED;
}

/* In a sample of either architecture, the order is frame, stack and instruction pointer. */
static uint64_t pointers_mask(void)
{
    const struct register_roles *roles = register_roles(ARCH_HOST);
    uint64_t mask = 0;
    for (uint64_t bit = 1; bit; bit <<= 1) {
        struct registers one = {0};
        registers_from_sample(&one, ARCH_HOST, bit & roles->sample_mask, &mask);
        mask |= registers_have(&one, roles->fp) || registers_have(&one, roles->sp) ||
                        registers_have(&one, roles->pc)
                    ? bit
                    : 0;
    }
    return mask;
}

bool blocked_thread_sample(struct blocked_thread *blocked, struct target_thread thread,
                           uint64_t time)
{
    /* NUMBER ARGUMENTS... SP PC, or "running". */
    AUTO_FREE char *call = file_read_trimmed("/proc/%d/task/%d/syscall", thread.pid, thread.tid);
    AUTO(arena_deinit) struct arena arena = {0};
    AUTO_VEC string_vec words = {0};
    text_split(call ? call : "", " ", &arena, &words);
    blocked->registers[0] = UNWIND_UNKNOWN_FRAME_POINTER;
    uint64_t *sp = &blocked->registers[1], *pc = &blocked->registers[2];
    if (words.count < 3 || !parse_u64(words.items[words.count - 2], sp) ||
        !parse_u64(VEC_LAST(&words), pc) || !*pc)
        return false;

    AUTO_CLOSE int memory =
        open(arena_printf(&arena, "/proc/%d/mem", thread.tid), O_RDONLY | O_CLOEXEC);
    ssize_t size = pread(memory, blocked->stack, sizeof blocked->stack, (off_t)*sp);
    AUTO_FREE char *still = file_read_trimmed("/proc/%d/task/%d/syscall", thread.pid, thread.tid);
    if (size <= 0 || !still || !text_equals(call, still))
        return false;

    blocked->event.attr.base = (struct perf_event_attr){
        .sample_type = PERF_SAMPLE_CALLCHAIN | PERF_SAMPLE_REGS_USER | PERF_SAMPLE_STACK_USER,
        .sample_regs_user = pointers_mask(),
    };
    blocked->sample = (struct sample){
        .event = &blocked->event,
        .misc = PERF_RECORD_MISC_USER,
        .pid = thread.pid,
        .tid = thread.tid,
        .ip = *pc,
        .time = time,
        .user_abi = PERF_SAMPLE_REGS_ABI_64,
        .user_registers = blocked->registers,
        .user_stack = blocked->stack,
        .user_stack_size = (uint64_t)size,
    };
    return true;
}
