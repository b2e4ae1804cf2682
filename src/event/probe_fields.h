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
