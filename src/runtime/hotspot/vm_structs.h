/* The layout of a JVM's structures, from the tables that it exports for debuggers, and the reading
 * of those structures. Nothing that is read is trusted. */
#pragma once

#include "base/cursor.h"
#include "runtime/process.h"

enum vm_field {
#define FIELD(id, name, older) id,
#define OPTIONAL(id, name, older) id,
#define SIZE(id, name) id,
#include "runtime/hotspot/vm_fields.def"
#undef FIELD
#undef OPTIONAL
#undef SIZE
    VM_FIELD_COUNT
};

enum {
    VM_OBJECT_SIZE = 384,      /* every member that is read lies within this */
    VM_LARGEST_COPY = 32 << 20 /* of one blob or table */
};

struct vm_structs {
    struct runtime_process *process;
    unsigned version; /* 17 for Java 17 */
    struct vm_place {
        uint64_t at;   /* a member's offset, a variable's address or a type's size */
        uint8_t width; /* in bytes, if it is a number or a pointer */
        bool exists;
    } places[VM_FIELD_COUNT];
};

enum vm_structs_state {
    VM_STARTING, /* or gone, or not readable: ask again later */
    VM_READY,
    VM_UNKNOWN /* `version` is 0 unless it tells one */
};

/* Set `process` first, in a struct that is otherwise zeroed. */
enum vm_structs_state vm_structs_load(struct vm_structs *vm);

bool vm_is_known_version(const struct vm_structs *vm);

static inline bool vm_has(const struct vm_structs *vm, enum vm_field field)
{
    return vm->places[field].exists;
}

static inline uint64_t vm_place(const struct vm_structs *vm, enum vm_field field)
{
    return vm->places[field].at;
}

/* A member of the object that the cursor is at, without its sign. 0 if it is not there.
 */
uint64_t vm_get(const struct vm_structs *vm, struct cursor object, enum vm_field field);
/* The same, read from the process. `object` is 0 for a static variable. */
uint64_t vm_read(const struct vm_structs *vm, uint64_t object, enum vm_field field);
/* 0 if it cannot be read. */
uint64_t vm_read_word(const struct vm_structs *vm, uint64_t address);

/* The start of an object, for reading several members at the price of one. */
struct vm_object {
    uint8_t bytes[VM_OBJECT_SIZE];
};

/* The cursor is over `room`, and empty if nothing could be read. */
struct cursor vm_read_object(const struct vm_structs *vm, uint64_t address, struct vm_object *room);
/* Copies all of a range, for the caller to free. NULL if it is too large or cannot be read. */
uint8_t *vm_copy(const struct vm_structs *vm, uint64_t address, uint64_t size);
/* A C string, cut to fit `room`; "" if it cannot be read. */
const char *vm_read_string(const struct vm_structs *vm, uint64_t address, struct vm_object *room);
