/* libdw opens the file that a skeleton names. So the unit's parts of the package are written to a
 * file in memory, and for one call libdw is shown strings in which that is the name. */
#include "probe/dwarf/package.h"

#include "binary/dwarf/dwarf_split.h"
#include "probe/dwarf/dies.h"

#include <gelf.h>
#include <stdio.h>
#include <sys/mman.h>

enum {
    NAME_ROOM = 32,
    MOST_SECTIONS = 16
};

struct split_package {
    struct elf_file *file; /* NULL if there is none */
    struct map offered;    /* the units' ids */
    char *strings;         /* a copy of the program's, with room for a name at its end */
};

void package_close(struct split_package *package)
{
    if (package) {
        elf_file_close(package->file);
        map_deinit(&package->offered);
        free(package->strings);
    }
    free(package);
}

static struct split_package *package_of(struct probe_image *image)
{
    if (!image->package) {
        struct file_search search = {.symfs = image->options->symfs};
        image->package = NEW(struct split_package);
        image->package->file = package_open(&search, &image->build_id, image->path);
        if (!image->package->file && image->debug != image->elf)
            image->package->file = package_open(&search, &image->build_id, image->debug->path);
    }
    return image->package;
}

struct dwo_writer {
    struct out file, names;
    Elf64_Shdr sections[MOST_SECTIONS];
    uint16_t count;
};

static void add_section(struct dwo_writer *writer, const char *name, const void *data, size_t size)
{
    writer->sections[writer->count++] = (Elf64_Shdr){.sh_name = (uint32_t)writer->names.length,
                                                     .sh_type = SHT_PROGBITS,
                                                     .sh_offset = writer->file.length,
                                                     .sh_size = size};
    out_bytes(&writer->names, name, strlen(name) + 1);
    out_bytes(&writer->file, data, size);
}

/* Returns a descriptor, or -1. All units share the strings, so those are left to be pointed at. */
static int write_dwo(const struct elf_file *package, const package_part_vec *parts)
{
    struct dwo_writer writer = {0};
    Elf64_Ehdr header;
    memcpy(&header, package->data, sizeof header);
    add_section(&writer, "", &header, sizeof header);
    writer.sections[0] = (Elf64_Shdr){0};
    add_section(&writer, ".debug_str.dwo", "", 1);
    VEC_FOREACH (part, parts)
        if (cursor_left(&part->bytes) && writer.count < MOST_SECTIONS - 1)
            add_section(&writer, part->section, part->bytes.at, cursor_left(&part->bytes));
    header.e_shstrndx = writer.count;
    writer.sections[writer.count++] = (Elf64_Shdr){
        .sh_type = SHT_STRTAB, .sh_offset = writer.file.length, .sh_size = writer.names.length};
    out_bytes(&writer.file, writer.names.data, writer.names.length);
    out_repeat(&writer.file, 0, (ptrdiff_t)(-writer.file.length % sizeof(uint64_t)));
    header.e_phnum = 0;
    header.e_shnum = writer.count;
    header.e_shoff = writer.file.length;
    out_bytes(&writer.file, writer.sections, writer.count * sizeof *writer.sections);
    memcpy(writer.file.data, &header, sizeof header);

    int fd = memfd_create("dwo", MFD_CLOEXEC);
    if (fd >= 0 && write_all(fd, writer.file.data, writer.file.length))
        close_at(&fd);
    out_deinit(&writer.file);
    out_deinit(&writer.names);
    return fd;
}

static Dwarf_Die open_as_split_unit(struct probe_image *image, Dwarf_Die *skeleton, int fd)
{
    Elf_Data *strings = libdw_handle_section(image->libdw, image->debug, ".debug_str");
    Dwarf_Die split = {0};
    uintptr_t at = strings ? (uintptr_t)die_dwo_name(skeleton) - (uintptr_t)strings->d_buf : 0;
    if (!strings || at >= strings->d_size)
        return split;
    struct split_package *package = image->package;
    if (!package->strings)
        package->strings =
            memcpy(xcalloc(strings->d_size + NAME_ROOM, 1), strings->d_buf, strings->d_size);
    void *own = strings->d_buf;
    snprintf(package->strings + at, NAME_ROOM, "/proc/self/fd/%d", fd);
    strings->d_buf = package->strings;
    dwarf_cu_info(skeleton->cu, NULL, NULL, NULL, &split, NULL, NULL, NULL);
    strings->d_buf = own;
    return split;
}

void package_offer_unit(struct probe_image *image, Dwarf_Die *skeleton)
{
    struct split_package *package = image->path ? package_of(image) : NULL;
    Dwarf_Half version;
    uint64_t id;
    if (!package || !package->file || !package->file->is_64 || package->file->swap ||
        dwarf_cu_info(skeleton->cu, &version, NULL, NULL, NULL, &id, NULL, NULL) ||
        (*map_at(&package->offered, id))++)
        return;
    AUTO_VEC package_part_vec parts = {0};
    package_parts(package->file, id, version, &parts);
    AUTO_CLOSE int fd = parts.count ? write_dwo(package->file, &parts) : -1;
    Dwarf_Die split = fd < 0 ? (Dwarf_Die){0} : open_as_split_unit(image, skeleton, fd);
    Elf *elf = split.addr ? dwarf_getelf(dwarf_cu_getdwarf(split.cu)) : NULL;
    Elf_Data *placeholder = elf ? elf_getdata(elf_getscn(elf, 1), NULL) : NULL;
    /* A newer libdw has opened the package itself. */
    if (placeholder && placeholder->d_size == 1) {
        struct cursor strings = elf_file_read(package->file, ".debug_str.dwo");
        placeholder->d_buf = (void *)strings.at;
        placeholder->d_size = cursor_left(&strings);
    }
}
