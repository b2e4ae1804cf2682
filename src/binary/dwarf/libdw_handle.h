/* libdw's view of an ELF file. The handles of one file share its decompressed and relocated
 * sections, so another is cheap. libdw is not thread-safe: each thread opens its own.
 *
 * The dwz file is attached. libdw finds .dwo files itself: see dwarf_cu_info(). */
#pragma once

#include "binary/elf/elf_file.h"

#include <elfutils/libdw.h>

struct libdw_handle {
    Dwarf *dwarf;
    Elf *elf;
    int fd;
    struct libdw_handle *dwz;
};

/* `dwz` comes from search_dwz_file() and may be NULL. Both files must outlive the handle. */
MUST_USE struct error *libdw_handle_open(const struct elf_file *debug, const struct elf_file *dwz,
                                         struct libdw_handle **handle);
void libdw_handle_close(struct libdw_handle *handle);
DEFINE_AUTO(struct libdw_handle, libdw_handle_close)

/* Where libdw reads a section of the handle's file from, or NULL. It may be pointed elsewhere. */
Elf_Data *libdw_handle_section(const struct libdw_handle *handle, const struct elf_file *debug,
                               const char *name);

/* libdw's view of the .eh_frame of a file in our byte order. */
struct libdw_frames {
    Dwarf_CFI *cfi; /* NULL if there is none */
    Elf *elf;
    void *image;
};

void libdw_frames_init(struct libdw_frames *frames, const struct elf_file *file);
void libdw_frames_deinit(struct libdw_frames *frames);
