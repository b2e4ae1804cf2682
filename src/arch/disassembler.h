/* The text of instructions, as objdump writes it. One disassembler serves one thread. */
#pragma once

#include "arch/instruction.h"
#include "base/memory.h"

enum asm_syntax {
    SYNTAX_ATT,
    SYNTAX_INTEL
}; /* x86 only */

struct instruction_text {
    char mnemonic[40]; /* with its prefixes */
    /*
     * The caller has the names, so it appends the target of a direct call, jump or branch, and on
     * arm64 any target. What comes before it is here, such as "x0, ".
     */
    char operands[168];
    bool ends_in_target;
};

struct disassembler;

/* Fails for an architecture that we cannot decode, and for arm64 if capstone is not installed. */
MUST_USE struct error *disassembler_create(enum arch arch, enum asm_syntax syntax,
                                           struct disassembler **disassembler);
void disassembler_destroy(struct disassembler *disassembler);
DEFINE_AUTO(struct disassembler, disassembler_destroy)

/* `code` holds the bytes that `instruction` was decoded from. Bytes that are no instruction are
 * shown as such. */
void disassembler_format(struct disassembler *disassembler, const struct instruction *instruction,
                         const uint8_t *code, struct instruction_text *text);
