#include "view/listings.h"

#include <inttypes.h>

void config_entry_write(struct out *out, const struct config_entry *entry)
{
    out_textf(out, "%s=%s\n", entry->key, entry->value);
}

void kallsyms_matches_write(struct out *out, const char *name, const kallsyms_match_vec *matches)
{
    if (!matches->count)
        out_textf(out, "%s: not found\n", name);
    VEC_FOREACH (match, matches) {
        out_textf(out, "%s: [%s] ", name, match->module ? match->module : "kernel");
        if (match->path)
            out_text(out, match->path);
        else
            out_textf(out, "[%s]", match->module ? match->module : "kernel.kallsyms");
        out_printf(out, " %#" PRIx64 "-%#" PRIx64 " (%#" PRIx64 "-%#" PRIx64 ")\n", match->start,
                   match->end, match->file_start, match->file_start + match->end - match->start);
    }
}
