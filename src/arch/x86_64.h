/* x86-64 instructions, over Zydis. Private to src/arch. */
#pragma once

#include "arch/disassembler.h"
#include "arch/effects.h"
#include "arch/instruction.h"

/* Completes `instruction`, whose address is set, or leaves it as it is if the bytes are invalid.
 * `effects` may be NULL. */
void x86_64_decode(const uint8_t *code, size_t size, struct instruction *instruction,
                   struct instruction_effects *effects);

bool x86_64_format(const uint8_t *code, size_t size, enum asm_syntax syntax,
                   struct instruction_text *text);
