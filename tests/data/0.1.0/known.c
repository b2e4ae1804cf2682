/* The program of these recordings, for x86-64. It links nothing, so they hold no code but ours.
 * Its argument's first letter says what it does after its page faults. */
#include <asm/unistd.h>
#include <linux/fcntl.h>
#include <linux/mman.h>

#define APART __attribute__((noipa))

enum {
    SIGKILL = 9,
    SIGCONT = 18,
    SIGSTOP = 19,
    JIT_ADDRESS = 0x10000000
};

static APART long call(long number, long a, long b, long c, long d)
{
    register long fourth __asm__("r10") = d, fifth __asm__("r8") = -1, sixth __asm__("r9") = 0;
    __asm__ volatile("syscall"
                     : "+a"(number)
                     : "D"(a), "S"(b), "d"(c), "r"(fourth), "r"(fifth), "r"(sixth)
                     : "rcx", "r11", "memory");
    return number;
}

static char *map(long address, long pages, long protection)
{
    return (char *)call(__NR_mmap, address, pages * 4096, protection | PROT_READ | PROT_WRITE,
                        MAP_PRIVATE | MAP_ANONYMOUS | (address ? MAP_FIXED : 0));
}

static inline __attribute__((always_inline)) void touch(long pages)
{
    volatile char *memory = map(0, pages, 0);
    for (long i = 0; i < pages; i++)
        memory[i * 4096] = 1;
}

static APART void thirty(void)
{
    touch(30);
}

static APART void ten(void)
{
    touch(10);
}

/* Its frame is larger than a dump of 512 bytes, which cuts the stack. */
static APART void deep(void)
{
    volatile char room[1024];
    room[0] = 0;
    touch(5 + room[0]);
}

static APART void nap(long ms)
{
    call(__NR_nanosleep, (long)(long[]){ms / 1000, ms % 1000 * 1000000}, 0, 0, 0);
}

/* One fault in generated code. The pid must have three digits. */
static APART void jit(void)
{
    static const char line[] = "10000000 4 generated\n";
    int *code = (int *)map(JIT_ADDRESS, 1, PROT_EXEC);
    *code = (int)0xc30107c6; /* movb $1, (%rdi); ret */
    char path[] = "/tmp/perf-000.map";
    for (long pid = call(__NR_getpid, 0, 0, 0, 0), at = 12; pid; pid /= 10)
        path[at--] = (char)('0' + pid % 10);
    long file = call(__NR_open, (long)path, O_WRONLY | O_CREAT, 0644, 0);
    call(__NR_write, file, (long)line, sizeof line - 1, 0);
    ((void (*)(char *))code)(map(0, 1, 0));
}

/* Overflows both rings while the recorder stands still. */
static APART void flood(long recorder)
{
    call(__NR_kill, recorder, SIGSTOP, 0, 0);
    nap(300);
    touch(1000);
    for (int i = 0; i < 20000; i++)
        map(JIT_ADDRESS, 1, PROT_EXEC);
    call(__NR_kill, recorder, SIGCONT, 0, 0);
}

__attribute__((used)) static APART void run(char **stack)
{
    long recorder = call(__NR_getppid, 0, 0, 0, 0);
    thirty();
    ten();
    deep();
    switch (*stack[2]) {
    case 'j':
        jit();
        break;
    case 'w':
        nap(200);
        break;
    case 'f':
        flood(recorder);
        break;
    case 'k':
        nap(3000);
        call(__NR_kill, recorder, SIGKILL, 0, 0);
        break;
    }
    call(__NR_exit, 0, 0, 0, 0);
}

__asm__(".text; .globl _start; .type _start, @function\n"
        "_start: .cfi_startproc; .cfi_undefined rip; mov %rsp, %rdi; call run; hlt; .cfi_endproc\n"
        ".size _start, . - _start");
