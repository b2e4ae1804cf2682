/* The copied parts of a thread's stacks. */
#pragma once

#include "base/memory.h"

#include <string.h>

struct stack_part {
    uint64_t address, size;
    const uint8_t *bytes;
};

/* What a sample's record has no room for: the bytes past 64 KB or past an untouched page, and the
 * stack that a handler on an alternate signal stack interrupted. It follows the copied bytes in the
 * dumps of an event with `has_stack_overflow`, which only a live source has. */
struct stack_overflow {
    const struct stack_part *parts;
    size_t count;
    uint32_t *guess; /* if the stack's top was unknown, how much is copied of such stacks */
};

struct stack_memory {
    struct stack_part dump;
    struct stack_overflow overflow;
};

static inline bool stack_part_read(const struct stack_part *part, uint64_t address, uint64_t *word)
{
    uint64_t offset = address - part->address;
    if (offset >= part->size || part->size - offset < sizeof *word)
        return false;
    memcpy(word, part->bytes + offset, sizeof *word);
    return true;
}

static inline bool stack_memory_read(const struct stack_memory *memory, uint64_t address,
                                     uint64_t *word)
{
    if (LIKELY(stack_part_read(&memory->dump, address, word)))
        return true;
    for (size_t i = 0; i < memory->overflow.count; i++)
        if (stack_part_read(&memory->overflow.parts[i], address, word))
            return true;
    return false;
}
