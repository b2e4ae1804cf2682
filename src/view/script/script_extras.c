#include "view/script/script_extras.h"

#include "base/clock.h"
#include "perfdata/data_source.h"
#include "profile/profile.h"
#include "view/cells.h"
#include "view/script/script_fields.h"

enum {
    COLUMN_WIDTH = 16,
    MISC_WIDTH = 6,
};

void script_put_misc(struct out *out, uint32_t type, uint16_t misc)
{
    static const char *const modes[PERF_RECORD_MISC_CPUMODE_MASK + 1] = {"",  "K", "U", "H",
                                                                         "G", "g", "",  ""};
    const char *mode = modes[misc & PERF_RECORD_MISC_CPUMODE_MASK], *mark = "";
    bool marked = misc & PERF_RECORD_MISC_MMAP_DATA; /* one bit with a meaning for each type */
    if (marked && (type == PERF_RECORD_MMAP || type == PERF_RECORD_MMAP2))
        mark = "M";
    else if (marked && type == PERF_RECORD_COMM)
        mark = "E";
    else if (marked && (type == PERF_RECORD_SWITCH || type == PERF_RECORD_SWITCH_CPU_WIDE))
        mark = misc & PERF_RECORD_MISC_SWITCH_OUT_PREEMPT ? "Sp" : "S";
    out_printf(out, "%s%-*s", mode, MISC_WIDTH - (int)strlen(mode), mark);
}

void script_put_time_of_day(struct out *out, const struct recording *recording, uint64_t time,
                            bool nanoseconds)
{
    struct cursor clock = recording_feature(recording, FEATURE_CLOCK_DATA);
    cursor_u64(&clock);
    time += cursor_u64(&clock);
    time -= cursor_u64(&clock);
    struct tm parts = {0};
    localtime_r(&(time_t){(time_t)(time / NS_PER_S)}, &parts);
    char text[64];
    out_bytes(out, text, strftime(text, sizeof text, "%F %T.", &parts));
    out_zero_padded(out, time % NS_PER_S / (nanoseconds ? 1 : NS_PER_US), nanoseconds ? 9 : 6);
    out_char(out, ' ');
}

static void put_data_source(struct out *out, uint64_t word)
{
    static const char *const labels[SOURCE_PART_COUNT] = {" |OP ", "|LVL ", "|SNP ",
                                                          "|TLB ", "|LCK ", "|BLK  "};
    out_hex(out, word, COLUMN_WIDTH);
    for (enum source_part part = 0; part < SOURCE_PART_COUNT; part++) {
        out_string(out, labels[part]);
        source_part_write(out, word, part);
    }
}

void script_put_data_fields(struct frame_printer *printer, struct out *out,
                            struct sample_resolver *resolver, const struct sample *sample,
                            uint32_t fields)
{
    if (fields & SHOW_ADDR) {
        out_hex(out, sample->addr, COLUMN_WIDTH);
        if (attr_is_page_fault(&sample->event->attr.base))
            frame_put_data(printer, out, resolver, sample->addr, fields);
    }
    if (fields & SHOW_DATA_SRC)
        put_data_source(out, sample->data_src);
    if (fields & SHOW_WEIGHT)
        out_unsigned(out, sample->weight, COLUMN_WIDTH);
    if (fields & SHOW_INS_LAT)
        out_unsigned(out, sample->instruction_latency, COLUMN_WIDTH);
    if (fields & SHOW_RETIRE_LAT)
        out_unsigned(out, sample->retire_latency, COLUMN_WIDTH);
}

const char *first_register_name(enum arch arch, uint64_t mask)
{
    const char *name = register_sample_name(arch, (unsigned)__builtin_ctzll(mask));
    return name ? name : "unknown";
}

static void put_registers(struct out *out, enum arch arch, uint64_t abi, uint64_t mask,
                          const record_word *values)
{
    if (!values)
        return;
    out_string(out, " ABI:");
    out_unsigned(out, abi, 0);
    out_char(out, ' ');
    for (; mask; mask &= mask - 1) {
        out_text_padded(out, first_register_name(arch, mask), 5);
        out_string(out, ":0x");
        out_hex(out, *values++, 0);
        out_char(out, ' ');
    }
}

struct branch_words branch_words_of(uint64_t flags)
{
    enum {
        SPECULATION_SHIFT = 24,
    };
    static const char *const speculations[] = {"", "SPEC_WRONG_PATH", "NON_SPEC_CORRECT_PATH",
                                               "SPEC_CORRECT_PATH"};
    return (struct branch_words){branch_type_name(flags),
                                 speculations[flags >> SPECULATION_SHIFT & 3]};
}

static void put_branch_flags(struct out *out, uint64_t flags)
{
    char marks[] = "/-/-/-/";
    if (flags & (BRANCH_MISPREDICTED | BRANCH_PREDICTED))
        marks[1] = flags & BRANCH_PREDICTED ? 'P' : 'M';
    marks[3] = flags & BRANCH_IN_TRANSACTION ? 'X' : '-';
    marks[5] = flags & BRANCH_ABORTED ? 'A' : '-';
    out_bytes(out, marks, sizeof marks - 1);
    out_unsigned(out, (uint16_t)(flags >> BRANCH_CYCLES_SHIFT), 0);
    struct branch_words words = branch_words_of(flags);
    out_char(out, '/');
    out_string(out, words.type);
    out_char(out, '/');
    out_string(out, *words.speculation ? words.speculation : "-");
    out_char(out, ' ');
}

static void put_branches(struct frame_printer *printer, struct out *out,
                         struct sample_resolver *resolver, const struct sample *sample,
                         uint32_t fields)
{
    uint32_t forms = fields & (SHOW_BRSTACK | SHOW_BRSTACKSYM | SHOW_BRSTACKOFF);
    bool follows_address = fields & SHOW_IP;
    fields = (fields & (SHOW_DSO | SHOW_DSOFF)) | (forms & -forms);
    for (uint32_t i = 0; forms && i < sample->branch_count; i++) {
        if (!(fields & SHOW_BRSTACKSYM) || (i == 0 && follows_address))
            out_char(out, ' ');
        frame_put_branch_end(printer, out, resolver, sample->branches[i].from, fields);
        out_char(out, '/');
        frame_put_branch_end(printer, out, resolver, sample->branches[i].to, fields);
        put_branch_flags(out, sample->branches[i].flags);
    }
}

static void put_page_size(struct out *out, uint64_t size)
{
    out_char(out, ' ');
    page_size_write(out, size);
}

void script_put_last_fields(struct frame_printer *printer, struct out *out,
                            struct sample_resolver *resolver, const struct sample *sample,
                            uint32_t fields, enum arch arch)
{
    const struct perf_event_attr *attr = &sample->event->attr.base;
    if (fields & SHOW_IREGS)
        put_registers(out, arch, sample->interrupt_abi, attr->sample_regs_intr,
                      sample->interrupt_registers);
    if (fields & SHOW_UREGS)
        put_registers(out, arch, sample->user_abi, attr->sample_regs_user, sample->user_registers);
    put_branches(printer, out, resolver, sample, fields);
    if (fields & SHOW_PHYS_ADDR)
        out_hex(out, sample->physical_address, COLUMN_WIDTH);
    if (fields & SHOW_DATA_PAGE_SIZE)
        put_page_size(out, sample->data_page_size);
    if (fields & SHOW_CODE_PAGE_SIZE)
        put_page_size(out, sample->code_page_size);
}
