/* arm64 instructions. Control flow is a handful of bit patterns, so only the text needs capstone.
 * Private to src/arch. */
#pragma once

#include "arch/disassembler.h"
#include "arch/effects.h"
#include "arch/instruction.h"

static inline uint32_t arm64_word(const uint8_t *code)
{
    return code[0] | code[1] << 8 | code[2] << 16 | (uint32_t)code[3] << 24;
}

static inline uint32_t arm64_field(uint32_t word, unsigned low, unsigned width)
{
    return word >> low & ((1U << width) - 1);
}

/* Completes `instruction`, whose address is set, or leaves it invalid. `effects` may be NULL. */
void arm64_decode(const uint8_t *code, size_t size, struct instruction *instruction,
                  struct instruction_effects *effects);

/* The text of the common instructions that capstone 4 does not know: atomics, pointer
 * authentication and BTI. */
bool arm64_format_extension(uint32_t word, struct instruction_text *text);
