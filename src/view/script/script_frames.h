/* The text of code addresses in `script`. A frame's lines are made once and then copied. */
#pragma once

#include "base/out.h"
#include "profile/system/resolver.h"

enum frame_syntax {
    FRAMES_AS_TEXT,
    /* In these, each frame is an object and a comma, whichever function below prints it. */
    FRAMES_AS_JSON,
    FRAMES_AS_PERF_JSON,
};

struct frame_style {
    enum frame_syntax syntax;
    bool no_inline, full_paths;
    int max_stack;          /* 0 for all */
    const string_vec *stop; /* the functions at which a stack ends */
};

enum {
    PRINTED_STACKS = 32
};

struct printed_frame {
    uint64_t address, context;
    size_t size; /* of the text from this frame to the root */
};

/* A thread's last stack. Its next one shares most of the callers, and so the end of the text. */
struct printed_stack {
    VEC(struct printed_frame) frames; /* the root first */
    char *text;                       /* at the end of the buffer */
    size_t capacity;
};

/* One worker's. Zero it, and set the first two fields. */
struct frame_printer {
    struct location_set *locations;
    const struct frame_style *style;
    struct map texts;
    struct interner scopes;
    struct frame_scope {
        const struct address_space *space;
        uint64_t version;
    } scope;
    uint64_t scope_key;
    struct arena arena;
    size_t arena_size;
    struct out scratch;
    struct printed_stack printed[PRINTED_STACKS]; /* by tid */
};

void frame_printer_deinit(struct frame_printer *printer);

/* `fields` are of enum script_field, and the resolver has the sample selected. */

/* A line for each frame and inlined function. */
void frame_put_stack(struct frame_printer *printer, struct out *out,
                     struct sample_resolver *resolver, uint32_t fields);
/* The sampled address, within the sample's line. */
void frame_put_leaf(struct frame_printer *printer, struct out *out,
                    struct sample_resolver *resolver, uint32_t fields);
/* What follows a data address: " SYMBOL+0xOFFSET (PATH)". */
void frame_put_data(struct frame_printer *printer, struct out *out,
                    struct sample_resolver *resolver, uint64_t address, uint32_t fields);
/* One end of a branch, as the one of brstack, brstacksym and brstackoff in `fields` has it. */
void frame_put_branch_end(struct frame_printer *printer, struct out *out,
                          struct sample_resolver *resolver, uint64_t address, uint32_t fields);
