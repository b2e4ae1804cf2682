/* A thread's own counter starts each new thread with a whole period to go, so one that lives for
 * less is never sampled, or is sampled in place of another. A CPU's counter has no such bias. Once
 * the target is seen to churn through threads, counters on whole CPUs take over from its own, with
 * an eBPF program that drops the samples of all other tasks before the kernel writes them.
 *
 * Until then nothing is loaded, and a CPU on which no thread of the target ends is left alone. */
#pragma once

#include "base/map.h"
#include "capture/bpf/ebpf_object.h"
#include "capture/bpf/stack_copier.h"

struct cpu_takeover {
    /* The owner sets these. */
    struct counters *counters;
    const struct stack_copier *copier; /* or NULL */
    clockid_t clock;

    uint64_t forks, exits, samples; /* lately */
    struct map handled_cpus;
    int_vec waiting_cpus;
    struct ebpf_object filter;
    bool loaded, refused;
    struct map since; /* by set index and CPU: when it was taken over */
};

void cpu_takeover_deinit(struct cpu_takeover *takeover);

/* Whether the set's samples depend on how long a thread lives, and a CPU's counter can serve. */
bool cpu_takeover_applies(const struct counters *counters, const struct counter_set *set);
/* For each thread that ends. The owner counts the forks, and the samples of the suitable sets. */
void cpu_takeover_note_exit(struct cpu_takeover *takeover, int cpu);
/* Takes over the CPUs for which that is due. */
void cpu_takeover_run(struct cpu_takeover *takeover);

/* Whether a sample of a thread's own counter is one too many. */
static inline bool cpu_takeover_replaces(const struct cpu_takeover *takeover, size_t set_index,
                                         int cpu, uint64_t time)
{
    uint64_t since = map_get(&takeover->since, key_pair((uint32_t)set_index, (uint32_t)cpu));
    return since && time >= since;
}
