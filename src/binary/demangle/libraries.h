/* The demanglers of libiberty and LLVM, with a limit on their memory: back references can double a
 * name at every step. Each appends to an empty `text`, and returns false if it cannot read the
 * name.
 */
#pragma once

#include "base/out.h"

/* `signature` adds the parameters. */
bool demangle_cpp(const char *mangled, bool signature, struct out *text);
bool demangle_rust(const char *mangled, struct out *text);
/* Always with its parameters. */
bool demangle_d(const char *mangled, struct out *text);
/* It takes most plain names for Ada's. */
bool demangle_gnat(const char *mangled, struct out *text);
