/* libdw would inflate every section with zlib, for each handle, and it does not relocate. So each
 * debug section of the libelf handle is pointed at the bytes that elf_file_contents() made. */
#include "binary/libdw_handle.h"

#include "base/text.h"

#include <errno.h>
#include <gelf.h>
#include <sys/mman.h>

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
    if (!gelf_update_shdr(handle, &header))
        return false;
    Elf_Data *views[] = {elf_getdata(handle, NULL), elf_rawdata(handle, NULL)};
    for (size_t i = 0; i < COUNT_OF(views); i++) {
        if (!views[i])
            return false;
        views[i]->d_buf = (void *)contents.at;
        views[i]->d_size = cursor_left(&contents);
    }
    return true;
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
