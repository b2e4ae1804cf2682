/* Chooses the instruction that a uprobe goes on. The kernel ignores or breaks some instructions
 * (arch/uprobe.h), so every probe of a program passes through here. Another instruction is
 * equivalent if it is in the same basic block and the probe's fields can be carried to it. */
#pragma once

#include "probe/sites/site.h"
#include "probe/tracefs/definition.h"

enum placement {
    PLACEMENT_EXACT, /* the user chose the instruction */
    PLACEMENT_SAFE,  /* an equivalent one, if that is needed */
    PLACEMENT_CHEAP, /* also a later one that the kernel emulates, where it would step this one */
};

/* `definition` is written for `site`, and may get another offset and other fetches. It keeps off
 * the sites that its event has among the `earlier`. If there is no safe place, the error names the
 * instruction and has the code ENOEXEC. */
MUST_USE struct error *uprobe_place(struct probe_image *image, struct probe_site *site,
                                    enum placement placement, const definition_vec *earlier,
                                    struct probe_definition *definition);

/* Whether a probe without fields that is asked for at `site` may end up at `address`. */
bool uprobe_may_move_to(struct probe_image *image, struct probe_site *site, uint64_t address);

/* Whether `moved` has overtaken one of the `others` by taking a cheaper instruction, so that their
 * hits would come in the wrong order. uprobe_move_back() mends that. */
bool uprobe_overtakes(const struct probe_definition *moved, const definition_vec *others);
void uprobe_move_back(struct probe_definition *moved);
/* Does so wherever one of the definitions overtakes another. */
void uprobes_keep_order(definition_vec *definitions);
