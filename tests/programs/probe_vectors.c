/* probe_vectors [steps]: runs loops that the compiler vectorises, and prints a checksum. With
 * "steps" it single-steps them instead, and prints how often each of their instructions ran. */
#include <signal.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>
#include <sys/ptrace.h>
#include <sys/uio.h>
#include <sys/user.h>
#include <sys/wait.h>
#include <unistd.h>

#define PROBED __attribute__((noinline, section("probed")))

enum {
    COUNT = 45,
    NT_REGISTERS = 1
};

int32_t words[COUNT], order[COUNT];
int16_t halves[COUNT];
uint8_t bytes[COUNT];
float reals[COUNT];
double doubles[COUNT];

PROBED void fill(int seed)
{
    for (int i = 0; i < COUNT; i++) {
        words[i] = (i * 37 ^ seed) | 6;
        order[i] = i * 7 % COUNT;
        halves[i] = (int16_t)(words[i] * 3 - 700);
        bytes[i] = (uint8_t)(i * seed >> 1);
    }
}

PROBED void mix(int shift)
{
    for (int i = 0; i < COUNT; i++) {
        int larger = halves[i] > words[i] ? halves[i] : words[i];
        words[i] = (larger << shift | bytes[i]) & ~(bytes[i] == 9 ? 3 : 8);
        halves[i] = (int16_t)(halves[i] < 5 ? 5 : halves[i]);
    }
}

PROBED void scale(float factor)
{
    for (int i = 0; i < COUNT; i++) {
        reals[i] = (float)words[order[i]] * factor - 3.25F;
        doubles[i] = (reals[i] < 100 ? -reals[i] : reals[i]) / 1.7 - doubles[i] * 0.3;
    }
}

PROBED uint64_t fold(uint64_t sum)
{
    for (int i = 0; i < COUNT; i++)
        sum += (uint64_t)words[i] * 3 + (uint64_t)(halves[i] ^ (int)doubles[i]);
    return sum >> (sum & 3) ^ (sum & (sum - 1));
}

extern const char first[] __asm__("__start_probed"), end[] __asm__("__stop_probed");

static uint64_t work(void)
{
    uint64_t sum = 0;
    for (volatile int round = 1; round < 4; round++) {
        fill(round);
        mix(round);
        scale((float)round * 1.5F);
        sum = fold(sum);
    }
    return sum;
}

static int step_through(void)
{
    static unsigned runs[1 << 16];
    int status;
    pid_t child = fork();
    if (!child) {
        ptrace(PTRACE_TRACEME, 0, 0, 0);
        (void)raise(SIGSTOP);
        _exit(!work());
    }
    while (waitpid(child, &status, 0) == child && WIFSTOPPED(status)) {
        struct user_regs_struct registers;
        ptrace(PTRACE_GETREGSET, child, NT_REGISTERS,
               &(struct iovec){&registers, sizeof registers});
#ifdef __x86_64__
        uintptr_t at = registers.rip;
#else
        uintptr_t at = registers.pc;
#endif
        if (at >= (uintptr_t)first && at < (uintptr_t)end)
            runs[at - (uintptr_t)first]++;
        ptrace(PTRACE_SINGLESTEP, child, 0, 0);
    }
    for (long at = 0; at < end - first; at++)
        printf("%ld %u\n", at, runs[at]);
    return status;
}

int main(int argc, char **argv)
{
    if (argc > 1 && strcmp(argv[1], "steps") == 0)
        return step_through();
    printf("%llx\n", (unsigned long long)work());
    return 0;
}
