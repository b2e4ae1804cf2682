#include "query/sample_predicate.h"

#include "base/parallel.h"
#include "query/event_fields.h"
#include "query/predicate.h"

struct predicate_worker {
    VEC(struct event_fields) events; /* as in the recording */
    struct key_reader reader;
    location_vec places;
};

struct sample_predicate {
    struct sample_test test;
    const struct predicate *predicate;
    const struct recording *recording;
    bool needs_places;
    struct predicate_worker *workers[MOST_WORKERS];
};

static struct predicate_worker *worker_at(struct sample_predicate *test, unsigned index)
{
    if (LIKELY(test->workers[index]))
        return test->workers[index];
    struct predicate_worker *worker = test->workers[index] = NEW(struct predicate_worker);
    VEC_FOREACH (event, &test->recording->events)
        event_fields_init(VEC_ADD(&worker->events), (*event)->name, *event);
    return worker;
}

static void forget_workers(struct sample_predicate *test)
{
    for (size_t i = 0; i < MOST_WORKERS; i++) {
        AUTO_FREE struct predicate_worker *worker = STEAL(test->workers[i]);
        if (!worker)
            continue;
        VEC_FOREACH (event, &worker->events)
            event_fields_deinit(event);
        VEC_FREE(&worker->events);
        key_reader_deinit(&worker->reader);
        VEC_FREE(&worker->places);
    }
}

static struct error *prepare(struct sample_test *base, const struct recording *recording)
{
    struct sample_predicate *test = (struct sample_predicate *)base;
    forget_workers(test);
    test->recording = recording;
    test->needs_places = predicate_needs_places(test->predicate);
    AUTO_VEC hit_type_vec types = {0};
    const struct predicate_worker *first = worker_at(test, 0);
    VEC_FOREACH (event, &recording->events)
        if (!attr_is_software(&(*event)->attr.base, PERF_COUNT_SW_DUMMY))
            VEC_PUSH(&types, &first->events.items[(*event)->index].type);
    return error_context(predicate_check(test->predicate, &types), "--filter");
}

static bool passes(struct sample_test *base, const struct pipeline_worker *caller,
                   const struct sample *sample, struct location_set *locations)
{
    struct sample_predicate *test = (struct sample_predicate *)base;
    struct predicate_worker *worker = worker_at(test, caller->index);
    struct event_fields *fields = &worker->events.items[sample->event->index];
    worker->reader.locations = locations;
    if (test->needs_places)
        places_resolve(&worker->places, caller->resolver, false);
    struct hit hit = hit_of_sample(&fields->type, sample, caller->resolver, &worker->places);
    hit.values = event_fields_read(fields, sample, caller->resolver);
    return predicate_passes(test->predicate, &worker->reader, &hit);
}

static void destroy(struct sample_test *base)
{
    forget_workers((struct sample_predicate *)base);
    free(base);
}

struct error *sample_predicate_add(struct sample_filter *filter, const char *text)
{
    const struct predicate *added;
    TRY(predicate_parse(text, &filter->arena, &added));
    if (!filter->test) {
        filter->test = &NEW(struct sample_predicate)->test;
        *filter->test =
            (struct sample_test){.prepare = prepare, .passes = passes, .destroy = destroy};
    }
    struct sample_predicate *test = (struct sample_predicate *)filter->test;
    const char *earlier = filter->test->text;
    filter->test->text = earlier ? arena_printf(&filter->arena, "(%s) && (%s)", earlier, text)
                                 : arena_strdup(&filter->arena, text);
    test->predicate = predicate_both(test->predicate, added, &filter->arena);
    return NULL;
}
