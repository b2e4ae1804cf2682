#include "stap/probes/input.h"

#include <errno.h>
#include <poll.h>
#include <unistd.h>

static void begin(struct stap_input *input)
{
    input->has_begun = true;
    if (tcgetattr(STDIN_FILENO, &input->terminal) != 0)
        return;
    /* A job in the background would be stopped for touching its terminal. */
    pid_t foreground = tcgetpgrp(STDIN_FILENO);
    input->is_over = foreground > 0 && foreground != getpgrp();
    struct termios by_key = input->terminal;
    by_key.c_lflag &= ~(tcflag_t)(ICANON | ECHO);
    by_key.c_cc[VMIN] = 1;
    by_key.c_cc[VTIME] = 0;
    input->has_terminal = !input->is_over && tcsetattr(STDIN_FILENO, TCSANOW, &by_key) == 0;
}

bool stap_input_next(struct stap_input *input, size_t most)
{
    if (!input->has_begun)
        begin(input);
    if (input->is_over || poll(&(struct pollfd){.fd = STDIN_FILENO, .events = POLLIN}, 1, 0) != 1)
        return false;
    if (input->byte[0] == '\n')
        input->line.length = 0;
    ssize_t count = read(STDIN_FILENO, input->byte, 1);
    input->is_over = !count || (count < 0 && errno != EINTR && errno != EAGAIN);
    if (count == 1 && input->line.length < most)
        out_char(&input->line, input->byte[0]);
    return count == 1;
}

void stap_input_deinit(struct stap_input *input)
{
    if (input->has_terminal)
        tcsetattr(STDIN_FILENO, TCSANOW, &input->terminal);
    out_deinit(&input->line);
}
