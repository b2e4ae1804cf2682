#include "perfdata/recording.h"

void recording_deinit(struct recording *recording)
{
    VEC_FOREACH (event, &recording->events)
        VEC_FREE(&(*event)->ids);
    VEC_FREE(&recording->events);
    VEC_FREE(&recording->build_ids);
    if (recording->traced_machine)
        map_deinit(&recording->traced_machine->strings);
    map_deinit(&recording->event_by_id);
    interner_deinit(&recording->build_id_paths);
    arena_deinit(&recording->arena);
}

struct recording_event *recording_add_event(struct recording *recording,
                                            const struct event_attr *attr, const char *name)
{
    struct recording_event *event = ARENA_NEW(&recording->arena, struct recording_event);
    event->index = event->leader = (uint32_t)recording->events.count;
    event->attr = *attr;
    event->name = arena_strdup(&recording->arena, name);
    VEC_PUSH(&recording->events, event);
    return event;
}

void recording_add_id(struct recording *recording, struct recording_event *event, uint64_t id)
{
    VEC_PUSH(&event->ids, id);
    map_set_pointer(&recording->event_by_id, id, event);
}

const struct recording_event *recording_event_by_id(const struct recording *recording, uint64_t id)
{
    return map_get_pointer(&recording->event_by_id, id);
}

bool recording_add_build_id(struct recording *recording, const char *path,
                            const struct build_id *id, bool kernel)
{
    uint32_t index = intern_string(&recording->build_id_paths, path);
    if (index < recording->build_ids.count)
        return false;
    VEC_PUSH(&recording->build_ids,
             (struct recording_build_id){.path = interner_key(&recording->build_id_paths, index),
                                         .id = *id,
                                         .kernel = kernel});
    return true;
}

const struct build_id *recording_build_id(const struct recording *recording, const char *path)
{
    uint32_t index = interner_find(&recording->build_id_paths, path, strlen(path));
    return index == NO_ID ? NULL : &recording->build_ids.items[index].id;
}

void recording_set_feature(struct recording *recording, enum feature_id id, const void *data,
                           size_t size)
{
    recording->features[id] = (struct recording_feature){
        .data = arena_copy(&recording->arena, size ? data : "", size), .size = size};
}

struct cursor recording_feature(const struct recording *recording, enum feature_id id)
{
    const struct recording_feature *feature = &recording->features[id];
    return cursor_over(feature->data, feature->size, recording->name, feature->file_offset);
}

bool recording_maps_with_build_ids(const struct recording *recording)
{
    VEC_FOREACH (event, &recording->events)
        if ((*event)->attr.base.build_id)
            return true;
    return false;
}
