/* Why code has no name, and the remedy. */
#include "base/text.h"
#include "binary/internal.h"

struct runtime {
    const char *file_prefix;
    const char *remedy;
};

static const struct runtime runtimes[] = {
    {"node", "run node with --perf-basic-prof, or with --perf-prof for source lines"},
    {"libnode.so", "run node with --perf-basic-prof, or with --perf-prof for source lines"},
    {"libjvm.so", "run java with -XX:+UnlockDiagnosticVMOptions -XX:+DumpPerfMapAtExit "
                  "-XX:+PreserveFramePointer, or run `jcmd PID Compiler.perfmap` while recording"},
    {"libcoreclr.so", "set DOTNET_PerfMapEnabled=1"},
    {"deno", "run deno with --v8-flags=--perf-basic-prof"},
    {"chrom", "run the browser with --no-sandbox --js-flags=--perf-basic-prof"},
    {"libxul.so", "set IONPERF=func"},
    {"beam.smp", "run erl with +JPperf true"},
    {"libruby", "run ruby with --yjit-perf"},
    {"libjulia", "set ENABLE_JITPROFILING=1"},
    {"wasmtime", "run wasmtime with --profile=perfmap"},
};

void origin_note_runtime(struct catalog_origin *origin, const struct binary_key *key)
{
    const char *name = key->kind == BINARY_FILE ? path_basename(key->path) : "";
    for (size_t i = 0; i < COUNT_OF(runtimes); i++)
        if (*name == *runtimes[i].file_prefix && text_after(name, runtimes[i].file_prefix))
            map_set_pointer(&origin->runtime_by_pid, (uint64_t)key->pid, &runtimes[i]);
}

static struct unnamed_cause jit_cause(struct binary *binary)
{
    jit_read(binary);
    if (binary->jit.refused && !binary->jit.has_file)
        return (struct unnamed_cause){"its JIT map belongs to another user",
                                      "if you trust that user, pass --force"};
    if (binary->jit.has_file)
        return (struct unnamed_cause){"its JIT map does not list this code",
                                      "let the runtime exit normally, or write its map, before the "
                                      "recording ends"};
    LOCK_SCOPE(&binary->catalog->lock);
    const struct runtime *runtime =
        map_get_pointer(&binary->origin->runtime_by_pid, (uint64_t)binary->key.pid);
    return (struct unnamed_cause){
        "generated code without a perf map or jitdump",
        runtime ? runtime->remedy : "make the runtime write /tmp/perf-PID.map or a jitdump"};
}

static struct unnamed_cause kernel_cause(struct binary *binary)
{
    if (kernel_read_kallsyms(binary) || binary_elf(binary))
        return (struct unnamed_cause){"code outside the kernel's symbols, such as BPF programs",
                                      "record as root, with net.core.bpf_jit_kallsyms=1"};
    if (kernel_is_running(binary))
        return (struct unnamed_cause){"kernel addresses are hidden by kernel.kptr_restrict",
                                      "record as root, or set kernel.kptr_restrict=0"};
    return (struct unnamed_cause){"the recorded kernel is not the running one",
                                  binary->key.kind == BINARY_KERNEL
                                      ? "pass its --kallsyms or --vmlinux, or use `sonde archive`"
                                      : "pass its --kallsyms, or install its modules"};
}

static struct unnamed_cause file_cause(struct binary *binary)
{
    if (binary_elf(binary)) {
        if (binary_symbol_elf(binary) || elf_file_section_of_type(binary->elf, SHT_SYMTAB))
            return (struct unnamed_cause){"no symbol covers this code",
                                          "give assembly functions .type and .size directives"};
        return (struct unnamed_cause){"stripped, and no debug file was found",
                                      "install its debug package, or pass --debuginfod"};
    }
    const struct build_id *id = &binary->key.build_id;
    const char *reason =
        binary->other_build ? "the file is now a different build" : "the file is missing";
    if (!id->size && binary->other_build)
        return (struct unnamed_cause){
            "it has no recorded build-id, and the file seems to be another",
            "if it is the same, pass --symfs /"};
    if (!id->size)
        return (struct unnamed_cause){reason,
                                      "pass --symfs with a folder that has the recorded one"};
    LOCK_SCOPE(&binary->lock);
    return (struct unnamed_cause){
        reason, arena_printf(&binary->arena, "give build %s to `sonde buildid-cache --add`",
                             build_id_text(id).text)};
}

struct unnamed_cause binary_unnamed_cause(struct binary *binary)
{
    switch (binary->key.kind) {
    case BINARY_JIT:
        return jit_cause(binary);
    case BINARY_KERNEL:
    case BINARY_MODULE:
        return kernel_cause(binary);
    case BINARY_FILE:
        return file_cause(binary);
    case BINARY_VDSO:
        return (struct unnamed_cause){binary_elf(binary) ? "static code of the vDSO"
                                                         : "the recorded vDSO is not at hand",
                                      "install the debug package of the recorded kernel"};
    default:
        return (struct unnamed_cause){"code that belongs to no file", "none is needed"};
    }
}
