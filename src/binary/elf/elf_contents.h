/* What elf_file_contents() keeps of each section. Only elf_file.c needs this. */
#pragma once

#include "binary/elf/elf_file.h"

ALLOCATOR struct elf_contents *elf_contents_create(size_t section_count);
void elf_contents_destroy(struct elf_contents *contents, size_t section_count);
