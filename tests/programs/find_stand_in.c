/* Stands in for a find(1) with debug information, on a machine without hardware counters.
 *
 * Built with -DPRELOAD, it turns each of four hardware events into a watchpoint on a word. The
 * program writes those words in visit(), which so takes exactly 2 instructions, 16 cycles and
 * 8 branches. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <linux/hw_breakpoint.h>
#include <linux/perf_event.h>
#include <stdarg.h>
#include <sys/mman.h>
#include <sys/syscall.h>

#define WORDS ((volatile long *)0x10000000)

#ifdef PRELOAD
long syscall(long number, ...)
{
    long (*real)(long, ...) = dlsym(RTLD_NEXT, "syscall");
    long args[6];
    va_list list;
    va_start(list, number);
    for (int i = 0; i < 6; i++)
        args[i] = va_arg(list, long);
    va_end(list);
    struct perf_event_attr attr, *asked = (struct perf_event_attr *)args[0];
    if (number == SYS_perf_event_open && asked->type == PERF_TYPE_HARDWARE) {
        attr = *asked;
        attr.type = PERF_TYPE_BREAKPOINT;
        attr.bp_addr = (unsigned long)&WORDS[attr.config];
        attr.bp_type = HW_BREAKPOINT_W;
        attr.bp_len = sizeof *WORDS;
        attr.config = 0;
        args[0] = (long)&attr;
    }
    return real(number, args[0], args[1], args[2], args[3], args[4], args[5]);
}
#else
__attribute__((noipa)) static void count(int event, int times)
{
    while (times--)
        WORDS[event] = 1;
}

__attribute__((noipa)) int visit(int entry)
{
    count(PERF_COUNT_HW_INSTRUCTIONS, 2);
    count(PERF_COUNT_HW_CPU_CYCLES, 16);
    count(PERF_COUNT_HW_BRANCH_INSTRUCTIONS, 8);
    return entry;
}

int main(void)
{
    int flags = MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED | MAP_POPULATE;
    if (mmap((void *)WORDS, 4096, PROT_WRITE, flags, -1, 0) == MAP_FAILED)
        return 1;
    for (int entry = 0; entry < 25; entry++)
        visit(entry);
}
#endif
