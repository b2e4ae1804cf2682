#include "runtime/hotspot/baselines.h"

#include "base/file.h"
#include "base/proc.h"
#include "base/text.h"
#include "runtime/runtime.h"
#include "runtime/tracker.h"

#include <sys/mman.h>

struct jvm_baseline {
    pid_t pid;
    uint64_t load_bias;
    struct reclaim reclaim;
};

typedef VEC(struct jvm_baseline) baseline_vec;

static void add_baseline(baseline_vec *baselines, const struct recording *recording, pid_t pid,
                         const struct proc_mapping *mapping)
{
    AUTO_PTR(catalog_destroy)
    struct catalog *catalog = catalog_create(&(struct catalog_options){0});
    struct runtime_tracker *tracker = runtime_tracker_create(catalog_functions(catalog), recording);
    struct binary_key key = {.kind = BINARY_FILE,
                             .path = mapping->path,
                             .inode = mapping->inode,
                             .pid = pid,
                             .start = mapping->start,
                             .end = mapping->end,
                             .origin = &recording->origin};
    const struct runtime_process *process = runtime_tracker_map(
        tracker, pid, catalog_get(catalog, &key), mapping->start, mapping->offset);
    const struct jvm *jvm = process && process->runtime == &hotspot_runtime ? process->state : NULL;
    if (jvm && jvm->state == VM_READY)
        VEC_PUSH(baselines, (struct jvm_baseline){.pid = pid,
                                                  .load_bias = process->load_bias,
                                                  .reclaim = jvm->reclaim});
    runtime_tracker_destroy(tracker);
}

static void look_at(baseline_vec *baselines, const struct recording *recording, pid_t pid)
{
    AUTO_FREE char *maps = file_read_trimmed("/proc/%d/maps", pid);
    char *rest = maps && strstr(maps, "/libjvm.so") ? maps : NULL;
    for (struct proc_mapping mapping; proc_mapping_next(&rest, &mapping);) {
        if (mapping.prot & PROT_EXEC && text_after(path_basename(mapping.path), "libjvm.so")) {
            add_baseline(baselines, recording, pid, &mapping);
            return;
        }
    }
}

void *jvm_baselines_create(struct live_capture *live)
{
    const struct target *target = live_target(live);
    baseline_vec baselines = {0};
    pid_t last = 0;
    VEC_FOREACH (thread, &target->threads) {
        if (target->kind == TARGET_TASKS && thread->pid != last)
            look_at(&baselines, live_source(live)->recording, thread->pid);
        last = thread->pid;
    }
    return baselines.count ? xmemdup(&baselines, sizeof baselines) : NULL;
}

void jvm_baselines_destroy(void *baselines)
{
    if (baselines)
        VEC_FREE((baseline_vec *)baselines);
    free(baselines);
}

bool jvm_baselines_take(const void *baselines, struct jvm *jvm)
{
    const struct runtime_process *process = jvm->vm.process;
    if (!baselines)
        return false;
    VEC_FOREACH (baseline, (const baseline_vec *)baselines) {
        if (baseline->pid == process->pid && baseline->load_bias == process->load_bias) {
            jvm->reclaim = baseline->reclaim;
            jvm->reclaim.vm = &jvm->vm;
            reclaim_read(&jvm->reclaim);
            return true;
        }
    }
    return false;
}
