#include "stap/fetch/channel.h"

#include "base/file.h"
#include "base/text.h"
#include "capture/bpf/ebpf_object.h"
#include "event/access.h"

#include <bpf/bpf.h>
#include <bpf/libbpf.h>
#include <errno.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <unistd.h>

enum {
    MOST_KEPT = 16384, /* beyond these, the calls that began first are forgotten */
    VERIFIER_LOG_SIZE = 16 << 20,
    VERIFIER_TAIL = 300,
};

static struct error *create(enum bpf_map_type type, size_t key_size, size_t value_size,
                            size_t entries, int *fd)
{
    LIBBPF_OPTS(bpf_map_create_opts, options,
                .map_flags = type == BPF_MAP_TYPE_ARRAY ? BPF_F_MMAPABLE : 0);
    *fd = bpf_map_create(type, "sonde_stap", (uint32_t)key_size, (uint32_t)value_size,
                         (uint32_t)entries, &options);
    return *fd < 0 ? error_errno(errno, "cannot create an eBPF map") : NULL;
}

static struct error *create_mapped(size_t value_size, size_t entries, int *fd, void **memory)
{
    TRY(create(BPF_MAP_TYPE_ARRAY, sizeof(uint32_t), value_size, entries, fd));
    void *mapped = mmap(NULL, value_size * entries, PROT_READ | PROT_WRITE, MAP_SHARED, *fd, 0);
    if (mapped == MAP_FAILED)
        return error_errno(errno, "cannot map an eBPF map");
    *memory = mapped;
    return NULL;
}

struct error *channel_open(struct stap_channel *channel)
{
    const size_t key = sizeof(uint32_t);
    channel->state_fd = channel->cpus_fd = channel->outlet_fds[0] = channel->outlet_fds[1] =
        channel->kept_fd = channel->counters_fd = channel->counted_fd = -1;
    channel->cpu_count = (size_t)MAX(libbpf_num_possible_cpus(), 1);
    channel->cpu_size = sizeof(struct stap_cpu_area) + (channel->has_ring ? CHANNEL_RING_SIZE : 0);
    channel->state_size =
        channel->has_targets ? sizeof *channel->state : offsetof(struct stap_channel_state, roots);
    ebpf_pid_namespace(&channel->namespace_device, &channel->namespace_inode);
    raise_descriptor_limit();
    TRY(create_mapped(channel->state_size, 1, &channel->state_fd, (void **)&channel->state));
    TRY(create_mapped(channel->cpu_size, channel->cpu_count, &channel->cpus_fd,
                      (void **)&channel->cpus));
    if (channel->keeps)
        TRY(create(BPF_MAP_TYPE_LRU_HASH, sizeof(struct stap_kept_key), sizeof(uint64_t), MOST_KEPT,
                   &channel->kept_fd));
    if (channel->counter_count) {
        TRY(create(BPF_MAP_TYPE_HASH, key, key, CHANNEL_COUNTED_THREADS, &channel->counted_fd));
        TRY(create(BPF_MAP_TYPE_PERF_EVENT_ARRAY, key, key,
                   CHANNEL_COUNTED_THREADS * channel->counter_count, &channel->counters_fd));
    }
    for (int i = 0; i < OUTLET_COUNT; i++)
        TRY(create(BPF_MAP_TYPE_PERF_EVENT_ARRAY, key, key, channel->cpu_count,
                   &channel->outlet_fds[i]));
    return NULL;
}

void channel_detach(struct stap_channel *channel)
{
    if (channel->state)
        channel->state->enabled = false;
    VEC_FOREACH (fd, &channel->attachments)
        close(*fd);
    VEC_FREE(&channel->attachments);
}

void channel_deinit(struct stap_channel *channel)
{
    if (!channel->cpu_count)
        return;
    channel_detach(channel);
    VEC_FOREACH (fd, &channel->programs)
        close(*fd);
    VEC_FREE(&channel->programs);
    if (channel->state)
        munmap(channel->state, channel->state_size);
    if (channel->cpus)
        munmap(channel->cpus, channel->cpu_size * channel->cpu_count);
    int *maps[] = {&channel->state_fd,      &channel->cpus_fd, &channel->outlet_fds[0],
                   &channel->outlet_fds[1], &channel->kept_fd, &channel->counters_fd,
                   &channel->counted_fd};
    for (size_t i = 0; i < COUNT_OF(maps); i++)
        close_at(maps[i]);
    *channel = (struct stap_channel){0};
}

static int load(const ebpf_code *code, enum bpf_prog_type type, char *log)
{
    LIBBPF_OPTS(bpf_prog_load_opts, options, .log_level = log != NULL, .log_buf = log,
                .log_size = log ? VERIFIER_LOG_SIZE - 1 : 0);
    /* The kernel lets only programs under a GPL-compatible licence read memory. */
    return bpf_prog_load(type, "sonde_stap", "Dual MIT/GPL", code->items, code->count, &options);
}

struct error *channel_load(struct stap_channel *channel, const ebpf_code *code,
                           enum bpf_prog_type type, int *program)
{
    *program = load(code, type, NULL);
    if (*program >= 0) {
        VEC_PUSH(&channel->programs, *program);
        return NULL;
    }
    struct error *error = error_errno(errno, "the kernel refused the program that fetches values");
    AUTO_FREE char *log = xcalloc(1, VERIFIER_LOG_SIZE);
    AUTO_CLOSE int again = load(code, type, log);
    const char *tail = text_trim(log);
    tail += strlen(tail) - MIN(strlen(tail), VERIFIER_TAIL);
    return *tail ? error_hint(error, "its verifier ends with: %s", tail) : error;
}

struct error *channel_attach_raw(struct stap_channel *channel, int program, const char *tracepoint)
{
    int fd = bpf_raw_tracepoint_open(tracepoint, program);
    if (fd < 0)
        return error_errno(errno, "cannot attach to the tracepoint %s", tracepoint);
    VEC_PUSH(&channel->attachments, fd);
    return NULL;
}

struct error *channel_attach_event(struct stap_channel *channel, int program,
                                   struct perf_event_attr attr, pid_t tid, int cpu, bool start)
{
    attr.size = sizeof attr;
    attr.disabled = 1;
    int fd = attr_open(&attr, tid, cpu, -1, 0);
    if (fd < 0)
        return error_errno(-fd, "cannot open its event");
    VEC_PUSH(&channel->attachments, fd);
    if (ioctl(fd, PERF_EVENT_IOC_SET_BPF, program) < 0 ||
        (start && ioctl(fd, PERF_EVENT_IOC_ENABLE, 0) < 0))
        return error_errno(errno, "cannot attach the program that fetches values");
    return NULL;
}

struct error *channel_connect(struct stap_channel *channel, struct live_capture *live,
                              enum stap_outlet outlet, const struct counter_set *output)
{
    if (outlet == OUTLET_PLAIN)
        channel->state->output_id = output->first_id;
    VEC_FOREACH (counter, &output->counters) {
        if (bpf_map_update_elem(channel->outlet_fds[outlet], &counter->cpu, &counter->fd,
                                BPF_ANY) != 0 ||
            ioctl(counter->fd, PERF_EVENT_IOC_ENABLE, 0) < 0)
            return error_errno(errno, "cannot connect eBPF to the ring of CPU %d", counter->cpu);
        struct stap_cpu_area *area =
            (void *)(channel->cpus + channel->cpu_size * (size_t)counter->cpu);
        if (channel->has_ring && outlet == OUTLET_PLAIN)
            live_add_ring(live, counter->cpu, &area->control, area->ring, CHANNEL_RING_SIZE);
    }
    return NULL;
}

void channel_set_target(struct stap_channel *channel, pid_t pid, bool is_target)
{
    uint64_t *word = &channel->state->roots[pid / 64 % CHANNEL_TASK_WORDS];
    uint64_t bit = UINT64_C(1) << pid % 64;
    *word = is_target ? *word | bit : *word & ~bit;
}

uint64_t channel_lost(const struct stap_channel *channel)
{
    uint64_t lost = channel->state ? channel->state->lost : 0;
    VEC_FOREACH (fd, &channel->programs)
        lost += ebpf_program_misses(*fd);
    return lost;
}
