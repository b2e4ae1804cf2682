/* Functions that start with an instruction that the kernel ignores or breaks under a probe. Each is
 * called as f(n, &cell, x, y) for n from 0 to 99, and the program prints what they add up to. */
#include <stdio.h>

typedef long vector __attribute__((vector_size(16)));

#ifdef __x86_64__
#define FUNCTIONS(F)                                                                               \
    F(skipped_as_jump, "vpor %xmm1, %xmm0, %xmm0; vmovq %xmm0, %rax; ret")                         \
    F(skipped_as_branch, "vpcmpeqb %xmm1, %xmm0, %xmm0; vpmovmskb %xmm0, %eax; ret")               \
    F(skipped_as_call, "vpsubsb %xmm1, %xmm0, %xmm0; vpextrq $0, %xmm0, %rax; ret")                \
    F(skipped_as_nop, "xchg %r8, %rax; mov %rdi, %rax; ret")                                       \
    F(taken_for_return, "vcmpltps %xmm1, %xmm0, %xmm0; vmovmskps %xmm0, %eax; ret")                \
    F(taken_for_popf, "vfnmadd132sd %xmm1, %xmm0, %xmm0; vmovq %xmm0, %rax; ret")                  \
    F(ignored_vector, "vpxor %xmm1, %xmm0, %xmm0; vmovq %xmm0, %rax; ret")                         \
    F(ignored_lock, "lock addq %rdi, (%rsi); mov (%rsi), %rax; ret")                               \
    F(ignored_segment, "ds mov (%rsi), %rax; ret")                                                 \
    F(saves_flags, "pushf; popf; lea 1(%rdi), %rax; ret")                                          \
    F(only_unsafe, "ds jmp 1f; 1: mov %rdi, %rax; ret")                                            \
    F(loops_after, "lock addq $1, (%rsi); 1: shr %rdi; jnz 1b; mov (%rsi), %rax; ret")             \
    F(shares_its_tail, "lock addq $1, (%rsi); .Lshared: mov (%rsi), %rax; ret")                    \
    F(joins_near, "add $2, %rdi; jmp .Lshared")                                                    \
    F(shares_with_far, "lock addq $1, (%rsi); .Lfar: mov (%rsi), %rax; ret; .skip 200, 0xcc")      \
    F(joins_far, "add $2, %rdi; jmp .Lfar")                                                        \
    F(repeats, "lea -64(%rsp), %rdi; mov $40, %ecx; rep stosb; mov %rcx, %rax; ret")               \
    F(asks_kernel, "mov $102, %eax; syscall; ret")
#else
#define FUNCTIONS(F)                                                                               \
    F(vector_literal, "ldr d0, 1f; fmov x0, d0; ret; nop; 1: .quad 77")                            \
    F(ignored_literal, "ldr x2, 1f; add x0, x0, x2; ret; nop; 1: .quad 77")                        \
    F(ignored_hint, "yield; add x0, x0, 1; ret")                                                   \
    F(only_unsafe, "1: ldxr x2, [x1]; add x2, x2, x0; stxr w3, x2, [x1]; cbnz w3, 1b;"             \
                   "mov x0, x2; ret")                                                              \
    F(asks_kernel, "mov x8, 174; svc 0; ret")
#endif

#define DEFINE(name, code)                                                                         \
    long name(long n, long *cell, vector x, vector y);                                             \
    __asm__(".text; .balign 4; .globl " #name "; .type " #name ", @function; " #name ":"           \
            ".cfi_startproc; " code "; .cfi_endproc; .size " #name ", . - " #name);
FUNCTIONS(DEFINE)

int main(void)
{
    unsigned long sum = 0;
    for (long n = 0; n < 100; n++) {
        long cell;
#define CALL(name, code)                                                                           \
    cell = n * 3;                                                                                  \
    sum = sum * 31 + (unsigned long)name(n, &cell, (vector){n, 1}, (vector){6, n});
        FUNCTIONS(CALL)
    }
    printf("%lx\n", sum);
    return 0;
}
