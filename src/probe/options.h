/* How probes are resolved. A zeroed struct asks for the running kernel, with perf's defaults. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

enum {
    DEFAULT_MAX_PROBES = 128
};

struct probe_options {
    const char *exec;   /* a program or library */
    const char *module; /* a name, or the path of a .ko */
    const char *vmlinux;
    const char *source_root;
    const char *symfs;
    int target_ns;  /* a pid in whose mount namespace `exec` is, or 0 */
    int max_probes; /* for one spec; 0 is the default */
    int verbose;
    bool quiet;
    bool no_caveats; /* none about what a probe would count or show; quiet implies it */
    bool force;
    bool no_inlines;
    bool no_demangle;
    bool demangle_kernel;
    bool offline;   /* nothing is added, so files need not match the running kernel */
    bool for_trace; /* floats, structs and strings are recorded in ways that only sonde reads */
    bool decimal;   /* unsigned integers are shown in decimal, not in hexadecimal as by perf */
    /* The hits are never shown with a stack, or by their place in the code. */
    bool addresses_unused;
};

static inline size_t probe_options_limit(const struct probe_options *options)
{
    return options->max_probes ? (size_t)options->max_probes : DEFAULT_MAX_PROBES;
}
