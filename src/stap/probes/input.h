/* The standard input, for the probes input.char and input.line. A timer asks for what has come. */
#pragma once

#include "base/out.h"

#include <termios.h>

/* A zeroed one has read nothing. */
struct stap_input {
    char byte[2];    /* the latest, as a string */
    struct out line; /* up to and with it */
    bool has_begun, is_over, has_terminal;
    struct termios terminal; /* as it was */
};

/* Takes one byte if that needs no wait. The first call makes a terminal give each key at once. A
 * line keeps its first `most` bytes. */
bool stap_input_next(struct stap_input *input, size_t most);
void stap_input_deinit(struct stap_input *input);
