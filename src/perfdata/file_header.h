/* The start of a recording, and in a file the sections that it points to. */
#pragma once

#include "perfdata/header_parser.h"
#include "perfdata/stream.h"

struct file_layout {
    bool pipe; /* the format, wherever it is stored */
    bool swapped;
    struct file_header header; /* in our byte order */
    uint64_t file_size;
    bool features_cut;
};

/* Checks the first PIPE_HEADER_SIZE bytes, or as many as there are. Sets `pipe` and `input->swap`.
 */
MUST_USE struct error *file_header_identify(const void *start, size_t size,
                                            struct stream_input *input, struct file_layout *layout);

/* Reads a file's header, events and features, and sets the place of the records in `input`.
 * `layout->file_size` must be set. */
MUST_USE struct error *file_header_read(struct stream_input *input, struct file_layout *layout,
                                        struct header_parser *header_parser);
