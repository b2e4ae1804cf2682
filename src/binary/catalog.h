/* The binaries of one analysis or one recorder, shared by its threads. */
#pragma once

#include "arch/arch.h"
#include "base/arena.h"
#include "base/vec.h"
#include "binary/elf/build_id.h"

/* What is shown of the stacks that have frames of a runtime, such as Python's. */
enum frame_choice {
    /* The runtime's own frames are folded away, and a sample counts as taken in the innermost
     * function of the program's language. */
    FRAMES_SOURCE,
    FRAMES_ALL,
    FRAMES_NATIVE, /* only machine code, and what a compiler made that of */
    FRAME_CHOICE_COUNT
};

static inline const char *frame_choice_name(enum frame_choice choice)
{
    return (const char *const[]){"source", "all", "native"}[choice];
}

struct catalog_options {
    const char *symfs;
    const char *kallsyms;
    const char *vmlinux;
    bool no_demangle;
    bool debuginfod;
    bool force; /* believe JIT files whoever owns them */
    /* For a recorder, whose cost must not grow with time: it reads a running process's JIT files
     * ever more seldom, and does not tell the code at one address apart by time. */
    bool spares_jit;
    /* For what a recorder does with each file: the recording's names are final, and programs are
     * not opened for their lines. */
    bool spares_files;
    enum frame_choice frames;
    int verbose;
};

/* These numbers are stored in recordings: only ever add to them. */
enum binary_kind {
    BINARY_FILE,   /* offsets are file offsets */
    BINARY_VDSO,   /* offsets count from the image's start */
    BINARY_JIT,    /* a process's anonymous code; offsets are addresses */
    BINARY_KERNEL, /* offsets are addresses, as they were when recorded */
    BINARY_MODULE, /* likewise */
    BINARY_OPAQUE, /* only a name: [stack], [heap], [uprobes] */
    BINARY_SOURCE, /* a source file; offsets are the addresses of source_function.h */
    BINARY_STUBS,  /* likewise, for a runtime's frames that have no source */
};

/* Where a recording was made. */
struct binary_origin {
    enum arch arch;
    const char *kernel_release; /* NULL if not recorded */
    struct build_id kernel_build_id;
    bool live;            /* the processes run here and now */
    const char *hostname; /* NULL if not recorded */
    int64_t finished;     /* when the recording's file was last written, as a time_t; or 0 */
    long finished_ns;     /* and how far into that second; 0 if not known */
    bool monotonic;       /* its times are CLOCK_MONOTONIC's, as a jitdump's are */
    const void *names;    /* the contents of its names section, or NULL */
    size_t names_size;
};

struct binary_key {
    enum binary_kind kind;
    const char *path; /* as recorded; the kernel's is "[kernel.kallsyms]" */
    struct build_id build_id;
    uint64_t inode;               /* 0 if not recorded */
    int pid;                      /* a process that maps it; identifies a BINARY_JIT */
    uint32_t pid_reuses;          /* with this, which catalog_get() works out from `time` */
    uint64_t time;                /* when it was mapped */
    uint64_t start, end;          /* where it is mapped; identifies kernels and modules */
    const char *reference_symbol; /* a kernel's "_text" or "_stext", or NULL */
    uint64_t reference_address;   /* and where that was */
    const struct binary_origin *origin;
};

/* Fails if an option names something that cannot be used. */
MUST_USE struct error *catalog_check_options(const struct catalog_options *options);

ALLOCATOR struct catalog *catalog_create(const struct catalog_options *options);
void catalog_destroy(struct catalog *catalog);
DEFINE_AUTO(struct catalog, catalog_destroy)

/* The one binary with this identity. It copies what it keeps of the key. It opens no file,
 * except that a live process's is opened at once, while the process is there. */
struct binary *catalog_get(struct catalog *catalog, const struct binary_key *key);

/* Takes a piece of a names section or of a function table that came among a recording's records.
 * It is passed over if it is damaged, or the recording has the whole section. No thread may be
 * looking up names. */
void catalog_add_names(struct catalog *catalog, const struct binary_origin *origin,
                       const void *names, size_t size);

/* The functions of runtimes, for all its recordings. */
struct function_table *catalog_functions(struct catalog *catalog);
/* The binary of a frame that is among them, or NULL. */
struct binary *catalog_source_binary(struct catalog *catalog, const struct binary_origin *origin,
                                     uint64_t address);

size_t catalog_count(struct catalog *catalog);

/* Appends a phrase, with its remedy, for each binary whose debug information has proved damaged or
 * incomplete in the lookups so far. */
void catalog_debug_faults(struct catalog *catalog, struct arena *arena, string_vec *faults);

/* Says on stderr those of them that no call above has given. */
void catalog_warn_of_new_faults(struct catalog *catalog);

/* Destroys the binaries that were neither asked for nor kept since the last sweep. Their ids go to
 * later ones. */
void catalog_sweep(struct catalog *catalog);
void catalog_keep(struct binary *binary);
