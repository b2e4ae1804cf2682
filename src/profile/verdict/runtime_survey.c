#include "profile/verdict/runtime_survey.h"

#include "base/text.h"
#include "profile/table.h"

enum {
    UNSEEN_PERCENT = 10,
    LEAST_UNSEEN_SAMPLES = 10
};

void runtime_survey_deinit(struct runtime_survey *survey)
{
    map_deinit(&survey->runtimes);
    map_deinit(&survey->unseen);
}

const struct runtime *runtime_survey_find_owner(struct runtime_survey *survey,
                                                const struct binary *binary)
{
    uint64_t *number = map_at(&survey->runtimes, (uintptr_t)binary);
    if (!*number) {
        const struct runtime *owner =
            binary_traits(binary)->is_file ? runtime_of_file(binary_name(binary)) : NULL;
        for (*number = 1; all_runtimes[*number - 1] != owner;)
            ++*number;
    }
    survey->last = binary;
    return survey->last_owner = all_runtimes[*number - 1];
}

void runtime_survey_add_unseen(struct runtime_survey *survey, const struct runtime *runtime,
                               uint64_t samples)
{
    if (runtime && samples)
        *map_at(&survey->unseen, (uintptr_t)runtime) += samples;
}

/* Returns whether there are any. */
static bool add_notes(const struct runtime *runtime, struct function_table *functions,
                      struct profile_health *health)
{
    size_t before = health->caveats.count;
    struct runtime_note note;
    for (size_t i = 0; function_table_note(functions, i, &note); i++)
        if (text_equals(note.runtime, runtime->name))
            VEC_PUSH(&health->caveats,
                     arena_printf(&health->arena, "%s functions are missing, as %s (%s)",
                                  runtime->name, note.problem, note.remedy));
    return health->caveats.count > before;
}

/* A runtime has threads of its own, so samples without its functions are no fault by themselves.
 * And one that is embedded in a program is known here only by its notes. */
void runtime_survey_conclude(const struct runtime_survey *survey, struct function_table *functions,
                             bool was_unwound, struct profile_health *health)
{
    uint64_t all = health_observed(&health->all).samples;
    health->all.has_runtime_frames = function_table_count(functions);
    VEC_FOREACH (event, &health->events)
        event->has_runtime_frames = health->all.has_runtime_frames;
    for (const struct runtime *const *each = all_runtimes; *each; each++) {
        const struct runtime *runtime = *each;
        uint64_t unseen = map_get(&survey->unseen, (uintptr_t)runtime);
        bool matters = unseen >= LEAST_UNSEEN_SAMPLES && percent_of(unseen, all) >= UNSEEN_PERCENT;
        bool was_seen = function_table_has_runtime(functions, runtime->name);
        bool may_be_embedded = !was_seen && !unseen && runtime->functions && health->events.count;
        /* A stack that is cut in generated code may have no frame of the runtime's own. */
        bool may_be_hidden = !was_seen && runtime->replaces_frames;
        if ((matters || may_be_embedded || may_be_hidden) && add_notes(runtime, functions, health))
            continue;
        if (matters && !was_seen && runtime->unseen_remedy)
            VEC_PUSH(&health->caveats,
                     arena_printf(&health->arena,
                                  "%s functions are not seen, only the runtime's own (%s)",
                                  runtime->name,
                                  runtime->frames && !was_unwound
                                      ? "use 'sonde profile' or -g, which read them"
                                      : runtime->unseen_remedy));
    }
}
