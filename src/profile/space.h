/* One address space through time. */
#pragma once

#include "base/arena.h"
#include "base/vec.h"
#include "binary/binary.h"

/* A time of 0 means that only the order in the stream is known. */
struct moment {
    uint64_t time;
    uint64_t position;
};

static inline bool moment_reached(struct moment change, struct moment now)
{
    return now.time && change.time != now.time ? change.time < now.time
                                               : change.position <= now.position;
}

struct mapping {
    uint64_t start, end;
    uint64_t bias; /* an address less this is the binary's offset */
    struct binary *binary;
    uint32_t binary_id;
    enum binary_kind kind;
    struct moment since;
};

/* A zeroed space is empty. */
struct space {
    VEC(struct space_range) ranges;
    VEC(struct moment) changes;
};

void space_deinit(struct space *space);

/* Covers whatever was there, from `mapping->since` on. The arena must outlive the space. */
void space_map(struct space *space, const struct mapping *mapping, struct arena *arena);
/* Gives an empty space what `from` held at `moment`. */
void space_copy(struct space *space, const struct space *from, struct moment moment);

/* NULL if nothing was mapped there. `hint` is the caller's, to speed up nearby lookups. */
const struct mapping *space_find(const struct space *space, uint64_t address, struct moment moment,
                                 size_t *hint);
/* Equal versions of one space have equal mappings. */
size_t space_version(const struct space *space, struct moment moment);
