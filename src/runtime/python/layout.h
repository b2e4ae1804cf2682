/* Where each version of CPython keeps what we read. x86-64 and arm64 agree on all of it. */
#pragma once

#include "base/cursor.h"
#include "capture/bpf/python_copy_abi.h"

/* `runtime` is _PyRuntime as the file has it. From 3.13 it begins with _Py_DebugOffsets. */

/* The PY_VERSION_HEX that those state, or 0 if it has none. */
uint32_t python_debug_offsets_version(struct cursor runtime);
/* False for a version 3.`minor` that we do not know, and for offsets that cannot be. */
MUST_USE bool python_layout_find(unsigned minor, struct cursor runtime,
                                 struct python_layout *layout);
