#include "view/script/dump_fields.h"

#include "profile/profile.h"
#include "view/script/script_extras.h"

#include <inttypes.h>

/* printf's %016x. */
static void put_word(struct out *out, uint64_t word)
{
    char *to = out_reserve(out, 2 * sizeof word);
#pragma GCC unroll 8
    for (size_t i = 0; i < sizeof word; i++)
        byte_digits(to + 2 * i, (uint8_t)(word >> (56 - 8 * i)));
    out->length += 2 * sizeof word;
}

static inline void put_list_title(struct out *out, const char *title, uint64_t count)
{
    out_string(out, "... ");
    out_string(out, title);
    out_string(out, ": nr:");
    out_unsigned(out, count, 0);
    out_char(out, '\n');
}

/* Without the end of its line. */
static void put_entry(struct out *out, uint64_t index, uint64_t word)
{
    out_string(out, "..... ");
    out_unsigned(out, index, 2);
    out_string(out, ": ");
    put_word(out, word);
}

static const char *context_name(uint64_t word)
{
    switch ((int64_t)word) {
    case (int64_t)PERF_CONTEXT_HV:
        return "HV";
    case (int64_t)PERF_CONTEXT_KERNEL:
        return "KERNEL";
    case (int64_t)PERF_CONTEXT_USER:
        return "USER";
    case (int64_t)CONTEXT_USER_DEFERRED:
        return "USER_DEFERRED";
    case (int64_t)PERF_CONTEXT_GUEST:
        return "GUEST";
    case (int64_t)PERF_CONTEXT_GUEST_KERNEL:
        return "GUEST_KERNEL";
    case (int64_t)PERF_CONTEXT_GUEST_USER:
        return "GUEST_USER";
    default:
        return NULL;
    }
}

void dump_put_chain(struct out *out, const record_word *chain, uint64_t count)
{
    put_list_title(out, "FP chain", count);
    for (uint64_t i = 0; i < count; i++) {
        put_entry(out, i, chain[i]);
        const char *context = chain[i] >= PERF_CONTEXT_MAX ? context_name(chain[i]) : NULL;
        if (context) {
            out_string(out, " (PERF_CONTEXT_");
            out_string(out, context);
            out_char(out, ')');
        }
        out_char(out, '\n');
    }
}

/* The last call's target, and then where each call came from. */
static void put_branch_calls(struct out *out, const struct sample *sample, uint64_t first_index)
{
    for (uint32_t i = 0; sample->branch_count && i <= sample->branch_count; i++) {
        put_entry(out, first_index + i, i ? sample->branches[i - 1].from : sample->branches->to);
        out_char(out, '\n');
    }
}

/* The kernel's part of the call chain, continued by the branch records. */
static void put_joined_chain(struct out *out, const struct sample *sample)
{
    uint32_t kept = 0;
    while (kept < sample->callchain_count && sample->callchain[kept] != PERF_CONTEXT_USER)
        kept++;
    if (kept++ == sample->callchain_count || !sample->branch_count)
        return;
    put_list_title(out, "LBR call chain", kept + sample->branch_count + 1);
    for (uint32_t i = 0; i < kept; i++) {
        put_entry(out, i, sample->callchain[i]);
        out_char(out, '\n');
    }
    put_branch_calls(out, sample, kept);
}

static void put_branches(struct out *out, const struct sample *sample)
{
    enum {
        RESERVED_SHIFT = 34
    };
    put_list_title(out, "branch stack", sample->branch_count);
    for (uint32_t i = 0; i < sample->branch_count; i++) {
        uint64_t flags = sample->branches[i].flags;
        put_entry(out, i, sample->branches[i].from);
        out_string(out, " -> ");
        put_word(out, sample->branches[i].to);
        out_char(out, ' ');
        out_unsigned(out, (uint16_t)(flags >> BRANCH_CYCLES_SHIFT), 0);
        out_string(out, " cycles ");
        out_char(out, flags & BRANCH_MISPREDICTED ? 'M' : ' ');
        out_char(out, flags & BRANCH_PREDICTED ? 'P' : ' ');
        out_char(out, flags & BRANCH_ABORTED ? 'A' : ' ');
        out_char(out, flags & BRANCH_IN_TRANSACTION ? 'T' : ' ');
        out_char(out, ' ');
        out_hex(out, flags >> RESERVED_SHIFT, 0);
        struct branch_words words = branch_words_of(flags);
        out_char(out, ' ');
        out_string(out, words.type);
        out_char(out, ' ');
        out_string(out, words.speculation);
        out_char(out, '\n');
    }
}

static void put_branch_counters(struct out *out, const struct sample *sample)
{
    const record_word *counters = (const void *)(sample->branches + sample->branch_count);
    put_list_title(out, "branch stack counters", sample->branch_count);
    for (uint32_t i = 0; i < sample->branch_count; i++) {
        put_entry(out, i, counters[i]);
        out_char(out, '\n');
    }
}

static void put_stacks(struct out *out, const struct sample *sample)
{
    const struct perf_event_attr *attr = &sample->event->attr.base;
    if (attr->sample_type & PERF_SAMPLE_CALLCHAIN) {
        if (attr_has_branch_calls(attr))
            put_joined_chain(out, sample);
        dump_put_chain(out, sample->callchain, sample->callchain_count);
    }
    if (attr_has_branch_calls(attr)) {
        put_list_title(out, "branch callstack", sample->branch_count + !!sample->branch_count);
        put_branch_calls(out, sample, 0);
    } else if (attr->sample_type & PERF_SAMPLE_BRANCH_STACK) {
        put_branches(out, sample);
    }
    if (sample->branch_count && attr->branch_sample_type & BRANCH_SAMPLE_COUNTERS)
        put_branch_counters(out, sample);
}

static void put_registers(struct out *out, const char *kind, enum arch arch, uint64_t abi,
                          uint64_t mask, const record_word *values)
{
    static const char *const abis[] = {"none", "32-bit", "64-bit"};
    if (!values)
        return;
    out_printf(out, "... %s regs: mask 0x%" PRIx64 " ABI %s\n", kind, mask,
               abi < COUNT_OF(abis) ? abis[abi] : "unknown");
    for (; mask; mask &= mask - 1) {
        const char *name = first_register_name(arch, mask);
        out_string(out, ".... ");
        out_string(out, name);
        out_repeat(out, ' ', 5 - (ptrdiff_t)strlen(name));
        out_string(out, " 0x");
        put_word(out, *values++);
        out_char(out, '\n');
    }
}

/* Where the stack dump's size is, counted from the record's start; 0 if there is no dump. */
static size_t stack_offset(const struct sample *sample)
{
    if (!sample->user_stack)
        return 0;
    return (size_t)(sample->user_stack - (const uint8_t *)sample->record) - sizeof(uint64_t);
}

static inline void put_hex_field(struct out *out, const char *label, uint64_t value)
{
    out_string(out, label);
    out_hex(out, value, 0);
}

static void put_page_size(struct out *out, const char *kind, uint64_t size)
{
    out_printf(out, " .. %s page size: ", kind);
    page_size_write(out, size);
    out_char(out, '\n');
}

static void put_access(struct out *out, const struct sample *sample, uint64_t type)
{
    if (type & PERF_SAMPLE_WEIGHT_TYPE) {
        out_string(out, "... weight: ");
        out_unsigned(out, sample->weight, 0);
        if (type & PERF_SAMPLE_WEIGHT_STRUCT) {
            put_hex_field(out, ",0x", sample->instruction_latency);
            put_hex_field(out, ",0x", sample->retire_latency);
        }
        out_char(out, '\n');
    }
    if (type & PERF_SAMPLE_DATA_SRC) {
        put_hex_field(out, " . data_src: 0x", sample->data_src);
        out_char(out, '\n');
    }
    if (type & PERF_SAMPLE_PHYS_ADDR) {
        put_hex_field(out, " .. phys_addr: 0x", sample->physical_address);
        out_char(out, '\n');
    }
    if (type & PERF_SAMPLE_DATA_PAGE_SIZE)
        put_page_size(out, "data", sample->data_page_size);
    if (type & PERF_SAMPLE_CODE_PAGE_SIZE)
        put_page_size(out, "code", sample->code_page_size);
    if (type & PERF_SAMPLE_TRANSACTION)
        out_printf(out, "... transaction: %" PRIx64 "\n", sample->transaction);
}

void dump_put_counts(struct out *out, struct cursor counts, uint64_t format)
{
    bool group = format & PERF_FORMAT_GROUP;
    uint64_t first = cursor_u64(&counts);
    out_string(out, "... sample_read:\n");
    if (format & PERF_FORMAT_TOTAL_TIME_ENABLED)
        out_printf(out, "...... time enabled %016" PRIx64 "\n", cursor_u64(&counts));
    if (format & PERF_FORMAT_TOTAL_TIME_RUNNING)
        out_printf(out, "...... time running %016" PRIx64 "\n", cursor_u64(&counts));
    if (group)
        out_printf(out, ".... group nr %" PRIu64 "\n", first);
    for (uint64_t left = group ? first : 1; left && !counts.overrun; left--) {
        uint64_t value = group ? cursor_u64(&counts) : first;
        out_string(out, "..... id ");
        put_word(out, format & PERF_FORMAT_ID ? cursor_u64(&counts) : 0);
        out_string(out, ", value ");
        put_word(out, value);
        if (format & PERF_FORMAT_LOST)
            out_printf(out, ", lost %" PRIu64, cursor_u64(&counts));
        out_char(out, '\n');
    }
}

/* The counts follow the fields of one word each. */
static struct cursor counts_of(const struct sample *sample, uint64_t type)
{
    uint64_t before = PERF_SAMPLE_IDENTIFIER | PERF_SAMPLE_IP | PERF_SAMPLE_TID | PERF_SAMPLE_TIME |
                      PERF_SAMPLE_ADDR | PERF_SAMPLE_ID | PERF_SAMPLE_STREAM_ID | PERF_SAMPLE_CPU |
                      PERF_SAMPLE_PERIOD;
    struct cursor rest = cursor_over(sample->record, record_header(sample->record).size, NULL, 0);
    cursor_array(&rest, 1 + (uint64_t)__builtin_popcountll(type & before), sizeof(uint64_t));
    return rest;
}

static void put_owners(struct out *out, const struct sample *sample,
                       struct sample_resolver *resolver)
{
    char buffer[TASK_NAME_SIZE];
    out_string(out, " ... thread: ");
    out_text(out, task_name(resolver_task(resolver), buffer));
    out_char(out, ':');
    out_signed(out, sample->tid, 0);
    out_string(out, "\n ...... dso: ");
    const struct code_location *leaf = resolver_machine_leaf(resolver);
    if (leaf->binary)
        out_text(out, binary_path(leaf->binary));
    else
        out_string(out, leaf->level == LEVEL_HYPERVISOR ? "[hypervisor]" : "<not found>");
    out_char(out, '\n');
}

void dump_put_sample(struct out *out, const struct sample *sample, struct sample_resolver *resolver,
                     enum arch arch)
{
    const struct perf_event_attr *attr = &sample->event->attr.base;
    put_hex_field(out, "PERF_RECORD_SAMPLE(IP, 0x", sample->misc);
    out_string(out, "): ");
    out_signed(out, sample->pid, 0);
    out_char(out, '/');
    out_signed(out, sample->tid, 0);
    out_string(out, ": ");
    dump_put_hex(out, sample->ip);
    out_string(out, " period: ");
    out_unsigned(out, sample->period, 0);
    out_string(out, " addr: ");
    dump_put_hex(out, sample->addr);
    out_char(out, '\n');
    put_stacks(out, sample);
    put_registers(out, "user", arch, sample->user_abi, attr->sample_regs_user,
                  sample->user_registers);
    put_registers(out, "intr", arch, sample->interrupt_abi, attr->sample_regs_intr,
                  sample->interrupt_registers);
    if (attr->sample_type & PERF_SAMPLE_STACK_USER)
        out_printf(out, "... ustack: size %" PRIu64 ", offset 0x%zx\n", sample->user_stack_size,
                   stack_offset(sample));
    put_access(out, sample, attr->sample_type);
    if (attr->sample_type & PERF_SAMPLE_READ)
        dump_put_counts(out, counts_of(sample, attr->sample_type), attr->read_format);
    put_owners(out, sample, resolver);
}
