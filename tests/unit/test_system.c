/* Random lives of processes, as seen by a system that forgets and by one that does not. */
#include "base/clock.h"
#include "capture/ring/ring_record.h"
#include "profile/system/system.h"
#include "unit.h"

#include <stdio.h>
#include <sys/mman.h>
#include <unistd.h>

enum {
    SEEDS = 30,
    STEPS = 1500,
    FIRST_PID = 5000000, /* above the kernel's limit, so no file of a real process is opened */
    TASKS = 24,
    PAGES = 16,
    PAGE = 4096,
    STEP_NS = 10000000,
};

struct world {
    struct recording recording;
    struct recorded_system remembers, forgets;
    int32_t pid_of[TASKS]; /* by tid less FIRST_PID; 0 if there is no such thread */
    uint64_t seed, steps;
};

static void world_init(struct world *world, uint64_t seed)
{
    *world = (struct world){.recording = {.name = "fake", .origin.live = true}, .seed = seed};
    struct event_attr attr = {.base = {.sample_type = RING_SAMPLE_TYPE, .sample_id_all = 1}};
    recording_add_event(&world->recording, &attr, "event");
    struct recorded_system *both[] = {&world->remembers, &world->forgets};
    for (size_t i = 0; i < COUNT_OF(both); i++) {
        system_init(both[i], &(struct catalog_options){0}, SAME_SYMBOL);
        system_begin_recording(both[i], &world->recording);
    }
}

static void world_deinit(struct world *world)
{
    system_deinit(&world->remembers);
    system_deinit(&world->forgets);
    recording_deinit(&world->recording);
}

static void apply_all(struct world *world, struct system_history *history,
                      const struct out *records)
{
    for (size_t at = 0; at < records->length; at += record_header(records->data + at).size) {
        struct sideband record;
        assert_null(sideband_decode(&world->recording, records->data + at, 0, &record));
        history_apply(history, &record, world->steps);
    }
}

static void emit(struct world *world, uint32_t type, uint16_t misc, const void *body, size_t size,
                 const char *text)
{
    AUTO(out_deinit) struct out record = {0};
    record_put(&record, type, misc, body, size, text,
               &(struct record_trailer){.time = ++world->steps * STEP_NS});
    apply_all(world, world->remembers.history, &record);
    apply_all(world, world->forgets.history, &record);
}

static void emit_task(struct world *world, uint32_t type, int32_t pid, int32_t tid, int32_t parent)
{
    const int32_t body[6] = {pid, parent, tid, parent};
    emit(world, type, 0, body, sizeof body, NULL);
}

static void emit_name(struct world *world, int32_t pid, int32_t tid, bool exec)
{
    AUTO_FREE char *name = xasprintf("name%u", (unsigned)world->steps);
    emit(world, PERF_RECORD_COMM, exec ? PERF_RECORD_MISC_COMM_EXEC : 0, (int32_t[]){pid, tid},
         2 * sizeof pid, name);
}

static void emit_mapping(struct world *world, int32_t pid, const char *path)
{
    struct {
        int32_t pid, tid;
        uint64_t start, size, offset, file[3];
        uint32_t prot, flags;
    } body = {.pid = pid, .tid = pid, .prot = PROT_EXEC};
    body.start = random_below(&world->seed, PAGES) * PAGE;
    body.size = (1 + random_below(&world->seed, 4)) * PAGE;
    body.offset = random_below(&world->seed, 2) * PAGE;
    emit(world, PERF_RECORD_MMAP2, PERF_RECORD_MISC_USER, &body, sizeof body, path);
}

static bool has_threads(const struct world *world, int32_t pid)
{
    for (size_t i = 0; i < TASKS; i++)
        if (world->pid_of[i] == pid)
            return true;
    return false;
}

static void start_task(struct world *world, int32_t tid)
{
    int32_t parent = world->pid_of[random_below(&world->seed, TASKS)];
    if (has_threads(world, tid))
        return; /* the id is that of a process whose first thread has exited */
    if (!parent || !world->pid_of[parent - FIRST_PID]) {
        emit_name(world, world->pid_of[tid - FIRST_PID] = tid, tid, true);
        return;
    }
    world->pid_of[tid - FIRST_PID] = random_below(&world->seed, 2) ? parent : tid;
    emit_task(world, PERF_RECORD_FORK, world->pid_of[tid - FIRST_PID], tid, parent);
}

static void step(struct world *world)
{
    size_t task = random_below(&world->seed, TASKS), action = random_below(&world->seed, 10);
    int32_t tid = FIRST_PID + (int32_t)task, pid = world->pid_of[task];
    AUTO_FREE char *path = xasprintf("/nonexistent/%u", (unsigned)random_below(&world->seed, 200));
    if (!pid) {
        start_task(world, tid);
    } else if (action < 2) {
        emit_task(world, PERF_RECORD_EXIT, pid, tid, pid);
        world->pid_of[task] = 0;
    } else if (action < 4) {
        emit_name(world, pid, tid, action == 2 && pid == tid);
    } else {
        emit_mapping(world, pid, action == 4 ? "//anon" : path);
    }
}

/* In a file, the JIT code that a child inherited is its own, and what covers a file's code may be
 * taken for a copy of it. So only `exactly` compares JIT code. */
static void assert_same_threads(const struct world *world, const struct system_history *history,
                                bool exactly)
{
    struct record_moment now = {(world->steps + 1) * STEP_NS, world->steps + 1};
    for (int32_t task = 0; task < TASKS; task++) {
        int32_t pid = world->pid_of[task];
        if (!pid)
            continue;
        struct task_view truth = history_task(world->remembers.history, pid, FIRST_PID + task, now);
        struct task_view view = history_task(history, pid, FIRST_PID + task, now);
        assert_non_null(view.task.comm);
        assert_string_equal(view.task.comm, truth.task.comm);
        for (uint64_t address = 0; address < (uint64_t)PAGES * PAGE; address += PAGE) {
            struct space_hint hint = {0};
            const struct mapping *expected =
                truth.space ? space_find(truth.space, address, truth.moment, &hint) : NULL;
            const struct mapping *found =
                view.space ? space_find(view.space, address, view.moment, &hint) : NULL;
            assert_int_equal(!found, !expected);
            if (!found || !expected || (!exactly && expected->kind == BINARY_JIT))
                continue;
            assert_int_equal(found->bias, expected->bias);
            assert_int_equal(found->binary_id, binary_id(found->binary));
            assert_string_equal(binary_path(found->binary), binary_path(expected->binary));
        }
    }
}

static void live_threads_keep_their_names_and_mappings(void **state)
{
    for (uint64_t seed = 0; seed < SEEDS; seed++) {
        AUTO(world_deinit) struct world world;
        world_init(&world, seed);
        for (size_t i = 0; i < STEPS; i++) {
            step(&world);
            if (random_below(&world.seed, 40))
                continue;
            system_forget(&world.forgets);
            system_release_past(&world.forgets);
            assert_same_threads(&world, world.forgets.history, true);

            AUTO(out_deinit) struct out present = {0};
            history_write_present(world.forgets.history, &present);
            AUTO_PTR(history_destroy)
            struct system_history *reader =
                history_create(&world.recording, world.remembers.catalog);
            apply_all(&world, reader, &present);
            assert_same_threads(&world, reader, false);
        }
    }
}

static void forget_if_due(struct recorded_system *system, const struct code_location **held)
{
    if (!system_should_forget(system))
        return;
    system_forget(system);
    *held = locations_adopt(system->locations, *held);
    system_release_past(system);
}

static void the_dead_go_with_their_binaries_unless_adopted(void **state)
{
    AUTO(world_deinit) struct world world;
    world_init(&world, 1);
    struct recorded_system *system = &world.forgets;
    struct binary_key key = {.kind = BINARY_FILE, .path = "/nonexistent/held"};
    const struct code_location *held =
        locations_get(system->locations, catalog_get(system->catalog, &key), 7, LEVEL_USER);
    for (int32_t pid = FIRST_PID; pid < FIRST_PID + 2000; pid++) {
        AUTO_FREE char *path = xasprintf("/nonexistent/%d", pid);
        emit_name(&world, pid, pid, true);
        emit_mapping(&world, pid, path);
        emit_task(&world, PERF_RECORD_EXIT, pid, pid, 1);
        forget_if_due(system, &held);
        assert_in_range(catalog_count(system->catalog), 1, 100);
        /* It is still sampled as it frees its memory. */
        assert_non_null(
            history_task(system->history, pid, pid, (struct record_moment){UINT64_MAX}).task.comm);
    }
    assert_string_equal(binary_path(held->binary), key.path);
    assert_int_equal(held->offset, 7);
    assert_ptr_equal(held->binary, catalog_get(system->catalog, &key));
}

static void many_threads_of_one_program_are_forgotten_too(void **state)
{
    AUTO(world_deinit) struct world world;
    world_init(&world, 1);
    const struct code_location *held = locations_label(world.forgets.locations, "label");
    emit_name(&world, FIRST_PID, FIRST_PID, true);
    for (int32_t tid = FIRST_PID + 1; tid < FIRST_PID + 30000; tid++) {
        emit_task(&world, PERF_RECORD_FORK, FIRST_PID, tid, FIRST_PID);
        emit_task(&world, PERF_RECORD_EXIT, FIRST_PID, tid, FIRST_PID);
        forget_if_due(&world.forgets, &held);
    }
    struct record_moment now = {UINT64_MAX};
    assert_null(history_task(world.forgets.history, FIRST_PID, FIRST_PID + 1, now).task.comm);
    assert_string_equal(history_task(world.forgets.history, FIRST_PID, FIRST_PID, now).task.comm,
                        "name0");
    assert_in_range(world.forgets.generation, 2, 3);
    assert_string_equal(held->label, "label");
}

static bool is_named(struct world *world, int32_t pid)
{
    struct record_moment now = {UINT64_MAX};
    return history_task(world->forgets.history, pid, pid, now).task.comm;
}

static void a_thread_without_an_exit_goes_once_the_records_have_caught_up(void **state)
{
    AUTO(world_deinit) struct world world;
    world_init(&world, 0);
    struct perf_event_attr *attr = &world.recording.events.items[0]->attr.base;
    attr->use_clockid = 1;
    attr->clockid = CLOCK_MONOTONIC;
    emit_name(&world, FIRST_PID, FIRST_PID, true);
    emit_mapping(&world, FIRST_PID + 1, "/nonexistent/of a process without a name");
    emit_name(&world, getpid(), getpid(), true);
    for (int i = 0; i < 3; i++)
        history_forget(world.forgets.history);
    assert_true(is_named(&world, FIRST_PID));

    world.steps = clock_ns(CLOCK_MONOTONIC) / STEP_NS;
    emit_name(&world, getpid(), getpid(), false);
    history_forget(world.forgets.history);
    assert_false(is_named(&world, FIRST_PID));
    assert_true(is_named(&world, getpid()));
    struct record_moment now = {UINT64_MAX};
    assert_null(history_task(world.forgets.history, FIRST_PID + 1, FIRST_PID + 1, now).space);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(live_threads_keep_their_names_and_mappings),
        cmocka_unit_test(the_dead_go_with_their_binaries_unless_adopted),
        cmocka_unit_test(many_threads_of_one_program_are_forgotten_too),
        cmocka_unit_test(a_thread_without_an_exit_goes_once_the_records_have_caught_up),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
