#include "binary/remedies.h"

#include "base/text.h"
#include "binary/internal.h"

#define INSTALL_DEBUG_FILE "install its debug package, or pass --debuginfod"
#define PACKAGE_LACKS_TABLES                                                                       \
    "this code has no unwind table, as is usual for assembly; if its debug package has none "      \
    "either, only a rebuild can add one"
#define NEEDS_JITDUMP "a perf map has no lines, so have the runtime write a jitdump"
#define READS_JAVA "use 'sonde profile' or -g, which read Java's frames from the running JVM"
#define NEEDS_FRAME_POINTERS "have the runtime keep frame pointers, or turn its JIT off"

enum {
    MOST_BYTES_SEARCHED = 16 << 20
};

struct language_runtime {
    const char *file_prefixes[2];
    struct remedies generated;
};

static const struct language_runtime runtimes[] = {
    {{"node", "libnode.so"},
     {.names = "run node with --perf-basic-prof, or with --perf-prof for source lines",
      .lines = "run node with --perf-prof",
      .stacks = NEEDS_FRAME_POINTERS}},
    {{"libjvm.so"},
     {.read_as = "Java",
      .names = READS_JAVA "; where that cannot be, run java with -XX:+UnlockDiagnosticVMOptions "
                          "-XX:+DumpPerfMapAtExit -XX:+PreserveFramePointer",
      .lines = READS_JAVA ", as Java's perf map lists no lines",
      .stacks = READS_JAVA "; where that cannot be, run java with -XX:+PreserveFramePointer"}},
    {{"php", "libphp"},
     {.names = "run php with -d opcache.jit_debug=16",
      .lines = "PHP lists no lines for the code that it generates",
      .stacks = "run php with -d opcache.jit=off"}},
    {{"python", "libpython"},
     {.names = "run Python 3.12 or later with -X perf",
      .lines = "Python lists no lines for the code that it generates",
      .stacks = "use a Python that was built with frame pointers, or leave out -X perf"}},
    {{"luajit", "libluajit"},
     {.names = "build LuaJIT with -DLUAJIT_USE_PERFTOOLS, or run it with -joff",
      .lines = "LuaJIT lists no lines for the code that it generates",
      .stacks = "run luajit with -joff"}},
    {{"libcoreclr.so", "libclrjit.so"},
     {.names = "set DOTNET_PerfMapEnabled=1 and DOTNET_PerfMapStubGranularity=2",
      .lines = ".NET lists no lines for the code that it generates",
      .stacks = NEEDS_FRAME_POINTERS}},
    {{"deno"},
     {.names = "run deno with --v8-flags=--perf-basic-prof",
      .lines = "run deno with --v8-flags=--perf-prof",
      .stacks = NEEDS_FRAME_POINTERS}},
    {{"chrom"},
     {.names = "run the browser with --no-sandbox --js-flags=--perf-basic-prof",
      .lines = "run the browser with --no-sandbox --js-flags=--perf-prof",
      .stacks = NEEDS_FRAME_POINTERS}},
    {{"libxul.so"},
     {.names = "set IONPERF=func", .lines = "set IONPERF=src", .stacks = NEEDS_FRAME_POINTERS}},
    {{"beam.smp"},
     {.names = "run erl with +JPperf true",
      .lines = "run erl with +JPperf true",
      .stacks = "run erl with +JPperf true, and record as root",
      .links_stacks = true}},
    {{"mono", "libmono"},
     {.names = "run mono with --jitmap",
      .lines = "Mono lists no lines for the code that it generates",
      .stacks = "set MONO_DEBUG=disable_omit_fp"}},
    {{"libguile"},
     {.names = "set GUILE_JIT_THRESHOLD=-1, which turns the JIT off",
      .lines = "Guile lists no lines for the code that it generates",
      .stacks = "set GUILE_JIT_THRESHOLD=-1, which turns the JIT off"}},
    {{"libpypy"},
     {.names = "run pypy with --jit off",
      .lines = "PyPy lists no lines for the code that it generates",
      .stacks = "run pypy with --jit off"}},
    {{"ruby", "libruby"},
     {.names = "run ruby with --yjit-perf",
      .lines = NEEDS_JITDUMP,
      .stacks = "run ruby with --yjit-perf"}},
    {{"libjulia"},
     {.names = "set ENABLE_JITPROFILING=1",
      .lines = "set ENABLE_JITPROFILING=1",
      .stacks = NEEDS_FRAME_POINTERS}},
    {{"wasmtime"},
     {.names = "run wasmtime with --profile=perfmap",
      .lines = "run wasmtime with --profile=jitdump",
      .stacks = NEEDS_FRAME_POINTERS}},
};

static const struct remedies for_any_generated_code = {
    .names = "make the runtime write /tmp/perf-PID.map or a jitdump",
    .lines = NEEDS_JITDUMP,
    .stacks = NEEDS_FRAME_POINTERS};

static const struct remedies for_a_runtime = {
    .names = "this is the runtime's own code, not your program's; to name it, " INSTALL_DEBUG_FILE,
    .lines =
        "this is the runtime's own code, not your program's; for its lines, " INSTALL_DEBUG_FILE,
    .stacks = PACKAGE_LACKS_TABLES};

static const struct remedies for_a_package = {
    .names = INSTALL_DEBUG_FILE, .lines = INSTALL_DEBUG_FILE, .stacks = PACKAGE_LACKS_TABLES};

static const struct remedies for_haskell = {
    .names = "do not strip it, or " INSTALL_DEBUG_FILE,
    .lines = "give ghc -g",
    .stacks = "Haskell code keeps its callers on a stack of its own, which sonde does not read; "
              "self costs are right, and for callers build with ghc -prof and run with +RTS -p"};

static const struct remedies for_the_kernel = {.names = "install the kernel's debug package",
                                               .lines = "install the kernel's debug package",
                                               .stacks = "install the kernel's debug package"};

static const struct remedies for_source = {
    .names = "record again",
    .lines = "the runtime has none for this code; for Java, compile it without -g:none",
    .stacks = "the runtime was between two frames, or its stack was damaged; 'sonde report "
              "--frames all' shows where"};

static const struct remedies for_go = {.names = "build it without -ldflags=-s",
                                       .lines = "build it without -ldflags=-s and -ldflags=-w",
                                       .stacks = "build it without -ldflags=-s and -ldflags=-w"};

static const struct remedies for_rust = {
    .names = "set strip = false in Cargo.toml's [profile.release], and do not strip it",
    .lines =
        "set debug = true and strip = false in Cargo.toml's [profile.release], or give rustc -g",
    .stacks = "build it with RUSTFLAGS=-Cforce-unwind-tables=yes"};

static const struct remedies for_c = {
    .names = "do not strip it, put its debug file beside it, " INSTALL_DEBUG_FILE,
    .lines = "build it with -g",
    .stacks = "build it with -fasynchronous-unwind-tables, and give assembly code .cfi directives"};

const struct remedies *remedies_for_generated_code(const char *file_name)
{
    for (const struct language_runtime *runtime = runtimes; runtime < runtimes + COUNT_OF(runtimes);
         runtime++)
        for (size_t i = 0; i < COUNT_OF(runtime->file_prefixes); i++) {
            const char *prefix = runtime->file_prefixes[i];
            if (prefix && *file_name == *prefix && text_after(file_name, prefix))
                return &runtime->generated;
        }
    return NULL;
}

static bool section_holds(const struct elf_file *file, const char *name, const char *text)
{
    const struct elf_section *section = file ? elf_file_section(file, name) : NULL;
    return section &&
           memmem(section->data, MIN(section->size, MOST_BYTES_SEARCHED), text, strlen(text));
}

static bool is_packaged(const char *path)
{
    return (text_after(path, "/usr/") && !text_after(path, "/usr/local/") &&
            !text_after(path, "/usr/src/")) ||
           text_after(path, "/lib") || text_after(path, "/bin/") || text_after(path, "/sbin/");
}

const struct remedies *binary_remedies(struct binary *binary)
{
    const struct binary_traits *traits = binary_traits(binary);
    if (traits->is_generated) {
        LOCK_SCOPE(&binary->catalog->lock);
        const struct remedies *known =
            map_get_pointer(&binary->origin->runtime_by_pid, (uint64_t)binary->key.pid);
        return known ? known : &for_any_generated_code;
    }
    if (traits->is_made_up)
        return &for_source;
    if (!traits->is_file || traits->in_kernel)
        return &for_the_kernel;
    const struct elf_file *file = binary_elf(binary);
    bool is_go = file && elf_file_section(file, ".go.buildinfo");
    if (!is_go && remedies_for_generated_code(binary_name(binary)))
        return &for_a_runtime;
    if (section_holds(file, ".rodata", "GHCRTS"))
        return &for_haskell;
    if (is_packaged(binary_path(binary)))
        return &for_a_package;
    if (is_go)
        return &for_go;
    bool is_rust = section_holds(file, ".comment", "rustc version") ||
                   section_holds(file, ".rodata", "library/core/src/");
    return is_rust ? &for_rust : &for_c;
}
