/* The waits that matter, as a short list. */
#pragma once

#include "profile/waits/wait_list.h"

/* At most `most_lines` under a heading, of which the last is for all the idle threads. Shares are
 * of `whole`. */
void waits_text_write(struct out *out, const struct wait_list *list, uint64_t whole,
                      size_t most_lines, size_t columns, bool colour);
