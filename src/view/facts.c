#include "view/facts.h"

#include "base/text.h"
#include "perfdata/description.h"
#include "view/health_text.h"

static const char *busiest_command(const struct profile *profile)
{
    AUTO(map_deinit) struct map samples = {0};
    const char *busiest = "no samples";
    uint64_t most = 0;
    VEC_FOREACH (entry, &profile->entries) {
        const char *comm = profile->tasks.items[entry->key.task].comm;
        uint64_t sum = *map_at(&samples, (uintptr_t)comm) += MAX(entry->samples, 1);
        if (sum > most) {
            most = sum;
            busiest = comm;
        }
    }
    return busiest;
}

static void add_fact(struct out *out, const char *label, const char *value)
{
    if (!value || !*value)
        return;
    out_printf(out, "%-14s", label);
    out_text(out, value);
    out_char(out, '\n');
}

void facts_init(struct facts *facts, const struct profile *profile)
{
    *facts = (struct facts){busiest_command(profile)};
    health_init(&facts->health, profile);
    health_problems(&facts->health, &facts->warnings);
    health_write_text(&facts->trust, &facts->health);
    VEC_FOREACH (input, &profile->inputs) {
        const struct recording *recording = input->recording;
        add_fact(&facts->origin, "recording", path_basename(recording->name));
        add_fact(&facts->origin, "host", recording->hostname);
        add_fact(&facts->origin, "kernel", recording->origin.kernel_release);
        add_fact(&facts->origin, "processor", recording_feature_string(recording, FEATURE_CPUDESC));
    }
}

void facts_deinit(struct facts *facts)
{
    VEC_FREE(&facts->warnings);
    out_deinit(&facts->trust);
    out_deinit(&facts->origin);
    health_deinit(&facts->health);
}
