#include "probe/sites/site.h"

#include "base/sort.h"
#include "base/text.h"
#include "probe/dwarf/dies.h"
#include "probe/dwarf/units.h"
#include "probe/spec/function_name.h"

#include <inttypes.h>

void sites_deduplicate(site_vec *sites)
{
    AUTO_FREE struct keyed *order = NEW_ARRAY(struct keyed, sites->count + 1);
    for (size_t i = 0; i < sites->count; i++)
        order[i] = (struct keyed){sites->items[i].address, i};
    sort_keyed(order, sites->count);

    site_vec kept = {0};
    for (size_t i = 0; i < sites->count; i++) {
        const struct probe_site *site = &sites->items[order[i].value];
        bool repeated = false;
        for (size_t k = kept.count; k-- && kept.items[k].address == site->address;)
            repeated |= text_equals(kept.items[k].function, site->function) &&
                        kept.items[k].fragment == site->fragment &&
                        kept.items[k].detour == site->detour;
        if (!repeated)
            VEC_PUSH(&kept, *site);
    }
    VEC_FREE(sites);
    *sites = kept;
}

struct probe_site site_at(struct probe_image *image, uint64_t address)
{
    struct probe_site site = {
        .address = address, .function = "", .symbol = image_function_at(image, address)};
    if (site.symbol) {
        site.function = function_name_of(site.symbol->name, &image->arena).name;
        site.frame_entry = site.symbol->address;
    }
    Dwarf_Die unit;
    AUTO_VEC function_die_vec functions = {0};
    if (unit_at(image, address, &unit))
        unit_functions(&unit, &functions);
    int holder = function_holding(&functions, address);
    if (holder >= 0 &&
        function_entry(image, &functions, functions.items[holder].frame, &site.frame_entry)) {
        site.scope = functions.items[holder].die;
        site.frame = functions.items[functions.items[holder].frame].die;
        site.inlined = functions.items[holder].parent >= 0;
    }
    return site;
}

const char *site_address_text(struct probe_image *image, const struct probe_site *site,
                              uint64_t address)
{
    const struct symbol_entry *symbol = site->symbol;
    if (!symbol || address < symbol->address)
        return arena_printf(&image->arena, "0x%" PRIx64, address);
    const char *name = function_name_of(symbol->name, &image->arena).name;
    return address == symbol->address
               ? name
               : arena_printf(&image->arena, "%s+%" PRIu64, name, address - symbol->address);
}
