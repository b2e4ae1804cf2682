/* Where a value is at a site, in terms that the kernel can fetch: a register or a number, and a
 * chain of loads with offsets. */
#pragma once

#include "probe/sites/site.h"

/* The value of `fetch`, plus `offset`. */
struct fetch_operand {
    const char *fetch; /* in tracefs syntax: "%di", "+8(%di)"; NULL counts as 0 */
    uint64_t offset;
    bool in_image; /* there is no fetch, and `offset` is an address that moves with the image */
    uint8_t shift, width; /* only `width` bits from `shift` on are known; 0 and 0 for all */
    bool is_symbol;       /* `fetch` is the name of a kernel symbol, and stands for its address */
};

enum storage_kind {
    PLACE_NONE,
    PLACE_VALUE,  /* the operand is the value */
    PLACE_MEMORY, /* the operand is its address */
    PLACE_BYTES,  /* a constant */
    PLACE_POINTS, /* a pointer that is gone, to `pointee` plus the operand's offset */
};

struct value_storage {
    enum storage_kind kind;
    struct fetch_operand operand;
    const char *why_not; /* PLACE_NONE: completes "NAME is ..." */
    bool user_memory;
    const uint8_t *bytes;
    size_t size;
    Dwarf_Die pointee;
};

struct location_piece {
    uint64_t first_bit, bits; /* of the object; the last piece may have UINT64_MAX bits */
    uint64_t shift;           /* where in its place it starts */
    struct value_storage place;
};

struct value_location {
    struct location_piece *pieces;
    size_t count;
};

#define WHY_OPTIMISED_OUT "optimized out"
#define WHY_COMPUTED "optimized out: the compiler computes it in a way that the kernel cannot"
#define WHY_NOT_IN_MEMORY "optimized out: it is not in memory"
#define WHY_PER_THREAD "a per-thread or per-CPU variable, which a probe cannot fetch"
#define WHY_NOT_STORED "not stored yet"
#define WHY_FLOAT "in a floating-point or vector register, which the kernel cannot fetch"

struct value_location location_whole(struct probe_image *image, struct value_storage place);
/* Of a variable or a parameter. `before_prologue` says that the frame has not been set up. */
struct value_location location_of_die(struct probe_image *image, struct probe_site *site,
                                      Dwarf_Die *die, bool before_prologue);
/* Whether its entry gives one location for its whole life, and that in the stack frame. */
bool die_lives_in_frame(Dwarf_Die *die);

/* The fetch that loads from an address, or NULL with the reason. */
const char *operand_load(struct probe_image *image, const struct probe_site *site,
                         struct fetch_operand address, bool user_memory, const char **why_not);

/* "%di", by DWARF's number. NULL for a register that the kernel cannot fetch. */
const char *register_fetch(enum arch arch, uint64_t number);

/* The stack pointer before the call, as a register plus an offset. */
struct frame_address {
    uint64_t register_number;
    int64_t offset;
};

struct frame_address frame_address_on_entry(enum arch arch);
MUST_USE bool frame_address_at(struct probe_image *image, uint64_t address,
                               struct frame_address *cfa);
bool frame_address_is_initial(enum arch arch, const struct frame_address *cfa);
