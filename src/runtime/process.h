/* A live process that runs a runtime, from the mapping of the runtime or from a fork, until some
 * time after it has exited or run another program. Containers make no difference: the pid is the
 * one that we see, and the binary was opened through the process's own root. */
#pragma once

#include "base/parallel.h"
#include "binary/binary.h"

#include <stdatomic.h>

struct runtime_process {
    const struct runtime *runtime;
    int32_t pid;
    struct binary *binary; /* the one that was recognised; binary_elf() has it */
    uint64_t load_bias;    /* an address in its ELF file plus this is where the process has it */
    void *state;           /* the runtime's own */
    pthread_mutex_t lock;  /* for the runtime to guard that with */

    struct live_capture *live; /* NULL during the runtimes' `start` */
    void *started;             /* what that returned */
    clockid_t clock;           /* of the samples' times */

    struct function_table *functions;
    bool replaced;           /* the pid stands for another program by now */
    bool wanted;             /* since the last sweep */
    _Atomic bool was_denied; /* we may not read its memory */
};

/* Reads the process's memory as it is now, which is later than any sample. Returns how many bytes
 * could be read. If that is for lack of permission, the verdict is told. */
size_t runtime_read_some(struct runtime_process *process, uint64_t address, void *bytes,
                         size_t size);

static inline bool runtime_read(struct runtime_process *process, uint64_t address, void *bytes,
                                size_t size)
{
    return runtime_read_some(process, address, bytes, size) == size;
}

/* Where the process has a symbol of `binary`, or 0. It looks at every symbol. */
uint64_t runtime_symbol(const struct runtime_process *process, const char *name);

/* The `load_bias` of a file whose code at `offset` is mapped to `start`. False if it has none
 * there. */
MUST_USE bool runtime_load_bias(const struct elf_file *file, uint64_t start, uint64_t offset,
                                uint64_t *bias);

/* Tells the verdict why functions are missing, in lower-case phrases such as "Python 3.99 is not a
 * version that sonde knows" and "use 3.9 to 3.15, or a newer sonde". Equal notes are kept once, so
 * they should hold no pid. */
void runtime_note(struct runtime_process *process, const char *problem, const char *remedy);
