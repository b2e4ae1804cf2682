/* What is left to do for an entry once its fields are known. */
#include "probe/entries/entries.h"

#include "base/map.h"
#include "probe/fetch/carry.h"
#include "probe/sites/function_code.h"

enum {
    DOUBTS_SHOWN = 5
};

static bool carry_back(struct probe_image *image, const struct probe_site *site,
                       probe_field_vec *fields)
{
    struct instruction_effects effects;
    struct instruction instruction = image_decode(image, site->detour, &effects);
    struct machine_change change;
    machine_change_init(&change, image->arch);
    machine_change_add(&change, &effects);
    struct probe_definition moved = {.fields = fields->items, .field_count = fields->count};
    if (!site->detour_precedes || instruction.kind == INSTRUCTION_CALL || change.is_incomplete ||
        fields_carry(&moved, &change, CARRY_TO_START, &image->arena))
        return false;
    memcpy(fields->items, moved.fields, fields->count * sizeof *fields->items);
    return true;
}

void entry_take_detour(struct probe_image *image, struct probe_site *site, probe_field_vec *fields)
{
    if (!site->detour)
        return;
    if (!fields->count || carry_back(image, site, fields)) {
        site->address = site->detour;
        site->symbol = image_function_at(image, site->address);
    } else if (!site->doubt) {
        site->doubt = arena_printf(
            &image->arena,
            "its values can be read only at %s, which does not run once for each call, as when it "
            "is in a loop; a probe without values is exact",
            site_address_text(image, site, site->address));
    }
    site->detour = 0;
}

/* `told` holds the functions that have drawn a notice already. */
static void tell_caveats(struct probe_image *image, const site_vec *sites, struct map *told)
{
    static const char *const reasons[] = {[CAVEAT_HIDDEN] = "it may be inlined",
                                          [CAVEAT_IDLE] = "a call may have no effect",
                                          [CAVEAT_INLINED] = "it is inlined"};
    AUTO_VEC site_vec firsts = {0};
    VEC_FOREACH (site, sites) {
        if (site->caveat && !(*map_at(told, hash_text(site->function)))++)
            VEC_PUSH(&firsts, *site);
    }
    /* A kernel cannot be built without optimisation. */
    const char *remedy = image->kind == IMAGE_USER ? "an unoptimised build is exact"
                                                   : "a noinline function with effects is exact";
    if (firsts.count > 1 && image->options->verbose <= 0) {
        IMAGE_CAVEAT(image,
                     "the counts of %zu functions may differ from the source's, as they may be "
                     "inlined or have no effect; -v names them, and %s",
                     firsts.count, remedy);
        return;
    }
    VEC_FOREACH (site, &firsts) {
        IMAGE_CAVEAT(image, "the count of %s may differ from the source's, as %s; %s",
                     site->function, reasons[site->caveat], remedy);
    }
}

void entries_tell_doubts(struct probe_image *image, const site_vec *sites)
{
    AUTO(map_deinit) struct map told = {0};
    size_t limit = image->options->verbose > 0 ? SIZE_MAX : DOUBTS_SHOWN;
    VEC_FOREACH (site, sites) {
        if (site->doubt && !(*map_at(&told, hash_text(site->function)))++ && told.count <= limit)
            IMAGE_CAVEAT(image, "the count of %s may be wrong: %s", site->function, site->doubt);
    }
    if (told.count > limit)
        IMAGE_CAVEAT(image, "the counts of %zu more functions may be wrong; -v says why",
                     told.count - limit);
    tell_caveats(image, sites, &told);
}
