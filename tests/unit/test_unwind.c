/* This program unwinds itself. Each function notes the stack pointer and the address that its
 * caller resumes with, as the compiler knows them. */
#include "base/file.h"
#include "base/proc.h"
#include "unit.h"
#include "unwind/unwind.h"

#include <signal.h>
#include <ucontext.h>

enum {
    MOST_CALLS = 40,
    CAPACITY = 128
};

static struct {
    uint64_t address, sp;
} callers[MOST_CALLS + 1];
static size_t caller_count;
static uint64_t seed, addresses[CAPACITY], stack_pointers[CAPACITY], sampled_sp;
static struct unwind_frames frames;
static enum unwind_end end;

#define NOTE_CALLER()                                                                              \
    (callers[caller_count].address = (uintptr_t)__builtin_return_address(0),                       \
     callers[caller_count++].sp = (uintptr_t)__builtin_dwarf_cfa())

static struct binary *find_binary(void *catalog, uint64_t address, uint64_t *offset)
{
    AUTO_FREE char *maps = file_read_trimmed("/proc/self/maps");
    struct proc_mapping line;
    for (char *rest = maps; proc_mapping_next(&rest, &line);) {
        *offset = address - line.start + line.offset;
        if (address >= line.start && address < line.end)
            return catalog_get(catalog, &(struct binary_key){
                                            .kind = *line.path == '/' ? BINARY_FILE : BINARY_OPAQUE,
                                            .path = line.path});
    }
    return NULL;
}

static struct registers registers_of(const mcontext_t *context)
{
    const struct register_roles *roles = register_roles(ARCH_HOST);
#ifdef __x86_64__
    const uint64_t *saved = (const uint64_t *)context->gregs;
#else
    const uint64_t *saved = (const uint64_t *)&context->regs;
#endif
    struct registers registers = {0};
    for (unsigned i = 0; i < roles->count; i++)
        registers_set(&registers, roles->signal_order[i], saved[i]);
    return registers;
}

/* The stack is read in place: the handler's frames lie below all that is unwound. */
static void unwind_interrupted(int signal, siginfo_t *info, void *context)
{
    struct unwind_input input = {.arch = ARCH_HOST,
                                 .registers = registers_of(&((ucontext_t *)context)->uc_mcontext)};
    sampled_sp = input.registers.values[register_roles(ARCH_HOST)->sp];
    input.memory.dump = (struct stack_part){.address = sampled_sp,
                                            .size = callers[0].sp - sampled_sp,
                                            .bytes = (const uint8_t *)sampled_sp};
    AUTO_PTR(catalog_destroy)
    struct catalog *catalog = catalog_create(&(struct catalog_options){0});
    AUTO_PTR(unwinder_destroy) struct unwinder *unwinder = unwinder_create();
    frames = (struct unwind_frames){
        .addresses = addresses, .stack_pointers = stack_pointers, .capacity = CAPACITY};
    end = unwind_stack(unwinder, &(struct unwind_space){find_binary, catalog}, &input, &frames);
}

static void (*next_function(void))(void);

#define KEEP(pointer) __asm__ volatile("" : : "r"(pointer) : "memory")

static void small_frame(void)
{
    NOTE_CALLER();
    next_function()();
    KEEP(0);
}

static void large_frame(void)
{
    char room[5000];
    NOTE_CALLER();
    next_function()();
    KEEP(room);
}

static void variable_frame(void)
{
    void *room = __builtin_alloca(1 + random_below(&seed, 3000));
    NOTE_CALLER();
    next_function()();
    KEEP(room);
}

static void take_sample(void)
{
    NOTE_CALLER();
    raise(SIGUSR1);
    KEEP(0);
}

static void (*next_function(void))(void)
{
    static void (*const functions[])(void) = {small_frame, large_frame, variable_frame};
    return caller_count == MOST_CALLS ? take_sample
                                      : functions[random_below(&seed, COUNT_OF(functions))];
}

static void test_each_frame_has_its_stack_pointer(void **state)
{
    struct sigaction action = {.sa_sigaction = unwind_interrupted, .sa_flags = SA_SIGINFO};
    assert_int_equal(sigaction(SIGUSR1, &action, NULL), 0);
    for (uint64_t round = 1; round <= 5; round++) {
        seed = round;
        caller_count = 0;
        next_function()();

        /* The bytes end at this function's frame. The innermost frames are the C library's. */
        assert_int_equal(end, UNWIND_DUMP_ENDED);
        assert_in_range(frames.count, caller_count + 1, CAPACITY);
        assert_int_equal(stack_pointers[0], sampled_sp);
        for (size_t i = 0; i < caller_count; i++) {
            assert_int_equal(addresses[frames.count - 1 - i], callers[i].address);
            assert_int_equal(stack_pointers[frames.count - 1 - i], callers[i].sp);
        }
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(test_each_frame_has_its_stack_pointer)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
