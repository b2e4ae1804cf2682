/* What is known about a program's code without symbols or debug information. Each part is worked
 * out when it is first asked for. */
#pragma once

#include "probe/image.h"

enum {
    CODE_INDEX_REACH = 1 << 20
};

void code_index_destroy(struct code_index *index);

/* The function, or the part of one, that the unwind tables have at an address. If there is none, it
 * returns false and gives the one before, if any. */
MUST_USE bool code_index_range(struct probe_image *image, uint64_t address, uint64_t *start,
                               uint64_t *end);
/* False if no direct call, jump or branch goes there from within CODE_INDEX_REACH, other than x86's
 * short ones. */
bool code_index_may_be_target(struct probe_image *image, uint64_t address);
/* Whether the file lists the address as part of a restartable sequence: see rseq(2). */
bool code_index_is_restartable(struct probe_image *image, uint64_t address);
