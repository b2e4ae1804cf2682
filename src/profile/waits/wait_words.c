#include "profile/waits/wait_words.h"

void wait_write_object(const struct profile_wait *wait, struct out *out)
{
    static const char *const nameless[WAIT_OBJECT_COUNT] = {
        [WAIT_ON_CHILD] = "[a child]",
        [WAIT_ON_TIME] = "[time]",
        [WAIT_ON_SIGNAL] = "[a signal]",
        [WAIT_ON_SEMAPHORE] = "[a semaphore]",
    };
    if (wait->kind == WAIT_RUNNABLE)
        out_string(out, "[a CPU]");
    else if (wait->place->label)
        out_string(out, function_name(wait->place->label));
    else if (*wait->object_name)
        out_string(out, wait->object_name);
    else if (nameless[wait->object])
        out_string(out, nameless[wait->object]);
    else if (wait->place->in_kernel)
        out_printf(out, "[kernel: %s]", function_name(wait->place->in_kernel));
    else
        out_string(out, "[unknown]");
}

void wait_write_actor(const struct profile_wait *wait, const struct wait_actor *actor,
                      struct out *out)
{
    static const char *const formats[WAIT_ENDER_COUNT] = {
        [WAIT_NOT_ENDED] = "[not ended]",          [WAIT_ENDED_BY_THREAD] = "[thread %s]",
        [WAIT_ENDED_BY_EXIT] = "[the exit of %s]", [WAIT_ENDED_BY_PROCESS] = "[process %s]",
        [WAIT_ENDED_BY_TIMER] = "[a timer]",       [WAIT_ENDED_BY_DISK] = "[a disk]",
        [WAIT_ENDED_BY_NETWORK] = "[the network]", [WAIT_ENDED_BY_INTERRUPT] = "[an interrupt]",
    };
    if (actor->place && actor->place->frame.function)
        wait_place_write(actor->place, out);
    else
        out_printf(out, formats[wait->ender], actor->name);
}
