/* The waits that matter, as a short list. */
#pragma once

#include "profile/waits/wait_list.h"

/* About `most_lines` under a heading: the sleeps, then one for all the waits for a CPU and one for
 * all the idle threads. Shares are
 * of `whole`. */
void waits_text_write(struct out *out, const struct wait_list *list, uint64_t whole,
                      size_t most_lines, size_t columns, bool colour);
