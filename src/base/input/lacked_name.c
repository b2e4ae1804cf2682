#include "base/input/lacked_name.h"

#include "base/text.h"

#include <strings.h>

struct error *refuse_lacked_name(const struct lacked_name *table, const char *kind,
                                 const char *name)
{
    AUTO(arena_deinit) struct arena arena = {0};
    for (; table->names; table++) {
        AUTO_VEC string_vec names = {0};
        text_split(table->names, " ", &arena, &names);
        VEC_FOREACH (each, &names)
            if (strcasecmp(*each, name) == 0)
                return error_hint(error_usage("sonde does not have perf's %s '%s'", kind, name),
                                  "the nearest is: %s", table->nearest);
    }
    return NULL;
}
