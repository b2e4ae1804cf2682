/* A perfconfig file. Setting a key in one that parses gives it that value, and changes no other. */
#include "config/config.h"
#include "base/text.h"
#include "fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static const char key[] = "report.children";
    AUTO_FREE char *text = xstrndup((const char *)data, size);
    const char *value = text + strlen(text) / 2;
    AUTO(config_deinit) struct config before = {0};
    AUTO(config_deinit) struct config after = {0};
    AUTO_PTR(error_free)
    struct error *error = config_text_parse(text, "input", &before.arena, &before.entries);
    if (error)
        return 0;
    AUTO(out_deinit) struct out changed = {0};
    BUG_UNLESS(!config_text_set(text, "input", key, value, &changed));
    BUG_UNLESS(!config_text_parse(out_peek(&changed), "changed", &after.arena, &after.entries));
    size_t passed = 0;
    const char *found = NULL;
    bool is_new = !config_find(&before, key);
    BUG_UNLESS(after.entries.count == before.entries.count + is_new);
    VEC_FOREACH (entry, &after.entries) {
        if (config_keys_equal(entry->key, key)) {
            found = entry->value;
            passed += !is_new;
        } else {
            const struct config_entry *old = &before.entries.items[passed++];
            BUG_UNLESS(text_equals(entry->key, old->key) && text_equals(entry->value, old->value));
        }
    }
    BUG_UNLESS(text_equals_nullable(found, value));
    return 0;
}
