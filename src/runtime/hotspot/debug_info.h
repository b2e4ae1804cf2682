/* HotSpot's encodings: the scopes of compiled code, the lines of bytecode, and names. The bytes may
 * be anything. */
#pragma once

#include "base/cursor.h"
#include "base/out.h"

enum {
    HOTSPOT_DEEPEST_SCOPE = 256 /* of methods inlined in each other */
};

/* A method that compiled code is in, and where. */
struct hotspot_scope {
    uint32_t method; /* an index into the code's metadata, from 1 */
    int32_t bci;     /* the bytecode's index; negative on the method's entry */
};

/* Decodes the scope at `offset` and those that it is inlined in, innermost first. Returns their
 * number, which is 0 if they are malformed. `version` is Java's. */
size_t hotspot_scopes(struct cursor data, unsigned version, uint32_t offset,
                      struct hotspot_scope scopes[HOTSPOT_DEEPEST_SCOPE]);

/* The line of a bytecode, or the method's first if `bci` is negative. 0 if there is none. */
uint32_t hotspot_line(struct cursor table, unsigned version, int32_t bci);

/* Appends a name in the class file's modified UTF-8, as UTF-8. */
void hotspot_put_name(struct out *out, struct cursor name);
/* The same for a class, with dots, and without the address that sets a hidden one apart. */
void hotspot_put_class(struct out *out, struct cursor name);
