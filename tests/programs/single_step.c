/* single_step DUMPS TRUTH PROGRAM [with-loader]
 *
 * Steps through a program and keeps its true stack by watching calls and returns. At each distinct
 * instruction it adds a sample to two recordings: one gets the registers and the stack's bytes,
 * the other the true call chain. An unwinder is right if the two read alike.
 *
 * With SKID=ADDRESS,REGISTERS[,CORE] in the environment, every step gets a precise sample, whose
 * address and other registers are that many steps older than its stack. CORE is the name of an
 * Intel PMU. */
#define _GNU_SOURCE
#include <elf.h>
#include <fcntl.h>
#include <linux/perf_event.h>
#include <signal.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <sys/ptrace.h>
#include <sys/uio.h>
#include <sys/user.h>
#include <sys/utsname.h>
#include <sys/wait.h>
#include <unistd.h>

#ifdef __x86_64__
enum {
    REGISTERS = 17,
    SP = 7,
    PC = 8
};
static const uint64_t register_mask = 0xff01ff;
#define ILLEGAL_INSTRUCTION 0x0b0fL
#else
enum {
    REGISTERS = 33,
    SP = 31,
    PC = 32
};
static const uint64_t register_mask = (1ULL << 33) - 1;
#define ILLEGAL_INSTRUCTION 0L
#endif

enum {
    SEEN_SLOTS = 1 << 18,
    MOST_FRAMES = 256,
    MOST_SKID = 256,
    DUMP_SIZE = 32768,
    RECORD_ATTR = 64,
    RECORD_FEATURE = 80,
    FEATURE_HOST = 3,
    FEATURE_RELEASE = 4,
    FEATURE_ARCH = 6,
    FEATURE_CAPABILITIES = 28
};

static FILE *files[2];
static pid_t pid;
static int memory;
static struct {
    uint64_t address, sp;
    int interrupted;
} stack[MOST_FRAMES];
static int depth;
static unsigned long address_skid, registers_skid;

static void write_record(FILE *file, uint32_t type, const void *body, size_t size)
{
    struct perf_event_header header = {type, PERF_RECORD_MISC_USER,
                                       (uint16_t)(sizeof header + size)};
    fwrite(&header, sizeof header, 1, file);
    fwrite(body, size, 1, file);
}

static void write_feature(FILE *file, uint64_t number, const char *text)
{
    struct {
        uint64_t number;
        uint32_t size;
        char text[68];
    } feature = {number, sizeof feature.text, ""};
    snprintf(feature.text, sizeof feature.text, "%s", text);
    write_record(file, RECORD_FEATURE, &feature, sizeof feature);
}

static void write_core_name(FILE *file, const char *name)
{
    struct {
        uint64_t number;
        uint32_t count, key_size;
        char key[12];
        uint32_t size;
        char text[32];
    } feature = {FEATURE_CAPABILITIES, 1, sizeof feature.key, "pmu_name", sizeof feature.text, ""};
    snprintf(feature.text, sizeof feature.text, "%s", name);
    write_record(file, RECORD_FEATURE, &feature, sizeof feature);
}

static FILE *start_recording(const char *path, struct perf_event_attr attr)
{
    FILE *file = fopen(path, "w");
    if (!file)
        exit(1);
    fwrite("PERFILE2\20\0\0\0\0\0\0\0", 16, 1, file);
    attr.type = PERF_TYPE_SOFTWARE;
    attr.size = sizeof attr;
    attr.sample_period = 1;
    attr.sample_type |= PERF_SAMPLE_IP | PERF_SAMPLE_TID | PERF_SAMPLE_CALLCHAIN;
    write_record(file, RECORD_ATTR, &attr, sizeof attr);
    struct utsname system;
    uname(&system);
    write_feature(file, FEATURE_HOST, system.nodename);
    write_feature(file, FEATURE_RELEASE, system.release);
    write_feature(file, FEATURE_ARCH, system.machine);
    return file;
}

/* Records the mapping that holds `address`, unless that was done. */
static void note_mapping(uint64_t address)
{
    static struct {
        uint32_t pid, tid;
        uint64_t start, size, offset;
        char path[512];
    } known[64];
    static int count;
    for (int i = 0; i < count; i++)
        if (address - known[i].start < known[i].size)
            return;
    char line[512];
    snprintf(line, sizeof line, "/proc/%d/maps", pid);
    FILE *maps = fopen(line, "r");
    while (maps && count < 64 && fgets(line, sizeof line, maps)) {
        char *rest, *path = strpbrk(line, "/[");
        uint64_t start = strtoull(line, &rest, 16), end = strtoull(rest + 1, &rest, 16);
        if (address < start || address >= end)
            continue;
        known[count] = (__typeof__(*known)){
            pid, pid, start, end - start, strtoull(rest + 6, NULL, 16), "//anon"};
        if (path)
            snprintf(known[count].path, sizeof known->path, "%.*s", (int)strcspn(path, "\n"), path);
        for (int i = 0; i < 2; i++)
            write_record(files[i], PERF_RECORD_MMAP, &known[count], sizeof *known);
        count++;
    }
    if (maps)
        fclose(maps);
}

static void read_registers(uint64_t *registers)
{
    struct user_regs_struct r;
    if (ptrace(PTRACE_GETREGSET, pid, NT_PRSTATUS, &(struct iovec){&r, sizeof r}) != 0)
        exit(1);
#ifdef __x86_64__
    const uint64_t ordered[] = {r.rax, r.rbx, r.rcx, r.rdx, r.rsi, r.rdi, r.rbp, r.rsp, r.rip,
                                r.r8,  r.r9,  r.r10, r.r11, r.r12, r.r13, r.r14, r.r15};
    memcpy(registers, ordered, sizeof ordered);
#else
    memcpy(registers, &r, REGISTERS * sizeof *registers);
#endif
}

static uint64_t peek(uint64_t address)
{
    uint64_t word = 0;
    return pread(memory, &word, sizeof word, (off_t)address) > 0 ? word : 0;
}

static int is_new(uint64_t pc)
{
    static uint64_t seen[SEEN_SLOTS];
    size_t slot = pc % SEEN_SLOTS;
    while (seen[slot] && seen[slot] != pc)
        slot = (slot + 1) % SEEN_SLOTS;
    int was_empty = !seen[slot];
    seen[slot] = pc;
    return was_empty;
}

static const uint64_t *skidded(const uint64_t *registers)
{
    static uint64_t history[MOST_SKID][REGISTERS], mixed[REGISTERS], steps;
    memcpy(history[steps % MOST_SKID], registers, sizeof mixed);
    memcpy(mixed, history[(steps - MIN(steps, registers_skid)) % MOST_SKID], sizeof mixed);
    mixed[PC] = history[(steps - MIN(steps, address_skid)) % MOST_SKID][PC];
    steps++;
    return mixed;
}

static void write_samples(const uint64_t *registers)
{
    static uint64_t body[8192];
    size_t used = 0;
    note_mapping(registers[PC]);
    body[used++] = registers[PC];
    body[used++] = (uint64_t)pid << 32 | (uint64_t)pid;
    body[used++] = (uint64_t)depth + 2;
    body[used++] = PERF_CONTEXT_USER;
    body[used++] = registers[PC];
    for (int i = depth; i-- > 0;)
        body[used++] = stack[i].address + (uint64_t)stack[i].interrupted;
    write_record(files[1], PERF_RECORD_SAMPLE, body, used * 8);

    used = 2;
    body[used++] = address_skid ? 2 : 0;
    if (address_skid) {
        used += 2; /* the chain's first entry is the interrupted instruction */
        registers = skidded(registers);
        body[0] = registers[PC];
    }
    body[used++] = PERF_SAMPLE_REGS_ABI_64;
    memcpy(body + used, registers, REGISTERS * sizeof *body);
    used += REGISTERS;
    uint64_t size =
        (uint64_t)pread(memory, body + used + 1, DUMP_SIZE, (off_t)registers[SP]) & ~7ULL;
    body[used] = body[used + 1 + size / 8] = size;
    write_record(files[0], PERF_RECORD_SAMPLE, body, (used + 2) * 8 + size);
}

static void push(uint64_t address, uint64_t sp, int interrupted)
{
    if (depth == MOST_FRAMES)
        exit(1);
    note_mapping(address);
    stack[depth++] = (__typeof__(*stack)){address, sp, interrupted};
}

static void follow(const uint64_t *before, const uint64_t *after, int signalled)
{
#ifdef __x86_64__
    uint64_t link = signalled || after[SP] == before[SP] - 8 ? peek(after[SP]) : 0;
    int called = link - before[PC] - 2 < 10 && after[PC] != link && after[PC] - before[PC] > 2;
#else
    uint64_t link = after[30];
    int called = link == before[PC] + 4 && ((peek(before[PC]) & 0xfc000000) == 0x94000000 ||
                                            (peek(before[PC]) & 0xfefff000) == 0xd63f0000);
#endif
    if (signalled)
        push(before[PC], before[SP], 1);
    if (signalled || called)
        push(link, signalled ? after[SP] : before[SP], 0);
    else if (depth && after[PC] == stack[depth - 1].address && after[SP] >= stack[depth - 1].sp)
        depth--;
}

static void run_to(uint64_t address)
{
    uint64_t code = peek(address);
    ptrace(PTRACE_POKETEXT, pid, address, ILLEGAL_INSTRUCTION);
    ptrace(PTRACE_CONT, pid, 0, 0);
    waitpid(pid, NULL, 0);
    ptrace(PTRACE_POKETEXT, pid, address, code);
}

/* Returns the status of the wait. */
static int step(const uint64_t *registers, int signal)
{
    int status = W_STOPCODE(SIGTRAP);
#ifdef __aarch64__
    /* A step after an exclusive load makes its store fail for ever. They are in leaf functions. */
    if ((peek(registers[PC]) & 0x3fc00000) == 0x08400000) {
        run_to(registers[30]);
        return status;
    }
#endif
    ptrace(PTRACE_SINGLESTEP, pid, 0, signal);
    return waitpid(pid, &status, 0) < 0 ? W_EXITCODE(1, 0) : status;
}

/* The dynamic loader takes most of the steps. The stack is empty again when it has finished. */
static void skip_loader(void)
{
    char path[64];
    snprintf(path, sizeof path, "/proc/%d/auxv", pid);
    FILE *vector = fopen(path, "r");
    uint64_t pair[2] = {0};
    while (vector && fread(pair, sizeof pair, 1, vector) && pair[0] != AT_ENTRY)
        continue;
    run_to(pair[1]);
    if (vector)
        fclose(vector);
}

int main(int argc, char **argv)
{
    if (argc < 4)
        return 2;
    pid = fork();
    if (pid == 0)
        _exit(ptrace(PTRACE_TRACEME, 0, 0, 0) || execve(argv[3], argv + 3, (char *[]){NULL}));
    char *skid = getenv("SKID");
    if (skid) {
        address_skid = strtoul(skid, &skid, 10);
        registers_skid = strtoul(skid + 1, &skid, 10);
    }
    files[0] =
        start_recording(argv[1], (struct perf_event_attr){.sample_type = PERF_SAMPLE_REGS_USER |
                                                                         PERF_SAMPLE_STACK_USER,
                                                          .sample_regs_user = register_mask,
                                                          .sample_stack_user = DUMP_SIZE,
                                                          .precise_ip = skid ? 2 : 0,
                                                          .exclude_callchain_user = !skid});
    if (skid && *skid)
        write_core_name(files[0], skid + 1);
    files[1] = start_recording(argv[2], (struct perf_event_attr){0});
    int status, pending = 0;
    char path[64];
    waitpid(pid, &status, 0);
    snprintf(path, sizeof path, "/proc/%d/mem", pid);
    memory = open(path, O_RDONLY);
    if (argc == 4)
        skip_loader();
    uint64_t before[REGISTERS], after[REGISTERS];
    for (read_registers(before);; memcpy(before, after, sizeof before)) {
        if (skid || is_new(before[PC]))
            write_samples(before);
        status = step(before, pending);
        if (!WIFSTOPPED(status))
            break;
        read_registers(after);
        follow(before, after, pending);
        pending = WSTOPSIG(status) == SIGTRAP ? 0 : WSTOPSIG(status);
    }
    return fclose(files[0]) || fclose(files[1]) || status != 0;
}
