/* Scripts, as far as their syntax. What -p1 prints of one must parse, and print the same again. */
#include "fuzz.h"
#include "stap/check/library.h"

static struct error *reprint(const char *text, size_t size, struct out *printed)
{
    AUTO(arena_deinit) struct arena arena = {0};
    AUTO(stap_library_deinit) struct stap_library library;
    stap_library_init(&library, &arena);
    VEC_PUSH(&library.syntax.arguments, "-1");
    VEC_PUSH(&library.syntax.arguments, "a . \"b\"");
    const struct stap_file *file;
    TRY(stap_library_add(&library,
                         (struct stap_source){.name = "input", .text = text, .size = size}, &file));
    stap_file_print(printed, file);
    return NULL;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    AUTO(out_deinit) struct out first = {0};
    AUTO(out_deinit) struct out second = {0};
    AUTO_PTR(error_free) struct error *error = reprint((const char *)data, size, &first);
    if (error)
        return 0;
    error = reprint(first.data, first.length, &second);
    /* The brackets that printing adds count towards the limit. */
    BUG_UNLESS(error ? strstr(error->message, "nests more") != NULL
                     : text_equals(out_peek(&first), out_peek(&second)));
    return 0;
}
