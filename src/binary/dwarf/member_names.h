/* Names the members and elements of a binary's static variables, from its DWARF. One thread at a
 * time. */
#pragma once

#include "base/out.h"
#include "binary/binary.h"

/* Reads all the binary's units. Without DWARF, it knows no variable. */
ALLOCATOR struct member_names *member_names_create(struct binary *binary);
void member_names_destroy(struct member_names *names);

/* Whether it has the type of the variable that starts at `address`. */
bool member_names_knows(const struct member_names *names, uint64_t address);
/* Appends the path, such as ".slots[2].count", to the byte at `offset` in the variable that starts
 * at `address`. Returns what is left of the offset. */
uint64_t member_names_write(const struct member_names *names, uint64_t address, uint64_t offset,
                            struct out *out);
