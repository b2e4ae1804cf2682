/* One instruction that is to be probed, and what is known about it. */
#pragma once

#include "probe/image.h"

enum site_kind {
    SITE_PLAIN,
    SITE_RETURN,        /* a return instruction */
    SITE_TAIL_CALL,     /* a jump that ends the function */
    SITE_KERNEL_RETURN, /* the entry, where the kernel replaces the return address */
};

/* Why an optimiser may have changed a function's calls, though nothing shows that it did. */
enum count_caveat {
    CAVEAT_NONE,
    CAVEAT_HIDDEN, /* it may have inlined copies that left no trace */
    CAVEAT_IDLE,   /* a call may have no effect */
    CAVEAT_INLINED,
};

struct probe_site {
    uint64_t address;
    enum site_kind kind;
    const char *function;              /* what the event is named after */
    const struct symbol_entry *symbol; /* that holds the address; may be NULL */
    uint64_t frame_entry;              /* of the function whose code this is */

    /* For --latency. */
    bool follows_jumps; /* an entry, some of whose exits are in the functions that it jumps to */
    unsigned exit;      /* an exit's enum exit_kind */

    /* A zeroed entry means that there is no debug information for it. */
    Dwarf_Die frame;   /* the function whose code this is */
    Dwarf_Die scope;   /* the function, maybe inlined, whose variables are seen */
    bool inlined;      /* `scope` is not `frame` */
    bool begins_scope; /* a call of `scope` starts here */
    bool fragment;     /* it is entered only from another part of the same function */
    bool by_address;   /* the user chose the instruction, so `frame`'s variables are seen too */

    /* For an entry; see probe/entries/entries.h. */
    uint64_t detour;      /* what runs once for each call, if `address` does not; else 0 */
    bool detour_precedes; /* it runs just before `address` */
    const char *doubt;    /* why its hits may not be the function's calls, or NULL */
    enum count_caveat caveat;
};
typedef VEC(struct probe_site) site_vec;

static inline Dwarf_Die *site_frame(struct probe_site *site)
{
    return site->frame.addr ? &site->frame : NULL;
}

/* Sorts by address, and keeps the first of the sites that share an address and a function. */
void sites_deduplicate(site_vec *sites);
/* A site at any address, with the innermost function there as its scope. */
struct probe_site site_at(struct probe_image *image, uint64_t address);
/* An address in or near the site's function, as a probe would name it: "handle+12" or "0x1a40". */
const char *site_address_text(struct probe_image *image, const struct probe_site *site,
                              uint64_t address);
