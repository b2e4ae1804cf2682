#include "perfdata/wait_cause.h"

#include "base/cursor.h"
#include "perfdata/wait_mark.h"

/* A word in the file's byte order, so that a reader of another one sees no cause. */
#define CAUSE_MARK UINT32_C(0x31434e53)

enum {
    LONGEST_TEXT = 3000
};

static void put_text(struct out *out, const char *text)
{
    out_bytes(out, text, text ? strnlen(text, LONGEST_TEXT) : 0);
    out_char(out, 0);
}

static void put_party(struct out *out, const struct wait_party *party)
{
    out_uleb128(out, (uint32_t)party->pid);
    out_uleb128(out, (uint32_t)party->tid);
    out_uleb128(out, party->time);
    put_text(out, party->name);
}

void wait_cause_encode(const struct wait_cause *cause, struct out *out)
{
    /* Raw data starts half a word in, so this leaves the chains aligned as a sample's own is. */
    const uint32_t head[] = {CAUSE_MARK, cause->waker.chain_count, cause->holder.chain_count};
    out_bytes(out, head, sizeof head);
    out_bytes(out, cause->waker.chain, cause->waker.chain_count * sizeof(uint64_t));
    out_bytes(out, cause->holder.chain, cause->holder.chain_count * sizeof(uint64_t));
    const uint64_t numbers[] = {cause->object, cause->ender, cause->flags, cause->began,
                                cause->address};
    for (size_t i = 0; i < COUNT_OF(numbers); i++)
        out_uleb128(out, numbers[i]);
    put_text(out, cause->file_name);
    put_party(out, &cause->waker);
    put_party(out, &cause->holder);
}

static void read_party(struct cursor *bytes, struct wait_party *party)
{
    party->pid = (int32_t)cursor_uleb128(bytes);
    party->tid = (int32_t)cursor_uleb128(bytes);
    party->time = cursor_uleb128(bytes);
    party->name = cursor_string(bytes);
}

bool wait_cause_decode(const struct sample *sample, struct wait_cause *cause)
{
    if (sample->ip != WAIT_MARK + WAIT_BLOCKED || !sample->raw)
        return false;
    struct cursor bytes = cursor_over(sample->raw, sample->raw_size, NULL, 0);
    if (cursor_u32(&bytes) != CAUSE_MARK)
        return false;
    cause->waker.chain_count = cursor_u32(&bytes);
    cause->holder.chain_count = cursor_u32(&bytes);
    cause->waker.chain = cursor_array(&bytes, cause->waker.chain_count, sizeof(uint64_t));
    cause->holder.chain = cursor_array(&bytes, cause->holder.chain_count, sizeof(uint64_t));
    uint64_t object = cursor_uleb128(&bytes), ender = cursor_uleb128(&bytes);
    cause->object = object < WAIT_OBJECT_COUNT ? (enum wait_object)object : WAIT_ON_UNKNOWN;
    cause->ender = ender < WAIT_ENDER_COUNT ? (enum wait_ender)ender : WAIT_ENDED_BY_INTERRUPT;
    cause->flags = (unsigned)cursor_uleb128(&bytes);
    cause->began = cursor_uleb128(&bytes);
    cause->address = cursor_uleb128(&bytes);
    cause->file_name = cursor_string(&bytes);
    read_party(&bytes, &cause->waker);
    read_party(&bytes, &cause->holder);
    return !bytes.overrun;
}

struct sample wait_party_sample(const struct wait_party *party, const struct sample *wait)
{
    return (struct sample){.event = wait->event,
                           .misc = PERF_RECORD_MISC_USER,
                           .pid = party->pid,
                           .tid = party->tid,
                           .cpu = -1,
                           .ip = party->chain_count > 1 ? party->chain[1] : 0,
                           .time = wait->time ? party->time : 0,
                           .callchain = party->chain,
                           .callchain_count = party->chain_count};
}

size_t wait_party_samples(const struct sample *wait, struct sample samples[WAIT_PARTIES])
{
    struct wait_cause cause;
    size_t count = 0;
    if (!wait_cause_decode(wait, &cause))
        return 0;
    if (cause.waker.chain_count)
        samples[count++] = wait_party_sample(&cause.waker, wait);
    if (cause.holder.chain_count)
        samples[count++] = wait_party_sample(&cause.holder, wait);
    return count;
}
