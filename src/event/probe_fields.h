/* What we add to probes, for their readers. The kernel fetches numbers, fixed arrays and C strings,
 * so anything else is a field NAME with companions, named NAME and a suffix, that say how to read
 * it. docs/internals/probes.md has examples. */
#pragma once

/* Constants. */
#define SIGNED_BITS_SUFFIX "__sbits" /* NAME is a signed bit-field of this width */
#define PROBE_REAL_SUFFIX "__real"   /* NAME holds the bits of a float or a double */
#define PROBE_SYMBOL_SUFFIX "__sym"  /* NAME is an address, to be shown by name */

/* With these, NAME is a window: an array that holds the first bytes from some address. */
#define PROBE_MORE_SUFFIX "__more"   /* and a digit: the bytes that follow */
#define PROBE_LENGTH_SUFFIX "__len"  /* they are a text of this length */
#define PROBE_BOUND_SUFFIX "__max"   /* they are a text that ends at a zero, or at this length */
#define PROBE_SHORT_SUFFIX "__sso"   /* libc++'s string object, which holds a short text itself */
#define PROBE_INDEX_SUFFIX "__index" /* the value is the item at this index */
#define PROBE_ITEM_SUFFIX "__item"   /* a constant of the item's type: the size of a step */

/* NAME is the string that a variable of unknown type points to. If that is unreadable, the variable
 * was an array, and these are its own bytes. */
#define PROBE_OWN_SUFFIX "__own"

/* Names do not fit in a probe. They are notes, which follow the arguments of its print format in a
 * recording, each a string of this prefix, the field's name, a space and one of the kinds. */
#define PROBE_NOTE_PREFIX "sonde: "
#define PROBE_NOTE_ENUM "enum"      /* then " NUMBER=NAME" for each */
#define PROBE_NOTE_FLAGS "flags"    /* likewise, for bits */
#define PROBE_NOTE_STRUCT "struct " /* then a text in which $FIELD stands for a member's value */
#define PROBE_MEMBER_PREFIX "__m"   /* of those fields */

/* The entries and exits of --latency have these fields after the user's. Their sum is the stack
 * pointer as it was on entry, so it is the same for the entry and the exit of one call. */
#define PROBE_FIELD_SP "sonde_sp"             /* u64 */
#define PROBE_FIELD_SP_DELTA "sonde_sp_delta" /* s32 */
/* Go code also has its goroutine, and the upper end of that one's stack. */
#define PROBE_FIELD_GOROUTINE "__goroutine"
#define PROBE_FIELD_STACK_TOP "__stack_top"
/* A function whose tail calls are followed also has a number that tells it from the functions that
 * it jumps to. Its exits have their kind and the return address. */
#define PROBE_FIELD_CALLEE "__callee"
#define PROBE_FIELD_EXIT "__exit"
#define PROBE_FIELD_CALLER "__caller"

enum exit_kind {
    EXIT_RETURN,        /* or a tail call that is not followed */
    EXIT_JUMP,          /* a tail call that is followed */
    EXIT_JUMP_BACK,     /* one that enters the timed function again */
    EXIT_IN_CALLEE = 4, /* added to the others in the functions that it jumps to */
};

/* What --latency and the key $retval call a function's result. */
#define PROBE_FIELD_RESULT "retval"
