/* The keys of --sort that look at a wait. */
#include "profile/sort_kind.h"
#include "profile/waits/wait_words.h"

enum wait_part {
    PART_WAITER,
    PART_OBJECT,
    PART_WAKER,
    PART_WAKER_NAME,
    PART_HOLDER,
};

static bool applies(const struct profile_wait *wait, enum wait_part part)
{
    if (part == PART_HOLDER)
        return wait->holder.stack;
    if (part == PART_WAKER_NAME)
        return *wait->waker.name;
    return part != PART_WAKER || wait->kind == WAIT_BLOCKED;
}

static void wait_text(const struct facet *facet, struct out *out)
{
    const struct profile_wait *wait =
        wait_table_get(facet->profile->waits, facet->subject.key->wait);
    enum wait_part part = (enum wait_part)facet->key->kind->flag;
    if (!wait)
        out_string(out, "[running]");
    else if (!applies(wait, part))
        out_string(out, "-");
    else if (part == PART_WAITER)
        wait_place_write(wait->place, out);
    else if (part == PART_OBJECT)
        wait_write_object(wait, out);
    else if (part == PART_WAKER_NAME)
        out_string(out, wait->waker.name);
    else
        wait_write_actor(wait, part == PART_HOLDER ? &wait->holder : &wait->waker, out);
}

static uint64_t wait_value(const struct facet *facet)
{
    AUTO(out_deinit) struct out text = {0};
    wait_text(facet, &text);
    return hash_text(out_peek(&text));
}

#define OF_WAIT(part) SORT_WAITS | SORT_SYMBOLS, wait_value, wait_text, part
#define OF_CAUSE(part) SORT_CAUSES | OF_WAIT(part)

const struct sort_kind wait_sort_kinds[] = {
    {"waiter", NULL, "Waiter", OF_WAIT(PART_WAITER)},
    {"waited_on", NULL, "Waited on", OF_CAUSE(PART_OBJECT)},
    {"waker", NULL, "Waker", OF_CAUSE(PART_WAKER)},
    {"waker_comm", NULL, "Waker's command", OF_CAUSE(PART_WAKER_NAME)},
    {"holder", NULL, "Holder", OF_CAUSE(PART_HOLDER)},
    {0},
};
