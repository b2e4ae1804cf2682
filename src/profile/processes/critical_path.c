#include "profile/processes/critical_path.h"

#include "base/clock.h"
#include "base/sort.h"
#include "perfdata/wait_mark.h"
#include "profile/wait_sites.h"

/* A parent that ran for half of this time before a child's exit was not waiting for it. */
#define BUSY_WINDOW_NS (100 * NS_PER_MS)
/* Children that exit this close together, as those of a pipeline do, count as one exit. */
#define SAME_EXIT_NS (10 * NS_PER_MS)

typedef VEC(struct keyed) keyed_vec;

struct process_work {
    keyed_vec running;  /* at each sample's time, its time on a CPU so far */
    keyed_vec children; /* those that exited, by that time */
    uint64_t tree_running;
    uint32_t step; /* an index plus one */
    uint32_t root;
};

struct path_finder {
    const struct process_tree *tree;
    struct process_work *work; /* by process */
    struct critical_path *path;
    uint64_t start;
};

/* 0 if a sample does not stand for time. */
static uint64_t time_of_sample(const struct profile *profile, uint32_t index, uint64_t weight)
{
    const struct profile_event *event = &profile->events.items[index];
    const struct perf_event_attr *attr = &event->recorded->attr.base;
    if (event->in_nanoseconds)
        return weight;
    bool is_cycles = attr->type == PERF_TYPE_HARDWARE &&
                     (attr->config & PERF_HW_EVENT_MASK) == PERF_COUNT_HW_CPU_CYCLES;
    /* Where the recorder says what time the samples stand for, it may have changed their rate. */
    uint64_t sampled = profile->inputs.items[event->input].totals.cpu_time.sampled;
    if (is_cycles && sampled && event->periods.sum && !event->is_partial &&
        event->samples == event->unfiltered_samples)
        return MAX((uint64_t)((double)weight * (double)sampled / (double)event->periods.sum), 1);
    return is_cycles && attr->freq && attr->sample_freq ? NS_PER_S / attr->sample_freq : 0;
}

static bool is_waiting(const struct profile *profile, const struct profile_key *key)
{
    enum wait_kind kind = function_wait_kind(
        location_function(profile->locations, profile_machine_leaf(profile, key)));
    return kind != WAIT_KIND_COUNT && kind != WAIT_IN_KERNEL;
}

static void add_samples(struct path_finder *finder, const struct profile *profile, uint32_t event)
{
    const struct process_tree *tree = finder->tree;
    AUTO(map_deinit) struct map living = {0}; /* by pid: an index plus one */
    size_t born = 0;
    VEC_FOREACH (sample, &profile->timeline) {
        for (; born < tree->processes.count && tree->processes.items[born].start <= sample->time;
             born++)
            *map_at(&living, (uint32_t)tree->processes.items[born].pid) = born + 1;
        const struct profile_key *key = &profile->entries.items[sample->entry].key;
        uint64_t number = map_get(&living, (uint32_t)profile->tasks.items[key->task].pid);
        if (!number || key->event != event || is_waiting(profile, key))
            continue;
        struct process_work *work = &finder->work[number - 1];
        work->tree_running += time_of_sample(profile, event, sample->weight);
        VEC_PUSH(&work->running, (struct keyed){sample->time, work->tree_running});
    }
}

static void link_children(struct path_finder *finder)
{
    const struct recorded_process *processes = finder->tree->processes.items;
    for (size_t i = finder->tree->processes.count; i--;) {
        struct process_work *work = &finder->work[i];
        sort_keyed(work->children.items, work->children.count);
        if (processes[i].parent == NO_ID)
            continue;
        struct process_work *parent = &finder->work[processes[i].parent];
        parent->tree_running += work->tree_running;
        if (processes[i].end > processes[i].start)
            VEC_PUSH(&parent->children, (struct keyed){processes[i].end, i});
    }
}

static size_t count_until(const keyed_vec *items, uint64_t time)
{
    return count_at_most(items->items, items->count, sizeof *items->items, time);
}

static uint64_t running_between(const struct process_work *work, uint64_t from, uint64_t to)
{
    size_t before = count_until(&work->running, from), within = count_until(&work->running, to);
    if (within <= before)
        return 0;
    return work->running.items[within - 1].value -
           (before ? work->running.items[before - 1].value : 0);
}

static bool waited_for(const struct process_work *parent, const struct recorded_process *child)
{
    uint64_t window = MIN(child->end - child->start, BUSY_WINDOW_NS);
    return running_between(parent, child->end - window, child->end) * 2 <= window;
}

/* Of the children that ran beside the one at `last` and exited with it, the busiest. */
static uint32_t busiest_beside(const struct path_finder *finder, const keyed_vec *children,
                               size_t last)
{
    uint32_t best = (uint32_t)children->items[last].value;
    const struct recorded_process *latest = &finder->tree->processes.items[best];
    uint64_t since = latest->end - MIN(SAME_EXIT_NS, (latest->end - latest->start) / 2);
    for (size_t i = last; i-- && children->items[i].key > since;) {
        uint32_t other = (uint32_t)children->items[i].value;
        if (finder->work[other].tree_running > finder->work[best].tree_running)
            best = other;
    }
    return best;
}

/* The child that held the process up until `time` at the latest, or NO_ID. */
static uint32_t find_holdup(const struct path_finder *finder, uint32_t index, uint64_t time)
{
    const struct process_work *work = &finder->work[index];
    for (size_t i = count_until(&work->children, time); i--;)
        if (waited_for(work, &finder->tree->processes.items[work->children.items[i].value]))
            return busiest_beside(finder, &work->children, i);
    return NO_ID;
}

static void add_stretch(struct path_finder *finder, uint32_t index, uint64_t from, uint64_t to)
{
    struct process_work *work = &finder->work[index];
    struct critical_path *path = finder->path;
    if (!work->step) {
        VEC_PUSH(&path->steps,
                 (struct path_step){.process = &finder->tree->processes.items[index]});
        work->step = (uint32_t)path->steps.count;
    }
    struct path_step *step = &path->steps.items[work->step - 1];
    step->start = from - finder->start;
    step->elapsed += to - from;
    step->running += running_between(work, from, to);
}

static void walk_back(struct path_finder *finder, uint32_t root)
{
    const struct recorded_process *processes = finder->tree->processes.items;
    uint64_t time = processes[root].end;
    for (uint32_t index = root; index != NO_ID;) {
        uint32_t child = find_holdup(finder, index, time);
        uint64_t from = child == NO_ID ? processes[index].start : processes[child].end;
        from = MIN(MAX(from, finder->start), time);
        add_stretch(finder, index, from, time);
        time = from;
        if (time == finder->start)
            break;
        index = child == NO_ID ? processes[index].parent : child;
    }
}

/* The top of the tree that ran for longest on a CPU. */
static uint32_t find_root(struct path_finder *finder)
{
    const struct process_tree *tree = finder->tree;
    uint32_t root = NO_ID;
    for (uint32_t i = 0; i < tree->processes.count; i++) {
        uint32_t parent = tree->processes.items[i].parent;
        finder->work[i].root = parent == NO_ID ? i : finder->work[parent].root;
        if (parent == NO_ID &&
            (root == NO_ID || finder->work[i].tree_running > finder->work[root].tree_running))
            root = i;
    }
    for (size_t i = 0; i < tree->processes.count; i++)
        finder->path->process_count += finder->work[i].root == root;
    return root;
}

static int compare_steps(const void *a, const void *b)
{
    const struct path_step *first = a, *second = b;
    if (first->start != second->start)
        return first->start < second->start ? -1 : 1;
    return first->process < second->process ? -1 : 1;
}

void critical_path_init(struct critical_path *path, const struct profile *profile, uint32_t event)
{
    *path = (struct critical_path){.knows_running = time_of_sample(profile, event, 1) > 0};
    const struct process_tree *tree = profile->processes;
    AUTO_FREE struct process_work *work = NEW_ARRAY(struct process_work, tree->processes.count);
    struct path_finder finder = {.tree = tree, .work = work, .path = path};
    add_samples(&finder, profile, event);
    link_children(&finder);
    uint32_t root = find_root(&finder);
    if (root != NO_ID) {
        const struct recorded_process *process = &tree->processes.items[root];
        finder.start = process->start ? process->start : tree->first_time;
        if (profile->first_time && !process->start)
            finder.start = MIN(finder.start, profile->first_time);
        if (process->end > finder.start) {
            path->elapsed = process->end - finder.start;
            walk_back(&finder, root);
            qsort(path->steps.items, path->steps.count, sizeof *path->steps.items, compare_steps);
        }
    }
    for (size_t i = 0; i < tree->processes.count; i++) {
        VEC_FREE(&work[i].running);
        VEC_FREE(&work[i].children);
    }
}

void critical_path_deinit(struct critical_path *path)
{
    VEC_FREE(&path->steps);
}

bool critical_path_is_telling(const struct critical_path *path)
{
    if (path->steps.count < 2)
        return false;
    /* Not for a program that asks another a question, nor for one behind a wrapper. */
    uint64_t root = path->steps.items[0].elapsed, tenth = path->elapsed / 10;
    return root < path->elapsed - tenth && (path->process_count > 2 || root > tenth);
}
