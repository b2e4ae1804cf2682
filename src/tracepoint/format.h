/* One tracepoint's format, as tracefs has it. */
#pragma once

#include "base/arena.h"

struct tep_handle;
struct tep_event;

/* Adds it to the handle, unless it lacks a name or an id. */
void trace_format_add(struct tep_handle *tep, const char *system, const char *text,
                      struct arena *arena);
/* What follows "print fmt:"; it lives in the arena. */
const char *trace_format_print_text(const struct tep_event *format);
