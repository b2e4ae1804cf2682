#include "view/tui/screen.h"

#include "base/file.h"
#include "base/input/mapping.h"

#include <curses.h>
#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <stdatomic.h>
#include <sys/mman.h>
#include <term.h>
#include <unistd.h>
#include <wchar.h>

enum {
    ESCAPE_DELAY_MS = 25,
    POLL_MS = 200
};

struct screen {
    SCREEN *terminal;
    FILE *keyboard;
    int real_error, held_error;
    attr_t attributes[STYLE_BAR + 1];
    struct out text;
    atomic_bool dismissed;
};

static const int ending_signals[] = {SIGINT,  SIGTERM, SIGHUP, SIGQUIT, SIGPIPE, SIGALRM, SIGUSR1,
                                     SIGUSR2, SIGABRT, SIGBUS, SIGFPE,  SIGILL,  SIGSEGV, SIGXCPU};

/* A signal handler has no other way to find it. */
static struct screen *volatile open_screen;

static void restore_terminal(void)
{
    struct screen *screen = open_screen;
    if (!screen)
        return;
    open_screen = NULL;
    endwin();
    if (screen->real_error < 0)
        return;
    dup2(screen->real_error, STDERR_FILENO);
    char buffer[1024];
    ssize_t size;
    for (off_t at = 0; (size = pread(screen->held_error, buffer, sizeof buffer, at)) > 0;
         at += size) {
        if (write_all(STDERR_FILENO, buffer, (size_t)size) != 0)
            break;
    }
}

static void end_by_signal(int number)
{
    restore_terminal();
    (void)signal(number, SIG_DFL);
    (void)raise(number);
}

static bool screen_is_possible(void)
{
    if (!terminal_is_capable(STDOUT_FILENO))
        return false;
    AUTO_CLOSE int keyboard = open("/dev/tty", O_RDONLY | O_CLOEXEC);
    int status;
    if (keyboard < 0 || setupterm(NULL, STDOUT_FILENO, &status) != OK)
        return false;
    bool addressable = cursor_address != NULL;
    del_curterm(cur_term);
    return addressable;
}

struct error *screen_choose(bool insists, bool text, bool *chosen)
{
    *chosen = !text && screen_is_possible();
    if (*chosen || !insists)
        return NULL;
    return text ? error_usage("--tui conflicts with an option that prints text")
                : error_new("--tui needs a terminal of a known type on standard output");
}

static void choose_attributes(struct screen *screen)
{
    attr_t *attributes = screen->attributes;
    attributes[STYLE_HOT] = attributes[STYLE_BOLD] = A_BOLD;
    attributes[STYLE_DIM] = A_DIM;
    attributes[STYLE_BAR] = A_REVERSE;
    if (!colour_is_allowed() || !has_colors() || start_color() != OK || use_default_colors() != OK)
        return;
    static const short colours[][3] = {{STYLE_WARM, COLOR_GREEN, -1},
                                       {STYLE_HOT, COLOR_RED, -1},
                                       {STYLE_ACCENT, COLOR_CYAN, -1},
                                       {STYLE_BAR, COLOR_WHITE, COLOR_BLUE}};
    for (size_t i = 0; i < COUNT_OF(colours); i++) {
        init_pair(colours[i][0], colours[i][1], colours[i][2]);
        attributes[colours[i][0]] = COLOR_PAIR(colours[i][0]);
    }
    attributes[STYLE_BAR] |= A_BOLD;
}

struct error *screen_open(struct screen **opened)
{
    /* Standard input may be the recording. */
    FILE *keyboard = fopen("/dev/tty", "re");
    if (!keyboard)
        return error_hint(error_errno(errno, "cannot open the terminal"), "use --stdio");
    /* Before ncurses would install its own handlers, which end with the wrong status. */
    replace_signal_handlers(ending_signals, COUNT_OF(ending_signals), SIG_DFL, end_by_signal);
    (void)atexit(restore_terminal);
    mappings_before_dying(restore_terminal);
    use_tioctl(true);
    SCREEN *terminal = newterm(NULL, stdout, keyboard);
    if (!terminal) {
        (void)fclose(keyboard);
        return error_new("the terminal's type is not known; set TERM, or use --stdio");
    }
    struct screen *screen = *opened = NEW(struct screen);
    *screen = (struct screen){
        .terminal = terminal, .keyboard = keyboard, .real_error = -1, .held_error = -1};
    if (isatty(STDERR_FILENO) && (screen->held_error = memfd_create("stderr", MFD_CLOEXEC)) >= 0) {
        screen->real_error = fcntl(STDERR_FILENO, F_DUPFD_CLOEXEC, 0);
        dup2(screen->held_error, STDERR_FILENO);
    }
    open_screen = screen;
    cbreak();
    noecho();
    keypad(stdscr, true);
    set_escdelay(ESCAPE_DELAY_MS);
    curs_set(0);
    choose_attributes(screen);
    return NULL;
}

void screen_close(struct screen *screen)
{
    restore_terminal();
    replace_signal_handlers(ending_signals, COUNT_OF(ending_signals), end_by_signal, SIG_DFL);
    delscreen(screen->terminal);
    (void)fclose(screen->keyboard);
    close_at(&screen->real_error);
    close_at(&screen->held_error);
    out_deinit(&screen->text);
    free(screen);
}

int screen_rows(const struct screen *screen)
{
    return getmaxy(stdscr);
}

int screen_columns(const struct screen *screen)
{
    return getmaxx(stdscr);
}

void screen_clear(struct screen *screen)
{
    erase();
}

void screen_repaint(struct screen *screen)
{
    clearok(curscr, true);
}

static int translate_key(wint_t code)
{
    static const int keys[][2] = {
        {KEY_UP, KEY_ARROW_UP},       {KEY_DOWN, KEY_ARROW_DOWN}, {KEY_LEFT, KEY_ARROW_LEFT},
        {KEY_RIGHT, KEY_ARROW_RIGHT}, {KEY_PPAGE, KEY_PAGE_UP},   {KEY_NPAGE, KEY_PAGE_DOWN},
        {KEY_HOME, KEY_TO_FIRST},     {KEY_END, KEY_TO_LAST},     {KEY_BTAB, KEY_BACK_TAB},
        {KEY_F(1), KEY_FUNCTION_1},   {KEY_ENTER, KEY_RETURN},    {KEY_BACKSPACE, KEY_ERASE},
    };
    for (size_t i = 0; i < COUNT_OF(keys); i++) {
        if (keys[i][0] == (int)code)
            return keys[i][1];
    }
    return KEY_REDRAW;
}

static bool must_leave(const struct screen *screen)
{
    struct pollfd keyboard = {.fd = fileno(screen->keyboard)};
    return screen->dismissed || (poll(&keyboard, 1, 0) > 0 && keyboard.revents);
}

void screen_dismiss(struct screen *screen)
{
    screen->dismissed = true;
}

bool screen_was_dismissed(const struct screen *screen)
{
    return screen->dismissed;
}

int screen_read_key(struct screen *screen, int timeout_ms)
{
    refresh();
    timeout(timeout_ms < 0 ? POLL_MS : timeout_ms);
    while (!must_leave(screen)) {
        wint_t code;
        int kind = get_wch(&code);
        if (kind == KEY_CODE_YES)
            return translate_key(code);
        if (kind == OK && code == ('L' & 0x1f)) {
            screen_repaint(screen);
            return KEY_REDRAW;
        }
        if (kind == OK)
            return code == '\b' ? KEY_ERASE : (int)code;
        if (timeout_ms >= 0)
            return KEY_NONE_YET;
    }
    return KEY_LEAVE;
}

struct screen_pen pen_at(struct screen *screen, int row, int scroll, bool selected)
{
    return (struct screen_pen){.screen = screen,
                               .row = row,
                               .column = -scroll,
                               .left = 0,
                               .right = screen_columns(screen),
                               .selected = selected};
}

/* A wide character that an edge would split becomes a space. */
static void put_character(struct screen_pen *pen, wchar_t character)
{
    int width = MAX(wcwidth(character), 0), start = pen->column;
    pen->column += width;
    if (pen->column <= pen->left)
        return;
    if (start < pen->left || pen->column > pen->right)
        mvaddch(pen->row, MAX(start, pen->left), ' ');
    else if (width)
        mvaddnwstr(pen->row, start, &character, 1);
    else
        addnwstr(&character, 1);
}

void pen_text(struct screen_pen *pen, enum screen_style style, const char *text, int width)
{
    struct out *safe = &pen->screen->text;
    safe->length = 0;
    out_text_padded(safe, text, width);
    attrset(pen->selected ? A_REVERSE : pen->screen->attributes[style]);
    mbstate_t state = {0};
    for (size_t at = 0; at < safe->length && pen->column < pen->right;) {
        wchar_t character = 0;
        size_t size = mbrtowc(&character, safe->data + at, safe->length - at, &state);
        if (!size || size > safe->length)
            break;
        put_character(pen, character);
        at += size;
    }
}

void pen_printf(struct screen_pen *pen, enum screen_style style, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    AUTO_FREE char *text = xvasprintf(format, arguments);
    va_end(arguments);
    pen_text(pen, style, text, 0);
}

void pen_heated(struct screen_pen *pen, const char *text)
{
    enum screen_style style = STYLE_PLAIN;
    for (;;) {
        AUTO_FREE char *run = xstrndup(text, strcspn(text, "\033"));
        pen_text(pen, style, run, 0);
        text += strlen(run);
        if (!*text)
            return;
        style = (enum screen_style)heat_started_by(text);
        text = strchr(text, 'm') + 1;
    }
}

void pen_finish(struct screen_pen *pen, enum screen_style style)
{
    pen_text(pen, style, "", MAX(pen->right - pen->column, 0));
}

void screen_bar(struct screen *screen, int row, const char *text)
{
    struct screen_pen pen = pen_at(screen, row, 0, false);
    pen_text(&pen, STYLE_BAR, text, 0);
    pen_finish(&pen, STYLE_BAR);
}
