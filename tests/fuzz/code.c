/* Arbitrary bytes as machine code, and as an expression of an unwind table. */
#include "arch/disassembler.h"
#include "arch/frame_marks.h"
#include "arch/uprobe.h"
#include "base/cursor.h"
#include "fuzz.h"
#include "unwind/dwarf_expression.h"

enum {
    MOST_OPERATIONS = 24
};

static void decode(enum arch arch, enum asm_syntax syntax, const uint8_t *code, size_t size)
{
    AUTO_PTR(disassembler_destroy) struct disassembler *disassembler = NULL;
    BUG_UNLESS(!disassembler_create(arch, syntax, &disassembler));
    for (size_t at = 0; at < size;) {
        struct instruction instruction = instruction_decode(arch, code + at, size - at, at);
        struct instruction_text text;
        BUG_UNLESS(instruction.length >= 1 && instruction.length <= size - at);
        disassembler_format(disassembler, &instruction, code + at, &text);
        BUG_UNLESS(*text.mnemonic && strlen(text.operands) < sizeof text.operands);
        struct uprobe_verdict verdict = uprobe_verdict_at(arch, code, size, at);
        BUG_UNLESS(uprobe_is_safe(verdict) ? instruction.kind != INSTRUCTION_INVALID
                                           : verdict.reason != NULL);
        at += instruction.length;
    }
    uint8_t bits[8] = {0};
    instructions_mark_targets(arch, code, size, 0,
                              &(struct target_map){.size = 8 * sizeof bits, .bits = bits});
    struct frame_shape shape;
    struct frame_site site = {
        .arch = arch, .code = code, .size = size, .at = size / 2, .returning = size % 2};
    enum frame_exit leaving = frame_shape_from_exit(&site, &shape);
    BUG_UNLESS(frame_shape_from_function(&site, size % 3 ? SIZE_MAX : 0, leaving, &shape) !=
                   FRAME_FOUND ||
               shape.cfa_register < register_roles(arch)->count);
    frame_is_entry_code(&site, 0, true);
    frame_starts_thread(&site);
    frame_is_stack_bottom(&site);
}

/* The stack is the input too, at address 0. */
static void evaluate(struct cursor input)
{
    struct stack_memory memory = {{0, cursor_left(&input), input.at}};
    struct registers registers = {.known = 0xffff};
    Dwarf_Op ops[MOST_OPERATIONS];
    size_t count = 0;
    for (; count < MOST_OPERATIONS && cursor_left(&input); count++) {
        ops[count] = (Dwarf_Op){.atom = cursor_u8(&input), .offset = 3 * count};
        ops[count].number = (Dwarf_Word)cursor_sleb128(&input);
    }
    uint64_t value, missed;
    dwarf_expression_contents(
        &(struct unwind_expression){ops, count},
        &(struct dwarf_expression_frame){
            .registers = &registers, .memory = &memory, .word_size = 8, .missed = &missed},
        &value);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct cursor input = cursor_over(data, size, "input", 0);
    uint8_t choice = cursor_u8(&input);
    if (choice & 4)
        evaluate(input);
    else
        decode(choice & 1 ? ARCH_AARCH64 : ARCH_X86_64, choice & 2 ? SYNTAX_INTEL : SYNTAX_ATT,
               input.at, cursor_left(&input));
    return 0;
}
