#include "runtime/process.h"

#include "binary/elf/elf_symbols.h"
#include "binary/source/function_table.h"
#include "runtime/runtime.h"

#include <errno.h>
#include <sys/uio.h>

size_t runtime_read_some(struct runtime_process *process, uint64_t address, void *bytes,
                         size_t size)
{
    if (process->replaced || process->was_denied)
        return 0;
    struct iovec ours = {bytes, size}, theirs = {(void *)(uintptr_t)address, size};
    ssize_t got = process_vm_readv(process->pid, &ours, 1, &theirs, 1, 0);
    if (got < 0 && errno == EPERM && !atomic_exchange(&process->was_denied, true))
        runtime_note(process, "the process's memory may not be read",
                     "run sonde as root or with CAP_SYS_PTRACE, or let it launch the program");
    return got < 0 ? 0 : (size_t)got;
}

uint64_t runtime_symbol(const struct runtime_process *process, const char *name)
{
    struct elf_symbol symbol;
    return elf_symbol_named(binary_elf(process->binary), name, &symbol)
               ? symbol.address + process->load_bias
               : 0;
}

/* A mapping starts at a page, which may lie before its segment and in the one before. */
bool runtime_load_bias(const struct elf_file *file, uint64_t start, uint64_t offset, uint64_t *bias)
{
    VEC_FOREACH (segment, &file->segments)
        if (segment->type == PT_LOAD && segment->flags & PF_X &&
            offset < segment->offset + segment->file_size) {
            *bias = start - offset + segment->offset - segment->address;
            return true;
        }
    return false;
}

void runtime_note(struct runtime_process *process, const char *problem, const char *remedy)
{
    struct runtime_note note = {
        .runtime = process->runtime->name, .problem = problem, .remedy = remedy};
    function_table_add_note(process->functions, &note);
}
