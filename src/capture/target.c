#include "capture/target.h"

#include "base/file.h"
#include "base/map.h"
#include "base/proc.h"
#include "base/text.h"
#include "event/pmu.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <mntent.h>
#include <pwd.h>
#include <stdio.h>
#include <unistd.h>

void selection_deinit(struct capture_selection *selection)
{
    event_list_deinit(&selection->events);
    VEC_FREE(&selection->pids);
    VEC_FREE(&selection->tids);
    VEC_FREE(&selection->cgroups);
    VEC_FREE(&selection->waiting);
}

/* An added leader has the place of the event that needs it. */
static size_t place_as_written(const struct event *event)
{
    return event->written_at ? event->written_at - 1 : event->logical;
}

/* The lowest place from `least` on, among the events from `first` on; or SIZE_MAX. */
static size_t next_place(const struct event_list *list, size_t first, size_t least)
{
    size_t next = SIZE_MAX;
    for (size_t i = first; i < list->events.count; i++) {
        size_t place = place_as_written(&list->events.items[i]);
        next = place >= least ? MIN(next, place) : next;
    }
    return next;
}

static struct error *check_groups_share_cgroups(const struct capture_selection *selection)
{
    const struct event *events = selection->events.events.items;
    for (size_t i = 0; i < selection->cgroups.count; i++) {
        const char *own = selection->cgroups.items[i];
        if (own && !text_equals_nullable(own, selection->cgroups.items[events[i].leader]))
            return error_usage("'%s' is in a group with '%s', and a group counts in one cgroup; "
                               "to give it '%s', put it in braces of its own",
                               events[i].name, events[events[i].leader].name, own);
    }
    return NULL;
}

struct error *selection_add_cgroups(struct capture_selection *selection, const char *names)
{
    struct event_list *list = &selection->events;
    string_vec *cgroups = &selection->cgroups;
    char *rest = arena_strdup(&list->arena, names);
    bool one_name = !strchr(names, ',');
    if (!list->events.count && one_name) {
        selection->in_cgroup = text_trim(rest);
        return NULL;
    }
    for (size_t first = cgroups->count, place = 0; rest; place++) {
        const char *name = text_trim(strsep(&rest, ","));
        place = next_place(list, first, place);
        if (place == SIZE_MAX)
            return error_usage("there is no event for cgroup '%s'; put one -e for each before -G",
                               name);
        for (size_t i = first; i < list->events.count; i++) {
            if (!one_name && place_as_written(&list->events.items[i]) != place)
                continue;
            while (cgroups->count <= i)
                VEC_PUSH(cgroups, NULL);
            cgroups->items[i] = *name ? name : NULL;
        }
    }
    return check_groups_share_cgroups(selection);
}

const char *selection_cgroup(const struct capture_selection *selection, size_t event_index)
{
    return event_index < selection->cgroups.count ? selection->cgroups.items[event_index]
                                                  : selection->in_cgroup;
}

bool selection_is_wide(const struct capture_selection *selection)
{
    return selection->user || selection->cpus || selection->all_cpus || selection->in_cgroup ||
           selection->cgroups.count;
}

/* The perf_event controller is in a version 1 hierarchy if one has claimed it. */
char *cgroup_root(void)
{
    FILE *mounts = setmntent("/proc/self/mounts", "re");
    char *root = NULL, line[2 * PATH_MAX];
    struct mntent entry;
    while (mounts && getmntent_r(mounts, &entry, line, sizeof line)) {
        bool claimed = text_equals(entry.mnt_type, "cgroup") && hasmntopt(&entry, "perf_event");
        if (claimed || (!root && text_equals(entry.mnt_type, "cgroup2"))) {
            free(root);
            root = xstrdup(entry.mnt_dir);
        }
    }
    if (mounts)
        endmntent(mounts);
    return root;
}

struct error *cgroup_open(const char *name, int *fd)
{
    AUTO_FREE char *root = cgroup_root();
    if (!root)
        return error_new("no cgroup file system is mounted; mount cgroup2 to use -G");
    const char *inside = text_after(name, root);
    AUTO_FREE char *path = xasprintf("%s/%s", root, inside ? inside : name);
    *fd = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    return *fd < 0 ? error_errno(errno, "cannot open cgroup '%s' under %s", name, root) : NULL;
}

static long task_number(pid_t tid, const char *line_start)
{
    AUTO_FREE char *status = file_read_trimmed("/proc/%d/status", tid);
    return proc_status_first(status, line_start, -1);
}

static bool task_has_ended(pid_t tid, bool whole_process)
{
    AUTO_FREE char *status = file_read_trimmed("/proc/%d/status", tid);
    /* A main thread that left before the others stays a zombie until they are gone too. */
    return !status || (strstr(status, "\nState:\tZ") &&
                       !(whole_process && proc_status_first(status, "\nThreads:", 1) > 1));
}

static void list_ids(const char *directory, int_vec *ids)
{
    DIR *stream = opendir(directory);
    if (!stream)
        return;
    uint64_t id;
    for (const struct dirent *entry; (entry = readdir(stream));)
        if (parse_u64(entry->d_name, &id))
            VEC_PUSH(ids, (int)id);
    closedir(stream);
}

void process_list_threads(pid_t pid, thread_vec *threads)
{
    AUTO_FREE char *directory = xasprintf("/proc/%d/task", pid);
    AUTO_VEC int_vec tids = {0};
    list_ids(directory, &tids);
    VEC_FOREACH (tid, &tids)
        VEC_PUSH(threads, (struct target_thread){pid, *tid});
}

bool numbers_contain(const int_vec *numbers, int wanted)
{
    VEC_FOREACH (number, numbers)
        if (*number == wanted)
            return true;
    return false;
}

static bool has_thread(const thread_vec *threads, pid_t tid)
{
    VEC_FOREACH (thread, threads)
        if (thread->tid == tid)
            return true;
    return false;
}

void threads_add_descendants(thread_vec *threads)
{
    AUTO(map_deinit) struct map listed = {0};
    *map_at(&listed, (uint32_t)getpid()) = 1;
    VEC_FOREACH (thread, threads)
        *map_at(&listed, (uint32_t)thread->pid) = 1;
    for (size_t i = 0; i < threads->count; i++) {
        AUTO_VEC int_vec children = {0};
        thread_list_children(threads->items[i], &children);
        VEC_FOREACH (child, &children)
            if (!(*map_at(&listed, (uint32_t)*child))++)
                process_list_threads(*child, threads);
    }
}

void processes_add_descendants(int_vec *pids)
{
    AUTO_VEC thread_vec threads = {0};
    VEC_FOREACH (pid, pids)
        process_list_threads(*pid, &threads);
    size_t named = threads.count;
    threads_add_descendants(&threads);
    for (size_t i = named; i < threads.count; i++)
        if (threads.items[i].pid == threads.items[i].tid)
            VEC_PUSH(pids, threads.items[i].pid);
}

bool target_merely_includes(const struct target *target, struct target_thread thread)
{
    return target->by_user || (target->descendants && !numbers_contain(&target->pids, thread.pid) &&
                               !numbers_contain(&target->tids, thread.tid));
}

void target_list_threads(const struct target *target, thread_vec *threads)
{
    VEC_FOREACH (pid, &target->pids)
        process_list_threads(*pid, threads);
    if (target->descendants)
        threads_add_descendants(threads);
    VEC_FOREACH (tid, &target->tids) {
        pid_t pid = (pid_t)task_number(*tid, "\nTgid:");
        if (pid > 0 && !has_thread(threads, *tid))
            VEC_PUSH(threads, (struct target_thread){pid, *tid});
    }
    if (!target->by_user && target->kind != TARGET_CPUS)
        return;
    AUTO_VEC int_vec pids = {0};
    list_ids("/proc", &pids);
    VEC_FOREACH (pid, &pids)
        if (!target->by_user || (*pid != getpid() && task_number(*pid, "\nUid:") == target->uid))
            process_list_threads(*pid, threads);
}

static struct error *parse_tasks(const string_vec *lists, bool processes, int_vec *ids)
{
    const char *noun = processes ? "process" : "thread";
    AUTO(arena_deinit) struct arena arena = {0};
    AUTO_VEC string_vec words = {0};
    VEC_FOREACH (list, lists)
        text_split(*list, ", \n", &arena, &words);
    if (lists->count && !words.count)
        return error_usage("the list of %s ids is empty", noun);
    VEC_FOREACH (word, &words) {
        uint64_t id;
        if (!parse_u64(*word, &id) || !id || id > INT_MAX)
            return error_usage("'%s' is not a %s id", *word, noun);
        long pid = task_number((pid_t)id, "\nTgid:");
        if (pid < 0 || task_has_ended((pid_t)id, processes))
            return error_new("%s %" PRIu64 " does not exist", noun, id);
        if (!numbers_contain(ids, processes ? (int)pid : (int)id))
            VEC_PUSH(ids, processes ? (int)pid : (int)id);
    }
    return NULL;
}

static struct error *parse_user(const char *user, uid_t *uid)
{
    const struct passwd *account = getpwnam(user);
    uint64_t number = account ? account->pw_uid : 0;
    if (!account && (!parse_u64(user, &number) || number >= UINT32_MAX))
        return error_new("user '%s' does not exist", user);
    *uid = (uid_t)number;
    return NULL;
}

static struct error *choose_cpus(struct target *target, const char *list)
{
    AUTO_FREE char *online = file_read_trimmed("/sys/devices/system/cpu/online");
    if (!online || !parse_number_list(online, HIGHEST_CPU, &target->online_cpus))
        return error_new("cannot tell which CPUs are online; mount sysfs at /sys");
    target->cpus_given = list != NULL;
    if (!parse_number_list(list ? list : online, HIGHEST_CPU, &target->cpus) || !target->cpus.count)
        return error_usage("'%s' is not a list of CPUs such as 0,2-3", list ? list : online);
    VEC_FOREACH (cpu, &target->cpus)
        if (!numbers_contain(&target->online_cpus, *cpu))
            return error_new("CPU %d is not online; this machine has %s", *cpu, online);
    return NULL;
}

bool thread_list_children(struct target_thread thread, int_vec *children)
{
    AUTO_FREE char *list = file_read_trimmed("/proc/%d/task/%d/children", thread.pid, thread.tid);
    char *rest = list;
    for (long child; list && (child = strtol(rest, &rest, 10)) > 0;)
        VEC_PUSH(children, (int)child);
    return list;
}

void target_note_left_out_children(const struct target *target)
{
    VEC_FOREACH (pid, &target->pids) {
        AUTO_VEC int_vec children = {0};
        bool listed = thread_list_children((struct target_thread){*pid, *pid}, &children);
        if (target->descendants) {
            if (!listed)
                notice("this kernel lacks CONFIG_PROC_CHILDREN, so children that already run are "
                       "left out; name them in -p");
            return;
        }
        VEC_FOREACH (child, &children) {
            if (*child == getpid() || numbers_contain(&target->pids, *child) ||
                task_has_ended(*child, true))
                continue;
            notice("-p leaves out the children that process %d already has; to add them, give "
                   "--descendants",
                   *pid);
            return;
        }
    }
}

struct error *target_init(struct target *target, const struct capture_selection *selection,
                          bool has_command)
{
    *target = (struct target){.descendants = selection->descendants && selection->pids.count,
                              .by_user = selection->user != NULL};
    bool by_id = selection->pids.count || selection->tids.count;
    bool by_cgroup = selection->cgroups.count || selection->in_cgroup;
    if (by_id && target->by_user)
        return error_usage("-u cannot be combined with -p or -t");
    if (by_cgroup && (by_id || target->by_user))
        return error_usage("-G cannot be combined with -p, -t or -u");
    TRY(choose_cpus(target, selection->cpus));
    if (!by_id && !target->by_user) {
        bool everything = selection->all_cpus || selection->cpus || by_cgroup || !has_command;
        target->kind = everything ? TARGET_CPUS : TARGET_COMMAND;
        return NULL;
    }
    if (selection->all_cpus)
        notice("-a has no effect beside -p, -t or -u");
    target->kind = TARGET_TASKS;
    TRY(parse_tasks(&selection->pids, true, &target->pids));
    TRY(parse_tasks(&selection->tids, false, &target->tids));
    if (target->by_user)
        TRY(parse_user(selection->user, &target->uid));
    target_list_threads(target, &target->threads);
    if (target->by_user && !target->threads.count)
        return error_new("user '%s' has no processes", selection->user);
    return NULL;
}

void target_deinit(struct target *target)
{
    VEC_FREE(&target->threads);
    VEC_FREE(&target->cpus);
    VEC_FREE(&target->online_cpus);
    VEC_FREE(&target->pids);
    VEC_FREE(&target->tids);
}

void target_set_command(struct target *target, pid_t pid)
{
    if (target->kind == TARGET_COMMAND) {
        target->threads.count = 0;
        VEC_PUSH(&target->threads, (struct target_thread){pid, pid});
    }
}

bool target_has_ended(const struct target *target)
{
    VEC_FOREACH (pid, &target->pids)
        if (!task_has_ended(*pid, true))
            return false;
    VEC_FOREACH (tid, &target->tids)
        if (!task_has_ended(*tid, false))
            return false;
    return target->pids.count || target->tids.count;
}
