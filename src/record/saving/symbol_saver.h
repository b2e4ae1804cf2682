/* Makes names outlive the program. While recording, it opens each binary as it is mapped and copies
 * it to the cache on a thread of its own. At the end it writes the names section. */
#pragma once

#include "base/out.h"
#include "binary/cache/names_section.h"
#include "perfdata/sideband.h"
#include "profile/health.h"

/* Without `copies` nothing is put in the cache. `kernel` says that kernel code may be sampled. */
ALLOCATOR struct symbol_saver *symbol_saver_create(bool copies, bool kernel);
/* Waits for the copies, then trims the cache, as it does from time to time before. */
void symbol_saver_destroy(struct symbol_saver *saver);
DEFINE_AUTO(struct symbol_saver, symbol_saver_destroy)

/* Takes every MMAP2, FORK and EXIT record, the synthesized ones too, as soon as it leaves the ring:
 * the process may not live much longer. A repeat costs one hash lookup, and
 * a new file an open(). */
void symbol_saver_observe(struct symbol_saver *saver, const struct sideband *record);

/* Reads the recording at `path`, whose records are all written though it need not be finished, and
 * appends the contents of its names section to `section`. The functions in `known` are not looked
 * up again. Another thread may observe meanwhile. */
MUST_USE struct error *symbol_saver_write_names(struct symbol_saver *saver, const char *path,
                                                const struct names_section *known,
                                                struct out *section);

/* The live threads and their mappings, as history_write_present() gives them. */
struct saver_present {
    const struct recording *live;
    struct out records;
    uint64_t time;
};

/* Lets go of the files and processes that had gone by then. Not while names are being written. */
void symbol_saver_forget(struct symbol_saver *saver, const struct saver_present *present);

/* Adds the unnamed code of the last recording, which lasts until the saver forgets, and its
 * stacks without callers or without a runtime's functions. */
void symbol_saver_add_unnamed(const struct symbol_saver *saver, bool was_unwound,
                              struct profile_health *health);
