#include "view/text/header.h"

#include "base/clock.h"
#include "event/attr_text.h"
#include "view/text/evlist.h"

#include <inttypes.h>

struct header_view {
    struct out *out;
    const struct recording *recording;
};

/* A line for each string of a list. */
static void put_lines(struct out *out, struct cursor *data, const char *label)
{
    for (uint32_t left = cursor_u32(data); left && !data->overrun; left--)
        out_textf(out, "%s%s\n", label, feature_string(data));
}

static void put_cpu_counts(const struct header_view *view, struct cursor *data)
{
    uint32_t available = cursor_u32(data), online = cursor_u32(data);
    out_printf(view->out, "# nrcpus online : %u\n# nrcpus avail : %u\n", online, available);
}

static void put_command_line(const struct header_view *view, struct cursor *data)
{
    out_string(view->out, "# cmdline : ");
    for (uint32_t left = cursor_u32(data); left && !data->overrun; left--) {
        out_shell_word(view->out, feature_string(data));
        out_char(view->out, ' ');
    }
    out_char(view->out, '\n');
}

static void put_events(const struct header_view *view, struct cursor *data)
{
    struct out *out = view->out;
    VEC_FOREACH (slot, &view->recording->events) {
        const struct recording_event *event = *slot;
        out_textf(out, "# event : name = %s, ", event->name);
        for (size_t i = 0; i < event->ids.count; i++)
            out_printf(out, "%s %" PRIu64, i ? "," : ", id = {", event->ids.items[i]);
        out_string(out, event->ids.count ? " }, " : ", ");
        attr_put_fields(out, &event->attr.base, ATTR_HEADER);
        out_char(out, '\n');
    }
}

static void put_topology(const struct header_view *view, struct cursor *data)
{
    struct cursor counts = recording_feature(view->recording, FEATURE_NRCPUS);
    uint64_t cpus = cursor_u32(&counts);
    AUTO(out_deinit) struct out threads = {0};
    put_lines(view->out, data, "# sibling sockets : ");
    put_lines(&threads, data, "# sibling threads : ");
    struct cursor places = cursor_take(data, cpus * 2 * sizeof(uint32_t));
    put_lines(view->out, data, "# sibling dies    : ");
    out_move(view->out, &threads);
    for (int cpu = 0; cursor_left(&places); cpu++) {
        out_printf(view->out, "# CPU %d: Core ID %d, ", cpu, (int)cursor_u32(&places));
        if (cursor_left(data))
            out_printf(view->out, "Die ID %d, ", (int)cursor_u32(data));
        out_printf(view->out, "Socket ID %d\n", (int)cursor_u32(&places));
    }
}

static void put_nodes(const struct header_view *view, struct cursor *data)
{
    for (uint32_t left = cursor_u32(data); left && !data->overrun; left--) {
        uint32_t node = cursor_u32(data);
        uint64_t total = cursor_u64(data), unused = cursor_u64(data);
        out_textf(view->out,
                  "# node%u meminfo  : total = %" PRIu64 " kB, free = %" PRIu64
                  " kB\n# node%u cpu list : %s\n",
                  node, total, unused, node, feature_string(data));
    }
}

static void put_pmus(const struct header_view *view, struct cursor *data)
{
    out_string(view->out, "# pmu mappings: ");
    for (uint32_t left = cursor_u32(data); left && !data->overrun; left--) {
        uint32_t type = cursor_u32(data);
        out_textf(view->out, "%s = %u%s", feature_string(data), type, left > 1 ? ", " : "");
    }
    out_char(view->out, '\n');
}

static void put_groups(const struct header_view *view, struct cursor *data)
{
    VEC_FOREACH (leader, &view->recording->events) {
        if ((*leader)->member_count < 2)
            continue;
        out_string(view->out, "# group: ");
        event_group_write(view->out, view->recording, *leader);
        out_char(view->out, '\n');
    }
}

static void put_caches(const struct header_view *view, struct cursor *data)
{
    out_string(view->out, "# CPU cache info:\n");
    cursor_u32(data);
    for (uint32_t left = cursor_u32(data); left && !data->overrun; left--) {
        out_printf(view->out, "#  L%u ", cursor_u32(data));
        cursor_array(data, 3, sizeof(uint32_t));
        const char *type = feature_string(data), *size = feature_string(data);
        out_textf(view->out, "%-15s %8s [%s]\n", type, size, feature_string(data));
    }
}

static void put_sample_times(const struct header_view *view, struct cursor *data)
{
    uint64_t first = view->recording->first_time, last = view->recording->last_time;
    out_printf(view->out,
               "# time of first sample : %" PRIu64 ".%06" PRIu64 "\n"
               "# time of last sample : %" PRIu64 ".%06" PRIu64 "\n"
               "# sample duration : %10.3f ms\n",
               first / NS_PER_S, first % NS_PER_S / NS_PER_US, last / NS_PER_S,
               last % NS_PER_S / NS_PER_US, (double)(last - first) / NS_PER_MS);
}

static void put_clock_rate(const struct header_view *view, struct cursor *data)
{
    out_printf(view->out, "# clockid frequency: %" PRIu64 " MHz\n", cursor_u64(data) * 1000);
}

static void put_compression(const struct header_view *view, struct cursor *data)
{
    cursor_u32(data);
    uint32_t type = cursor_u32(data), level = cursor_u32(data), ratio = cursor_u32(data);
    out_printf(view->out, "# compressed : %s, level = %u, ratio = %u\n",
               type == 1 ? "Zstd" : "Unknown", level, ratio);
}

/* The list comes before the PMU's name, if there is one. */
static void put_capabilities(struct out *out, struct cursor *data, bool named)
{
    AUTO(out_deinit) struct out list = {0};
    for (uint32_t left = cursor_u32(data); left && !data->overrun; left--) {
        const char *name = feature_string(data);
        out_textf(&list, "%s=%s%s", name, feature_string(data), left > 1 ? ", " : "");
    }
    out_textf(out, "# %s pmu capabilities: %s\n", named ? feature_string(data) : "cpu",
              list.length ? out_peek(&list) : "not available");
}

static void put_cpu_capabilities(const struct header_view *view, struct cursor *data)
{
    put_capabilities(view->out, data, false);
}

static void put_pmu_capabilities(const struct header_view *view, struct cursor *data)
{
    for (uint32_t left = cursor_u32(data); left && !data->overrun; left--)
        put_capabilities(view->out, data, true);
}

static void put_local_time(struct out *out, time_t seconds, const char *format)
{
    struct tm parts;
    char text[64];
    if (localtime_r(&seconds, &parts) && strftime(text, sizeof text, format, &parts))
        out_string(out, text);
}

static void put_clock(const struct header_view *view, struct cursor *data)
{
    static const char *const names[] = {[CLOCK_REALTIME] = "realtime",
                                        [CLOCK_MONOTONIC] = "monotonic",
                                        [CLOCK_MONOTONIC_RAW] = "monotonic_raw",
                                        [CLOCK_BOOTTIME] = "boottime",
                                        [CLOCK_TAI] = "tai"};
    cursor_u32(data);
    uint32_t id = cursor_u32(data);
    uint64_t day = cursor_u64(data), time = cursor_u64(data), micros = day % NS_PER_S / NS_PER_US;
    const char *name = id < COUNT_OF(names) && names[id] ? names[id] : "(not found)";
    out_printf(view->out, "# clockid: %s (%u)\n# reference time: ", name, id);
    put_local_time(view->out, (time_t)(day / NS_PER_S), "%F %T");
    out_printf(view->out,
               ".%06" PRIu64 " = %" PRIu64 ".%06" PRIu64 " (TOD) = %" PRIu64 ".%09" PRIu64
               " (%s)\n",
               micros, day / NS_PER_S, micros, time / NS_PER_S, time % NS_PER_S, name);
}

static void put_core_kinds(const struct header_view *view, struct cursor *data)
{
    out_string(view->out, "# hybrid cpu system:\n");
    for (uint32_t left = cursor_u32(data); left && !data->overrun; left--) {
        const char *pmu = feature_string(data);
        out_textf(view->out, "# %s cpu list : %s\n", pmu, feature_string(data));
    }
}

static void put_elf_machine(const struct header_view *view, struct cursor *data)
{
    uint32_t machine = cursor_u32(data), flags = cursor_u32(data);
    out_printf(view->out, "# e_machine : %u\n#   e_flags : %u\n", machine, flags);
}

/* A feature is shown by `put`, or is a string after `label`, or a number in one of the formats, or
 * a `list` that is not decoded, or only has a `remark`. */
static const struct feature_view {
    const char *name;
    void (*put)(const struct header_view *view, struct cursor *data);
    const char *label, *u32_format, *u64_format, *list, *remark;
    bool extended;
} features[FEATURE_PERF_END] = {
    [FEATURE_TRACING_DATA] = {"TRACING_DATA"},
    [FEATURE_BUILD_ID] = {"BUILD_ID"},
    [FEATURE_HOSTNAME] = {"HOSTNAME", .label = "hostname"},
    [FEATURE_OSRELEASE] = {"OSRELEASE", .label = "os release"},
    [FEATURE_VERSION] = {"VERSION", .label = "perf version"},
    [FEATURE_ARCH] = {"ARCH", .label = "arch"},
    [FEATURE_NRCPUS] = {"NRCPUS", put_cpu_counts},
    [FEATURE_CPUDESC] = {"CPUDESC", .label = "cpudesc"},
    [FEATURE_CPUID] = {"CPUID", .label = "cpuid"},
    [FEATURE_TOTAL_MEM] = {"TOTAL_MEM", .u64_format = "# total memory : %" PRIu64 " kB\n"},
    [FEATURE_CMDLINE] = {"CMDLINE", put_command_line},
    [FEATURE_EVENT_DESC] = {"EVENT_DESC", put_events},
    [FEATURE_CPU_TOPOLOGY] = {"CPU_TOPOLOGY", put_topology, .extended = true},
    [FEATURE_NUMA_TOPOLOGY] = {"NUMA_TOPOLOGY", put_nodes, .extended = true},
    [FEATURE_BRANCH_STACK] = {"BRANCH_STACK", .remark = "contains samples with branch stack"},
    [FEATURE_PMU_MAPPINGS] = {"PMU_MAPPINGS", put_pmus},
    [FEATURE_GROUP_DESC] = {"GROUP_DESC", put_groups},
    [FEATURE_AUXTRACE] = {"AUXTRACE", .remark = "contains AUX area data (e.g. instruction trace)"},
    [FEATURE_STAT] = {"STAT", .remark = "contains stat data"},
    [FEATURE_CACHE] = {"CACHE", put_caches, .extended = true},
    [FEATURE_SAMPLE_TIME] = {"SAMPLE_TIME", put_sample_times},
    [FEATURE_MEM_TOPOLOGY] = {"MEM_TOPOLOGY", .remark = "MEM_TOPOLOGY is not decoded",
                              .extended = true},
    [FEATURE_CLOCKID] = {"CLOCKID", put_clock_rate},
    [FEATURE_DIR_FORMAT] = {"DIR_FORMAT", .u64_format = "# directory data version : %" PRIu64 "\n"},
    [FEATURE_BPF_PROG_INFO] = {"BPF_PROG_INFO", .list = "bpf_prog_info"},
    [FEATURE_BPF_BTF] = {"BPF_BTF", .list = "btf info"},
    [FEATURE_COMPRESSED] = {"COMPRESSED", put_compression},
    [FEATURE_CPU_PMU_CAPS] = {"CPU_PMU_CAPS", put_cpu_capabilities},
    [FEATURE_CLOCK_DATA] = {"CLOCK_DATA", put_clock},
    [FEATURE_HYBRID_TOPOLOGY] = {"HYBRID_TOPOLOGY", put_core_kinds, .extended = true},
    [FEATURE_PMU_CAPS] = {"PMU_CAPS", put_pmu_capabilities},
    [FEATURE_CPU_DOMAIN_INFO] = {"CPU_DOMAIN_INFO", .remark = "CPU_DOMAIN_INFO is not decoded"},
    [FEATURE_E_MACHINE] = {"E_MACHINE", put_elf_machine},
    [FEATURE_CLN_SIZE] = {"CLN_SIZE", .u32_format = "# cacheline size: %u\n"},
};

static void put_known_feature(const struct header_view *view, enum feature_id id, bool extended)
{
    struct cursor data = recording_feature(view->recording, id);
    const struct feature_view *feature = &features[id];
    struct out *out = view->out;
    if (feature->extended && !extended)
        out_printf(out, "# %s info available, use -I to display\n", feature->name);
    else if (feature->put)
        feature->put(view, &data);
    else if (feature->remark)
        out_printf(out, "# %s\n", feature->remark);
    else if (feature->label)
        out_textf(out, "# %s : %s\n", feature->label, feature_string(&data));
    else if (feature->u32_format)
        out_printf(out, feature->u32_format, cursor_u32(&data));
    else if (feature->u64_format)
        out_printf(out, feature->u64_format, cursor_u64(&data));
    else if (feature->list)
        out_printf(out, "# %s %s\n", feature->list, cursor_u32(&data) ? "is not decoded" : "empty");
}

void header_write_feature(struct out *out, const struct recording *recording, enum feature_id id)
{
    if (id < FEATURE_PERF_END && recording->features[id].data)
        put_known_feature(&(struct header_view){out, recording}, id, true);
}

void header_write(struct out *out, struct perfdata_reader *reader, bool extended)
{
    const struct recording *recording = reader_source(reader)->recording;
    const struct file_layout *layout = reader_layout(reader);
    struct file_section data = layout->header.data;
    out_string(out, "# ========\n# captured on    : ");
    put_local_time(out, recording->origin.finished ? recording->origin.finished : time(NULL),
                   "%a %b %e %T %Y");
    out_printf(out,
               "\n# header version : 1\n# data offset    : %" PRIu64 "\n# data size      : %" PRIu64
               "\n# feat offset    : %" PRIu64 "\n",
               data.offset, data.size, data.offset + data.size);
    AUTO(out_deinit) struct out missing = {0};
    for (unsigned id = FEATURE_TRACING_DATA; id < FEATURE_PERF_END; id++) {
        if (recording->features[id].data || id == FEATURE_EVENT_DESC)
            put_known_feature(&(struct header_view){out, recording}, id, extended);
        else
            out_printf(&missing, "%s ", features[id].name);
    }
    if (recording->features[FEATURE_SONDE_NAMES].data)
        out_string(out, "# contains the names of the sampled functions\n");
    out_printf(out, "# missing features: %s\n# ========\n#\n", out_peek(&missing));
}
