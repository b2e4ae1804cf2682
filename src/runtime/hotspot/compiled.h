/* Which methods and lines an instruction of compiled code belongs to. */
#pragma once

#include "runtime/hotspot/code_cache.h"

/* Whether the compiler has described the state at `pc`, as it does after every call of Java code.
 */
bool compiled_describes(const struct jvm *jvm, const struct code_blob *blob, uint64_t pc);

/* For a method's blob that was on a stack at `time`. NULL if its methods cannot be proved. */
const struct hotspot_site *compiled_site(struct jvm *jvm, struct code_blob *blob, uint64_t pc,
                                         bool returning, uint64_t time);
