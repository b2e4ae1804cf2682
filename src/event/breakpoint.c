/* mem:ADDRESS[/LENGTH][:ACCESS][:MODIFIERS] */
#include "event/resolve.h"

#include <linux/hw_breakpoint.h>

static struct error *scan_number(struct event_scanner *scanner, size_t limit, uint64_t *value)
{
    return word_number(scanner, scan_word(scanner, MIN(strcspn(scanner->at, "/:"), limit)), value);
}

static struct error *parse_access(const struct event_scanner *scanner, struct event_token letters,
                                  __u32 *access)
{
    *access = (strpbrk(letters.text, "rR") ? HW_BREAKPOINT_R : 0) |
              (strpbrk(letters.text, "wW") ? HW_BREAKPOINT_W : 0) |
              (strpbrk(letters.text, "xX") ? HW_BREAKPOINT_X : 0);
    bool mixed = *access & HW_BREAKPOINT_X && *access != HW_BREAKPOINT_X;
    if (mixed || letters.text[strspn(letters.text, "rwxRWX")])
        return syntax_error(scanner, letters, "bad access '%s': expected r, w, rw or x",
                            letters.text);
    return NULL;
}

struct error *resolve_breakpoint(struct event_resolver *resolver)
{
    struct event_token head = resolver->syntax.head;
    const char *end = head.at + head.size;
    struct event_scanner scanner = *resolver->scanner;
    scanner.at = head.at + strlen("mem:");

    struct event event = {.attr = {.type = PERF_TYPE_BREAKPOINT, .bp_type = HW_BREAKPOINT_RW},
                          .name = resolver->syntax.whole.text};
    uint64_t address, length = 0;
    TRY(scan_number(&scanner, end - scanner.at, &address));
    if (scanner.at < end && scan_char(&scanner, '/')) {
        struct event_token place = {.at = scanner.at};
        TRY(scan_number(&scanner, end - scanner.at, &length));
        if (!length)
            return syntax_error(&scanner, place, "bad length 0: expected 1, 2, 4 or 8");
    }
    if (end - scanner.at > 1 && *scanner.at == ':' && strchr("rwxRWX", scanner.at[1])) {
        scanner.at++;
        TRY(parse_access(&scanner, scan_letters(&scanner), &event.attr.bp_type));
    }
    if (scanner.at < end) {
        if (scanner.at - head.at != strrchr(head.text, ':') - head.text)
            return syntax_expected(&scanner, "mem:ADDRESS[/LENGTH][:ACCESS][:MODIFIERS]");
        TRY(event_resolver_take_modifiers(resolver));
    }
#ifdef __x86_64__
    const uint64_t instruction_length = sizeof(long);
#else
    const uint64_t instruction_length = HW_BREAKPOINT_LEN_4;
#endif
    if (!length)
        length = event.attr.bp_type == HW_BREAKPOINT_X ? instruction_length : HW_BREAKPOINT_LEN_4;
    event.attr.bp_addr = address;
    event.attr.bp_len = length;
    return event_resolver_add(resolver, event);
}
