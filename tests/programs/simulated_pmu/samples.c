/* What hardware adds to a sample of the clock. */
#include "simulation.h"

#include <stdlib.h>
#include <string.h>

#include <asm/perf_regs.h>

#ifdef __x86_64__
#define PC_REGISTER PERF_REG_X86_IP
#define SP_REGISTER PERF_REG_X86_SP
#define CALL_SIZE 5
#else
#define PC_REGISTER PERF_REG_ARM64_PC
#define SP_REGISTER PERF_REG_ARM64_SP
#define CALL_SIZE 4
#endif

#define FIXED_FIELDS_BEFORE_ADDRESS                                                                \
    (PERF_SAMPLE_IDENTIFIER | PERF_SAMPLE_IP | PERF_SAMPLE_TID | PERF_SAMPLE_TIME)
#define FIXED_FIELDS_AFTER_ADDRESS                                                                 \
    (PERF_SAMPLE_ID | PERF_SAMPLE_STREAM_ID | PERF_SAMPLE_CPU | PERF_SAMPLE_PERIOD)

struct memory_access {
    uint64_t source, latency;
};

static const struct memory_access STORE = {PERF_MEM_S(OP, STORE) | PERF_MEM_S(LVL, HIT) |
                                           PERF_MEM_S(LVL, L1) | PERF_MEM_S(LVLNUM, L1)};
#define LOAD(level, number, snoop)                                                                 \
    (PERF_MEM_S(OP, LOAD) | PERF_MEM_S(LVL, HIT) | PERF_MEM_S(LVL, level) |                        \
     PERF_MEM_S(LVLNUM, number) | PERF_MEM_S(SNOOP, snoop))
static const struct memory_access LOADS[] = {{LOAD(L1, L1, NONE), 35},
                                             {LOAD(L2, L2, NONE), 50},
                                             {LOAD(L3, L3, HITM), 120},
                                             {LOAD(LOC_RAM, RAM, MISS), 300}};

/* A sample that is being copied, with changes. */
struct sample_copy {
    struct simulated_event *event;
    const uint64_t *from;
    uint64_t *to;
    const uint64_t *user_chain;
    uint64_t user_depth;
};

/* Returns where the words now are. */
static uint64_t *copy_words(struct sample_copy *copy, size_t count)
{
    uint64_t *words = memcpy(copy->to, copy->from, count * sizeof *words);
    copy->from += count;
    copy->to += count;
    return words;
}

static size_t count_bits(uint64_t bits)
{
    return (size_t)__builtin_popcountll(bits);
}

static void copy_counts(struct sample_copy *copy)
{
    uint64_t format = copy->event->attr.read_format;
    size_t times =
        count_bits(format & (PERF_FORMAT_TOTAL_TIME_ENABLED | PERF_FORMAT_TOTAL_TIME_RUNNING));
    size_t stride = 1 + count_bits(format & (PERF_FORMAT_ID | PERF_FORMAT_LOST));
    if (!(format & PERF_FORMAT_GROUP)) {
        copy_words(copy, times + stride);
        return;
    }
    const struct simulated_event *leader = copy->event->leader;
    uint64_t count = *copy_words(copy, 1 + times);
    for (unsigned i = 0; i < count; i++) {
        uint64_t *value = copy_words(copy, stride);
        if (i < leader->member_count && leader->members[i]->pmu)
            *value = *value * (simulated_count(leader->members[i]) / 1000) / (RUN_NS / 1000);
    }
}

static void copy_chain(struct sample_copy *copy)
{
    uint64_t *count = copy_words(copy, 1), kept = *count;
    const uint64_t *chain = copy->from;
    for (uint64_t i = 0; i < *count; i++) {
        if (chain[i] != PERF_CONTEXT_USER)
            continue;
        copy->user_chain = chain + i + 1;
        copy->user_depth = *count - i - 1;
        kept = copy->event->attr.exclude_callchain_user ? i : kept;
    }
    copy_words(copy, kept);
    copy->from = chain + *count;
    *count = kept;
}

/* The calls are those of the frame pointers. Without any, the program jumps on the spot. */
static void add_branches(struct sample_copy *copy, uint64_t ip)
{
    const struct perf_event_attr *attr = &copy->event->attr;
    bool calls = attr->branch_sample_type & PERF_SAMPLE_BRANCH_CALL_STACK;
    uint64_t *count = copy->to++;
    if (attr->branch_sample_type & PERF_SAMPLE_BRANCH_HW_INDEX)
        *copy->to++ = UINT64_MAX;
    for (*count = 0; *count < copy->event->pmu->driver->branch_records; ++*count) {
        if (calls && *count + 1 >= copy->user_depth)
            break;
        struct perf_branch_entry branch = {.from = ip, .to = ip, .predicted = !calls};
        if (calls) {
            branch.from = copy->user_chain[*count + 1] - CALL_SIZE;
            branch.to = copy->user_chain[*count];
        }
        memcpy(copy->to, &branch, sizeof branch);
        copy->to += sizeof branch / sizeof *copy->to;
    }
}

static uint64_t data_address(uint64_t number)
{
    uint64_t addresses[64], count = 0;
    char *text = getenv("SIMULATED_ADDRESSES");
    while (text && *text && count < 64)
        addresses[count++] = strtoull(text + (*text == ','), &text, 16);
    return count ? addresses[number % count] : 0x10000 + number % 64 * 8;
}

static struct memory_access memory_access(const struct simulated_event *event)
{
    uint64_t code = event->code & 0xffff;
    bool is_ibs = !event->pmu->driver->generic;
    if (code == 0x2cd || code == 0x82d0 || code == 0x6d0 || (is_ibs && event->samples % 5 == 0))
        return STORE;
    return LOADS[event->samples / 3 % 4];
}

/* The address of a precise sample is older than its registers, stack and chain. Here it is that of
 * the sample before. */
static uint64_t skid(struct simulated_event *event, struct perf_event_header *header, uint64_t ip)
{
    if (!simulated_is_precise(event))
        return ip;
    header->misc |= PERF_RECORD_MISC_EXACT_IP;
    if ((header->misc & PERF_RECORD_MISC_CPUMODE_MASK) != PERF_RECORD_MISC_USER)
        return ip;
    uint64_t earlier = event->last_ip ? event->last_ip : ip;
    event->last_ip = ip;
    return earlier;
}

/* Adaptive PEBS has the other registers from the moment of the address too. Returns how far that
 * moves the stack pointer. */
static int64_t skid_registers(struct simulated_event *event, uint64_t *registers, uint64_t ip)
{
    uint64_t mask = event->attr.sample_regs_user, now[64];
    size_t pc = count_bits(mask & ((UINT64_C(1) << PC_REGISTER) - 1));
    size_t sp = count_bits(mask & ((UINT64_C(1) << SP_REGISTER) - 1));
    size_t size = count_bits(mask) * sizeof *now;
    memcpy(now, registers, size);
    if (event->pmu->driver->adaptive_pebs && event->last_registers[pc] == ip)
        memcpy(registers, event->last_registers, size);
    memcpy(event->last_registers, now, size);
    if (mask >> PC_REGISTER & 1)
        registers[pc] = ip;
    return mask >> SP_REGISTER & 1 ? (int64_t)(registers[sp] - now[sp]) : 0;
}

/* Makes a dump start `distance` bytes further up. The size that was filled follows it. */
static void shift_dump(char *dump, uint64_t size, int64_t distance)
{
    uint64_t *filled = (uint64_t *)(dump + size), gap = (uint64_t)llabs(distance);
    if (gap >= (distance > 0 ? *filled : size)) {
        *filled = 0;
    } else if (distance > 0) {
        memmove(dump, dump + gap, *filled -= gap);
    } else {
        memmove(dump + gap, dump, size - gap);
        memset(dump, 0, gap);
        *filled = *filled + gap < size ? *filled + gap : size;
    }
}

static void copy_user_state(struct sample_copy *copy, bool skids, uint64_t ip)
{
    const struct perf_event_attr *attr = &copy->event->attr;
    int64_t distance = 0;
    if (attr->sample_type & PERF_SAMPLE_REGS_USER && *copy_words(copy, 1)) {
        uint64_t *registers = copy_words(copy, count_bits(attr->sample_regs_user));
        distance = skids ? skid_registers(copy->event, registers, ip) : 0;
    }
    uint64_t size = attr->sample_type & PERF_SAMPLE_STACK_USER ? *copy_words(copy, 1) : 0;
    if (size)
        shift_dump((char *)copy_words(copy, size / 8 + 1), size, distance);
}

void simulated_rewrite(struct simulated_event *event, const uint64_t *sample, uint64_t *rewritten)
{
    struct sample_copy copy = {.event = event, .from = sample, .to = rewritten};
    uint64_t type = event->attr.sample_type, ip = 0;
    struct perf_event_header header;
    memcpy(&header, sample, sizeof header);
    copy_words(&copy, 1 + count_bits(type & FIXED_FIELDS_BEFORE_ADDRESS));
    if (type & PERF_SAMPLE_IP) {
        uint64_t *word = &rewritten[type & PERF_SAMPLE_IDENTIFIER ? 2 : 1];
        ip = *word = skid(event, &header, *word);
    }
    bool precise = simulated_is_precise(event);
    struct memory_access access = precise ? memory_access(event) : (struct memory_access){0};
    if (type & PERF_SAMPLE_ADDR)
        *copy_words(&copy, 1) = precise ? data_address(event->samples) : 0;
    event->samples++;
    copy_words(&copy, count_bits(type & FIXED_FIELDS_AFTER_ADDRESS));
    if (type & PERF_SAMPLE_READ)
        copy_counts(&copy);
    if (type & PERF_SAMPLE_CALLCHAIN)
        copy_chain(&copy);
    if (type & PERF_SAMPLE_RAW)
        copy_words(&copy, ((uint32_t)*copy.from + sizeof(uint32_t)) / 8);
    if (type & PERF_SAMPLE_BRANCH_STACK)
        add_branches(&copy, ip);
    copy_user_state(
        &copy, precise && (header.misc & PERF_RECORD_MISC_CPUMODE_MASK) == PERF_RECORD_MISC_USER,
        ip);
    if (type & PERF_SAMPLE_WEIGHT_TYPE)
        *copy_words(&copy, 1) = access.latency;
    if (type & PERF_SAMPLE_DATA_SRC && precise)
        *copy_words(&copy, 1) = access.source;
    copy_words(&copy, (size_t)(sample + header.size / 8 - copy.from));
    size_t size = (size_t)(copy.to - rewritten) * 8;
    if (size > UINT16_MAX)
        abort();
    header.size = (uint16_t)size;
    memcpy(rewritten, &header, sizeof header);
}
