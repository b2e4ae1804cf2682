/* libdw would inflate every section with zlib, for each handle, and it does not relocate. So each
 * debug section of the libelf handle is pointed at the bytes that elf_file_contents() made. */
#include "binary/dwarf/libdw_handle.h"

#include "base/text.h"

#include <errno.h>
#include <gelf.h>
#include <sys/mman.h>

static bool point_at(Elf_Scn *section, const void *bytes, size_t size)
{
    Elf_Data *views[] = {elf_getdata(section, NULL), elf_rawdata(section, NULL)};
    for (size_t i = 0; i < COUNT_OF(views); i++) {
        if (!views[i])
            return false;
        views[i]->d_buf = (void *)bytes;
        views[i]->d_size = size;
    }
    return true;
}

static bool substitute(Elf *elf, const struct elf_file *file, const struct elf_section *section)
{
    struct cursor contents = elf_file_contents(file, section);
    if (contents.at == section->data)
        return true;
    Elf_Scn *handle = elf_getscn(elf, (size_t)(section - file->sections.items));
    GElf_Shdr header;
    if (!handle || !gelf_getshdr(handle, &header))
        return false;
    header.sh_flags &= ~(GElf_Xword)SHF_COMPRESSED;
    header.sh_addralign = 1;
    return gelf_update_shdr(handle, &header) &&
           point_at(handle, contents.at, cursor_left(&contents));
}

struct error *libdw_handle_open(const struct elf_file *debug, const struct elf_file *dwz,
                                struct libdw_handle **result)
{
    AUTO_PTR(libdw_handle_close) struct libdw_handle *handle = NEW(struct libdw_handle);
    handle->fd = -1;
    elf_version(EV_CURRENT);
    if (debug->mapped) { /* libdw learns from the descriptor where to look for .dwo files */
        struct stat status;
        TRY(file_open_regular(debug->path, &handle->fd, &status));
        if (status.st_ino != debug->status.st_ino || status.st_size != debug->status.st_size)
            return error_new("%s: the file changed while it was being read", debug->path);
    } else {
        handle->fd = memfd_create("elf", MFD_CLOEXEC);
        int code = handle->fd < 0 ? errno : write_all(handle->fd, debug->data, debug->size);
        if (code)
            return error_errno(code, "cannot hold %s in memory", debug->path);
    }
    handle->elf = elf_begin(handle->fd, ELF_C_READ_MMAP_PRIVATE, NULL);
    if (!handle->elf)
        return error_new("%s: %s", debug->path, elf_errmsg(-1));
    VEC_FOREACH (section, &debug->sections)
        if (section->data && text_after(section->name, ".debug_") &&
            !substitute(handle->elf, debug, section))
            return error_new("%s: %s: %s", debug->path, section->name, elf_errmsg(-1));

    handle->dwarf = dwarf_begin_elf(handle->elf, DWARF_C_READ, NULL);
    if (!handle->dwarf)
        return error_new("%s: %s", debug->path, dwarf_errmsg(-1));
    if (dwz) {
        TRY(libdw_handle_open(dwz, NULL, &handle->dwz));
        dwarf_setalt(handle->dwarf, handle->dwz->dwarf);
    }
    *result = STEAL(handle);
    return NULL;
}

void libdw_handle_close(struct libdw_handle *handle)
{
    if (!handle)
        return;
    dwarf_end(handle->dwarf);
    libdw_handle_close(handle->dwz);
    elf_end(handle->elf);
    close_at(&handle->fd);
    free(handle);
}

Elf_Data *libdw_handle_section(const struct libdw_handle *handle, const struct elf_file *debug,
                               const char *name)
{
    const struct elf_section *section = elf_file_section(debug, name);
    size_t index = section ? (size_t)(section - debug->sections.items) : 0;
    return index ? elf_getdata(elf_getscn(handle->elf, index), NULL) : NULL;
}

/* libdw overlooks an .eh_frame_hdr that comes after .eh_frame, where gold puts it, and then reads
 * every entry into a tree. So it is shown a file of just the two, in the order that it expects. */
static Elf *reorder_frames(struct libdw_frames *frames, const struct elf_file *file,
                           const struct elf_section *const sections[2])
{
    struct eh_frame_image {
        Elf64_Ehdr header;
        Elf64_Shdr sections[4];
        char names[32];
    } *image = frames->image = NEW(struct eh_frame_image);
    *image = (struct eh_frame_image){.names = "\0.eh_frame_hdr\0.eh_frame"};
    memcpy(&image->header, file->data, sizeof image->header);
    image->header.e_phnum = 0;
    image->header.e_shoff = offsetof(struct eh_frame_image, sections);
    image->header.e_shnum = COUNT_OF(image->sections);
    image->header.e_shstrndx = 3;
    image->sections[1] = (Elf64_Shdr){.sh_name = 1,
                                      .sh_type = SHT_PROGBITS,
                                      .sh_flags = 0,
                                      .sh_addr = sections[0]->address,
                                      .sh_offset = 0,
                                      .sh_size = 1};
    image->sections[2] = (Elf64_Shdr){.sh_name = 15,
                                      .sh_type = SHT_PROGBITS,
                                      .sh_flags = 0,
                                      .sh_addr = sections[1]->address,
                                      .sh_offset = 0,
                                      .sh_size = 1};
    image->sections[3] = (Elf64_Shdr){.sh_name = 0,
                                      .sh_type = SHT_STRTAB,
                                      .sh_flags = 0,
                                      .sh_addr = 0,
                                      .sh_offset = offsetof(struct eh_frame_image, names),
                                      .sh_size = sizeof image->names};
    Elf *elf = elf_memory(frames->image, sizeof *image);
    for (size_t i = 0; elf && i < 2; i++)
        point_at(elf_getscn(elf, i + 1), sections[i]->data, sections[i]->size);
    return elf;
}

void libdw_frames_init(struct libdw_frames *frames, const struct elf_file *file)
{
    *frames = (struct libdw_frames){0};
    elf_version(EV_CURRENT);
    const struct elf_section *const sections[] = {elf_file_section(file, ".eh_frame_hdr"),
                                                  elf_file_section(file, ".eh_frame")};
    frames->elf = file->is_64 && sections[0] && sections[1] && sections[0] > sections[1]
                      ? reorder_frames(frames, file, sections)
                      : elf_memory((char *)file->data, file->size);
    frames->cfi = frames->elf ? dwarf_getcfi_elf(frames->elf) : NULL;
}

void libdw_frames_deinit(struct libdw_frames *frames)
{
    if (frames->cfi)
        dwarf_cfi_end(frames->cfi);
    elf_end(frames->elf);
    free(frames->image);
}
