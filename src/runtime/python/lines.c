#include "runtime/python/lines.h"

#include "capture/bpf/python_copy_abi.h"

enum {
    NO_LINE_STEP = -128, /* in 3.10 */
    /* Kinds of entries from 3.11 on. Those before these stay on the line. */
    ONE_LINE_FORM = 10, /* and the next two, which move on by one line and by two */
    NO_COLUMNS = 13,
    LONG_FORM = 14,
    NO_LOCATION = 15,
};

/* Pairs of steps to where a line begins. */
static int64_t line_by_starts(struct cursor *table, int64_t line, int64_t instruction)
{
    bool may_be_cut = cursor_left(table) >= PYTHON_LARGEST_OBJECT;
    while (cursor_left(table) >= 2) {
        instruction -= cursor_u8(table);
        if (instruction < 0)
            return line;
        line += (int8_t)cursor_u8(table);
    }
    return may_be_cut ? 0 : line;
}

/* Pairs of a range's size and the step to its line. */
static int64_t line_by_ranges(struct cursor *table, int64_t line, int64_t instruction)
{
    while (cursor_left(table) >= 2) {
        instruction -= cursor_u8(table);
        int step = (cursor_u8(table) ^ 128) - 128;
        line += step == NO_LINE_STEP ? 0 : step;
        if (instruction < 0)
            return step == NO_LINE_STEP ? 0 : line;
    }
    return 0;
}

/* Six bits to a byte, the lowest first, with the sign in the lowest of all. */
static int64_t read_step(struct cursor *table)
{
    uint64_t value = 0, byte = 64;
    for (unsigned shift = 0; byte & 64 && shift < 36; shift += 6) {
        byte = cursor_u8(table);
        value |= (byte & 63) << shift;
    }
    return value & 1 ? -(int64_t)(value >> 1) : (int64_t)(value >> 1);
}

/* Only the first byte of an entry has the top bit, so the columns need no decoding. */
static int64_t line_by_locations(struct cursor *table, int64_t line, int64_t instruction)
{
    while (cursor_left(table)) {
        unsigned byte = cursor_u8(table), kind = byte >> 3 & 15;
        if (!(byte & 128))
            continue;
        if (kind == NO_COLUMNS || kind == LONG_FORM)
            line += read_step(table);
        else if (kind > ONE_LINE_FORM && kind < NO_COLUMNS)
            line += kind - ONE_LINE_FORM;
        instruction -= 2 * (int64_t)(byte % 8 + 1);
        if (instruction < 0)
            return kind == NO_LOCATION || table->overrun ? 0 : line;
    }
    return 0;
}

unsigned python_line_at(unsigned minor, struct cursor table, int32_t first_line,
                        int32_t instruction)
{
    int64_t line;
    if (instruction < 0)
        line = first_line;
    else if (minor <= 9)
        line = line_by_starts(&table, first_line, instruction);
    else if (minor == 10)
        line = line_by_ranges(&table, first_line, instruction);
    else
        line = line_by_locations(&table, first_line, instruction);
    return line > 0 && line <= INT32_MAX ? (unsigned)line : 0;
}
