#include "cli/complete_names.h"

#include "annotate/hot_symbols.h"
#include "base/text.h"
#include "binary/demangle/demangle.h"
#include "cli/input.h"
#include "probe/image.h"
#include "probe/marker_events.h"
#include "probe/spec/function_name.h"

void completion_deinit(struct completion *completion)
{
    out_deinit(&completion->out);
    map_deinit(&completion->offered);
    arena_deinit(&completion->arena);
}

void completion_offer(struct completion *completion, const char *name, const char *meaning)
{
    if (!text_after(name, completion->word + completion->start) ||
        (*map_at(&completion->offered, hash_bytes(name, strlen(name))))++)
        return;
    out_text_bytes(&completion->out, completion->word, completion->start);
    out_text(&completion->out, name);
    if (meaning) {
        out_char(&completion->out, '\t');
        out_text_bytes(&completion->out, meaning, strcspn(meaning, "\n"));
    }
    out_char(&completion->out, '\n');
}

static void skip_past(struct completion *completion, const char *separators)
{
    for (size_t i = completion->start; completion->word[i]; i++)
        if (strchr(separators, completion->word[i]))
            completion->start = i + 1;
}

void complete_events(struct completion *completion)
{
    skip_past(completion, ",{");
    AUTO(inventory_deinit) struct event_inventory inventory = {0};
    struct inventory_query query = {.words = (char *[]){NULL},
                                    .names_only = true,
                                    .list_markers = marker_events_list,
                                    .marked_file = completion->program};
    error_free(inventory_init(&inventory, &query));
    VEC_FOREACH (event, &inventory.events) {
        if (event->kind != KIND_FORM)
            completion_offer(completion, event->name, event->description);
        if (event->alias)
            completion_offer(completion, event->alias, event->description);
    }
}

void complete_metrics(struct completion *completion)
{
    skip_past(completion, ",");
    AUTO(inventory_deinit) struct event_inventory inventory = {0};
    char *words[] = {(char[]){"metric"}, (char[]){"metricgroup"}, NULL};
    AUTO_PTR(error_free)
    struct error *error =
        inventory_init(&inventory, &(struct inventory_query){.words = words, .names_only = true});
    for (size_t i = 0; !error && i < inventory.events.count; i++)
        completion_offer(completion, inventory.events.items[i].name,
                         inventory.events.items[i].description);
}

static void offer_function(struct completion *completion, const char *symbol)
{
    AUTO_FREE char *name = symbol_name_is_mangled(symbol) ? demangle(symbol, DEMANGLE_NAME) : NULL;
    name = name ? name : xstrdup(symbol);
    /* Other dots, such as Go's, are part of the name. */
    static const char *const clones[] = {".cold", ".part.", ".isra.", ".constprop.", ".llvm."};
    for (size_t i = 0; i < COUNT_OF(clones); i++) {
        char *suffix = strstr(name, clones[i]);
        if (suffix)
            *suffix = '\0';
    }
    completion_offer(completion, name, NULL);
}

static void offer_functions(struct completion *completion, const struct symbol_table *symbols)
{
    VEC_FOREACH (symbol, symbols)
        if (symbol_is_code(symbol))
            offer_function(completion, symbol->name);
}

void complete_functions(struct completion *completion)
{
    skip_past(completion, "=");
    struct probe_options options = {.exec = completion->program, .offline = true, .quiet = true};
    AUTO_PTR(image_close) struct probe_image *image = NULL;
    AUTO(symbol_table_deinit) struct symbol_table kernel = {0};
    error_free(completion->program ? image_open(&options, &image)
                                   : symbol_table_read_kallsyms(&kernel, "*"));
    offer_functions(completion, image ? &image->symbols : &kernel);
}

void complete_sampled_functions(struct completion *completion)
{
    skip_past(completion, ",");
    struct input_settings input = {.quiet = true};
    VEC_PUSH(&input.paths, completion->recording ? completion->recording : "perf.data");
    struct profile *profile = NULL;
    AUTO_PTR(error_free) struct error *error = input_load_profile(&input, NULL, &profile);
    VEC_FREE(&input.paths);
    if (!error) {
        AUTO(hot_symbols_deinit) struct hot_symbols hot = {0};
        hot_symbols_init(&hot, profile);
        VEC_FOREACH (symbol, &hot.symbols)
            completion_offer(completion, function_name(symbol->function), NULL);
    }
    if (profile)
        profile_destroy(profile);
}
