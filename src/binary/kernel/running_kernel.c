#include "binary/kernel/running_kernel.h"

#include "base/file.h"
#include "base/text.h"

#include <stdio.h>

static struct build_id build_id_in_file(const char *path)
{
    AUTO_FREE char *notes = NULL;
    size_t size = 0;
    AUTO_PTR(error_free) struct error *error = file_read(path, &notes, &size);
    return error ? (struct build_id){0} : build_id_in_notes(cursor_over(notes, size, path, 0));
}

struct build_id kernel_build_id(void)
{
    return build_id_in_file("/sys/kernel/notes");
}

struct build_id kernel_module_build_id(const char *module)
{
    AUTO_FREE char *path = xasprintf("/sys/module/%s/notes/.note.gnu.build-id", module);
    return build_id_in_file(path);
}

char *kernel_module_name(const char *path)
{
    const char *base = path_basename(path);
    base += *base == '[';
    char *name = xstrndup(base, strcspn(base, ".]"));
    for (char *dash = name; (dash = strchr(dash, '-'));)
        *dash = '_';
    return name;
}

static uint64_t eight_hex_digits(const char *text)
{
    const uint64_t ones = UINT64_MAX / 255;
    uint64_t word;
    memcpy(&word, text, sizeof word);
    word = be64toh(word);
    word = (word & 15 * ones) + 9 * (word >> 6 & ones);
    word = (word | word >> 4) & 0x00ff00ff00ff00ff;
    word = (word | word >> 8) & 0x0000ffff0000ffff;
    return (word | word >> 16) & UINT32_MAX;
}

static bool parse_line(char *at, char *end, struct kallsyms_entry *entry)
{
    const char *start = at;
    uint64_t address = 0;
    if (end - at > 16 && memchr(at, ' ', 17) == at + 16) {
        address = eight_hex_digits(at) << 32 | eight_hex_digits(at + 8);
        at += 16;
    }
    for (; *at > ' '; at++) /* 0-9, a-f and A-F, without a branch */
        address = address << 4 | (uint64_t)((*at & 15) + 9 * (*at >> 6 & 1));
    if (at == start || at - start > 16 || end - at < 4 || at[0] != ' ' || at[2] != ' ')
        return false;
    *entry = (struct kallsyms_entry){.address = address, .type = at[1], .name = at + 3};
    char *bracket = end[-1] == ']' ? strchr(at + 4, '[') : NULL;
    if (bracket) {
        end[-1] = bracket[-1] = 0;
        entry->module = bracket + 1;
    }
    return true;
}

bool kallsyms_next(char **text, struct kallsyms_entry *entry)
{
    while (**text) {
        char *line = *text, *end = strchrnul(line, '\n');
        *text = end + (*end != 0);
        while (end > line && (end[-1] == '\r' || end[-1] == ' '))
            end--;
        *end = 0;
        if (parse_line(line, end, entry))
            return true;
    }
    return false;
}

DEFINE_AUTO(FILE, fclose)

uint64_t kernel_symbol_address(const char *name)
{
    AUTO_PTR(fclose) FILE *file = fopen("/proc/kallsyms", "re");
    AUTO_FREE char *line = NULL;
    for (size_t capacity = 0; file && getline(&line, &capacity, file) > 0;) {
        char *at = line;
        struct kallsyms_entry entry;
        if (kallsyms_next(&at, &entry) && !entry.module && text_equals(entry.name, name))
            return entry.address;
    }
    return 0;
}
