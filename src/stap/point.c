#include "stap/point.h"

struct stap_point stap_point_join(struct arena *arena, struct stap_point head,
                                  struct stap_point tail)
{
    size_t count = head.count + tail.count;
    struct stap_component *components = ARENA_ARRAY(arena, struct stap_component, count);
    for (size_t i = 0; i < count; i++)
        components[i] = i < head.count ? head.components[i] : tail.components[i - head.count];
    return (struct stap_point){components, count};
}
