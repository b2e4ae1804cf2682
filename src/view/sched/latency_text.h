/* The table of `sched latency`, in perf's layout. */
#pragma once

#include "sched/latency.h"

void latency_text_write(struct out *out, const delay_row_vec *rows);
