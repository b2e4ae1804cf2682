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

/* A module's data need not lie by its code, so only a kallsyms of the recorded boot can place it.
 * This gives the name of the module that may have a variable at a kernel address, or NULL. */
const char *data_module_at(struct binary *kernel, uint64_t address);
/* If `module` has that name and a variable there: what data_name_held_at() knows it by. */
bool data_address_in_module(struct binary *module, const char *name, uint64_t address,
                            uint64_t *file_address);

/* In a relocatable file, what the instruction in these bytes will refer to once it is loaded. */
struct data_name data_name_relocated(struct binary *binary, uint64_t address, unsigned length);

struct data_names;
void data_names_destroy(struct data_names *names);
