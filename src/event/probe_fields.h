/* The fields that we add to probes, for their readers. */
#pragma once

/* The kernel reads every bit-field as unsigned. So a probe's field NAME that is signed comes with a
 * constant field NAME__sbits, which holds its width, and readers extend its sign. */
#define SIGNED_BITS_SUFFIX "__sbits"
/* Nor does it know floating point: a constant field NAME__real marks the bits of such a number. */
#define PROBE_REAL_SUFFIX "__real"

/* The entries and exits of --latency have these fields after the user's. Their sum is the stack
 * pointer as it was on entry, so it is the same for the entry and the exit of one call. */
#define PROBE_FIELD_SP "sonde_sp"             /* u64 */
#define PROBE_FIELD_SP_DELTA "sonde_sp_delta" /* s32 */
