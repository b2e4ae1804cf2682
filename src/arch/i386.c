/* Nearly all is encoded as on x86-64, whose decoder does the rest. */
#include "arch/i386.h"

#include "base/memory.h"

#include <string.h>

static bool is_one_of(uint8_t byte, const char *bytes)
{
    return byte && strchr(bytes, byte);
}

/* inc and dec, whose bytes became REX, and those that x86-64 dropped. */
static bool is_whole_instruction(uint8_t opcode)
{
    return (opcode & 0xf0) == 0x40 ||
           is_one_of(opcode, "\x06\x07\x0e\x16\x17\x1e\x1f\x27\x2f\x37\x3f\x60\x61\xce");
}

/* Assemblers pad with lea 0(%esi),%esi, or the same with %edi. */
static bool is_padding(const uint8_t *code, size_t length)
{
    static const uint8_t zeros[4];
    if (length < 3 || code[0] != 0x8d || !is_one_of(code[1], "\x74\x76\xb4\xb6\xbc"))
        return false;
    size_t head = (code[1] & 7) == 4 ? 3 : 2;
    return length - head <= sizeof zeros && !memcmp(code + head, zeros, length - head);
}

struct instruction i386_decode(const uint8_t *code, size_t size, uint64_t address)
{
    size_t prefixes = 0;
    while (prefixes + 1 < size && is_one_of(code[prefixes], "\x26\x2e\x36\x3e\x64\x65\x66"))
        prefixes++;
    bool moves_absolute = (code[prefixes] & 0xfc) == 0xa0; /* its address has 4 bytes, not 8 */
    if (moves_absolute || is_whole_instruction(code[prefixes]))
        return (struct instruction){.address = address,
                                    .kind = INSTRUCTION_OTHER,
                                    .length =
                                        (unsigned)MIN(prefixes + (moves_absolute ? 5 : 1), size)};
    struct instruction instruction = instruction_decode(ARCH_X86_64, code, size, address);
    if (instruction.length > prefixes && is_padding(code + prefixes, instruction.length - prefixes))
        instruction.kind = INSTRUCTION_NOP;
    return instruction;
}
