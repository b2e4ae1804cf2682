/* The names of -G go to the events as they were written, however those are regrouped. */
#include "base/out.h"
#include "capture/target.h"
#include "unit.h"

#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

/* A folder has no text. */
static const char *const sysfs[][2] = {
    {"bus", NULL},
    {"bus/event_source", NULL},
    {"bus/event_source/devices", NULL},
    {"bus/event_source/devices/cpu", NULL},
    {"bus/event_source/devices/cpu/type", "4"},
    {"bus/event_source/devices/cpu/format", NULL},
    {"bus/event_source/devices/cpu/format/umask", "config:8-15"},
    {"bus/event_source/devices/cpu/events", NULL},
    {"bus/event_source/devices/cpu/events/slots", "umask=0x4"},
    {"bus/event_source/devices/cpu/events/retiring", "umask=0x80"},
    {"bus/event_source/devices/cpu/events/bound", "umask=0x83"},
};
static char root[] = "/tmp/sonde-sysfs-XXXXXX";

static int make_sysfs(void **state)
{
    if (!mkdtemp(root) || chdir(root) != 0)
        return -1;
    for (size_t i = 0; i < COUNT_OF(sysfs); i++) {
        FILE *file = sysfs[i][1] ? fopen(sysfs[i][0], "we") : NULL;
        if (file ? fputs(sysfs[i][1], file) < 0 || fclose(file) : mkdir(sysfs[i][0], 0700))
            return -1;
    }
    return setenv("SYSFS_PATH", root, 1);
}

static int remove_sysfs(void **state)
{
    for (size_t i = COUNT_OF(sysfs); i--;)
        remove(sysfs[i][0]);
    return remove(root);
}

/* `expected` is each event with the cgroup that it is opened in, or a part of the refusal. */
static void check(const char *events, const char *names, const char *expected)
{
    AUTO(selection_deinit) struct capture_selection selection = {0};
    assert_null(event_list_parse(&selection.events, events));
    AUTO_PTR(error_free) struct error *error = selection_add_cgroups(&selection, names);
    if (error) {
        assert_non_null(strstr(error->message, expected));
        return;
    }
    AUTO(out_deinit) struct out found = {0};
    VEC_FOREACH (event, &selection.events.events) {
        const char *cgroup = selection_cgroup(&selection, event->leader);
        out_printf(&found, "%s%s=%s", found.length ? " " : "", event->name, cgroup ? cgroup : "");
    }
    assert_string_equal(out_peek(&found), expected);
}

static void an_added_leader_takes_no_name(void **state)
{
    check("retiring,faults", "a,b", "slots=a retiring=a faults=b");
    check("retiring,retiring,faults", "a,b", "slots=a retiring=a slots=b retiring=b faults=");
    check("retiring,faults", "a", "slots=a retiring=a faults=a");
    check("retiring,faults", "a,b,c", "no event for cgroup 'c'");
}

static void a_moved_event_keeps_its_name(void **state)
{
    check("retiring,faults,bound,cs", "a,b,a,c", "slots=a retiring=a bound=a faults=b cs=c");
}

static void a_group_has_one_cgroup(void **state)
{
    check("retiring,bound", "a,b", "braces of its own");
    check("{retiring},{bound}", "a,b", "slots=a retiring=a slots=b bound=b");
    check("{faults,cs},migrations", "a,,b", "faults=a cs=a migrations=b");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(an_added_leader_takes_no_name),
        cmocka_unit_test(a_moved_event_keeps_its_name),
        cmocka_unit_test(a_group_has_one_cgroup),
    };
    return cmocka_run_group_tests(tests, make_sysfs, remove_sysfs);
}
