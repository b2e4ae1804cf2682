#include "unwind/stack_memory.h"

enum {
    NEARBY = 64 << 10,
    SAME_STACK = 1 << 20,
    LARGEST_GUESS = 1 << 28,
    SAVED_REGISTERS = 256 /* lie below the word that was missed */
};

/* Other threads and the kernel use the hints meanwhile. A torn one only wastes a copy. */
#define GET(field) __atomic_load_n(&(field), __ATOMIC_RELAXED)
#define SET(field, value) __atomic_store_n(&(field), value, __ATOMIC_RELAXED)

void stack_memory_add_overflow(struct stack_memory *memory, const void *stored)
{
    memcpy(&memory->overflow, stored, sizeof memory->overflow);
    uint64_t size = memory->overflow.red_zone_size;
    memory->red_zone =
        (struct stack_part){.address = memory->dump.address - size,
                            .size = size,
                            .bytes = (const uint8_t *)stored + sizeof memory->overflow};
}

bool stack_memory_read_overflow(const struct stack_memory *memory, uint64_t address, uint64_t *word)
{
    for (size_t i = 0; i < memory->overflow.count; i++)
        if (stack_part_read(&memory->overflow.parts[i], address, word))
            return true;
    return stack_part_read(&memory->red_zone, address, word);
}

static bool is_within(uint64_t a, uint64_t b, uint64_t distance)
{
    return a - b + distance <= 2 * distance;
}

static void link_stacks(struct stack_hints *hints, uint64_t from, uint64_t to)
{
    uint32_t count = GET(hints->link_count), i = 0;
    while (i < MIN(count, STACK_LINKS) && !is_within(GET(hints->links[i].from), from, NEARBY))
        i++;
    if (i == MIN(count, STACK_LINKS)) {
        i = count % STACK_LINKS;
        SET(hints->link_count, count + 1);
    } else if (is_within(GET(hints->links[i].to), to, SAME_STACK)) {
        to = MIN(to, GET(hints->links[i].to));
    }
    SET(hints->links[i].to, to);
    SET(hints->links[i].from, from);
}

/* Where the copy that holds `address` began. */
static uint64_t start_of_copy(const struct stack_memory *memory, uint64_t address)
{
    const struct stack_overflow *overflow = &memory->overflow;
    uint64_t start = memory->dump.address;
    for (size_t i = 0; i < overflow->count && address - start > SAME_STACK; i++)
        if (address - overflow->parts[i].address <= SAME_STACK)
            start = overflow->parts[i].address;
    return start;
}

/* Copying costs, so a stack inside a heap, and a second stack, are copied only on demand. */
void stack_memory_wish(const struct stack_memory *memory, uint64_t from, uint64_t to,
                       bool may_be_another_stack)
{
    struct stack_hints *hints = memory->overflow.hints;
    uint64_t reach = to - start_of_copy(memory, from);
    if (may_be_another_stack && (reach > SAME_STACK || !memory->overflow.guessed))
        link_stacks(hints, from, to - SAVED_REGISTERS);
    else if (memory->overflow.guessed && reach < LARGEST_GUESS)
        SET(hints->guess, MAX(GET(hints->guess), (uint32_t)reach * 4));
}
