#include "view/annotate/instruction.h"

void annotation_write_mnemonic(struct out *out, const struct annotated_instruction *instruction)
{
    out_string(out, instruction->mnemonic);
    if (*instruction->operands || instruction->ends_in_target)
        out_repeat(out, ' ', MAX(1, 7 - (ptrdiff_t)strlen(instruction->mnemonic)));
    out_string(out, instruction->operands);
}

void annotation_write_target_name(struct out *out, const struct annotated_instruction *instruction)
{
    out_text(out, instruction->target_name);
    if (instruction->target_offset) {
        out_string(out, "+0x");
        out_hex(out, instruction->target_offset, 0);
    }
}

void annotation_write_instruction(struct out *out, const struct annotation *annotation,
                                  const struct annotated_instruction *instruction)
{
    annotation_write_mnemonic(out, instruction);
    if (instruction->decoded.target_kind == TARGET_NONE && !instruction->is_relocated)
        return;
    if (!instruction->ends_in_target)
        out_string(out, annotation->arch == ARCH_X86_64 ? "        # " : "        // ");
    if (!instruction->is_relocated)
        out_hex(out, instruction->decoded.target, 0);
    if (instruction->target_name) {
        out_string(out, instruction->is_relocated ? "<" : " <");
        annotation_write_target_name(out, instruction);
        out_char(out, '>');
    }
}
