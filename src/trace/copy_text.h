/* Spells out the paths, argument lists and socket addresses that the eBPF program copied. */
#pragma once

#include "base/out.h"
#include "capture/bpf/syscall_strings_abi.h"

/* Replaces what `spelled` holds with a copy in FORM_TEXT. False if there is nothing to show. */
bool copied_string_to_text(const struct copied_string *copy, size_t size, struct out *spelled);
