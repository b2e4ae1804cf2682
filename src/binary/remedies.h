/* What to do about missing names, lines and callers, which depends on what made the code. Where
 * nothing is known to help, the phrase gives the reason and promises nothing. */
#pragma once

#include "binary/binary.h"

/* Lower-case phrases. */
struct remedies {
    const char *names, *lines, *stacks;
    const char *uncovered; /* for code between a file's symbols, or NULL for the usual one */
    const char *read_as;   /* the runtime that sonde reads such code through, or NULL */
    bool links_stacks;     /* once `stacks` is followed: see binary_links_stacks() */
};

const struct remedies *binary_remedies(struct binary *binary);
/* For the code that a process generates if it maps a file of this name; NULL if none is known. */
const struct remedies *remedies_for_generated_code(const char *file_name);
