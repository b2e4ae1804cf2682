/* Event text. Whatever is accepted must make well-formed groups. */
#include "event/event.h"
#include "fuzz.h"

#include <strings.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    AUTO_FREE char *text = xstrndup((const char *)data, size);
    /* An optional point is opened on trial, and a number could name anything on the machine. */
    if (strchr(text, '?') && strcasestr(text, "type"))
        return 0;
    /* A search of the real tracepoints would take most of the time. */
    setenv("SONDE_TRACEFS", "/nonexistent", false);
    AUTO(event_list_deinit) struct event_list list = {0};
    AUTO_PTR(error_free) struct error *error = event_list_parse(&list, text);
    BUG_UNLESS(!error || !list.events.count);
    for (size_t i = 0; i < list.events.count; i++) {
        const struct event *event = &list.events.items[i];
        BUG_UNLESS(*event->name && *event->logical_name && event->unit);
        BUG_UNLESS(event->leader <= i && i < event->leader + event->group_size);
        BUG_UNLESS(event->leader + event->group_size <= list.events.count);
        BUG_UNLESS(event->logical <= i);
        BUG_UNLESS(list.events.items[event->logical].logical == event->logical);
    }
    return 0;
}
