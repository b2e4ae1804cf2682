/* Tells the eBPF copier of each process that maps a CPython. An interpreter runs its first line a
 * few milliseconds after that, so this is done by the thread that drains the rings, and not by the
 * reader, which may be seconds behind. */
#pragma once

#include "capture/live.h"

/* NULL if eBPF copies no stacks. */
struct python_registrar *python_registrar_create(struct live_capture *live);
/* After live_destroy(). Accepts NULL. */
void python_registrar_destroy(struct python_registrar *registrar);
