/* What compilers add to the names of their copies and parts of a function. */
#pragma once

/* Where ".isra.0", ".cold" or the like starts, or NULL. */
const char *symbol_name_suffix(const char *symbol);
