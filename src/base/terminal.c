#include "base/terminal.h"

#include "base/clock.h"
#include "base/file.h"
#include "base/text.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <spawn.h>
#include <strings.h>
#include <sys/ioctl.h>
#include <sys/wait.h>
#include <unistd.h>

#define PROGRESS_DELAY (400 * NS_PER_MS)
#define PROGRESS_INTERVAL (100 * NS_PER_MS)
#define ERASE_LINE "\r\033[K"

bool terminal_is_capable(int fd)
{
    const char *type = getenv("TERM");
    return isatty(fd) && type && *type && !text_equals(type, "dumb");
}

static struct winsize window_size(int fd)
{
    struct winsize size = {0};
    (void)ioctl(fd, TIOCGWINSZ, &size);
    return size;
}

int terminal_columns(int fd, int otherwise)
{
    int columns = window_size(fd).ws_col;
    return columns ? columns : otherwise;
}

int terminal_rows(int fd, int otherwise)
{
    int rows = window_size(fd).ws_row;
    return rows ? rows : otherwise;
}

bool colour_is_allowed(void)
{
    const char *refusal = getenv("NO_COLOR");
    return !refusal || !*refusal;
}

struct error *colour_choice_parse(void *choice, const char *text)
{
    static const char *const names[] = {
        [COLOUR_AUTO] = "auto", [COLOUR_ALWAYS] = "always", [COLOUR_NEVER] = "never"};
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        if (strcasecmp(text, names[i]) == 0) {
            *(enum colour_choice *)choice = (enum colour_choice)i;
            return NULL;
        }
    }
    return error_usage("'%s' is not a colour mode; use always, never or auto", text);
}

bool colour_is_wanted(enum colour_choice choice)
{
    if (choice != COLOUR_AUTO)
        return choice == COLOUR_ALWAYS;
    return colour_is_allowed() && terminal_is_capable(STDOUT_FILENO);
}

enum heat heat_of(double percent)
{
    if (percent >= 5)
        return HEAT_HOT;
    return percent >= 0.5 ? HEAT_WARM : HEAT_NONE;
}

static const char *const heat_starts[] = {"", [HEAT_WARM] = "\033[32m", [HEAT_HOT] = "\033[31m"};

const char *heat_start(bool colour, double percent)
{
    return heat_starts[colour ? heat_of(percent) : HEAT_NONE];
}

enum heat heat_started_by(const char *text)
{
    enum heat heat = HEAT_HOT;
    while (!text_after(text, heat_starts[heat]))
        heat--;
    return heat;
}

const char *heat_end(bool colour, double percent)
{
    return *heat_start(colour, percent) ? "\033[m" : "";
}

static const int ending_signals[] = {SIGINT, SIGQUIT, SIGTERM, SIGHUP};

/* If we ended first, the shell and the pager would both read the keyboard. */
static void end_after_pager(int number)
{
    close(STDOUT_FILENO);
    close(STDERR_FILENO);
    while (wait(NULL) > 0 || errno == EINTR)
        continue;
    (void)signal(number, SIG_DFL);
    (void)raise(number);
}

void replace_signal_handlers(const int *signals, size_t count, void (*old)(int), void (*new)(int))
{
    for (size_t i = 0; i < count; i++) {
        struct sigaction action;
        if (sigaction(signals[i], NULL, &action) == 0 && action.sa_handler == old)
            (void)signal(signals[i], new);
    }
}

static pid_t spawn_pager(const char *command, int input)
{
    /* F leaves at once if the text fits, R passes colour, S does not fold, X keeps the text. */
    AUTO_FREE char *script = xasprintf("export LESS=\"${LESS-FRSX}\"; %s", command);
    const char *arguments[] = {"sh", "-c", script, NULL};
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, input, STDIN_FILENO);
    pid_t pid = 0;
    int failure = posix_spawn(&pid, "/bin/sh", &actions, NULL, (char **)arguments, environ);
    posix_spawn_file_actions_destroy(&actions);
    return failure ? 0 : pid;
}

static int redirect(int fd, int to)
{
    int saved = fcntl(fd, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
    dup2(to, fd);
    return saved;
}

static void restore(int fd, int saved)
{
    if (saved >= 0) {
        dup2(saved, fd);
        close(saved);
    }
}

struct pager pager_start(void)
{
    const char *command = getenv("SONDE_PAGER");
    if (!command)
        command = getenv("PAGER");
    if (!command)
        command = "command -v less >/dev/null && exec less; exec cat";
    int ends[2];
    if (!terminal_is_capable(STDOUT_FILENO) || !*command || text_equals(command, "cat") ||
        pipe2(ends, O_CLOEXEC) < 0)
        return (struct pager){0};
    struct pager pager = {.pid = spawn_pager(command, ends[0])};
    if (pager.pid) {
        pager.saved_output = redirect(STDOUT_FILENO, ends[1]);
        pager.saved_error = isatty(STDERR_FILENO) ? redirect(STDERR_FILENO, ends[1]) : -1;
        replace_signal_handlers(ending_signals, COUNT_OF(ending_signals), SIG_DFL, end_after_pager);
    }
    close(ends[0]);
    close(ends[1]);
    return pager;
}

void pager_deinit(struct pager *pager)
{
    if (!pager->pid)
        return;
    restore(STDOUT_FILENO, pager->saved_output);
    restore(STDERR_FILENO, pager->saved_error);
    while (waitpid(pager->pid, NULL, 0) < 0 && errno == EINTR)
        continue;
    replace_signal_handlers(ending_signals, COUNT_OF(ending_signals), end_after_pager, SIG_DFL);
    *pager = (struct pager){0};
}

struct progress progress_start(const char *what, uint64_t total)
{
    bool watched = terminal_is_capable(STDERR_FILENO) && tcgetpgrp(STDERR_FILENO) == getpgrp();
    return (struct progress){.what = what,
                             .total = total,
                             .next_draw = watched ? clock_ns(CLOCK_MONOTONIC) + PROGRESS_DELAY : 0};
}

void progress_update(struct progress *progress, uint64_t done)
{
    uint64_t now = progress->next_draw ? clock_ns(CLOCK_MONOTONIC) : 0;
    if (now <= progress->next_draw)
        return;
    progress->next_draw = now + PROGRESS_INTERVAL;
    progress->shown = true;
    AUTO_FREE char *line =
        progress->total
            ? xasprintf("sonde: %s: %.0f%%", progress->what,
                        100.0 * (double)MIN(done, progress->total) / (double)progress->total)
            : xasprintf("sonde: %s: %.0f MB", progress->what, (double)done / 1e6);
    /* The cursor goes back to the start, so that a notice overwrites the line. */
    AUTO(out_deinit) struct out out = out_to_fd(STDERR_FILENO);
    out_text_fitted(&out, line, (size_t)terminal_columns(STDERR_FILENO, 80) - 1);
    out_char(&out, '\r');
    out_flush(&out);
}

void progress_deinit(struct progress *progress)
{
    if (progress->shown && write_all(STDERR_FILENO, ERASE_LINE, strlen(ERASE_LINE)) == 0)
        progress->shown = false;
}
