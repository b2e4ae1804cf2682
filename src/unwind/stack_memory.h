/* The copied parts of a thread's stacks. */
#pragma once

#include "base/memory.h"

#include <string.h>

struct stack_part {
    uint64_t address, size;
    const uint8_t *bytes;
};

/* The second part is the stack that a handler on an alternate signal stack interrupted. */
struct stack_memory {
    struct stack_part parts[2];
};

static inline bool stack_memory_read(const struct stack_memory *memory, uint64_t address,
                                     uint64_t *word)
{
    for (const struct stack_part *part = memory->parts;
         part < memory->parts + COUNT_OF(memory->parts); part++) {
        uint64_t offset = address - part->address;
        if (LIKELY(offset < part->size && part->size - offset >= sizeof *word)) {
            memcpy(word, part->bytes + offset, sizeof *word);
            return true;
        }
    }
    return false;
}
