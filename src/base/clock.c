#include "base/clock.h"

#include "base/file.h"
#include "base/once.h"
#include "base/proc.h"

#include <errno.h>
#include <sys/stat.h>

#define FIRST_TIME_NAMESPACE 0xEFFFFFFA /* its inode */

static ino_t namespace_of(const char *process, const char *link)
{
    AUTO_FREE char *path = xasprintf("/proc/%s/ns/%s", process, link);
    struct stat status;
    return stat(path, &status) == 0 ? status.st_ino : 0;
}

static uint64_t parse_offset(char *text, const char *label)
{
    char *line = text ? strstr(text, label) : NULL;
    if (!line)
        return 0;
    uint64_t seconds = (uint64_t)strtoll(line + strlen(label), &line, 10);
    return seconds * NS_PER_S + strtoull(line, NULL, 10);
}

/* The file tells of the namespace that a process's children get, which need not be its own. */
static bool read_offsets(const char *process, ino_t namespace, struct clock_offsets *offsets)
{
    if (namespace_of(process, "time_for_children") != namespace)
        return false;
    AUTO_FREE char *text = file_read_trimmed("/proc/%s/timens_offsets", process);
    *offsets =
        (struct clock_offsets){parse_offset(text, "monotonic"), parse_offset(text, "boottime")};
    return text;
}

static bool find_offsets(const char *process, struct clock_offsets *offsets)
{
    ino_t namespace = namespace_of(process, "time");
    *offsets = (struct clock_offsets){0};
    if (!namespace || namespace == FIRST_TIME_NAMESPACE)
        return namespace;
    if (read_offsets(process, namespace, offsets))
        return true;
    AUTO_FREE char *status = file_read_trimmed("/proc/%s/status", process);
    AUTO_FREE char *parent = xasprintf("%ld", proc_status_first(status, "\nPPid:", 0));
    return read_offsets(parent, namespace, offsets);
}

struct clock_offsets clock_offsets_own(void)
{
    static struct once once;
    static struct clock_offsets own;
    ONCE (&once) {
        int code = errno;
        find_offsets("self", &own);
        errno = code;
    }
    return own;
}

struct clock_offsets clock_offsets_of(pid_t pid)
{
    AUTO_FREE char *process = xasprintf("%d", pid);
    struct clock_offsets offsets;
    return find_offsets(process, &offsets) ? offsets : clock_offsets_own();
}

uint64_t clock_ns(clockid_t clock)
{
    uint64_t offset = 0;
    if (clock == CLOCK_MONOTONIC || clock == CLOCK_MONOTONIC_RAW)
        offset = clock_offsets_own().monotonic;
    else if (clock == CLOCK_BOOTTIME)
        offset = clock_offsets_own().boottime;
    struct timespec now = {0};
    clock_gettime(clock, &now);
    return timespec_ns(now) - offset;
}
