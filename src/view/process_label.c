#include "view/process_label.h"

#include "base/text.h"

#include <ctype.h>

enum {
    MOST_FILES = 8
};

#define FOREACH_WORD(word, program)                                                                \
    for (const char *(word) = (program)->words; (word) < (program)->words + (program)->size;       \
         (word) += strlen(word) + 1)

void process_write_arguments(struct out *out, const struct process_program *program)
{
    if (!program->size) {
        out_string(out, program->comm ? program->comm : "[unknown]");
        return;
    }
    /* One word is also the title that a server gave its worker. */
    if (strlen(program->words) + 1 == program->size) {
        out_string(out, program->words);
    } else {
        FOREACH_WORD(word, program)
        {
            out_repeat(out, ' ', word != program->words);
            out_shell_word(out, word);
        }
    }
    out_string(out, program->is_cut ? ".." : "");
}

/* Not an option, a file of the toolchain, or a temporary one between two of its programs. */
static bool names_own_file(const char *word)
{
    const char *name = path_basename(word), *dot = strrchr(name, '.');
    bool is_temporary = text_after(word, "/tmp/") == name;
    return *word != '-' && dot && dot != name && isalpha((unsigned char)dot[1]) &&
           !strpbrk(word, " =\n") && !is_temporary && !text_after(word, "/usr/") &&
           !text_after(word, "/lib");
}

static size_t list_files(const struct process_program *program, const char *files[MOST_FILES])
{
    size_t count = 0;
    FOREACH_WORD(word, program)
    {
        bool is_new = word != program->words && count < MOST_FILES && names_own_file(word);
        for (size_t i = 0; is_new && i < count; i++)
            is_new = !text_equals(path_basename(files[i]), path_basename(word));
        if (is_new)
            files[count++] = word;
    }
    return count;
}

void process_write_label(struct out *out, const struct process_program *program, size_t width)
{
    struct process_program shorter = *program;
    if (program->size && !strchr(program->words, ' ')) {
        shorter.words = path_basename(program->words);
        shorter.size -= (uint32_t)(shorter.words - program->words);
    }
    AUTO(out_deinit) struct out whole = {0};
    process_write_arguments(&whole, &shorter);
    const char *files[MOST_FILES];
    size_t count =
        program->size && text_width(out_peek(&whole)) > width ? list_files(program, files) : 0;
    if (!count) {
        out_move(out, &whole);
        return;
    }
    out_printf(out, "%s ..", shorter.words);
    for (size_t i = 0; i < count; i++)
        out_printf(out, " %s", *files[i] == '/' ? path_basename(files[i]) : files[i]);
}
