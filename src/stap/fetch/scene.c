#include "stap/fetch/scene.h"

#include "base/clock.h"

#include <unistd.h>

void scene_init(struct stap_scene *scene, bool live)
{
    *scene = (struct stap_scene){.own_pid = getpid()};
    system_init(&scene->system, &(struct catalog_options){0}, SAME_SYMBOL);
    if (live)
        scene->wall_offset = clock_ns(CLOCK_REALTIME) - clock_ns(CLOCK_MONOTONIC);
    scene_process(scene, scene->own_pid)->parent = getppid();
}

void scene_deinit(struct stap_scene *scene)
{
    if (scene->resolver)
        resolver_destroy(scene->resolver);
    if (scene->own_pid)
        system_deinit(&scene->system);
    symbol_table_deinit(&scene->kallsyms);
    map_deinit(&scene->processes);
    interner_deinit(&scene->programs);
    map_deinit(&scene->taken);
    arena_deinit(&scene->arena);
    arena_deinit(&scene->scratch);
    *scene = (struct stap_scene){0};
}

struct sample_resolver *scene_resolver(struct stap_scene *scene)
{
    if (!scene->resolver && scene->system.recording)
        scene->resolver = resolver_create(&scene->system);
    return scene->resolver;
}

struct symbol_table *scene_kallsyms(struct stap_scene *scene)
{
    if (!scene->kallsyms.count)
        error_free(symbol_table_read_kallsyms(&scene->kallsyms, "*"));
    return &scene->kallsyms;
}

struct stap_process *scene_process(struct stap_scene *scene, int32_t pid)
{
    struct stap_process *process = map_get_pointer(&scene->processes, (uint32_t)pid);
    if (!process) {
        process = ARENA_NEW(&scene->arena, struct stap_process);
        map_set_pointer(&scene->processes, (uint32_t)pid, process);
    }
    return process;
}

bool scene_note_mapping(struct stap_scene *scene, const struct sideband *record)
{
    const char *path = record->mmap.path;
    if (sideband_is_kernel(record) || path[0] != '/' || path[1] == '/')
        return false;
    struct stap_process *process = scene_process(scene, record->pid);
    if (process->program)
        return false;
    process->program = intern_copy(&scene->programs, path);
    return true;
}

void scene_forget(struct stap_scene *scene)
{
    if (!scene->system.recording || !system_should_forget(&scene->system))
        return;
    system_forget(&scene->system);
    struct map adopted = {0};
    MAP_FOREACH (slot, &scene->taken)
        map_set_pointer(&adopted, slot->key,
                        locations_adopt(scene->system.locations, map_slot_pointer(slot)));
    map_deinit(&scene->taken);
    scene->taken = adopted;
    system_release_past(&scene->system);
}
