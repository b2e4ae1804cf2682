/* Bytes in hexadecimal, for loops that write many into space that they have reserved. */
#pragma once

#include <stdint.h>

/* Stores two digits, and returns their end. */
static inline char *byte_digits(char *to, uint8_t byte)
{
    to[0] = "0123456789abcdef"[byte >> 4];
    to[1] = "0123456789abcdef"[byte & 15];
    return to + 2;
}
