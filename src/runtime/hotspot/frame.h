/* One frame of generated code on x86-64, and the ways to its caller. Private to this folder. */
#pragma once

#include "runtime/hotspot/code_cache.h"
#include "runtime/hotspot/lookahead.h"
#include "unwind/unwind.h"

struct java_frame {
    struct jvm *jvm;
    struct unwind_step *step; /* it stays the frame's own until a way to the caller is found */
    struct code_blob *blob;
    const struct hotspot_site *site; /* the result; NULL if it has no name */
};

/* Each returns whether it has found the caller. */
bool java_frame_leave_compiled(struct java_frame *frame);
bool java_frame_leave_interpreter(struct java_frame *frame);
bool java_frame_leave_stub(struct java_frame *frame);

/* The rest is what those share. */

/* 0 unless the frame was interrupted. */
uint64_t java_frame_register(const struct java_frame *frame, unsigned number);
bool java_frame_read(struct java_frame *frame, uint64_t address, uint64_t *word);
/* Whether generated code could have left `pc` as a return address. */
bool java_frame_is_return(struct java_frame *frame, uint64_t pc);
/* Goes to the caller, unless that would be a step down the stack. */
bool java_frame_return(struct java_frame *frame, uint64_t pc, uint64_t sp, uint64_t fp);
/* The same, by the saved frame pointer and the return address that end just before `sp`. */
bool java_frame_return_by_record(struct java_frame *frame, uint64_t sp);

struct lookahead java_frame_lookahead(const struct java_frame *frame);
/* The same from where a run has come to: its return address is at `slot`. Unless `is_sure`, that
 * must be one. */
bool java_frame_return_after(struct java_frame *frame, struct lookahead *run, uint64_t slot,
                             uint64_t sp, bool is_sure);
/* For code that the interpreter's convention has entered, or that enters it: runs to its end. */
bool java_frame_run_through(struct java_frame *frame, uint64_t frame_linked);
