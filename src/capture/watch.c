#include "capture/watch.h"

#include "base/clock.h"
#include "base/file.h"
#include "base/out.h"
#include "base/text.h"
#include "capture/control.h"
#include "event/describe.h"

#include <errno.h>
#include <poll.h>
#include <stdio.h>
#include <strings.h>
#include <sys/signalfd.h>
#include <unistd.h>

#define TARGET_CHECK_NS (50 * NS_PER_MS)
/* How long a command gets to act on a Ctrl-C, which it received too, before SIGTERM follows. */
#define INTERRUPT_GRACE_NS NS_PER_S
/* How long a command gets to act on SIGTERM before we leave it running. */
#define TERMINATE_GRACE_NS (10 * NS_PER_S)
#define NEVER UINT64_MAX

struct watch {
    struct watch_options options;
    sigset_t earlier_mask, command_mask;
    int signal_fd;
    struct control control;
    bool starts_off;
    u64_vec switch_times; /* from the start: on, off, on... */

    struct launch *launch; /* NULL without a command */
    struct counters *counters;
    uint64_t start, next_target_check;
    size_t switches_done;
    bool on, ended, from_terminal, started_again;
    int signal;
};

static struct error *parse_delay(struct watch *watch, const char *text)
{
    int64_t number;
    if (parse_i64(text, &number) && number <= 0) {
        watch->starts_off = number < 0;
        return NULL;
    }
    AUTO(arena_deinit) struct arena arena = {0};
    AUTO_VEC string_vec times = {0};
    text_split(text, ",-", &arena, &times);
    bool valid = times.count && (times.count == 1 || times.count % 2 == 0);
    VEC_FOREACH (time, &times) {
        uint64_t ns = 0;
        valid = valid && parse_duration(*time, NS_PER_MS, &ns) && ns < INT64_MAX &&
                (!watch->switch_times.count || ns > VEC_LAST(&watch->switch_times));
        VEC_PUSH(&watch->switch_times, ns);
    }
    watch->starts_off = true;
    return valid ? NULL
                 : error_usage("-D: expected milliseconds, rising ranges such as 10-20,30-40, or "
                               "-1, not '%s'",
                               text);
}

static struct error *take_signals(struct watch *watch)
{
    sigset_t signals;
    sigemptyset(&signals);
    sigaddset(&signals, SIGINT);
    sigaddset(&signals, SIGTERM);
    sigaddset(&signals, SIGCHLD);
    if (watch->options.takes_sigusr2)
        sigaddset(&signals, SIGUSR2);
    struct sigaction hangup;
    if (sigaction(SIGHUP, NULL, &hangup) == 0 && hangup.sa_handler != SIG_IGN) /* not nohup */
        sigaddset(&signals, SIGHUP);
    sigaddset(&signals, SIGQUIT);
    /* These two only make write() fail, which its caller reports. */
    sigaddset(&signals, SIGPIPE);
    sigaddset(&signals, SIGXFSZ);
    (void)signal(SIGCHLD, SIG_DFL); /* if it is ignored, the command's status is thrown away */
    pthread_sigmask(SIG_BLOCK, &signals, NULL);
    watch->signal_fd = signalfd(-1, &signals, SFD_CLOEXEC | SFD_NONBLOCK);
    return watch->signal_fd < 0 ? error_errno(errno, "cannot watch for signals") : NULL;
}

struct error *watch_create(const struct watch_options *options, struct watch **created)
{
    AUTO_PTR(watch_destroy) struct watch *watch = NEW(struct watch);
    watch->options = *options;
    watch->signal_fd = -1;
    pthread_sigmask(SIG_BLOCK, NULL, &watch->earlier_mask);
    /* Temporary probes hold these back until they are removed, which is nothing to the command. */
    static const int ending[] = {SIGINT, SIGTERM, SIGHUP, SIGQUIT, SIGPIPE};
    watch->command_mask = watch->earlier_mask;
    for (size_t i = 0; i < COUNT_OF(ending); i++)
        sigdelset(&watch->command_mask, ending[i]);
    TRY(control_init(&watch->control, options->control));
    if (options->delay)
        TRY(parse_delay(watch, options->delay));
    TRY(take_signals(watch));
    *created = STEAL(watch);
    return NULL;
}

void watch_destroy(struct watch *watch)
{
    if (!watch)
        return;
    /* Signals that came too late to matter must not end us now. */
    struct signalfd_siginfo late;
    while (watch->signal_fd >= 0 && read(watch->signal_fd, &late, sizeof late) > 0)
        continue;
    close_at(&watch->signal_fd);
    pthread_sigmask(SIG_SETMASK, &watch->earlier_mask, NULL);
    control_deinit(&watch->control);
    VEC_FREE(&watch->switch_times);
    free(watch);
}

const sigset_t *watch_command_mask(const struct watch *watch)
{
    return &watch->command_mask;
}

bool watch_starts_off(const struct watch *watch)
{
    return watch->starts_off;
}

bool watch_is_on(const struct watch *watch)
{
    return watch->on;
}

int watch_signal(const struct watch *watch)
{
    return watch->signal;
}

static void announce(const struct watch *watch)
{
    if (!watch->options.quiet)
        (void)fputs(watch->on ? "Events enabled\n" : "Events disabled\n", stderr);
}

struct error *watch_begin(struct watch *watch, struct launch *launch, struct counters *counters)
{
    watch->launch = launch && launch->pid ? launch : NULL;
    watch->counters = counters;
    watch->switches_done = 0;
    watch->ended = watch->started_again = false;
    watch->on = !watch->starts_off;
    if (!watch->on)
        announce(watch);
    counters_start(counters);
    watch->start = clock_ns(CLOCK_MONOTONIC);
    watch->next_target_check =
        counters->target->kind == TARGET_TASKS ? watch->start + TARGET_CHECK_NS : NEVER;
    return watch->launch ? launch_release(launch) : NULL;
}

static enum watch_event switch_all(struct watch *watch, bool on)
{
    counters_switch(watch->counters, NULL, on);
    watch->on = on;
    announce(watch);
    return WATCH_SWITCHED;
}

static void list_events(const struct watch *watch, bool verbose)
{
    AUTO(out_deinit) struct out out = out_to_fd(STDERR_FILENO);
    VEC_FOREACH (set, &watch->counters->sets) {
        out_text(&out, set->name);
        if (verbose) {
            out_string(&out, ": ");
            attr_put_fields(&out, &set->attr, ATTR_EVLIST);
        }
        out_char(&out, '\n');
    }
    out_flush(&out);
}

/* WATCH_DEADLINE stands for nothing to tell, here and below. */
static enum watch_event obey(struct watch *watch, char *command)
{
    const char *verb = strsep(&command, " \t");
    const char *argument = command ? text_trim(command) : NULL;
    bool enable = !strcasecmp(verb, "enable");
    if (enable || !strcasecmp(verb, "disable")) {
        if (!argument)
            return switch_all(watch, enable);
        if (!counters_switch(watch->counters, argument, enable))
            notice("--control: there is no event '%s' to %s", argument, verb);
    } else if (!strcasecmp(verb, "stop")) {
        return WATCH_ENDED;
    } else if (!strcasecmp(verb, "snapshot")) {
        return WATCH_SNAPSHOT;
    } else if (!strcasecmp(verb, "evlist")) {
        list_events(watch, argument != NULL);
    } else if (strcasecmp(verb, "ping") != 0) {
        notice("--control: '%s' is not enable, disable, snapshot, stop, evlist or ping", verb);
    }
    return WATCH_DEADLINE;
}

static enum watch_event take_commands(struct watch *watch)
{
    char command[CONTROL_LINE_SIZE];
    enum watch_event event = WATCH_DEADLINE;
    while (event == WATCH_DEADLINE && control_next(&watch->control, command)) {
        event = obey(watch, command);
        control_acknowledge(&watch->control);
    }
    return event;
}

static enum watch_event take_signal(struct watch *watch)
{
    struct signalfd_siginfo info;
    if (read(watch->signal_fd, &info, sizeof info) != sizeof info)
        return WATCH_DEADLINE;
    if (info.ssi_signo == SIGCHLD)
        return watch->launch && launch_poll(watch->launch) ? WATCH_ENDED : WATCH_DEADLINE;
    if (info.ssi_signo == SIGUSR2)
        return WATCH_SNAPSHOT;
    if (info.ssi_signo == SIGPIPE || info.ssi_signo == SIGXFSZ)
        return WATCH_DEADLINE;
    watch->signal = (int)info.ssi_signo;
    watch->from_terminal = info.ssi_code == SI_KERNEL;
    return WATCH_ENDED;
}

/* A thread that was being forked while the events were switched on may have copied them as off. */
static void start_again(struct watch *watch)
{
    if (!watch->started_again && !watch->counters->switched)
        counters_start(watch->counters);
    watch->started_again = true;
}

/* Does what is due, and lowers `next` to when the next thing is. */
static enum watch_event keep_schedule(struct watch *watch, uint64_t now, uint64_t *next)
{
    if (watch->switches_done < watch->switch_times.count) {
        uint64_t due = watch->start + watch->switch_times.items[watch->switches_done];
        if (now >= due)
            return switch_all(watch, watch->switches_done++ % 2 == 0);
        *next = MIN(*next, due);
    }
    if (watch->options.duration_ns) {
        if (now - watch->start >= watch->options.duration_ns)
            return WATCH_ENDED;
        *next = MIN(*next, watch->start + watch->options.duration_ns);
    }
    if (now >= watch->next_target_check) {
        if (target_has_ended(watch->counters->target))
            return WATCH_ENDED;
        start_again(watch);
        watch->next_target_check = now + TARGET_CHECK_NS;
    }
    *next = MIN(*next, watch->next_target_check);
    return WATCH_DEADLINE;
}

static void poll_until(struct pollfd *fds, size_t count, uint64_t deadline)
{
    uint64_t now = clock_ns(CLOCK_MONOTONIC), left = deadline > now ? deadline - now : 0;
    struct timespec timeout = {(time_t)(left / NS_PER_S), (long)(left % NS_PER_S)};
    ppoll(fds, count, deadline == NEVER ? NULL : &timeout, NULL);
}

enum watch_event watch_wait(struct watch *watch, int fd, uint64_t deadline_ns)
{
    while (!watch->ended) {
        uint64_t next = deadline_ns;
        enum watch_event event = take_commands(watch);
        if (event == WATCH_DEADLINE)
            event = keep_schedule(watch, clock_ns(CLOCK_MONOTONIC), &next);
        struct pollfd fds[] = {
            {watch->signal_fd, POLLIN}, {watch->control.fd, POLLIN}, {fd, POLLIN}};
        if (event == WATCH_DEADLINE)
            poll_until(fds, COUNT_OF(fds), next);
        if (fds[0].revents)
            event = take_signal(watch);
        if (fds[1].revents)
            control_receive(&watch->control);
        if (event == WATCH_DEADLINE && fds[2].revents)
            event = WATCH_READABLE;
        watch->ended = event == WATCH_ENDED;
        if (event != WATCH_DEADLINE || clock_ns(CLOCK_MONOTONIC) >= deadline_ns)
            return event;
    }
    return WATCH_ENDED;
}

/* Waits for the command to end. A further signal cuts the wait short. */
static bool await_command(struct watch *watch, uint64_t patience)
{
    uint64_t deadline = clock_ns(CLOCK_MONOTONIC) + patience;
    while (!launch_poll(watch->launch) && clock_ns(CLOCK_MONOTONIC) < deadline) {
        struct pollfd signals = {watch->signal_fd, POLLIN};
        poll_until(&signals, 1, deadline);
        if (signals.revents && take_signal(watch) == WATCH_ENDED)
            break;
    }
    return launch_poll(watch->launch);
}

int watch_finish(struct watch *watch)
{
    struct launch *launch = watch->launch;
    int own_status = watch->signal ? STATUS_SIGNAL_BASE + watch->signal : 0;
    if (!launch)
        return own_status;
    if (await_command(watch, watch->from_terminal ? INTERRUPT_GRACE_NS : 0))
        return launch_status(launch);
    kill(launch->pid, SIGTERM);
    if (!await_command(watch, TERMINATE_GRACE_NS)) {
        notice("'%s' (process %d) still runs after SIGTERM", launch->program, launch->pid);
        return own_status;
    }
    return launch_status(launch) == STATUS_SIGNAL_BASE + SIGTERM ? own_status
                                                                 : launch_status(launch);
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
