#include "capture/control_channel.h"

#include "base/file.h"
#include "base/text.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <unistd.h>

static struct error *open_fifo(const char *path, int *fd)
{
    /* Both ways, so that opening never blocks and writers may come and go. */
    struct stat status;
    *fd = open(path, O_RDWR | O_NONBLOCK | O_CLOEXEC);
    if (*fd < 0 || fstat(*fd, &status) < 0)
        return error_hint(error_errno(errno, "cannot open '%s'", path), "make it with mkfifo");
    return S_ISFIFO(status.st_mode) ? NULL
                                    : error_new("'%s' is not a fifo; make one with mkfifo", path);
}

static struct error *take_descriptor(const char *text, int *fd)
{
    uint64_t number;
    if (!parse_u64(text, &number) || number > INT_MAX)
        return error_usage("'%s' is not a descriptor number", text);
    if (fcntl((int)number, F_GETFD) < 0)
        return error_new("descriptor %d is not open", (int)number);
    *fd = (int)number;
    return NULL;
}

struct error *control_channel_init(struct control_channel *control, const char *channel)
{
    *control = (struct control_channel){.fd = -1, .ack_fd = -1};
    if (!channel)
        return NULL;
    const char *fifos = text_after(channel, "fifo:"), *fds = text_after(channel, "fd:");
    if (!fifos && !fds)
        return error_usage("--control: expected fifo:CTL[,ACK] or fd:CTL[,ACK], not '%s'", channel);
    control->owns_fds = fifos != NULL;
    AUTO_FREE char *copy = xstrdup(fifos ? fifos : fds);
    char *ack = copy;
    const char *commands = strsep(&ack, ",");
    struct error *(*connect)(const char *, int *) = fifos ? open_fifo : take_descriptor;
    struct error *error = connect(commands, &control->fd);
    if (!error && ack && *ack)
        error = connect(ack, &control->ack_fd);
    return error_context(error, "--control");
}

void control_channel_deinit(struct control_channel *control)
{
    if (control->owns_fds) {
        close_at(&control->fd);
        close_at(&control->ack_fd);
    }
}

void control_channel_receive(struct control_channel *control)
{
    /* No command is as long as the buffer, so a full one holds none. */
    if (control->length >= sizeof control->pending - 1)
        control->length = 0;
    char *space = control->pending + control->length;
    ssize_t size = read(control->fd, space, sizeof control->pending - 1 - control->length);
    if (size == 0 || (size < 0 && errno != EAGAIN && errno != EINTR)) {
        control->fd = -1;
        size = 0;
    }
    control->length += (size_t)MAX(size, 0);
    /* perf takes a command that ends where the input pauses, too. */
    if (control->length && control->length < sizeof control->pending - 1)
        control->pending[control->length++] = '\n';
}

bool control_channel_next(struct control_channel *control, char command[CONTROL_LINE_SIZE])
{
    for (size_t size = 0; size < control->length; size++) {
        if (control->pending[size] != '\n' && control->pending[size] != '\0')
            continue;
        control->pending[size] = '\0';
        const char *text = text_trim(control->pending);
        memcpy(command, text, strlen(text) + 1);
        control->length -= size + 1;
        memmove(control->pending, control->pending + size + 1, control->length);
        return *command || control_channel_next(control, command);
    }
    return false;
}

void control_channel_acknowledge(const struct control_channel *control)
{
    /* perf sends the string's zero byte as well, and its clients read five bytes. */
    static const char ACK[] = "ack\n";
    int code = control->ack_fd < 0 ? 0 : write_all(control->ack_fd, ACK, sizeof ACK);
    if (code && code != EAGAIN)
        notice("cannot acknowledge a control command: %s", strerror(code));
}
