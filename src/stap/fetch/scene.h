/* The traced system as its records have described it so far: what a hit is looked up in. */
#pragma once

#include "binary/symbol_table.h"
#include "perfdata/sideband.h"
#include "profile/system/resolver.h"

struct stap_process {
    int32_t parent;
    const char *program; /* equal paths are equal pointers; NULL until it is mapped */
    bool is_target;      /* or descends from it */
};

struct stap_scene {
    struct recorded_system system; /* it has no recording if the script has no events */
    struct sample_resolver *resolver;
    int32_t own_pid, target;
    uint64_t wall_offset; /* from the records' clock */
    bool lacks_date;      /* so that offset is 0, which the user has yet to be told */
    size_t string_size, most_frames;
    struct arena scratch;

    struct map processes;
    struct interner programs;
    struct arena arena;
    /* The addresses of users' stacks that the script has taken, to their locations. It may ask
     * for their names in another task's handler, or when their process has gone. */
    struct map taken;
    struct symbol_table kallsyms;
};

void scene_init(struct stap_scene *scene, bool live);
void scene_deinit(struct stap_scene *scene);

/* NULL until the system has begun a recording. */
struct sample_resolver *scene_resolver(struct stap_scene *scene);
/* Of the running kernel and its modules; empty if they cannot be read. */
struct symbol_table *scene_kallsyms(struct stap_scene *scene);
/* One that was never seen has zeros. */
struct stap_process *scene_process(struct stap_scene *scene, int32_t pid);
/* Sets the process's program, if this is the first file that it maps. Returns whether it was. */
bool scene_note_mapping(struct stap_scene *scene, const struct sideband *record);
/* Begins a generation of the system if that is due. */
void scene_forget(struct stap_scene *scene);

static inline void scene_end_hit(struct stap_scene *scene)
{
    if (UNLIKELY(scene->scratch.chunks)) {
        arena_deinit(&scene->scratch);
        scene->scratch = (struct arena){0};
    }
}
