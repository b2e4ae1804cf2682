#include "arch/instruction.h"

#include "arch/arm64.h"
#include "arch/x86_64.h"

struct instruction instruction_decode(enum arch arch, const uint8_t *code, size_t size,
                                      uint64_t address)
{
    struct instruction instruction = {.address = address, .kind = INSTRUCTION_INVALID, .length = 1};

    if (arch == ARCH_X86_64)
        x86_64_decode(code, size, &instruction, NULL);
    else if (arch == ARCH_AARCH64)
        arm64_decode(code, size, &instruction, NULL);
    return instruction;
}

bool instruction_ends_in_call(enum arch arch, const uint8_t *code, size_t size)
{
    /* The commonest first. A prefix in front of an x86 call leaves the rest a call, so 7 bytes are
     * enough. */
    static const uint8_t x86_64_lengths[] = {5, 2, 3, 6, 7, 4, 0}, arm64_lengths[] = {4, 0};

    for (const uint8_t *length = arch == ARCH_X86_64 ? x86_64_lengths : arm64_lengths; *length;
         length++) {
        if (*length > size)
            continue;
        struct instruction call = instruction_decode(arch, code + size - *length, *length, 0);

        if (call.kind == INSTRUCTION_CALL && call.length == *length)
            return true;
    }
    return false;
}
