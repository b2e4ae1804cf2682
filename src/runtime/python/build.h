/* What a program or library says about the CPython in it. Only exported symbols are needed, so a
 * stripped file says as much as any. */
#pragma once

#include "binary/elf/elf_file.h"
#include "capture/bpf/python_copy_abi.h"

enum {
    PYTHON_OLDEST_MINOR = 9,
    PYTHON_NEWEST_MINOR = 15,
    PYTHON_LEAST_CODE = 768 << 10, /* bytes of machine code; 2.7 has more */
};

struct python_build {
    char version[48]; /* for messages: "3.12.1", or "3.8 or older" */
    bool is_known;    /* only then does the rest hold */
    struct python_layout layout;
    uint64_t runtime; /* _PyRuntime's address in the file */
    /* The interpreter's loop, and the end of the part that links its struct. 0 if it has no symbol.
     */
    uint64_t loop_start, loop_end, prologue_end;
};

/* Quick to refuse. */
bool python_is_in_file(const struct elf_file *file);
/* For a file that has one. */
struct python_build python_build_read(const struct elf_file *file);
