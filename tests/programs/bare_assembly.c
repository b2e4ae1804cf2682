/* Spins in x86-64 assembly that moves the stack pointer by an amount which no unwinder follows.
 * With -DCFI it says so in .cfi directives. */
#ifdef CFI
#define DIRECTIVE(text) ".cfi_" text "\n"
#else
#define DIRECTIVE(text) ""
#endif

void spin(long rounds, long room);

/* clang-format off */
__asm__(".text\n.globl spin\n.type spin, @function\nspin:\n"
        DIRECTIVE("startproc")
        "lea 8(%rsp), %rdx\nbswap %rdx\nbswap %rdx\nbswap %rsi\nbswap %rsi\n"
        DIRECTIVE("def_cfa %rdx, 0")
        "sub %rsi, %rsp\n"
        "1: imul %rax, %rax\ndec %rdi\njnz 1b\n"
        "bswap %rsi\nbswap %rsi\nadd %rsi, %rsp\n"
        DIRECTIVE("def_cfa %rsp, 8")
        "ret\n"
        DIRECTIVE("endproc")
        ".size spin, . - spin\n");
/* clang-format on */

int main(void)
{
    spin(200000000, 64);
    return 0;
}
