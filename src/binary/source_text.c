#include "binary/source_text.h"

#include "base/file.h"
#include "base/text.h"

#include <errno.h>
#include <unistd.h>

enum {
    MOST_SOURCE_BYTES = 256 << 20
};

struct error *source_text_init(struct source_text *text, const char *path)
{
    *text = (struct source_text){0};
    AUTO_CLOSE int fd = -1;
    struct stat status;
    TRY(file_open_regular(path, &fd, &status));
    if (status.st_size > MOST_SOURCE_BYTES)
        return error_new("%s is over the limit of %d MB for source", path, MOST_SOURCE_BYTES >> 20);
    AUTO_FREE char *data = xcalloc((size_t)status.st_size + 1, 1);
    ssize_t size = status.st_size ? read(fd, data, (size_t)status.st_size) : 0;
    if (size < 0)
        return error_errno(errno, "cannot read %s", path);

    char *at = data + (text_after(data, "\xef\xbb\xbf") ? 3 : 0), *last = data + size;
    *text = (struct source_text){
        .data = STEAL(data), .size = (size_t)size, .modified = status.st_mtime};
    for (char *end; at < last; at = end + 1) {
        end = memchr(at, '\n', (size_t)(last - at));
        end = end ? end : last;
        *end = '\0';
        if (end > at && end[-1] == '\r')
            end[-1] = '\0';
        VEC_PUSH(&text->lines, at);
    }
    return NULL;
}

void source_text_deinit(struct source_text *text)
{
    free(text->data);
    VEC_FREE(&text->lines);
}
