/* The kernel reads every bit-field as unsigned. So a probe's field NAME that is signed comes with a
 * constant field NAME__sbits, which holds its width, and readers extend its sign. */
#pragma once

#define SIGNED_BITS_SUFFIX "__sbits"
