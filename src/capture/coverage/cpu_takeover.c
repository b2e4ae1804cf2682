#include "capture/coverage/cpu_takeover.h"

#include "base/clock.h"
#include "base/text.h"
#include "capture/bpf/target_filter_abi.h"

#include <errno.h>
#include <sys/ioctl.h>

enum {
    FEWEST_THREADS = 32,
    /* A thread takes half a period to its grave, so this is a loss of 3%. */
    SAMPLES_PER_THREAD = 16,
    MEMORY = 4096, /* samples */
};

static _Alignas(8) const unsigned char image[] = {
#include "capture/target_filter_image.h"
};

void cpu_takeover_deinit(struct cpu_takeover *takeover)
{
    map_deinit(&takeover->handled_cpus);
    VEC_FREE(&takeover->waiting_cpus);
    ebpf_object_deinit(&takeover->filter);
    map_deinit(&takeover->since);
}

bool cpu_takeover_applies(const struct counters *counters, const struct counter_set *set)
{
    const struct perf_event_attr *attr = &set->attr;
    size_t index = (size_t)(set - counters->sets.items);
    bool by_interrupt = attr_is_clock(attr) ||
                        (attr->type != PERF_TYPE_SOFTWARE && attr->type != PERF_TYPE_TRACEPOINT &&
                         attr->type != PERF_TYPE_BREAKPOINT);
    /* A CPU's branch records and counts would hold those of other tasks. */
    return by_interrupt && attr->inherit && !attr->inherit_stat && attr->sample_period &&
           set->counters.count &&
           !(attr->sample_type & (PERF_SAMPLE_READ | PERF_SAMPLE_BRANCH_STACK)) &&
           set->leader == index && counters_group_end(counters, index) == index + 1;
}

void cpu_takeover_note_exit(struct cpu_takeover *takeover, int cpu)
{
    for (; takeover->samples > MEMORY; takeover->samples /= 2) {
        takeover->forks /= 2;
        takeover->exits /= 2;
    }
    takeover->exits++;
    if (!(*map_at(&takeover->handled_cpus, (uint32_t)cpu))++)
        VEC_PUSH(&takeover->waiting_cpus, cpu);
}

static struct error *load_filter(struct cpu_takeover *takeover)
{
    const char *choice = getenv("SONDE_SAMPLING");
    if (choice && text_equals(choice, "threads"))
        return error_new("SONDE_SAMPLING is 'threads'");
    struct ebpf_object *filter = &takeover->filter;
    const uint32_t first = 0;
    struct filter_settings settings = {VEC_LAST(&takeover->counters->sets).attr.config1};
    TRY(ebpf_object_init(filter, image, sizeof image));
    TRY(ebpf_object_load(filter, "5.17"));
    TRY(ebpf_object_set(filter, "settings", &first, &settings));
    int copy = takeover->copier ? stack_copier_overflow_program(takeover->copier) : -1;
    return copy >= 0 ? ebpf_object_set(filter, "copier", &first, &copy) : NULL;
}

static struct error *filter_counter(void *context, struct counter_set *set,
                                    const struct counter *counter)
{
    const struct cpu_takeover *takeover = context;
    const char *program = set->stack_copy_limit ? "keep_target_and_copy" : "keep_target";
    if (ioctl(counter->fd, PERF_EVENT_IOC_SET_BPF,
              ebpf_object_program(&takeover->filter, program)) < 0)
        return error_errno(errno, "cannot keep '%s' to the target", set->name);
    return NULL;
}

static struct error *take_cpu(struct cpu_takeover *takeover, int cpu)
{
    struct counters *counters = takeover->counters;
    VEC_FOREACH (set, &counters->sets) {
        if (!cpu_takeover_applies(counters, set) || !event_serves_cpu(set->event, cpu) ||
            !numbers_contain(&counters->target->cpus, cpu))
            continue;
        if (!takeover->loaded)
            TRY(load_filter(takeover));
        takeover->loaded = true;
        TRY(counters_move_to_cpu(counters, set, cpu, filter_counter, takeover));
        *map_at(&takeover->since, key_pair((uint32_t)(set - counters->sets.items), (uint32_t)cpu)) =
            clock_ns(takeover->clock);
    }
    return NULL;
}

void cpu_takeover_run(struct cpu_takeover *takeover)
{
    uint64_t threads = MIN(takeover->forks, takeover->exits);
    if (!takeover->loaded &&
        (threads < FEWEST_THREADS || threads * SAMPLES_PER_THREAD < takeover->samples))
        return;
    while (!takeover->refused && takeover->waiting_cpus.count) {
        /* Without it, what the threads take with them is shown as a gap. */
        AUTO_PTR(error_free)
        struct error *error =
            take_cpu(takeover, takeover->waiting_cpus.items[--takeover->waiting_cpus.count]);
        takeover->refused = error;
    }
}
