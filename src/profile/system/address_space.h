/* One address space through time. */
#pragma once

#include "base/arena.h"
#include "base/vec.h"
#include "binary/binary.h"
#include "profile/system/moment.h"

struct mapping {
    uint64_t start, end;
    uint64_t bias; /* an address less this is the binary's offset */
    /* 0 if it is private. Else an address plus this names the same byte in every process. */
    uint64_t shared_bias;
    struct binary *binary;
    uint32_t binary_id;
    enum binary_kind kind;
    bool is_code; /* of a file */
    struct record_moment since;
};

struct space_contents {
    const struct range_tree *ranges; /* their values are mappings */
    bool has_vdso, has_high_memory;  /* the second is above 4 GB */
};

struct space_change {
    struct record_moment since;
    struct space_contents contents;
};

/* A zeroed space is empty. */
struct address_space {
    struct space_contents inherited;
    VEC(struct space_change) changes;
};

/* Speeds up lookups near the last. It starts zeroed, and must not outlive the spaces' arena. */
struct space_hint {
    size_t version;
    const struct range_tree *ranges, *range;
};

void space_deinit(struct address_space *space);

/* Covers whatever was there, from `mapping->since` on. The arena must outlive the space. */
void space_map(struct address_space *space, const struct mapping *mapping, struct arena *arena);
/* Gives an empty space what `from` held at `moment`. */
void space_copy(struct address_space *space, const struct address_space *from,
                struct record_moment moment);

/* NULL if nothing was mapped there. */
const struct mapping *space_find(const struct address_space *space, uint64_t address,
                                 struct record_moment moment, struct space_hint *hint);
/* Only a 32-bit program has its vDSO, and all else, below 4 GB. */
bool space_is_32_bit(const struct address_space *space, struct record_moment moment);
/* Equal versions of one space have equal mappings. */
size_t space_version(const struct address_space *space, struct record_moment moment);
/* The binary whose variables may lie at an address, and the address in its file; or NULL. */
struct binary *space_file_address(const struct address_space *space, uint64_t address,
                                  struct record_moment moment, uint64_t *file_address);

/* Steps through what is mapped, by address, to NULL. `*next` starts at 0. */
const struct mapping *space_next(const struct address_space *space, struct record_moment moment,
                                 uint64_t *next);
