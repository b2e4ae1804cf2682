/* The copied parts of a thread's stacks. */
#pragma once

#include "base/memory.h"

#include <string.h>

struct stack_part {
    uint64_t address, size;
    const uint8_t *bytes;
};

enum {
    STACK_RED_ZONE = 128, /* below the stack pointer, where x86-64 code may keep things */
    STACK_LINKS = 16
};

/* A part at this plus a function's first stack pointer is the return address that a return probe
 * took from it. One at just this is how far a probed instruction is from its copy being stepped. */
#define STACK_PROBE_NOTES UINT64_C(0x4000000000000000)

/* What the unwinder has missed, for the copier to include in later samples. */
struct stack_hints {
    uint32_t guess; /* how much to copy of a stack whose top is not known */
    uint32_t link_count;
    struct stack_link {
        uint64_t from, to; /* a stack that holds `from` goes on at `to` */
    } links[STACK_LINKS];
};

/* What a sample's record has no room for: the bytes past 64 KB or past an untouched page, and other
 * stacks. It follows the copied bytes in the dumps of an event with `has_stack_overflow`, which
 * only a live source has. The red zone follows it. */
struct stack_overflow {
    const struct stack_part *parts;
    size_t count;
    struct stack_hints *hints;
    bool guessed;     /* some stack's top was not known */
    bool reaches_top; /* the sampled stack is all there */
    uint8_t red_zone_size;
};

struct stack_memory {
    struct stack_part dump;
    struct stack_overflow overflow;
    struct stack_part red_zone;
};

/* `stored` need not be aligned. */
void stack_memory_add_overflow(struct stack_memory *memory, const void *stored);
/* The frame at `from` has its caller at `to`, which was not copied. */
void stack_memory_wish(const struct stack_memory *memory, uint64_t from, uint64_t to,
                       bool may_be_another_stack);
bool stack_memory_read_overflow(const struct stack_memory *memory, uint64_t address,
                                uint64_t *word);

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
    return LIKELY(stack_part_read(&memory->dump, address, word)) ||
           stack_memory_read_overflow(memory, address, word);
}
