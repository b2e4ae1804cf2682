#include "sched/keywords.h"

#include "base/text.h"

#include <strings.h>

struct error *parse_keywords(const char *text, const char *const *names, int name_count, int *found,
                             size_t *found_count)
{
    AUTO(arena_deinit) struct arena arena = {0};
    AUTO_VEC string_vec words = {0};
    text_split(text, ", ", &arena, &words);
    const char *known = names[0];
    for (int i = 1; i < name_count; i++)
        known = arena_printf(&arena, "%s%s %s", known, i + 1 < name_count ? "," : " or", names[i]);
    uint64_t seen = 0;
    *found_count = 0;
    VEC_FOREACH (word, &words) {
        int place = 0;
        while (place < name_count && strcasecmp(*word, names[place]) != 0)
            place++;
        if (place == name_count)
            return error_usage("expected %s, not '%s'", known, *word);
        if (!(seen & UINT64_C(1) << place))
            found[(*found_count)++] = place;
        seen |= UINT64_C(1) << place;
    }
    return *found_count ? NULL : error_usage("expected %s", known);
}
