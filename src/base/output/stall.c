/* O_NONBLOCK would be simpler, but the flag is shared with the shell and the measured program. */
#include "base/output/stall.h"

#include "base/clock.h"
#include "base/memory.h"

#include <stdatomic.h>
#include <unistd.h>

#define TICK_SIGNAL SIGRTMIN
#define TICK_NS (100 * NS_PER_MS)
#define PATIENCE_NS (2 * NS_PER_S)

static atomic_bool watching;
static atomic_int taken_signal, fatal_signal;

static void do_nothing(int signal)
{
}

void signal_only_interrupts(int signal)
{
    struct sigaction action;
    if (sigaction(signal, NULL, &action) == 0 && action.sa_handler == SIG_DFL)
        sigaction(signal, &(struct sigaction){.sa_handler = do_nothing}, NULL);
}

void stall_watch_start(void)
{
    signal_only_interrupts(TICK_SIGNAL);
    watching = true;
}

void stall_watch_note(int signal)
{
    taken_signal = signal;
}

int stall_watch_signal(void)
{
    return fatal_signal;
}

void stall_guard_init(struct stall_guard *guard)
{
    guard->armed = false;
    guard->deadline = 0;
    if (!watching)
        return;
    struct sigevent event = {.sigev_notify = SIGEV_THREAD_ID, .sigev_signo = TICK_SIGNAL};
    event._sigev_un._tid = gettid();
    if (timer_create(CLOCK_MONOTONIC, &event, &guard->timer) != 0)
        return;
    guard->armed = true;
    sigset_t tick;
    sigemptyset(&tick);
    sigaddset(&tick, TICK_SIGNAL);
    pthread_sigmask(SIG_UNBLOCK, &tick, &guard->earlier_mask);
    struct itimerspec times = {.it_interval.tv_nsec = TICK_NS, .it_value.tv_nsec = TICK_NS};
    timer_settime(guard->timer, 0, &times, NULL);
}

void stall_guard_deinit(struct stall_guard *guard)
{
    if (!guard->armed)
        return;
    timer_delete(guard->timer);
    if (sigismember(&guard->earlier_mask, TICK_SIGNAL))
        pthread_sigmask(SIG_SETMASK, &guard->earlier_mask, NULL);
}

static int pending_signal(void)
{
    static const int ending[] = {SIGINT, SIGTERM, SIGQUIT, SIGHUP};
    sigset_t pending;
    sigpending(&pending);
    struct sigaction hangup;
    if (sigaction(SIGHUP, NULL, &hangup) == 0 && hangup.sa_handler == SIG_IGN) /* nohup */
        sigdelset(&pending, SIGHUP);
    for (size_t i = 0; i < COUNT_OF(ending); i++)
        if (sigismember(&pending, ending[i]))
            return ending[i];
    return 0;
}

bool stall_guard_gives_up(struct stall_guard *guard, bool progressed)
{
    int taken = taken_signal, pending = pending_signal();
    if (!taken && !pending)
        return false;
    /* A slow reader is waited for, but a trickle does not outlast a second signal. */
    uint64_t now = clock_ns(CLOCK_MONOTONIC);
    if (!guard->deadline || (progressed && !(taken && pending)))
        guard->deadline = now + PATIENCE_NS;
    /* What is written on the way out does not get the whole wait again. */
    if (now < guard->deadline && (progressed || !fatal_signal))
        return false;
    taken_signal = fatal_signal = taken ? taken : pending;
    return true;
}
