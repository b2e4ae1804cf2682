/* One hit as its handlers see it, and the values of terms there. */
#pragma once

#include "stap/fetch/layout.h"
#include "stap/fetch/scene.h"

/* What an entry has saved for its return. One allocation holds it all, texts included. */
struct stap_saved_call {
    struct stap_saved_call *outer;
    size_t count;
    struct stap_saved_value {
        const struct hit_term *term;
        const char *fault; /* or NULL */
        union stap_value value;
    } values[];
};

struct stap_hit {
    struct stap_scene *scene;
    int32_t pid, tid, cpu;
    uint64_t time;
    const struct sample *sample;      /* the event's own, or NULL */
    struct sample_resolver *resolver; /* NULL until one has the hit selected */

    const struct stap_layout *layout;
    struct tracepoint_bytes values; /* the slots and what follows them */
    unsigned ip_skew;               /* how far past the probe the sample's address is */
    bool has_raw_registers;         /* the slots' offsets are still to be added */

    /* Of a system call. Without `values`, the words are its arguments or its result. */
    int64_t syscall;
    struct tracepoint_bytes syscall_words;

    const struct stap_saved_call *entry; /* or NULL */
    const char *fault;                   /* why the last term failed */
};

/* Texts last until scene_end_hit(). */
MUST_USE bool hit_evaluate(struct stap_hit *hit, const struct hit_term *term,
                           union stap_value *value);
/* The terms of the layout's `saved`. */
ALLOCATOR struct stap_saved_call *hit_save(struct stap_hit *hit);
/* NULL if no records are being read. */
struct sample_resolver *hit_resolver(struct stap_hit *hit);
