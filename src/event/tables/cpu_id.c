#include "event/tables/cpu_id.h"

#include "base/file.h"
#include "base/text.h"
#include "event/pmu.h"

#include <ctype.h>
#include <regex.h>
#include <strings.h>

#ifdef __x86_64__
#include <cpuid.h>

static char *ask_processor(void)
{
    unsigned highest, vendor[4] = {0}, signature, unused[3];
    __cpuid(0, highest, vendor[0], vendor[2], vendor[1]);
    __cpuid(1, signature, unused[0], unused[1], unused[2]);
    unsigned family = signature >> 8 & 0xf, model = signature >> 4 & 0xf;
    family += family == 0xf ? signature >> 20 & 0xff : 0;
    model |= family >= 6 ? signature >> 12 & 0xf0 : 0;
    return xasprintf("%s-%u-%X-%X", (const char *)vendor, family, model, signature & 0xf);
}

/* Older CPUs name no crystal, and their counter runs at the base frequency. */
double cpu_tsc_frequency(void)
{
    unsigned divisor, multiplier, crystal, megahertz, unused, brand[13] = {0};
    if (__get_cpuid(0x15, &divisor, &multiplier, &crystal, &unused) && divisor && crystal)
        return (double)crystal * multiplier / divisor;
    if (__get_cpuid(0x16, &megahertz, &unused, &unused, &unused) && megahertz)
        return megahertz * 1e6;
    for (size_t i = 0; i < 3; i++)
        __get_cpuid(0x80000002 + i, &brand[4 * i], &brand[4 * i + 1], &brand[4 * i + 2],
                    &brand[4 * i + 3]);
    const char *gigahertz = strchr((const char *)brand, '@');
    return gigahertz ? strtod(gigahertz + 1, NULL) * 1e9 : 0;
}
#else
static char *ask_processor(void)
{
    return xstrdup("");
}

double cpu_tsc_frequency(void)
{
    return 0;
}
#endif

char *cpu_id_read(int cpu)
{
    const char *chosen = getenv("PERF_CPUID");
    if (chosen && *chosen)
        return cpu_id_from_recorded(chosen);
    char *midr = file_read_trimmed("%s/devices/system/cpu/cpu%d/regs/identification/midr_el1",
                                   sysfs_root(), cpu);
    return midr ? midr : ask_processor();
}

char *cpu_id_from_recorded(const char *recorded)
{
    AUTO(arena_deinit) struct arena arena = {0};
    AUTO_VEC string_vec parts = {0};
    text_split(recorded, ",", &arena, &parts);
    uint64_t model, stepping;
    if (parts.count != 4 || !parse_u64(parts.items[2], &model) ||
        !parse_u64(parts.items[3], &stepping))
        return xstrdup(parts.count == 1 ? parts.items[0] : recorded);
    return xasprintf("%s-%s-%X-%X", parts.items[0], parts.items[1], (unsigned)model,
                     (unsigned)stepping);
}

/* Compiling is slow. Most patterns are plain text and then a choice, and are seen not to match by
 * that text or by a character that the choice lacks. */
static bool may_match(const char *text, const char *pattern)
{
    size_t plain = strcspn(pattern, "([.\\|*?+{^$");
    const char *choice = pattern + plain;
    if (!*choice)
        return strcasecmp(text, pattern) == 0;
    if (!strchr("([", *choice))
        return true;
    if (strncasecmp(text, pattern, plain) != 0)
        return false;
    for (const char *at = text + plain; *at && !strpbrk(choice, "-:.^\\"); at++)
        if (!strchr(choice, toupper((unsigned char)*at)) &&
            !strchr(choice, tolower((unsigned char)*at)))
            return false;
    return true;
}

bool matches_whole(const char *text, const char *pattern)
{
    if (!may_match(text, pattern))
        return false;
    regex_t regex;
    regmatch_t match;
    if (regcomp(&regex, pattern, REG_EXTENDED | REG_ICASE) != 0)
        return false;
    bool matches = regexec(&regex, text, 1, &match, 0) == 0 && !match.rm_so && !text[match.rm_eo];
    regfree(&regex);
    return matches;
}

bool cpu_id_matches(const char *id, const char *pattern)
{
    const uint64_t revision = 0x00f0000f; /* the variant, then the revision within it */
    uint64_t midr, wanted;
    if (parse_u64(id, &midr))
        return parse_u64(pattern, &wanted) && (midr & ~revision) == (wanted & ~revision) &&
               (midr & revision) >= (wanted & revision);
    /* Most patterns leave out the stepping, which is the fourth part. */
    const char *stepping = id;
    for (int part = 0; part < 3 && stepping; part++)
        stepping = strchr(stepping + (part > 0), '-');
    AUTO_FREE char *model = xstrndup(id, stepping ? (size_t)(stepping - id) : SIZE_MAX);
    return matches_whole(model, pattern) || (stepping && matches_whole(id, pattern));
}
