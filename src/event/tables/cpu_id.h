/* How the tables name a CPU: "GenuineIntel-6-8F-4" on x86, and the value of MIDR_EL1 on arm64. */
#pragma once

#include "base/memory.h"

/* The id of one of this machine's CPUs, or PERF_CPUID if that is set. Empty if it has none. */
ALLOCATOR char *cpu_id_read(int cpu);
/* From the form in a recording's header, where x86 has "GenuineIntel,6,143,4". */
ALLOCATOR char *cpu_id_from_recorded(const char *recorded);
/* Whether a mapfile's pattern covers it. An Arm core matches from the pattern's revision on. */
bool cpu_id_matches(const char *id, const char *pattern);
/* Whether an extended regular expression matches all of the text, in either case. */
bool matches_whole(const char *text, const char *pattern);
/* The ticks of x86's time-stamp counter in a second, or 0 if the CPU does not say. */
double cpu_tsc_frequency(void);
