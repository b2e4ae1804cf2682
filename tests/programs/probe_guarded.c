/* Code that the kernel or the processor watches: a restartable sequence, and calls. It is only
 * read, never run. */
#define FUNCTION(name, code)                                                                       \
    __asm__(".text\n.globl " #name "\n.type " #name ", @function\n" #name ":\n" code               \
            "\n.size " #name ", . - " #name)

FUNCTION(adds, "lea 3f(%rip), %rax\n"
               "1: mov %rdi, %rdx\n"
               "jmp 4f\n"
               "4: add %rdx, (%rsi)\n"
               "2: jmp 5f\n"
               "5: ret\n"
               ".pushsection __rseq_cs, \"aw\"\n"
               ".balign 32\n"
               "3: .long 0, 0\n"
               ".quad 1b, 2b - 1b, 5b\n"
               ".popsection");
FUNCTION(leaf, "mov %edi, %eax\nret");
FUNCTION(jumps, "inc %edi\njmp leaf");
FUNCTION(calls, "sub $8, %rsp\ncall leaf\ncall *%rbx\nadd $8, %rsp\nret");

int main(void)
{
    return 0;
}
