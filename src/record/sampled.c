#include "record/sampled.h"

#include "base/file.h"
#include "base/parallel.h"
#include "base/sort.h"
#include "binary/cache/cache.h"
#include "perfdata/reader.h"
#include "profile/pipeline.h"

struct counts {
    uint64_t weight, unnamed;
};

struct sample_visit {
    struct location_set *locations;
    bool with_lines;
    struct {
        _Alignas(64) VEC(struct counts) by_binary;
    } workers[MOST_WORKERS];
};

static void visit_sample(void *context, struct pipeline_worker *worker, const struct sample *sample)
{
    struct sample_visit *visit = context;
    __auto_type counts = &visit->workers[worker->index].by_binary;
    const struct sample_stack *stack = resolver_stack(worker->resolver);
    for (size_t i = 0; i <= stack->count; i++) {
        const struct code_location *location =
            i < stack->count ? resolver_frame(worker->resolver, stack->frames[i])
                             : resolver_leaf(worker->resolver);
        if (!location->binary)
            continue;
        const struct symbol *symbol = location_function(visit->locations, location)->symbol;
        if (visit->with_lines)
            location_frames(visit->locations, location);
        size_t id = binary_id(location->binary);
        if (id >= counts->count)
            VEC_EXTEND(counts, id + 1 - counts->count);
        bool is_leaf = i == stack->count;
        counts->items[id].weight += is_leaf ? STACK_CAPACITY : 1;
        counts->items[id].unnamed += is_leaf && (!symbol || symbol->nameless);
    }
}

static void rank(struct sampled *sampled, struct sample_visit *visit)
{
    size_t count = catalog_count(sampled->catalog);
    AUTO_FREE struct keyed *ranks = NEW_ARRAY(struct keyed, count + 1);
    VEC_EXTEND(&sampled->unnamed, count);
    for (size_t id = 0; id < count; id++)
        ranks[id] = (struct keyed){UINT64_MAX, id};
    for (size_t i = 0; i < MOST_WORKERS; i++) {
        __auto_type counts = &visit->workers[i].by_binary;
        for (size_t id = 0; id < counts->count; id++) {
            ranks[id].key -= counts->items[id].weight;
            sampled->unnamed.items[id] += counts->items[id].unnamed;
        }
        VEC_FREE(counts);
    }
    sort_keyed(ranks, count);
    for (size_t i = 0; i < count && ranks[i].key != UINT64_MAX; i++)
        VEC_PUSH(&sampled->binaries, catalog_binary(sampled->catalog, (uint32_t)ranks[i].value));
}

struct error *sampled_read(struct sampled *sampled, const char *path,
                           const struct catalog_options *options, const void *names,
                           size_t names_size)
{
    AUTO_PTR(reader_close) struct perfdata_reader *reader = NULL;
    TRY(reader_open(path, &reader));
    struct record_source *source = reader_source(reader);
    if (names) {
        source->recording->origin.names = names;
        source->recording->origin.names_size = names_size;
    }
    sampled->catalog = catalog_create(options);
    AUTO_PTR(history_destroy)
    struct system_history *history = history_create(source->recording, sampled->catalog);
    struct sample_visit visit = {.locations = locations_create(false),
                                 .with_lines = sampled->with_lines};
    struct pipeline pipeline = {.source = source, .history = history, .locations = visit.locations};
    struct error *error = pipeline_run(
        &pipeline,
        &(struct pipeline_sink){.as_recorded = true, .context = &visit, .sample = visit_sample});
    locations_destroy(visit.locations);
    rank(sampled, &visit);
    return error;
}

void sampled_deinit(struct sampled *sampled)
{
    catalog_destroy(STEAL(sampled->catalog));
    VEC_FREE(&sampled->binaries);
    VEC_FREE(&sampled->unnamed);
}

struct error *sampled_list_uncached(const char *path, struct out *out)
{
    AUTO(sampled_deinit) struct sampled sampled = {0};
    TRY(sampled_read(&sampled, path, &(struct catalog_options){0}, NULL, 0));
    VEC_FOREACH (binary, &sampled.binaries) {
        const struct build_id *id = binary_build_id(*binary);
        AUTO_FREE char *copy =
            cache_find(id, binary_key(*binary)->kind == BINARY_KERNEL ? CACHE_KALLSYMS : CACHE_ELF);
        AUTO_FREE char *foreign = cache_find(id, CACHE_FOREIGN_ELF);
        if (copy || foreign || !id->size)
            continue;
        out_printf(out, "%s ", build_id_text(id).text);
        out_text(out, binary_path(*binary));
        out_char(out, '\n');
    }
    return NULL;
}

void sampled_prefetch(const char *path, const struct catalog_options *options,
                      struct catalog *catalog)
{
    struct stat status;
    if (stat(path, &status) != 0 || S_ISFIFO(status.st_mode))
        return; /* it can be read only once */
    struct catalog_options local = {.symfs = options->symfs, .kallsyms = options->kallsyms};
    AUTO(sampled_deinit) struct sampled sampled = {0};
    error_free(sampled_read(&sampled, path, &local, NULL, 0));
    VEC_FOREACH (binary, &sampled.binaries)
        binary_debug_elf(catalog_get(catalog, binary_key(*binary)));
}
