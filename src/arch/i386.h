/* 32-bit x86, as far as following the flow of code needs it. */
#pragma once

#include "arch/instruction.h"

/* As instruction_decode(), but only lengths, kinds and the targets of direct jumps are right. */
struct instruction i386_decode(const uint8_t *code, size_t size, uint64_t address);
