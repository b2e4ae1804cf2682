#include "base/proc.h"

#include "base/file.h"
#include "base/text.h"

#include <string.h>
#include <sys/mman.h>

/* Counted from the one after the name. */
enum {
    PARENT_FIELD = 2,
    SYSTEM_FIELD = 13,
    CHILDREN_USER_FIELD,
    CHILDREN_SYSTEM_FIELD,
    START_FIELD = 20,
    CODE_END_FIELD = 25,
    STACK_START_FIELD
};

bool proc_stat_read(pid_t pid, pid_t tid, struct proc_stat *result)
{
    /* TID (NAME) STATE PARENT ..., where the name may hold anything. */
    AUTO_FREE char *text = tid ? file_read_trimmed("/proc/%d/task/%d/stat", pid, tid)
                               : file_read_trimmed("/proc/%d/stat", pid);
    const char *name = text ? strchr(text, '(') : NULL, *end = name ? strrchr(name, ')') : NULL;
    const char *field = end;
    uint64_t numbers[STACK_START_FIELD + 1];
    for (int i = 1; field && i <= STACK_START_FIELD; i++) {
        field = strchr(field + 1, ' ');
        numbers[i] = field ? strtoull(field, NULL, 10) : 0;
    }
    if (!field)
        return false;
    *result = (struct proc_stat){.state = end[2],
                                 .parent = (pid_t)numbers[PARENT_FIELD],
                                 .stack_start = numbers[STACK_START_FIELD],
                                 .code_end = numbers[CODE_END_FIELD],
                                 .start_ticks = numbers[START_FIELD],
                                 .system_ticks = numbers[SYSTEM_FIELD],
                                 .children_user_ticks = numbers[CHILDREN_USER_FIELD],
                                 .children_system_ticks = numbers[CHILDREN_SYSTEM_FIELD]};
    memcpy(result->name, name + 1, MIN((size_t)(end - name - 1), sizeof result->name - 1));
    return true;
}

bool proc_schedstat_read(pid_t pid, pid_t tid, struct proc_schedstat *result)
{
    AUTO_FREE char *text = file_read_trimmed("/proc/%d/task/%d/schedstat", pid, tid);
    if (!text)
        return false;
    char *next = text;
    result->running_ns = strtoull(next, &next, 10);
    result->queued_ns = strtoull(next, &next, 10);
    result->turns = strtoull(next, &next, 10);
    return true;
}

long proc_status_first(const char *status, const char *label, long otherwise)
{
    const char *line = status ? strstr(status, label) : NULL;
    return line ? strtol(line + strlen(label), NULL, 10) : otherwise;
}

long proc_status_last(const char *status, const char *label, long otherwise)
{
    const char *line = status ? strstr(status, label) : NULL;
    const char *end = line ? strchrnul(line + 1, '\n') : NULL;
    const char *tab = line ? memrchr(line, '\t', (size_t)(end - line)) : NULL;
    return tab ? strtol(tab, NULL, 10) : otherwise;
}

/* START-END PERMISSIONS OFFSET MAJOR:MINOR INODE PATH */
static bool parse_mapping(char *line, struct proc_mapping *mapping)
{
    mapping->start = strtoull(line, &line, 16);
    if (*line != '-')
        return false;
    mapping->end = strtoull(line + 1, &line, 16);
    if (strlen(line) < sizeof " rwxp 0 0:0")
        return false;
    mapping->prot = (line[1] == 'r' ? PROT_READ : 0) | (line[2] == 'w' ? PROT_WRITE : 0) |
                    (line[3] == 'x' ? PROT_EXEC : 0);
    mapping->flags = line[4] == 's' ? MAP_SHARED : MAP_PRIVATE;
    mapping->offset = strtoull(line + 5, &line, 16);
    mapping->major = (uint32_t)strtoul(line, &line, 16);
    mapping->minor = (uint32_t)strtoul(line + (*line == ':'), &line, 16);
    mapping->inode = strtoull(line, &line, 10);
    mapping->path = line + strspn(line, " ");
    return true;
}

bool proc_mapping_next(char **text, struct proc_mapping *mapping)
{
    for (char *line; (line = strsep(text, "\n"));)
        if (parse_mapping(line, mapping))
            return true;
    return false;
}

pid_t proc_live_thread(pid_t pid)
{
    struct proc_stat task;
    if (!proc_stat_read(pid, pid, &task) || task.state != 'Z')
        return pid;
    AUTO(arena_deinit) struct arena arena = {0};
    AUTO_VEC string_vec names = {0};
    error_free(file_list(arena_printf(&arena, "/proc/%d/task", pid), &arena, &names));
    uint64_t tid;
    VEC_FOREACH (name, &names)
        if (parse_u64(*name, &tid) && proc_stat_read(pid, (pid_t)tid, &task) &&
            !strchr("ZX", task.state))
            return (pid_t)tid;
    return pid;
}
