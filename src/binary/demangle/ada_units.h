/* GNAT spells Shop.Price as shop__price, which is also a name that C programs use. What tells them
 * apart is that a file with an Ada unit has symbols for the unit itself. */
#pragma once

#include "base/map.h"
#include "binary/elf/elf_file.h"

/* Whether the name has the shape of an Ada name, which is quick to tell. */
bool ada_name_is_possible(const char *name);
/* Adds the units that a file defines or refers to. The file may be NULL. */
void ada_units_add(struct map *units, const struct elf_file *file);
bool ada_units_have(const struct map *units, const char *name);
