#include "event/modifiers.h"

static const char known[] = "ukhIGHpPSDWe";

bool modifiers_are_valid(const char *letters)
{
    return *letters && !letters[strspn(letters, known)];
}

static struct error *check_letters(const struct event_scanner *scanner, struct event_token letters)
{
    size_t valid = strspn(letters.text, known);
    char letter = letters.text[valid];
    if (!letter)
        return NULL;
    struct event_token place = {.at = letters.at + valid};
    if (strchr("bRX", letter))
        return error_hint(
            syntax_error(scanner, place, "perf's modifier '%c' is not supported", letter),
            "the nearest is: %s",
            letter == 'R' ? "sonde mem report --sort retire_lat" : "the same event without it");
    return syntax_error(scanner, place, "unknown modifier in '%s': expected letters of %s",
                        letters.text, known);
}

struct error *modifiers_apply(const struct event_scanner *scanner, struct event_token letters,
                              bool leads, struct event *event)
{
    if (!letters.text)
        return NULL;
    TRY(check_letters(scanner, letters));
    struct perf_event_attr *attr = &event->attr;
    /* Naming one level excludes those that neither the event nor its group names. */
    if (strpbrk(letters.text, "ukh") && !event->levels_given) {
        event->levels_given = true;
        attr->exclude_user = attr->exclude_kernel = attr->exclude_hv = 1;
    }
    if (strpbrk(letters.text, "GH") && !event->hosts_given) {
        event->hosts_given = true;
        attr->exclude_guest = attr->exclude_host = 1;
    }
    for (const char *letter = letters.text; *letter; letter++) {
        if (*letter == 'p' && attr->precise_ip == 3)
            return syntax_error(scanner, letters, "too precise: expected 'p' at most three times");
        attr->precise_ip += *letter == 'p';
        attr->exclude_user &= *letter != 'u';
        attr->exclude_kernel &= *letter != 'k';
        attr->exclude_hv &= *letter != 'h';
        attr->exclude_guest &= *letter != 'G';
        attr->exclude_host &= *letter != 'H';
        attr->exclude_idle |= *letter == 'I';
        attr->pinned |= leads && *letter == 'D';
        attr->exclusive |= leads && *letter == 'e';
        event->precise_max |= *letter == 'P';
        event->sample_read |= *letter == 'S';
        event->weak_group |= *letter == 'W';
    }
    return NULL;
}

char *event_name_with_modifiers(struct arena *arena, const char *name, const char *modifiers)
{
    const char *slash = strrchr(name, '/'), *colon = strrchr(name, ':');
    bool joins = (slash && (!slash[1] || modifiers_are_valid(slash + 1))) ||
                 (colon && modifiers_are_valid(colon + 1));
    return arena_printf(arena, "%s%s%s", name, joins ? "" : ":", modifiers);
}
