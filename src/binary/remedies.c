#include "binary/remedies.h"

#include "base/text.h"
#include "binary/internal.h"

#define INSTALL_DEBUG_FILE "install its debug package, or pass --debuginfod"
#define PACKAGE_LACKS_TABLES                                                                       \
    "this code has no unwind table, as is usual for assembly; if its debug package has none "      \
    "either, only a rebuild can add one"
#define NEEDS_TABLES "give assembly code .cfi directives"
#define READS_JAVA "use 'sonde profile' or -g, which read Java's frames from the running JVM"
#define FRAMELESS_STUBS                                                                            \
    "a few of this runtime's stubs keep no frame pointer, and so hide their callers"
#define FIREFOX_LISTS_NOTHING                                                                      \
    "releases of Firefox do not list their code; its own profiler shows it"
#define NOT_PYTHONS_OWN(what)                                                                      \
    "if it is from Python's JIT, set PYTHON_JIT=0; if from a library's, only that library "        \
    "can " what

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
      .stacks = FRAMELESS_STUBS}},
    {{"libjvm.so"},
     {.read_as = "Java",
      .names = READS_JAVA "; where that cannot be, run java with -XX:+UnlockDiagnosticVMOptions "
                          "-XX:+DumpPerfMapAtExit -XX:+PreserveFramePointer",
      .lines = READS_JAVA ", as Java's perf map lists no lines",
      .stacks = READS_JAVA "; where that cannot be, run java with -XX:+PreserveFramePointer"}},
    {{"php", "libphp"},
     {.names = "run php with -d opcache.jit_debug=16 -d pcre.jit=0",
      .lines = "PHP lists no lines for the code that it generates",
      .stacks = "run php with -d opcache.jit=off -d pcre.jit=0"}},
    {{"python", "libpython"},
     {.names = NOT_PYTHONS_OWN("list it"),
      .lines = NOT_PYTHONS_OWN("list its lines"),
      .stacks = NOT_PYTHONS_OWN("keep frame pointers")}},
    {{"luajit", "libluajit"},
     {.names = "run luajit with -joff",
      .lines = "LuaJIT lists no lines for the code that it generates",
      .stacks = "run luajit with -joff"}},
    {{"libcoreclr.so", "libclrjit.so"},
     {.names = "set DOTNET_PerfMapEnabled=1 and DOTNET_PerfMapStubGranularity=2",
      .lines = ".NET lists no lines for the code that it generates",
      .stacks = FRAMELESS_STUBS}},
    {{"deno"},
     {.names = "run deno with --v8-flags=--perf-basic-prof",
      .lines = "run deno with --v8-flags=--perf-prof",
      .stacks = FRAMELESS_STUBS}},
    {{"chrom"},
     {.names = "run the browser with --no-sandbox --js-flags=--perf-basic-prof",
      .lines = "run the browser with --no-sandbox --js-flags=--perf-prof",
      .stacks = FRAMELESS_STUBS}},
    {{"libxul.so"},
     {.names = FIREFOX_LISTS_NOTHING, .lines = FIREFOX_LISTS_NOTHING, .stacks = FRAMELESS_STUBS}},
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
     {.names = "run Ruby 3.3 or later with --yjit-perf, or ZJIT with --zjit-perf, or else leave "
               "the JIT off",
      .lines = "Ruby lists no lines for the code that it generates",
      .stacks = "run Ruby 3.3 or later with --yjit-perf, or else leave the JIT off"}},
    {{"libjulia"},
     {.names = "set ENABLE_JITPROFILING=1",
      .lines = "set ENABLE_JITPROFILING=1",
      .stacks = FRAMELESS_STUBS}},
    {{"wasmtime"},
     {.names = "wasmtime lists its code only if asked; see --profile=perfmap in its manual",
      .lines = "a perf map has no lines; see --profile=jitdump in wasmtime's manual",
      .stacks = FRAMELESS_STUBS}},
};

static const struct remedies for_any_generated_code = {
    .names = "if the runtime can, have it write /tmp/perf-PID.map or a jitdump; otherwise only its "
             "own profiler can name this code",
    .lines = "only a jitdump has lines, if the runtime can write one",
    .stacks = "if the runtime can, have it keep frame pointers or turn its JIT off; otherwise only "
              "its own profiler knows the callers"};

static const struct remedies for_a_runtime = {
    .names = "this is the runtime's own code, not your program's; to name it, " INSTALL_DEBUG_FILE,
    .lines =
        "this is the runtime's own code, not your program's; for its lines, " INSTALL_DEBUG_FILE,
    .stacks = PACKAGE_LACKS_TABLES};

static const struct remedies for_a_package = {
    .names = INSTALL_DEBUG_FILE, .lines = INSTALL_DEBUG_FILE, .stacks = PACKAGE_LACKS_TABLES};

static const struct remedies for_haskell = {
    .names = "do not strip it, or " INSTALL_DEBUG_FILE,
    .lines = "ghc -g gives lines to your own modules, but GHC's libraries have none",
    .uncovered = "GHC gives symbols only to what a module exports, so export the hot functions",
    .stacks = "Haskell code keeps its callers on a stack of its own, which sonde does not read; "
              "only GHC's own profiler shows them, after ghc -prof and with +RTS -p"};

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
    .stacks = NEEDS_TABLES};

static const struct remedies for_c = {
    .names = "do not strip it, put its debug file beside it, " INSTALL_DEBUG_FILE,
    .lines = "build it with -g",
    .stacks = "build it with -fasynchronous-unwind-tables, and " NEEDS_TABLES};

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
