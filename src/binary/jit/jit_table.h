/* The functions that a runtime generated, from its perf map or its jitdump. Once finished, a table
 * may be used by any number of threads.
 *
 * A function's offsets are its addresses, unless other code was at some of them at another time.
 * Then it is contested, and gets offsets of its own above JIT_CONTESTED. */
#pragma once

#include "base/address_ranges.h"
#include "base/arena.h"
#include "base/cursor.h"
#include "base/map.h"
#include "base/out.h"
#include "base/sort.h"
#include "binary/elf/symbol.h"
#include "binary/jit/overlap_index.h"

#define JIT_CONTESTED (UINT64_C(1) << 62)

struct jit_function {
    uint64_t address, size;
    uint64_t time; /* of its loading; 0 if not known, and then the later line wins */
    const char *name;
    const uint8_t *code, *lines; /* in the jitdump, or NULL */
    const char *script;          /* the source file of a function of V8's, or NULL */
    uint32_t lines_size;
    uint32_t order;
    uint64_t first_address; /* before any move; its lines refer to this */
    uint64_t offset;
};

/* A zeroed table is empty. */
struct jit_table {
    VEC(struct jit_function) functions;
    address_range_vec alone, contested; /* disjoint; owners are functions */
    VEC(struct keyed) overlapping;      /* the others' times and positions, by time */
    struct overlap_index overlaps;      /* of those */
    uint64_t next_offset; /* above JIT_CONTESTED; set it to follow on from another table */
    struct map listed_at; /* the position, plus one, of the last timed line for an address */
    bool swap;
    uint64_t began; /* when the jitdump was opened, on its own clock; 0 if that is not a time */
    struct arena arena;
};

void jit_table_deinit(struct jit_table *table);

struct jit_load {
    const struct jit_table *table;
    size_t position; /* among its functions */
};

/* What a jitdump's records leave for later ones, which may be read into another table. It refers to
 * the earlier tables and their bytes. A zeroed one is ready. */
struct jit_history {
    struct map lines_by_address, load_by_index; /* a position plus one */
    VEC(struct cursor) lines;
    VEC(struct jit_load) loads;
};

void jit_history_deinit(struct jit_history *history);

/* These add the whole lines or records from `from` on, and return where they stopped. Whatever is
 * malformed is skipped. A jitdump's bytes must outlive the table. */
size_t jit_table_read_map(struct jit_table *table, const char *text, size_t size, size_t from,
                          uint64_t time);
size_t jit_table_read_dump(struct jit_table *table, struct jit_history *history,
                           const uint8_t *data, size_t size, size_t from);
void jit_table_add(struct jit_table *table, struct jit_function function);
void jit_table_finish(struct jit_table *table);
/* Writes a perf map's lines in their order, without those that later ones cover entirely. */
void jit_map_compact(const char *text, size_t size, struct out *compacted);

/* What was at `address` at `time` or, if nothing was yet, what came first. */
const struct jit_function *jit_table_at_time(const struct jit_table *table, uint64_t address,
                                             uint64_t time);
const struct jit_function *jit_table_at_offset(const struct jit_table *table, uint64_t offset);
/* Whether a function of another name was the first to be listed at `address`. */
bool jit_table_has_rival(const struct jit_table *table, const struct jit_function *function,
                         uint64_t address);
MUST_USE bool jit_table_line(const struct jit_table *table, const struct jit_function *function,
                             uint64_t offset, struct source_frame *frame);
