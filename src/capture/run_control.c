#include "capture/run_control.h"

#include "base/clock.h"
#include "base/file.h"
#include "base/out.h"
#include "base/output/stall.h"
#include "base/text.h"
#include "capture/control_channel.h"

#include <errno.h>
#include <poll.h>
#include <strings.h>
#include <sys/signalfd.h>
#include <unistd.h>

/* The pause between looks at the target is a fiftieth of the run so far, within these. */
#define SHORTEST_CHECK_NS (50 * NS_PER_MS)
#define LONGEST_CHECK_NS (500 * NS_PER_MS)
/* How long a command gets to act on a Ctrl-C, which it received too, before SIGTERM follows. */
#define INTERRUPT_GRACE_NS NS_PER_S
/* How long a command gets to act on SIGTERM before we leave it running. */
#define TERMINATE_GRACE_NS (10 * NS_PER_S)
#define NEVER UINT64_MAX

struct run_control {
    struct run_control_options options;
    sigset_t earlier_mask, command_mask;
    int signal_fd;
    struct control_channel control;
    bool starts_off;
    u64_vec switch_times; /* from the start: on, off, on... */

    struct workload *workload; /* NULL without a command */
    struct counters *counters;
    uint64_t start, next_target_check;
    size_t switches_done;
    bool on, ended, from_terminal, started_again;
    int signal;
};

static struct error *parse_delay(struct run_control *run, const char *text)
{
    int64_t number;
    if (parse_i64(text, &number) && number <= 0) {
        run->starts_off = number < 0;
        return NULL;
    }
    AUTO(arena_deinit) struct arena arena = {0};
    AUTO_VEC string_vec times = {0};
    text_split(text, ",-", &arena, &times);
    bool valid = times.count && (times.count == 1 || times.count % 2 == 0);
    VEC_FOREACH (time, &times) {
        uint64_t ns = 0;
        valid = valid && parse_duration(*time, NS_PER_MS, &ns) && ns < INT64_MAX &&
                (!run->switch_times.count || ns > VEC_LAST(&run->switch_times));
        VEC_PUSH(&run->switch_times, ns);
    }
    run->starts_off = true;
    return valid ? NULL
                 : error_usage("-D: expected milliseconds, rising ranges such as 10-20,30-40, or "
                               "-1, not '%s'",
                               text);
}

static struct error *take_signals(struct run_control *run)
{
    sigset_t signals;
    sigemptyset(&signals);
    sigaddset(&signals, SIGINT);
    sigaddset(&signals, SIGTERM);
    sigaddset(&signals, SIGCHLD);
    if (run->options.takes_sigusr2)
        sigaddset(&signals, SIGUSR2);
    struct sigaction hangup;
    if (sigaction(SIGHUP, NULL, &hangup) == 0 && hangup.sa_handler != SIG_IGN) /* not nohup */
        sigaddset(&signals, SIGHUP);
    sigaddset(&signals, SIGQUIT);
    /* These two only make write() fail, which its caller reports. */
    sigaddset(&signals, SIGPIPE);
    sigaddset(&signals, SIGXFSZ);
    (void)signal(SIGCHLD, SIG_DFL); /* if it is ignored, the command's status is thrown away */
    stall_watch_start();
    pthread_sigmask(SIG_BLOCK, &signals, NULL);
    run->signal_fd = signalfd(-1, &signals, SFD_CLOEXEC | SFD_NONBLOCK);
    return run->signal_fd < 0 ? error_errno(errno, "cannot watch for signals") : NULL;
}

struct error *run_control_create(const struct run_control_options *options,
                                 struct run_control **created)
{
    AUTO_PTR(run_control_destroy) struct run_control *run = NEW(struct run_control);
    run->options = *options;
    run->signal_fd = -1;
    pthread_sigmask(SIG_BLOCK, NULL, &run->earlier_mask);
    /* Temporary probes hold these back until they are removed, which is nothing to the command. */
    static const int ending[] = {SIGINT, SIGTERM, SIGHUP, SIGQUIT, SIGPIPE};
    run->command_mask = run->earlier_mask;
    for (size_t i = 0; i < COUNT_OF(ending); i++)
        sigdelset(&run->command_mask, ending[i]);
    TRY(control_channel_init(&run->control, options->control));
    if (options->delay)
        TRY(parse_delay(run, options->delay));
    TRY(take_signals(run));
    *created = STEAL(run);
    return NULL;
}

void run_control_destroy(struct run_control *run)
{
    if (!run)
        return;
    /* Signals that came too late to matter must not end us now. */
    struct signalfd_siginfo late;
    while (run->signal_fd >= 0 && read(run->signal_fd, &late, sizeof late) > 0)
        if (late.ssi_signo == SIGINT || late.ssi_signo == SIGTERM)
            stall_watch_note((int)late.ssi_signo);
    close_at(&run->signal_fd);
    pthread_sigmask(SIG_SETMASK, &run->earlier_mask, NULL);
    control_channel_deinit(&run->control);
    VEC_FREE(&run->switch_times);
    free(run);
}

const sigset_t *run_control_command_mask(const struct run_control *run)
{
    return &run->command_mask;
}

bool run_control_starts_disabled(const struct run_control *run)
{
    return run->starts_off;
}

bool run_control_is_enabled(const struct run_control *run)
{
    return run->on;
}

int run_control_signal(const struct run_control *run)
{
    return run->signal;
}

static void announce(const struct run_control *run)
{
    AUTO(out_deinit) struct out out = out_to_fd(STDERR_FILENO);
    if (!run->options.quiet)
        out_string(&out, run->on ? "Events enabled\n" : "Events disabled\n");
    out_flush(&out);
}

struct error *run_control_begin(struct run_control *run, struct workload *workload,
                                struct counters *counters)
{
    run->workload = workload && workload->pid ? workload : NULL;
    run->counters = counters;
    run->switches_done = 0;
    run->ended = run->started_again = false;
    run->on = !run->starts_off;
    if (!run->on)
        announce(run);
    counters_start(counters);
    run->start = clock_ns(CLOCK_MONOTONIC);
    run->next_target_check =
        counters->target->kind == TARGET_TASKS ? run->start + SHORTEST_CHECK_NS : NEVER;
    return run->workload ? workload_start(workload) : NULL;
}

static enum run_control_event switch_all(struct run_control *run, bool on)
{
    counters_switch(run->counters, NULL, on);
    run->on = on;
    announce(run);
    return RUN_SWITCHED;
}

/* RUN_DEADLINE stands for nothing to tell, here and below. */
static enum run_control_event obey(struct run_control *run, char *command)
{
    const char *verb = strsep(&command, " \t");
    const char *argument = command ? text_trim(command) : NULL;
    bool enable = !strcasecmp(verb, "enable");
    if (enable || !strcasecmp(verb, "disable")) {
        if (!argument)
            return switch_all(run, enable);
        if (!counters_switch(run->counters, argument, enable))
            notice("--control: there is no event '%s' to %s", argument, verb);
    } else if (!strcasecmp(verb, "stop")) {
        return RUN_ENDED;
    } else if (!strcasecmp(verb, "snapshot")) {
        return RUN_SNAPSHOT;
    } else if (!strcasecmp(verb, "evlist")) {
        run->options.list_events(run->counters, argument != NULL);
    } else if (strcasecmp(verb, "ping") != 0) {
        notice("--control: '%s' is not enable, disable, snapshot, stop, evlist or ping", verb);
    }
    return RUN_DEADLINE;
}

static enum run_control_event take_commands(struct run_control *run)
{
    char command[CONTROL_LINE_SIZE];
    enum run_control_event event = RUN_DEADLINE;
    while (event == RUN_DEADLINE && control_channel_next(&run->control, command)) {
        event = obey(run, command);
        control_channel_acknowledge(&run->control);
    }
    return event;
}

static enum run_control_event take_signal(struct run_control *run)
{
    struct signalfd_siginfo info;
    if (read(run->signal_fd, &info, sizeof info) != sizeof info)
        return RUN_DEADLINE;
    if (info.ssi_signo == SIGCHLD)
        return run->workload && workload_poll(run->workload) ? RUN_ENDED : RUN_DEADLINE;
    if (info.ssi_signo == SIGUSR2)
        return RUN_SNAPSHOT;
    if (info.ssi_signo == SIGPIPE || info.ssi_signo == SIGXFSZ)
        return RUN_DEADLINE;
    run->signal = (int)info.ssi_signo;
    stall_watch_note(run->signal);
    run->from_terminal = info.ssi_code == SI_KERNEL;
    return RUN_ENDED;
}

/* A thread that was being forked while the events were switched on may have copied them as off. */
static void start_again(struct run_control *run)
{
    if (!run->started_again && !run->counters->switched)
        counters_start(run->counters);
    run->started_again = true;
}

/* Does what is due, and lowers `next` to when the next thing is. */
static enum run_control_event keep_schedule(struct run_control *run, uint64_t now, uint64_t *next)
{
    if (run->switches_done < run->switch_times.count) {
        uint64_t due = run->start + run->switch_times.items[run->switches_done];
        if (now >= due)
            return switch_all(run, run->switches_done++ % 2 == 0);
        *next = MIN(*next, due);
    }
    if (run->options.duration_ns) {
        if (now - run->start >= run->options.duration_ns)
            return RUN_ENDED;
        *next = MIN(*next, run->start + run->options.duration_ns);
    }
    if (now >= run->next_target_check) {
        if (target_has_ended(run->counters->target))
            return RUN_ENDED;
        start_again(run);
        run->next_target_check =
            now + MIN(MAX((now - run->start) / 50, SHORTEST_CHECK_NS), LONGEST_CHECK_NS);
    }
    *next = MIN(*next, run->next_target_check);
    return RUN_DEADLINE;
}

static void poll_until(struct pollfd *fds, size_t count, uint64_t deadline)
{
    uint64_t now = clock_ns(CLOCK_MONOTONIC), left = deadline > now ? deadline - now : 0;
    struct timespec timeout = {(time_t)(left / NS_PER_S), (long)(left % NS_PER_S)};
    ppoll(fds, count, deadline == NEVER ? NULL : &timeout, NULL);
}

enum run_control_event run_control_wait(struct run_control *run, int fd, uint64_t deadline_ns)
{
    while (!run->ended) {
        uint64_t next = deadline_ns;
        enum run_control_event event = take_commands(run);
        if (event == RUN_DEADLINE)
            event = keep_schedule(run, clock_ns(CLOCK_MONOTONIC), &next);
        struct pollfd fds[] = {{run->signal_fd, POLLIN}, {run->control.fd, POLLIN}, {fd, POLLIN}};
        if (event == RUN_DEADLINE)
            poll_until(fds, COUNT_OF(fds), next);
        if (fds[0].revents)
            event = take_signal(run);
        if (fds[1].revents)
            control_channel_receive(&run->control);
        if (event == RUN_DEADLINE && fds[2].revents)
            event = RUN_READABLE;
        run->ended = event == RUN_ENDED;
        if (event != RUN_DEADLINE || clock_ns(CLOCK_MONOTONIC) >= deadline_ns)
            return event;
    }
    return RUN_ENDED;
}

/* Waits for the command to end. A further signal cuts the wait short. */
static bool await_command(struct run_control *run, uint64_t patience)
{
    uint64_t deadline = clock_ns(CLOCK_MONOTONIC) + patience;
    while (!workload_poll(run->workload) && clock_ns(CLOCK_MONOTONIC) < deadline) {
        struct pollfd signals = {.fd = run->signal_fd, .events = POLLIN};
        poll_until(&signals, 1, deadline);
        if (signals.revents && take_signal(run) == RUN_ENDED)
            break;
    }
    return workload_poll(run->workload);
}

int run_control_finish(struct run_control *run)
{
    struct workload *workload = run->workload;
    int own_status = run->signal ? STATUS_SIGNAL_BASE + run->signal : 0;
    if (!workload)
        return own_status;
    if (await_command(run, run->from_terminal ? INTERRUPT_GRACE_NS : 0))
        return workload_status(workload);
    workload_terminate(workload);
    if (!await_command(run, TERMINATE_GRACE_NS)) {
        notice("'%s' (process %d) still runs after SIGTERM", workload->program, workload->pid);
        return own_status;
    }
    return workload_status(workload) == STATUS_SIGNAL_BASE + SIGTERM ? own_status
                                                                     : workload_status(workload);
}

void exit_if_interrupted(int status)
{
    int number = status - STATUS_SIGNAL_BASE;
    if (number != SIGINT && number != SIGTERM)
        return;
    sigset_t signals;
    sigemptyset(&signals);
    sigaddset(&signals, number);
    (void)signal(number, SIG_DFL);
    pthread_sigmask(SIG_UNBLOCK, &signals, NULL);
    (void)raise(number);
}
