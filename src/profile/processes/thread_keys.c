/* The keys of --sort that look at a sample's thread. */
#include "profile/sort_kind.h"

static const struct profile_task *task_of(const struct facet *facet)
{
    return &facet->profile->tasks.items[facet->subject.key->task];
}

static uint64_t comm_value(const struct facet *facet)
{
    return (uintptr_t)task_of(facet)->comm;
}

static void comm_text(const struct facet *facet, struct out *out)
{
    out_string(out, task_of(facet)->comm);
}

static uint64_t cgroup_value(const struct facet *facet)
{
    return (uintptr_t)profile_cgroup(facet->profile, task_of(facet));
}

static void cgroup_text(const struct facet *facet, struct out *out)
{
    const char *path = profile_cgroup(facet->profile, task_of(facet));
    out_string(out, path ? path : "N/A");
}

static uint64_t cgroup_namespace_value(const struct facet *facet)
{
    return task_of(facet)->cgroup_namespace;
}

static void cgroup_namespace_text(const struct facet *facet, struct out *out)
{
    uint64_t pair = cgroup_namespace_value(facet);
    out_printf(out, "%u/0x%x", (uint32_t)(pair >> 32), (uint32_t)pair);
}

static uint64_t tid_value(const struct facet *facet)
{
    return key_pair((uint32_t)task_of(facet)->tid, task_of(facet)->input);
}

static uint64_t pid_value(const struct facet *facet)
{
    return key_pair((uint32_t)task_of(facet)->pid, task_of(facet)->input);
}

static void numbered_comm_text(const struct facet *facet, struct out *out)
{
    out_printf(out, "%7d:%s", (int32_t)(facet->key->kind->value(facet) >> 32),
               task_of(facet)->comm);
}

static const char *host_of(const struct facet *facet)
{
    const char *host = facet->profile->inputs.items[task_of(facet)->input].recording->hostname;
    return host ? host : "[unknown]";
}

static uint64_t host_value(const struct facet *facet)
{
    return hash_text(host_of(facet));
}

static void host_text(const struct facet *facet, struct out *out)
{
    out_string(out, host_of(facet));
}

const struct sort_kind thread_sort_kinds[] = {
    {"comm", NULL, "Command", 0, comm_value, comm_text},
    {"pid", "tid", "    Pid:Command", SORT_NUMERIC | SORT_ANY_COMM, tid_value, numbered_comm_text},
    {"tgid", NULL, "   Tgid:Command", SORT_NUMERIC | SORT_ANY_COMM, pid_value, numbered_comm_text},
    {"host", NULL, "Host", 0, host_value, host_text},
    {"cgroup", NULL, "Cgroup", 0, cgroup_value, cgroup_text},
    {"cgroup_id", NULL, "cgroup id (dev/inode)", 0, cgroup_namespace_value, cgroup_namespace_text},
    {0},
};
