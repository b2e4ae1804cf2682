#include "event/attr_text.h"

#include "event/generic.h"

#include <inttypes.h>
#include <linux/hw_breakpoint.h>

static void put_modifiers(struct out *out, const struct perf_event_attr *attr)
{
    bool some_levels = attr->exclude_kernel || attr->exclude_user || attr->exclude_hv;
    char letters[16];
    size_t count = 0;
    if (some_levels && !attr->exclude_kernel)
        letters[count++] = 'k';
    if (some_levels && !attr->exclude_user)
        letters[count++] = 'u';
    if (some_levels && !attr->exclude_hv)
        letters[count++] = 'h';
    for (unsigned level = 0; level < attr->precise_ip; level++)
        letters[count++] = 'p';
    /* perf leaves guests out unasked, so a lone exclude_guest does not show that H was typed. */
    if (attr->exclude_host && !attr->exclude_guest)
        letters[count++] = 'G';
    if (count)
        out_printf(out, ":%.*s", (int)count, letters);
}

static void put_bare_name(struct out *out, const struct perf_event_attr *attr)
{
    bool has_pmu = attr_is_generic_hardware(attr);
    uint64_t config = has_pmu ? (uint32_t)attr->config : attr->config;
    for (const struct generic_event *event = generic_events; event->name; event++) {
        if (event->type == attr->type && event->config == config) {
            out_string(out, event->name);
            return;
        }
    }
    AUTO(arena_deinit) struct arena arena = {0};
    const char *cache = attr->type == PERF_TYPE_HW_CACHE ? cache_event_name(config, &arena) : NULL;
    if (cache)
        out_string(out, cache);
    else if (attr->type == PERF_TYPE_RAW)
        out_printf(out, "raw 0x%" PRIx64, config);
    else if (attr->type == PERF_TYPE_BREAKPOINT)
        out_printf(out, "mem:0x%" PRIx64 ":%s%s%s", (uint64_t)attr->bp_addr,
                   attr->bp_type & HW_BREAKPOINT_R ? "r" : "",
                   attr->bp_type & HW_BREAKPOINT_W ? "w" : "",
                   attr->bp_type & HW_BREAKPOINT_X ? "x" : "");
    else
        out_printf(out, "perf.type(%u).config(0x%" PRIx64 ")", attr->type, (uint64_t)attr->config);
}

void attr_put_name(struct out *out, const struct perf_event_attr *attr)
{
    if (attr->type == PERF_TYPE_TRACEPOINT) {
        out_string(out, "unknown tracepoint");
        return;
    }
    put_bare_name(out, attr);
    put_modifiers(out, attr);
}

/* Names of bits, from bit 0, split by spaces. */
static const char sample_type_bits[] =
    "IP TID TIME ADDR READ CALLCHAIN ID CPU PERIOD STREAM_ID RAW BRANCH_STACK REGS_USER STACK_USER "
    "WEIGHT DATA_SRC IDENTIFIER TRANSACTION REGS_INTR PHYS_ADDR AUX CGROUP DATA_PAGE_SIZE "
    "CODE_PAGE_SIZE WEIGHT_STRUCT";
static const char read_format_bits[] = "TOTAL_TIME_ENABLED TOTAL_TIME_RUNNING ID GROUP LOST";
static const char branch_bits[] =
    "USER KERNEL HV ANY ANY_CALL ANY_RETURN IND_CALL ABORT_TX IN_TX NO_TX COND CALL_STACK IND_JUMP "
    "CALL NO_FLAGS NO_CYCLES TYPE_SAVE HW_INDEX PRIV_SAVE COUNTERS";

struct attr_printer {
    struct out *out;
    enum attr_layout layout;
    bool started;
};

static void start_field(struct attr_printer *printer, const char *name)
{
    if (printer->layout == ATTR_LINES)
        out_printf(printer->out, "%s  %-32s ", printer->started ? "\n" : "", name);
    else
        out_printf(printer->out, "%s%s%s", printer->started ? ", " : "", name,
                   printer->layout == ATTR_EVLIST ? ": " : " = ");
    printer->started = true;
}

static void put_number(struct attr_printer *printer, const char *name, const char *format,
                       uint64_t value)
{
    if (value) {
        start_field(printer, name);
        out_printf(printer->out, format, value);
    }
}

static void put_bits(struct attr_printer *printer, const char *name, const char *names,
                     uint64_t value)
{
    if (value)
        start_field(printer, name);
    for (uint64_t bit = 1; *names; bit <<= 1) {
        size_t size = strcspn(names, " ");
        if (value & bit) {
            value &= ~bit;
            out_printf(printer->out, "%.*s%s", (int)size, names, value ? "|" : "");
        }
        names += size + (names[size] != 0);
    }
    if (value)
        out_printf(printer->out, "%#" PRIx64, value);
}

#define DECIMAL_AS(name, field) put_number(printer, name, "%" PRIu64, attr->field)
#define HEX_AS(name, field) put_number(printer, name, "%#" PRIx64, attr->field)
#define DECIMAL(field) DECIMAL_AS(#field, field)
#define HEX(field) HEX_AS(#field, field)

/* The word of flags that follows read_format, from bit 0; precise_ip takes two bits. */
static const char *const flag_names[] = {
    "disabled",
    "inherit",
    "pinned",
    "exclusive",
    "exclude_user",
    "exclude_kernel",
    "exclude_hv",
    "exclude_idle",
    "mmap",
    "comm",
    "freq",
    "inherit_stat",
    "enable_on_exec",
    "task",
    "watermark",
    "precise_ip",
    NULL,
    "mmap_data",
    "sample_id_all",
    "exclude_host",
    "exclude_guest",
    "exclude_callchain_kernel",
    "exclude_callchain_user",
    "mmap2",
    "comm_exec",
    "use_clockid",
    "context_switch",
    "write_backward",
    "namespaces",
    "ksymbol",
    "bpf_event",
    "aux_output",
    "cgroup",
    "text_poke",
    "build_id",
    "inherit_thread",
    "remove_on_exec",
    "sigtrap",
    "defer_callchain",
    "defer_output",
};

static void put_flags(struct attr_printer *printer, const struct perf_event_attr *attr)
{
    uint64_t flags;
    memcpy(&flags, (const char *)attr + offsetof(struct perf_event_attr, read_format) + 8, 8);
    for (size_t bit = 0; bit < COUNT_OF(flag_names); bit++) {
        bool wide = bit + 1 < COUNT_OF(flag_names) && !flag_names[bit + 1];
        if (flag_names[bit])
            put_number(printer, flag_names[bit], "%" PRIu64, flags >> bit & (wide ? 3 : 1));
    }
}

static void put_all(struct attr_printer *printer, const struct perf_event_attr *attr)
{
    DECIMAL(type);
    DECIMAL(size);
    HEX(config);
    DECIMAL_AS("{ sample_period, sample_freq }", sample_period);
    put_bits(printer, "sample_type", sample_type_bits, attr->sample_type);
    put_bits(printer, "read_format", read_format_bits, attr->read_format);
    put_flags(printer, attr);
    DECIMAL_AS("{ wakeup_events, wakeup_watermark }", wakeup_events);
    DECIMAL(bp_type);
    HEX_AS("{ bp_addr, config1 }", config1);
    HEX_AS("{ bp_len, config2 }", config2);
    put_bits(printer, "branch_sample_type", branch_bits, attr->branch_sample_type);
    HEX(sample_regs_user);
    DECIMAL(sample_stack_user);
    put_number(printer, "clockid", "%" PRId64, (int64_t)attr->clockid);
    HEX(sample_regs_intr);
    DECIMAL(aux_watermark);
    DECIMAL(sample_max_stack);
    DECIMAL(aux_sample_size);
    DECIMAL(sig_data);
}

void attr_put_fields(struct out *out, const struct perf_event_attr *attr, enum attr_layout layout)
{
    static const char rule[] = "------------------------------------------------------------\n";
    if (layout == ATTR_LINES)
        out_printf(out, "%sperf_event_attr:\n", rule);
    put_all(&(struct attr_printer){.out = out, .layout = layout}, attr);
    if (layout == ATTR_LINES)
        out_printf(out, "\n%s", rule);
}
