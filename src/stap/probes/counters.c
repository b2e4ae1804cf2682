/* A program can read only a counter that belongs to the running thread alone, so each thread gets
 * its own. The target's have them from the start, and the others once their birth is reported. */
#include "event/access.h"
#include "stap/probes/arming.h"

#include <bpf/bpf.h>
#include <errno.h>
#include <unistd.h>

static struct error *open_counter(struct stap_arming *arming, const struct stap_site_origin *origin,
                                  int32_t tid, bool from_exec, uint32_t index)
{
    AUTO(event_list_deinit) struct event_list list = {0};
    TRY(event_list_parse(&list, origin->event));
    struct perf_event_attr attr = list.events.items->attr;
    attr.size = sizeof attr;
    attr.disabled = attr.enable_on_exec = from_exec;
    int fd = attr_open(&attr, tid, -1, -1, 0);
    if (fd == -ESRCH)
        return NULL;
    if (fd < 0)
        return open_failure_explain(origin->name, &attr, tid, -fd);
    /* The map keeps it open. */
    int failure =
        bpf_map_update_elem(arming->channel.counters_fd, &index, &fd, BPF_ANY) ? errno : 0;
    close(fd);
    return failure ? error_errno(failure, "cannot give %s to eBPF", origin->name) : NULL;
}

struct error *arming_count_thread(struct stap_arming *arming, int32_t tid, bool from_exec)
{
    const struct stap_channel *channel = &arming->channel;
    if (!channel->counter_count || map_get(&arming->counted, (uint32_t)tid))
        return NULL;
    if (arming->counted.count == CHANNEL_COUNTED_THREADS)
        return error_new("@perf can count %d threads, and there are more", CHANNEL_COUNTED_THREADS);
    uint32_t first = (uint32_t)(arming->counted.count * channel->counter_count);
    *map_at(&arming->counted, (uint32_t)tid) = 1;
    for (uint32_t i = 0; i < channel->counter_count; i++)
        TRY(open_counter(arming, arming->plan->session->counters.items[i], tid, from_exec,
                         first + i));
    if (bpf_map_update_elem(channel->counted_fd, &tid, &first, BPF_ANY) != 0)
        return error_errno(errno, "cannot give a thread's counters to eBPF");
    return NULL;
}
