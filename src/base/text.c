#include "base/text.h"

#include "base/clock.h"

#include <ctype.h>
#include <errno.h>
#include <math.h>
#include <strings.h>

struct unit {
    const char *suffix;
    uint64_t scale;
};

bool text_ends_with(const char *text, const char *suffix)
{
    size_t size = strlen(text), suffix_size = strlen(suffix);
    return size >= suffix_size && text_equals(text + size - suffix_size, suffix);
}

const char *path_basename(const char *path)
{
    const char *slash = strrchr(path, '/');
    return slash ? slash + 1 : path;
}

static const char *skip_space(const char *text)
{
    return text + strspn(text, " \t\r\n\v\f");
}

char *text_trim(char *text)
{
    for (size_t size = strlen(text); size && isspace((unsigned char)text[size - 1]);)
        text[--size] = '\0';
    return text + (skip_space(text) - text);
}

char *text_unquote(char *text)
{
    text = text_trim(text);
    char *end = *text == '"' || *text == '\'' ? strchr(text + 1, *text) : NULL;
    if (!end || end[1])
        return text;
    *end = '\0';
    return text + 1;
}

void text_split(const char *text, const char *separators, struct arena *arena, string_vec *parts)
{
    for (char *rest = arena_strdup(arena, text), *part; (part = strsep(&rest, separators));) {
        part = text_trim(part);
        if (*part)
            VEC_PUSH(parts, part);
    }
}

int compare_strings(const void *a, const void *b)
{
    return strcmp(*(const char *const *)a, *(const char *const *)b);
}

bool parse_u64(const char *text, uint64_t *value)
{
    text = skip_space(text);
    char *end;
    errno = 0;
    *value = strtoull(text, &end, strncasecmp(text, "0x", 2) == 0 ? 16 : 10);
    return isdigit((unsigned char)*text) && !errno && !*skip_space(end);
}

bool parse_i64(const char *text, int64_t *value)
{
    text = skip_space(text);
    bool negative = *text == '-';
    uint64_t magnitude;
    if (!parse_u64(text + negative, &magnitude) || magnitude > (uint64_t)INT64_MAX + negative)
        return false;
    *value = (int64_t)(negative ? -magnitude : magnitude);
    return true;
}

bool parse_double(const char *text, double *value)
{
    char *end;
    *value = strtod(text, &end);
    return end != text && !*skip_space(end) && isfinite(*value);
}

static bool parse_scaled(const char *text, const struct unit *units, size_t count, uint64_t *value)
{
    char *end;
    long double number = strtold(text, &end);
    AUTO_FREE char *rest = xstrdup(end);
    const char *suffix = text_trim(rest);
    for (size_t i = 0; i < count && end != text; i++) {
        long double scaled = number * units[i].scale + 0.5L;
        if (strcasecmp(suffix, units[i].suffix) == 0 && number >= 0 && scaled < 0x1p64L) {
            *value = (uint64_t)scaled;
            return true;
        }
    }
    return false;
}

bool parse_size(const char *text, uint64_t *bytes)
{
    static const struct unit units[] = {
        {"", 1},          {"b", 1},        {"k", 1 << 10},   {"kb", 1 << 10},
        {"kib", 1 << 10}, {"m", 1 << 20},  {"mb", 1 << 20},  {"mib", 1 << 20},
        {"g", 1 << 30},   {"gb", 1 << 30}, {"gib", 1 << 30},
    };
    return parse_scaled(text, units, COUNT_OF(units), bytes);
}

bool parse_duration(const char *text, uint64_t unit_ns, uint64_t *ns)
{
    const struct unit units[] = {
        {"", unit_ns},          {"ns", 1},
        {"us", NS_PER_US},      {"ms", NS_PER_MS},
        {"s", NS_PER_S},        {"m", 60 * NS_PER_S},
        {"h", 3600 * NS_PER_S}, {"d", 86400 * NS_PER_S},
    };
    return parse_scaled(text, units, COUNT_OF(units), ns);
}

static int compare_ints(const void *a, const void *b)
{
    return COMPARE(*(const int *)a, *(const int *)b);
}

bool parse_number_list(const char *text, int limit, int_vec *numbers)
{
    AUTO_FREE char *copy = xstrdup(text);
    for (char *rest = copy, *range; (range = strsep(&rest, ","));) {
        const char *start = strsep(&range, "-");
        uint64_t first, last;
        if (!parse_u64(start, &first) || !parse_u64(range ? range : start, &last) || first > last ||
            last > (uint64_t)limit)
            return false;
        while (first <= last)
            VEC_PUSH(numbers, (int)first++);
    }
    VEC_SORT(numbers, compare_ints);
    size_t kept = 0;
    VEC_FOREACH (number, numbers)
        if (!kept || numbers->items[kept - 1] != *number)
            numbers->items[kept++] = *number;
    numbers->count = kept;
    return true;
}

static size_t edit_distance(const char *a, const char *b)
{
    size_t size = strlen(b);
    AUTO_FREE size_t *row = NEW_ARRAY(size_t, size + 1);
    for (size_t j = 0; j <= size; j++)
        row[j] = j;
    for (; *a; a++) {
        size_t diagonal = row[0]++;
        for (size_t j = 1; j <= size; j++) {
            bool differs = tolower((unsigned char)*a) != tolower((unsigned char)b[j - 1]);
            size_t best = MIN(diagonal + differs, MIN(row[j], row[j - 1]) + 1);
            diagonal = row[j];
            row[j] = best;
        }
    }
    return row[size];
}

void nearest_offer(struct nearest_name *nearest, const char *candidate)
{
    size_t wanted = strlen(nearest->wanted), offered = strlen(candidate);
    size_t bound = nearest->best ? nearest->distance : MAX(wanted / 3 + 1, MIN(wanted, 3));
    if (MAX(wanted, offered) - MIN(wanted, offered) >= bound)
        return;
    size_t distance = edit_distance(nearest->wanted, candidate);
    if (distance < bound)
        *nearest = (struct nearest_name){
            .wanted = nearest->wanted, .best = candidate, .distance = distance};
}

struct error *nearest_hint(const struct nearest_name *nearest, struct error *error)
{
    return nearest->best ? error_hint(error, "did you mean '%s'?", nearest->best) : error;
}
