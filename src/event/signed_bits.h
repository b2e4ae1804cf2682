/* The kernel reads every bit-field as unsigned. So a probe's field NAME that is signed comes with a
 * constant field NAME__sbits, which holds its width, and readers extend its sign. */
#pragma once

#define SIGNED_BITS_SUFFIX "__sbits"
/* Nor does it know floating point: a constant field NAME__real marks the bits of such a number. */
#define PROBE_REAL_SUFFIX "__real"
