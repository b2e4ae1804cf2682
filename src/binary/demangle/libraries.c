/* Neither library takes an allocator or a limit, so meson.build renames their calls of malloc() and
 * its kin to the functions below, which jump out of a demangler that asks for too much. */
#include "binary/demangle/libraries.h"

#include "base/arena.h"
#include "base/text.h"

#include <ctype.h>
#include <libiberty/ansidecl.h>
#include <setjmp.h>

#define LIBIBERTY_H /* keeps out libiberty.h, which has its own xmalloc() and the like */
#include <libiberty/demangle.h>

enum {
    LONGEST_DEMANGLED = 256 << 10,
    MOST_MEMORY = 8 << 20,
    ALIGNMENT = 16,
};

/* std::string_view, as libstdc++ lays it out. */
struct string_view {
    size_t size;
    const char *text;
};

char *llvm_itanium_demangle(struct string_view mangled, bool parameters) __asm__(
    "_ZN4llvm15itaniumDemangleESt17basic_string_viewIcSt11char_traitsIcEEb");
char *llvm_rust_demangle(struct string_view mangled) __asm__(
    "_ZN4llvm12rustDemangleESt17basic_string_viewIcSt11char_traitsIcEE");

struct demangling {
    const char *mangled;
    bool signature;
    struct out *text;
    struct arena arena;
    size_t allocated;
    jmp_buf too_long;
};

static _Thread_local struct demangling *current;

void *demangler_malloc(size_t size);
void *demangler_realloc(void *memory, size_t size);
char *demangler_strdup(const char *text);
void demangler_free(void *memory);

/* A block's size is in the word before it. */
void *demangler_malloc(size_t size)
{
    if (size > MOST_MEMORY || (current->allocated += size + ALIGNMENT) > MOST_MEMORY)
        longjmp(current->too_long, 1);
    char *room = arena_alloc(&current->arena, size + ALIGNMENT);
    size_t *block = (void *)(room + ALIGNMENT - (uintptr_t)room % ALIGNMENT);
    block[-1] = size;
    return block;
}

void *demangler_realloc(void *memory, size_t size)
{
    void *block = demangler_malloc(size);
    return memory ? memcpy(block, memory, MIN(size, ((size_t *)memory)[-1])) : block;
}

char *demangler_strdup(const char *text)
{
    return memcpy(demangler_malloc(strlen(text) + 1), text, strlen(text) + 1);
}

void demangler_free(void *memory)
{
}

static void append(const char *text, size_t size, void *context)
{
    struct demangling *job = context;
    if (job->text->length + size > LONGEST_DEMANGLED)
        longjmp(job->too_long, 1);
    out_bytes(job->text, text, size);
}

static bool take(struct demangling *job, const char *result)
{
    job->text->length = 0;
    if (result)
        append(result, strlen(result), job);
    return result;
}

static bool try_reader(bool (*read)(struct demangling *), struct demangling *job)
{
    job->text->length = 0;
    if (setjmp(job->too_long))
        return false;
    return read(job);
}

static bool run(bool (*read)(struct demangling *), const char *mangled, bool signature,
                struct out *text)
{
    struct demangling job = {.mangled = mangled, .signature = signature, .text = text};
    current = &job;
    bool done = try_reader(read, &job);
    current = NULL;
    arena_deinit(&job.arena);
    return done;
}

static struct string_view view_of(const char *text)
{
    return (struct string_view){strlen(text), text};
}

/* gcj marks a method's return type with a J, which cannot follow a plain name in C++. */
static bool is_java(const char *mangled)
{
    const char *at = text_after(mangled, "_ZN");
    for (char *name; at && isdigit((unsigned char)*at);) {
        size_t length = strtoul(at, &name, 10);
        at = strnlen(name, length) == length ? name + length : NULL;
    }
    return at && text_after(at, "EJ");
}

/* libiberty goes first, since it spells names as perf and binutils do. */
static bool read_cpp(struct demangling *job)
{
    /* With its own limit, it refuses every name over 1 KB. */
    int options = DMGL_NO_RECURSE_LIMIT | (job->signature ? DMGL_PARAMS | DMGL_ANSI : 0);
    if (is_java(job->mangled))
        options |= DMGL_JAVA;
    return cplus_demangle_v3_callback(job->mangled, options, append, job) ||
           (job->mangled[1] == 'Z' &&
            take(job, llvm_itanium_demangle(view_of(job->mangled), job->signature)));
}

bool demangle_cpp(const char *mangled, bool signature, struct out *text)
{
    return run(read_cpp, mangled, signature, text);
}

static bool read_rust(struct demangling *job)
{
    return rust_demangle_callback(job->mangled, 0, append, job) ||
           (job->mangled[1] == 'R' && take(job, llvm_rust_demangle(view_of(job->mangled))));
}

bool demangle_rust(const char *mangled, struct out *text)
{
    return run(read_rust, mangled, false, text);
}

static bool read_d(struct demangling *job)
{
    return take(job, dlang_demangle(job->mangled, DMGL_DLANG));
}

bool demangle_d(const char *mangled, struct out *text)
{
    return run(read_d, mangled, false, text);
}

static bool read_gnat(struct demangling *job)
{
    const char *result = ada_demangle(job->mangled, DMGL_GNAT);
    return *result != '<' && take(job, result);
}

bool demangle_gnat(const char *mangled, struct out *text)
{
    /* It has room for one attribute, such as 'Output for SO, and no real name has more. */
    return strchr(mangled, 'S') == strrchr(mangled, 'S') && run(read_gnat, mangled, false, text);
}
