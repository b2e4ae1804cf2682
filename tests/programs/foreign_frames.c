/* Frames that no compiler makes. `foreign_frames SHAPE` spends some CPU time under one of them. */
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#define FUNCTION __attribute__((noipa, used))
#define KEEP(value) __asm__ volatile("" : : "r"(value) : "memory")
#define ASSEMBLY(name, body)                                                                       \
    __asm__(".text; .p2align 4; .globl " #name "; .type " #name ",%function; " #name ":" body      \
            "; .size " #name ",.-" #name);                                                         \
    void name(long rounds, void *top, void (*function)(long))
#define TABLE(body) ".cfi_startproc;" body "; .cfi_endproc"

#ifndef ROUNDS
#define ROUNDS 150000000
#endif

enum {
    STACK_SIZE = 1 << 18
};

#ifdef __x86_64__
#define NOP_SIZE 1
#define LOOP "1: dec %rdi; jnz 1b;"
#define ALIGN_STACK "sub $256,%rsp; and $-128,%rsp;"
ASSEMBLY(other_register,
         "push %rbx; mov %rsp,%rbx;" ALIGN_STACK LOOP "mov %rbx,%rsp; pop %rbx; ret");
ASSEMBLY(stored_pointer, "mov %rsp,%rax;" ALIGN_STACK "mov %rax,24(%rsp); xor %eax,%eax;" LOOP
                         "mov 24(%rsp),%rsp; ret");
/* Its caller needs the frame pointer, which it keeps at a varying distance from the return address.
 */
ASSEMBLY(sized_frame,
         "mov %rsp,%r11; and $31,%r11; add $256,%r11; sub %r11,%rsp; mov %r11,16(%rsp);"
         "mov %rbp,24(%rsp); xor %ebp,%ebp; xor %r11d,%r11d;" LOOP
         "mov 16(%rsp),%r11; mov 24(%rsp),%rbp; add %r11,%rsp; ret");
ASSEMBLY(stored_size,
         TABLE("push %rbp; .cfi_def_cfa_offset 16; .cfi_offset rbp,-16; mov %rsp,%rbp;"
               ".cfi_def_cfa_register rbp; call sized_frame; leave; .cfi_def_cfa rsp,8; ret"));
ASSEMBLY(wrong_table, TABLE("push $0;" LOOP "pop %rax; ret"));
/* The table has the CFA at [rsp - 8] + 8, and the code does not say how far rsp has moved. */
ASSEMBLY(red_zone,
         TABLE("mov %rsp,%rax;" ALIGN_STACK "mov %rax,24(%rsp); mov $64,%ecx; sub %rcx,%rsp;"
               "mov %rax,-8(%rsp); .cfi_escape 0x0f,5,0x77,0x78,0x06,0x23,8; xor %eax,%eax;" LOOP
               "mov 24(%rsp,%rcx),%rsp; .cfi_def_cfa rsp,8; ret"));
ASSEMBLY(switch_stack,
         TABLE("push %rbp; .cfi_def_cfa_offset 16; .cfi_offset rbp,-16; mov %rsp,%rbp;"
               ".cfi_def_cfa_register rbp; mov %rsi,%rsp; call *%rdx; leave;"
               ".cfi_def_cfa rsp,8; ret"));
/* Takes the return address from the new stack. */
ASSEMBLY(start_planted, "lea -8(%rsi),%rsp; jmp *%rdx");
ASSEMBLY(start_calling, "mov %rsi,%rsp; jmp trampoline");
ASSEMBLY(trampoline, "call *%rdx; ud2");
ASSEMBLY(finish, "nop; ud2");
#else
#define NOP_SIZE 4
#define LOOP "1: subs x0,x0,1; b.ne 1b;"
#define ALIGN_STACK "sub x10,sp,256; and sp,x10,-128;"
ASSEMBLY(other_register, "stp x19,x30,[sp,-16]!; mov x19,sp;" ALIGN_STACK LOOP
                         "mov sp,x19; ldp x19,x30,[sp],16; ret");
ASSEMBLY(stored_pointer,
         "mov x9,sp;" ALIGN_STACK "str x9,[sp,24];" LOOP "ldr x9,[sp,24]; mov sp,x9; ret");
ASSEMBLY(wrong_table,
         TABLE("stp xzr,xzr,[sp,-16]!; .cfi_def_cfa_offset 16; .cfi_offset x30,-8;" LOOP
               "add sp,sp,16; ret"));
ASSEMBLY(red_zone, LOOP "ret"); /* arm64 has none */
ASSEMBLY(sized_frame, LOOP "ret");
ASSEMBLY(stored_size, "stp x29,x30,[sp,-16]!; bl sized_frame; ldp x29,x30,[sp],16; ret");
ASSEMBLY(switch_stack,
         TABLE("stp x29,x30,[sp,-16]!; mov x29,sp; .cfi_def_cfa x29,16; .cfi_offset x29,-16;"
               ".cfi_offset x30,-8; mov sp,x1; blr x2; mov sp,x29; ldp x29,x30,[sp],16; ret"));
ASSEMBLY(start_planted, "mov sp,x1; ldr x30,[x1,-8]; br x2");
ASSEMBLY(start_calling, "mov sp,x1; b trampoline");
ASSEMBLY(trampoline, "blr x2; brk 0");
ASSEMBLY(finish, "nop; brk 0");
#endif

FUNCTION static void spin(long rounds)
{
    for (long i = 0; i < rounds; i++)
        KEEP(i);
}

FUNCTION static void body(long rounds)
{
    spin(rounds);
    _exit(0);
}

static void **new_stack(void *return_address)
{
    char *stack =
        mmap(NULL, STACK_SIZE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    void **top = (void **)(stack + STACK_SIZE) - 2;
    top[-1] = return_address;
    return top;
}

FUNCTION static void nested(long rounds)
{
    void *top = new_stack(NULL);
    for (int i = 0; i < 10; i++)
        switch_stack(rounds, top, spin);
}

/* The stack between this one and the thread's own is next to neither. */
FUNCTION static void nested_afar(long rounds)
{
    static _Alignas(16) char stack[STACK_SIZE];
    for (int i = 0; i < 30; i++)
        switch_stack(rounds, stack + STACK_SIZE - 16, spin);
}

int main(int argc, char **argv)
{
    const struct {
        const char *name;
        void (*start)(long rounds, void *top, void (*function)(long));
        void (*function)(long);
        void *return_address;
    } shapes[] = {
        {.name = "other_register", .start = other_register},
        {.name = "stored_pointer", .start = stored_pointer},
        {.name = "stored_size", .start = stored_size},
        {.name = "wrong_table", .start = wrong_table},
        {.name = "red_zone", .start = red_zone},
        {.name = "switched", .start = switch_stack, .function = spin},
        {.name = "nested", .start = switch_stack, .function = nested},
        {.name = "afar", .start = switch_stack, .function = nested_afar},
        {.name = "zero", .start = start_planted, .function = body},
        {.name = "planted", .start = start_planted, .function = body, .return_address = finish},
        {.name = "unnamed",
         .start = start_planted,
         .function = body,
         .return_address = (char *)finish + NOP_SIZE},
        {.name = "trampoline", .start = start_calling, .function = body},
    };
    for (size_t i = 0; argc == 2 && i < sizeof shapes / sizeof *shapes; i++) {
        if (strcmp(argv[1], shapes[i].name) == 0) {
            shapes[i].start(ROUNDS, new_stack(shapes[i].return_address), shapes[i].function);
            return 0;
        }
    }
    return 2;
}
