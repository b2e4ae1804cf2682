/* The channel of --control: commands in, acknowledgements out, as perf speaks them. */
#pragma once

#include "base/memory.h"

enum {
    CONTROL_LINE_SIZE = 4096
};

struct control_channel {
    int fd, ack_fd; /* negative if there is none */
    bool owns_fds;
    size_t length;
    char pending[CONTROL_LINE_SIZE];
};

/* "fifo:CTL[,ACK]" or "fd:CTL[,ACK]". NULL gives a channel that stays silent. */
MUST_USE struct error *control_channel_init(struct control_channel *control, const char *channel);
void control_channel_deinit(struct control_channel *control);

/* Reads what has arrived. Call it when `fd` is readable. */
void control_channel_receive(struct control_channel *control);
/* Moves the next whole command to `command`, trimmed. False if there is none. */
bool control_channel_next(struct control_channel *control, char command[CONTROL_LINE_SIZE]);
void control_channel_acknowledge(const struct control_channel *control);
