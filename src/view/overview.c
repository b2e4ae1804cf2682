#include "view/overview.h"

#include "base/text.h"
#include "perfdata/header_parser.h"
#include "view/text/health_text.h"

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
    if (value && *value)
        labelled_line_write(out, label, value);
}

void overview_init(struct profile_overview *overview, const struct profile *profile)
{
    *overview = (struct profile_overview){.title = busiest_command(profile)};
    health_init(&overview->health, profile, (struct health_scope){.callers = true});
    health_problems(&overview->health, &overview->warnings);
    health_write_text(&overview->trust, &overview->health);
    VEC_FOREACH (input, &profile->inputs) {
        const struct recording *recording = input->recording;
        add_fact(&overview->origin, "recording", path_basename(recording->name));
        add_fact(&overview->origin, "host", recording->hostname);
        add_fact(&overview->origin, "kernel", recording->origin.kernel_release);
        add_fact(&overview->origin, "processor",
                 recording_feature_string(recording, FEATURE_CPUDESC));
    }
}

void overview_deinit(struct profile_overview *overview)
{
    VEC_FREE(&overview->warnings);
    out_deinit(&overview->trust);
    out_deinit(&overview->origin);
    health_deinit(&overview->health);
}
