/* The blobs of a JVM's code cache: compiled methods, the interpreter and stubs. Each is copied when
 * a sample first points at it, and so outlives the process. */
#pragma once

#include "arch/frame_shape.h"
#include "runtime/hotspot/jvm.h"

enum code_blob_kind {
    CODE_COMPILED,
    CODE_NATIVE_WRAPPER, /* of a JNI method */
    CODE_INTERPRETER,
    CODE_ADAPTER,   /* it moves arguments, and jumps on by the interpreter's convention */
    CODE_FRAMELESS, /* it never moves the stack pointer */
    CODE_UPCALL,    /* native code calls it, and it keeps a frame pointer */
    CODE_STUB,
};

/* One of the routines that share a blob. */
struct code_blob_part {
    uint64_t start, end;
    const struct hotspot_site *site; /* of a stub */
    bool enters_method;              /* the interpreter builds a frame here */
    uint64_t frame_linked;           /* then where it has set the frame pointer, or 0 */
};

struct code_blob {
    enum code_blob_kind kind;
    uint64_t start, end;
    uint64_t code_start;
    struct cursor code;
    uint64_t frame_size;             /* in bytes, with the return address */
    uint64_t frame_complete;         /* the end of the prologue, or 0 */
    const struct hotspot_site *site; /* NULL for a method */
    VEC(struct code_blob_part) parts;

    /* Of a method. */
    uint64_t method, stubs_start;
    uint64_t deopt_handlers[2]; /* what replaces a return address when the code is thrown away */
    uint64_t original_pc_slot;  /* where the frame then keeps that, from its stack pointer */
    struct cursor pcs, scopes, metadata;

    /* What has been worked out, by code_point(). */
    struct map sites, shapes;
    VEC(struct frame_shape) stub_shapes;

    uint64_t name, compile_id;
    struct residence residence;
    bool is_permanent;
    uint8_t *copies[3];
    size_t copied;
};

static inline uint64_t code_point(uint64_t pc, bool returning)
{
    return pc << 1 | returning;
}

/* Once the JVM is ready. */
void code_cache_init(struct jvm *jvm);
void code_cache_deinit(struct jvm *jvm);

bool code_cache_contains(const struct jvm *jvm, uint64_t pc);
/* The blob whose code `pc` was in at `time`, or NULL if that cannot be proved. `in_use` says that
 * `pc` is a frame's for sure. Blobs last until code_cache_release(). */
struct code_blob *code_cache_find(struct jvm *jvm, uint64_t pc, uint64_t time, bool in_use);
void code_cache_release(struct jvm *jvm);

/* NULL if `pc` is in none. */
const struct code_blob_part *code_blob_part(const struct code_blob *blob, uint64_t pc);
