#include "stap/run/runtime.h"

#include <inttypes.h>

const struct stap_limits stap_default_limits = {
    .actions = 100000,
    .nesting = 100,
    .string_size = 512,
    .array_entries = 2048,
    .skipped = 100,
};

static const struct {
    const char *name;
    size_t offset;
    int64_t least, most;
} settable[] = {
    {"MAXACTION", offsetof(struct stap_limits, actions), 1, INT64_MAX / 10},
    {"MAXACTION_INTERRUPTIBLE", offsetof(struct stap_limits, slow_actions), 1, INT64_MAX},
    {"MAXNESTING", offsetof(struct stap_limits, nesting), 1, 1000000},
    {"MAXSTRINGLEN", offsetof(struct stap_limits, string_size), 16, 1 << 20},
    {"MAXMAPENTRIES", offsetof(struct stap_limits, array_entries), 1, INT64_MAX},
    {"MAXERRORS", offsetof(struct stap_limits, errors), 0, INT64_MAX},
    {"MAXSKIPPED", offsetof(struct stap_limits, skipped), 0, INT64_MAX},
    {"MAXBACKTRACE", offsetof(struct stap_limits, backtrace), 0, 1 << 20},
};

/* These tune a kernel module's locks, timing and tables. */
static const char *const needless[] = {
    "MAXTRYLOCK",           "TRYLOCKDELAY",    "MAPHASHBIAS",
    "MINSTACKSPACE",        "MAXUPROBES",      "KRETACTIVE",
    "INTERRUPTIBLE",        "STP_NO_OVERLOAD", "STP_OVERLOAD_THRESHOLD",
    "STP_OVERLOAD_INTERVAL"};

struct error *stap_limits_set(struct stap_limits *limits, const char *setting)
{
    AUTO_FREE char *copy = xstrdup(setting);
    char *value = strchrnul(copy, '=');
    if (*value)
        *value++ = '\0';
    struct nearest_name nearest = {.wanted = text_trim(copy)};
    for (size_t i = 0; i < COUNT_OF(settable); i++) {
        nearest_offer(&nearest, settable[i].name);
        if (strcasecmp(nearest.wanted, settable[i].name) != 0)
            continue;
        int64_t *limit = (int64_t *)(void *)((char *)limits + settable[i].offset);
        if (!parse_i64(value, limit) || *limit < settable[i].least || *limit > settable[i].most)
            return error_usage("%s needs a number from %" PRId64 " to %" PRId64 ", not '%s'",
                               settable[i].name, settable[i].least, settable[i].most, value);
        return NULL;
    }
    for (size_t i = 0; i < COUNT_OF(needless); i++)
        if (strcasecmp(nearest.wanted, needless[i]) == 0) {
            notice("-D %s has no effect, since there is no kernel module", needless[i]);
            return NULL;
        }
    return nearest_hint(&nearest, error_usage("there is no limit named '%s'", nearest.wanted));
}
