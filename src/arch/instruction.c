#include "arch/instruction.h"

#include "arch/arm64.h"
#include "arch/x86_64.h"

#include <string.h>

struct instruction instruction_decode_effects(enum arch arch, const uint8_t *code, size_t size,
                                              uint64_t address, struct instruction_effects *effects)
{
    struct instruction instruction = {.address = address, .kind = INSTRUCTION_INVALID, .length = 1};

    if (effects)
        *effects = (struct instruction_effects){0};
    if (arch == ARCH_X86_64)
        x86_64_decode(code, size, &instruction, effects);
    else if (arch == ARCH_AARCH64)
        arm64_decode(code, size, &instruction, effects);
    return instruction;
}

struct instruction instruction_decode(enum arch arch, const uint8_t *code, size_t size,
                                      uint64_t address)
{
    return instruction_decode_effects(arch, code, size, address, NULL);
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

static void mark_target(struct target_map *map, uint64_t address)
{
    uint64_t at = address - map->start;

    if (at < map->size)
        map->bits[at / 8] |= (uint8_t)(1U << at % 8);
}

typedef uint8_t byte_vector __attribute__((vector_size(16)));

enum {
    /* The opcodes at 16 positions, the byte before them and the offset after them. */
    SCAN_WINDOW = 1 + sizeof(byte_vector) + sizeof(int32_t)
};

static void x86_mark_window(const uint8_t *window, uint64_t address, struct target_map *map)
{
    byte_vector before, opcodes;
    uint64_t halves[2];

    memcpy(&before, window, sizeof before);
    memcpy(&opcodes, window + 1, sizeof opcodes);
    byte_vector found =
        (byte_vector)(((opcodes & 0xfe) == 0xe8) | ((before == 0x0f) & ((opcodes & 0xf0) == 0x80)));

    memcpy(halves, &found, sizeof halves);
    for (size_t half = 0; half < 2; half++) {
        for (uint64_t left = halves[half] & 0x0101010101010101; left; left &= left - 1) {
            size_t at = 2 + half * 8 + (size_t)__builtin_ctzll(left) / 8;
            int32_t offset;

            memcpy(&offset, window + at, sizeof offset);
            mark_target(map, address + at + sizeof offset + (uint64_t)(int64_t)offset);
        }
    }
}

static void x86_mark_targets(const uint8_t *code, size_t size, uint64_t address,
                             struct target_map *map)
{
    for (size_t at = 0; at < size; at += sizeof(byte_vector)) {
        if (at && size - at >= SCAN_WINDOW) {
            x86_mark_window(code + at - 1, address + at - 1, map);
            continue;
        }
        uint8_t window[SCAN_WINDOW] = {at ? code[at - 1] : 0};

        memcpy(window + 1, code + at, MIN(size - at, SCAN_WINDOW - 1));
        x86_mark_window(window, address + at - 1, map);
    }
}

void instructions_mark_targets(enum arch arch, const uint8_t *code, size_t size, uint64_t address,
                               struct target_map *map)
{
    if (arch == ARCH_X86_64) {
        x86_mark_targets(code, size, address, map);
        return;
    }
    for (size_t at = 0; at + 4 <= size; at += 4) {
        if (arm64_field(arm64_word(code + at), 26, 3) != 5) /* branches and system */
            continue;
        struct instruction instruction = instruction_decode(arch, code + at, 4, address + at);

        if (instruction.target_kind == TARGET_CODE)
            mark_target(map, instruction.target);
    }
}

bool instruction_may_jump_short(const uint8_t *code, size_t size, uint64_t address,
                                uint64_t *target)
{
    if (size < 2 || ((*code & 0xf0) != 0x70 && (*code & 0xfc) != 0xe0 && *code != 0xeb))
        return false;
    *target = address + 2 + (uint64_t)(int8_t)code[1];
    return true;
}
