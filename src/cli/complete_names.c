#include "cli/complete_names.h"

#include "annotate/hot_symbols.h"
#include "base/text.h"
#include "binary/demangle.h"
#include "binary/elf/elf_symbols.h"
#include "binary/kernel/running_kernel.h"
#include "cli/input.h"
#include "probe/marker_events.h"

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

static void offer_function(struct completion *completion, const char *symbol)
{
    AUTO_FREE char *name = demangle(symbol, DEMANGLE_NAME);
    if (!name) /* without a version or the suffix of a clone; Go's dots are part of the name */
        name = xstrndup(symbol, strcspn(symbol, "@"));
    static const char *const clones[] = {".cold", ".part.", ".isra.", ".constprop.", ".llvm."};
    for (size_t i = 0; i < COUNT_OF(clones); i++) {
        char *suffix = strstr(name, clones[i]);
        if (suffix)
            *suffix = '\0';
    }
    completion_offer(completion, name, NULL);
}

static void offer_symbols(struct completion *completion, const struct elf_file *file,
                          uint32_t table)
{
    struct elf_symbols symbols = elf_symbols_of(file, table);
    for (size_t i = 0; i < symbols.count; i++) {
        struct elf_symbol symbol = elf_symbols_get(&symbols, i);
        if (symbol.section != SHN_UNDEF &&
            (symbol.type == STT_FUNC || symbol.type == STT_GNU_IFUNC))
            offer_function(completion, symbol.name);
    }
}

void complete_functions(struct completion *completion)
{
    skip_past(completion, "=");
    if (completion->program) {
        AUTO_PTR(elf_file_close) struct elf_file *file = NULL;
        error_free(elf_file_open(completion->program, &file));
        if (file) {
            offer_symbols(completion, file, SHT_SYMTAB);
            offer_symbols(completion, file, SHT_DYNSYM);
        }
        return;
    }
    AUTO_FREE char *kallsyms = file_read_trimmed("/proc/kallsyms");
    struct kallsyms_entry entry;
    for (char *rest = kallsyms; rest && kallsyms_next(&rest, &entry);)
        if (kallsyms_type_is_code(entry.type) && !text_after(entry.name, "__pfx_"))
            offer_function(completion, entry.name);
}

void complete_sampled_functions(struct completion *completion)
{
    skip_past(completion, ",");
    AUTO(input_settings_deinit) struct input_settings input = {.quiet = true};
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
