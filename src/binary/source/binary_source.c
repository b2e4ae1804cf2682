/* A source file of an interpreted language stands where a library would, and a runtime's stubs and
 * labels are one more. Such a binary is only a name: its functions are the catalog's table's. */
#include "base/text.h"
#include "binary/internal.h"

struct binary *catalog_source_binary(struct catalog *catalog, const struct binary_origin *origin,
                                     uint64_t address)
{
    const struct known_function *function = function_table_find(catalog->functions, address);
    if (!function)
        return NULL;
    AUTO_FREE char *stubs = function->file ? NULL : xasprintf("[%s]", function->runtime);
    return catalog_get(catalog, &(struct binary_key){.kind = stubs ? BINARY_STUBS : BINARY_SOURCE,
                                                     .path = stubs ? stubs : function->file,
                                                     .origin = origin});
}

const struct known_function *binary_source_function(struct binary *binary, uint64_t offset)
{
    return binary_traits(binary)->is_made_up
               ? function_table_find(binary->catalog->functions, offset)
               : NULL;
}

/* Every package has a file of this name, so it goes with its folder's. */
static void source_init(struct binary *binary)
{
    const char *start = binary->name;
    if (start == binary->path || !text_after(start, "__"))
        return;
    for (start--; start > binary->path && start[-1] != '/';)
        start--;
    binary->name = start;
}

static bool no_address(struct binary *binary, uint64_t offset, uint64_t *address)
{
    return false;
}

static size_t source_frames(struct binary *binary, uint64_t offset, struct source_frame *frames,
                            size_t capacity)
{
    unsigned line = source_address_line(offset);
    const struct known_function *function = line ? NULL : binary_source_function(binary, offset);
    *frames =
        (struct source_frame){.file = binary->path, .line = function ? function->first_line : line};
    return binary_traits(binary)->is_source;
}

static struct cursor no_code(struct binary *binary, uint64_t offset, size_t size)
{
    return cursor_over(NULL, 0, binary->path, 0);
}

static struct unnamed_cause source_cause(struct binary *binary)
{
    return (struct unnamed_cause){"the recording lacks the function's name", "record again"};
}

static const char *no_files(struct binary *binary, struct file_export *visit)
{
    return NULL;
}

#define MADE_UP_OPS                                                                                \
    .lacks_code = "a function of an interpreted language has no instructions to show",             \
    .address = no_address, .source_frames = source_frames, .code = no_code,                        \
    .unnamed_cause = source_cause, .visit_files = no_files

const struct binary_ops source_ops = {
    MADE_UP_OPS,
    .traits = {.is_made_up = true, .is_source = true},
    .init = source_init,
};

const struct binary_ops stubs_ops = {
    MADE_UP_OPS,
    .traits = {.is_made_up = true},
};
