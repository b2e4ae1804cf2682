#include "stap/check/checker.h"

void stap_checker_fail(struct stap_checker *checker, struct error *error)
{
    checker->error = error_first(checker->error, error);
}

void stap_checker_warn(struct stap_checker *checker, struct stap_place place, struct error *warning)
{
    if (checker->options->strict) {
        stap_checker_fail(checker, warning);
        return;
    }
    uint64_t *times = map_at(&checker->warned, (uintptr_t)(place.source->text + place.offset));
    if (++*times == 1 && !checker->options->quiet)
        notice("warning: %s", warning->message);
    error_free(warning);
}

void stap_checker_use(struct stap_checker *checker, const struct stap_file *file)
{
    VEC_FOREACH (used, &checker->files)
        if (*used == file)
            return;
    VEC_PUSH(&checker->files, file);
}
