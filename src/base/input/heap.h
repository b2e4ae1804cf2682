/* The heap of a command that reads a recording: it builds up tens of megabytes and then ends, and
 * page faults would be a quarter of its time. */
#pragma once

/* From now on the heap keeps what is freed, and lies on huge pages. Call it before any worker. */
void heap_prepare_for_reading(void);
