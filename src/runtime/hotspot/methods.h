/* Java methods, by the addresses that frames and compiled code have for them. */
#pragma once

#include "runtime/hotspot/jvm.h"

struct java_method {
    struct source_function *function;
    uint64_t bytecode, bytecode_size;
    uint64_t pool_cache; /* which its interpreted frames hold too */

    struct residence residence;
    uint64_t read_at, class_changes, collections; /* the last two as of `residence.to` */
    size_t lines_size;
    uint8_t lines[];
};

/* The method that was at `address` at `time`, when it was on a stack; NULL if that cannot be
 * proved. It lasts until the next call. `doubted` has it read again, if that is any use. */
const struct java_method *java_method_find(struct jvm *jvm, uint64_t address, uint64_t time,
                                           bool doubted);
/* `bci` is negative on its entry. */
const struct hotspot_site *java_method_site(struct jvm *jvm, const struct java_method *method,
                                            int32_t bci, const struct hotspot_site *outer);
void java_methods_deinit(struct jvm *jvm);
