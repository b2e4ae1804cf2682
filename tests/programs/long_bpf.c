/* Loads a BPF program of many pages, says so, and when its input ends runs it for a while. */
#include <linux/bpf.h>
#include <stdint.h>
#include <stdio.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

enum {
    LENGTH = 20000
};

int main(void)
{
    static struct bpf_insn code[LENGTH] = {{.code = BPF_ALU64 | BPF_MOV | BPF_K, .imm = 1}};
    for (int i = 1; i < LENGTH - 1; i++)
        code[i] = (struct bpf_insn){.code = BPF_ALU64 | BPF_MUL | BPF_K, .imm = 1234567};
    code[LENGTH - 1].code = BPF_JMP | BPF_EXIT;
    static union bpf_attr load = {
        .prog_type = BPF_PROG_TYPE_SOCKET_FILTER, .insn_cnt = LENGTH, .prog_name = "long_one"};
    load.insns = (uintptr_t)code;
    load.license = (uintptr_t) "GPL";
    long fd = syscall(SYS_bpf, BPF_PROG_LOAD, &load, sizeof load);
    if (fd < 0 || puts("loaded") < 0 || fflush(stdout) != 0 || getchar() == 0)
        return 1;
    static char packet[64];
    static union bpf_attr test = {.test = {.data_size_in = sizeof packet, .repeat = 1000}};
    test.test.prog_fd = (uint32_t)fd;
    test.test.data_in = (uintptr_t)packet;
    while (clock() < CLOCKS_PER_SEC)
        if (syscall(SYS_bpf, BPF_PROG_TEST_RUN, &test, sizeof test) != 0)
            return 1;
    return 0;
}
