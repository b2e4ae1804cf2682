/* Names for what instructions refer to besides functions: variables, the slots through which calls
 * to other libraries go, and the targets that a kernel module leaves to its loader. */
#pragma once

#include "binary/binary.h"

struct data_name {
    const char *raw_name;          /* NULL if there is none */
    uint64_t offset;               /* within what it names */
    const struct symbol *function; /* if it is one of this binary's */
};

/* The variable or function at one of the file's addresses, or the function that a GOT slot there
 * leads to. */
struct data_name data_name_at(struct binary *binary, uint64_t address);
/* Only what itself lies there: an access to a slot is not one to its target. For the kernel, the
 * address is what binary_address() gives, with or without a vmlinux. */
struct data_name data_name_held_at(struct binary *binary, uint64_t address);

/* In a relocatable file, what the instruction in these bytes will refer to once it is loaded. */
struct data_name data_name_relocated(struct binary *binary, uint64_t address, unsigned length);

struct data_names;
void data_names_destroy(struct data_names *names);
