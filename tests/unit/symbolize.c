/* For tests/cli: what sonde makes of each hexadecimal address on standard input, in an ELF file.
 * A line of output holds, between tabs, the function's name, start and end, and then NAME, FILE and
 * LINE for each frame. */
#include "base/out.h"
#include "binary/binary.h"
#include "binary/elf/elf_file.h"

#include <stdio.h>
#include <unistd.h>

static void describe(struct out *out, struct binary *binary, uint64_t address, uint64_t offset)
{
    const struct symbol *symbol = binary_symbol(binary, offset);
    AUTO_FREE char *name = binary_demangle(binary, symbol ? symbol->raw_name : "");
    out_text(out, name);
    out_printf(out, "\t%lx\t%lx", symbol ? symbol->start - offset + address : 0,
               symbol ? symbol->end - offset + address : 0);
    struct source_frame frames[256];
    size_t count = binary_source_frames(binary, offset, frames, COUNT_OF(frames));
    for (size_t i = 0; i < count; i++) {
        out_char(out, '\t');
        out_text(out, frames[i].raw_name ? frames[i].raw_name : "");
        out_char(out, '\t');
        out_text(out, frames[i].file ? frames[i].file : "");
        out_printf(out, "\t%u", frames[i].line);
    }
}

int main(int argc, char **argv)
{
    AUTO_PTR(elf_file_close) struct elf_file *file = NULL;
    AUTO_PTR(error_free)
    struct error *error = argc == 2 ? elf_file_open(argv[1], &file) : error_new("give one file");
    if (error) {
        notice("%s", error->message);
        return 1;
    }
    AUTO_PTR(catalog_destroy)
    struct catalog *catalog = catalog_create(&(struct catalog_options){0});
    bool is_module = file->type == ET_REL;
    struct binary *binary =
        catalog_get(catalog, &(struct binary_key){is_module ? BINARY_MODULE : BINARY_FILE, argv[1],
                                                  file->build_id});
    AUTO(out_deinit) struct out out = out_to_fd(STDOUT_FILENO);
    for (char line[64]; fgets(line, sizeof line, stdin); out_char(&out, '\n')) {
        uint64_t address = strtoull(line, NULL, 16), offset = address;
        if (is_module || elf_file_address_to_offset(file, address, &offset))
            describe(&out, binary, address, offset);
    }
    error = out_finish(&out);
    return error != NULL;
}
