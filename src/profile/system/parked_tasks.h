/* Runtimes that park a waiting task without a thread. A wall-time profile has only the wait of the
 * thread that found nothing to run. */
#pragma once

#include "profile/system/locations.h"

/* Stands for the callers of Go's scheduler: a goroutine that last ran on the thread, if any. */
#define IDLE_GO_THREAD "[idle Go thread]"

/* Whether a Go thread that waits under this function runs no goroutine. */
bool function_idles_go_thread(const struct code_function *function);
/* What is parked, such as "goroutines", if this function shows a runtime that parks. Else NULL. */
const char *function_parked_tasks(const struct code_function *function);
/* Whether a runtime's or a pool's thread that waits under it has found nothing to run. */
bool function_waits_for_work(const struct code_function *function);
