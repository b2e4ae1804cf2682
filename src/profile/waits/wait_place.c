#include "profile/waits/wait_place.h"

#include "base/text.h"
#include "profile/system/parked_tasks.h"
#include "profile/wait_sites.h"
#include "profile/waits/tail_caller.h"

#include <ctype.h>
#include <strings.h>

enum {
    LAYERED_STEPS = 3,     /* so many are a program's machinery for waiting, not chance */
    DEEPEST_TAIL_CALL = 48 /* frames; further out, none is the place */
};

/* Lists are of words between spaces. */
static const char RUNTIME_PREFIXES[] =
    "_ZNSt _ZSt _ZNKSt _ZN9__gnu_cxx std:: <std:: core:: <core:: alloc:: <alloc:: boost:: absl:: "
    "folly:: tokio:: <tokio:: mio:: parking_lot crossbeam rayon runtime. syscall. internal/ sync. "
    "os. net. io. time. bufio. java. jdk. sun. java/ jdk/ sun/ __ _IO_ _pthread pthread_ sem_ "
    "futex_ epoll_";
/* The rest of a C library that was linked in. */
static const char LIBC_NAMES[] =
    "_start start_thread clone clone3 syscall read write pread pwrite recv recvfrom recvmsg send "
    "sendto sendmsg accept connect poll ppoll select pselect sleep usleep nanosleep "
    "clock_nanosleep wait waitpid wait4 fsync fdatasync pause";
static const char RUNTIME_FOLDERS[] =
    "/usr/include/ /include/c++/ /lib/gcc/ /rustc/ /library/std/ /library/core/ /.cargo/registry/ "
    "/lib/python /src/runtime/";
static const char STEP_WORDS[] = "wait sleep lock locks unlock poll latch park unpark acquire "
                                 "release semaphore futex mutex wake wakeup notify broadcast";

static bool any_of(const char *list, const char *text,
                   bool (*fits)(const char *, const char *, size_t))
{
    for (size_t size; (size = strcspn(list, " ")); list += size + (list[size] == ' '))
        if (fits(text, list, size))
            return true;
    return false;
}

static bool starts_with(const char *text, const char *word, size_t size)
{
    return strncmp(text, word, size) == 0;
}

static bool equals(const char *text, const char *word, size_t size)
{
    return starts_with(text, word, size) && !text[size];
}

static bool contains(const char *text, const char *word, size_t size)
{
    return memmem(text, strlen(text), word, size);
}

static bool parts_words(const char *at)
{
    unsigned char before = (unsigned char)at[-1], here = (unsigned char)at[0];
    return !isalpha(before) || !isalpha(here) ||
           (isupper(here) && (islower(before) || islower((unsigned char)at[1])));
}

/* As a word of snake_case or of CamelCase. */
static bool has_word(const char *name, const char *word, size_t size)
{
    for (const char *at = name; *at; at++)
        if (strncasecmp(at, word, size) == 0 && (at == name || parts_words(at)) &&
            parts_words(at + size))
            return true;
    return false;
}

/* Without its scopes, template arguments and parameters. */
ALLOCATOR static char *bare_name(const struct code_function *function)
{
    struct out bare = {0};
    int depth = 0;
    for (const char *at = function_name(function); *at; at++) {
        depth += *at == '<' || *at == '(';
        if (!depth && (*at == ':' || *at == '.') && (isalpha((unsigned char)at[1]) || at[1] == '_'))
            bare.length = 0;
        else if (!depth)
            out_char(&bare, *at);
        depth -= depth && (*at == '>' || *at == ')');
    }
    return out_take(&bare);
}

static bool is_named_with(const struct code_function *function, const char *words)
{
    AUTO_FREE char *name = bare_name(function);
    return any_of(words, name, has_word);
}

static bool is_named_for_a_worker(const struct code_function *function)
{
    return is_named_with(function, "worker idle dequeue") ||
           (is_named_with(function, "next get take pop fetch") &&
            is_named_with(function, "job task work request"));
}

static bool is_header(const char *file)
{
    const char *extension = strrchr(path_basename(file), '.');
    return !extension || any_of(".h .hh .hpp .hxx .tcc .ipp .inl", extension, equals);
}

static bool is_installed_library(const struct binary *binary)
{
    return binary && strstr(binary_name(binary), ".so") &&
           any_of("/usr/lib /lib", binary_path(binary), starts_with);
}

enum frame_rank {
    RANK_SYSTEM,
    RANK_RUNTIME,
    RANK_NAMELESS, /* but the program's own */
    RANK_OWN,
};

struct ranked_frames {
    code_frame_vec all;
    bool is_interpreted; /* then the machine code among them is the interpreter's */
};

static enum frame_rank rank_of(const struct ranked_frames *frames, const struct code_frame *frame)
{
    const struct code_function *function = frame->function;
    if (function_is_system_code(function) || !function->binary)
        return RANK_SYSTEM;
    if (frames->is_interpreted && !binary_traits(function->binary)->is_source)
        return RANK_SYSTEM;
    bool is_library = is_installed_library(function->binary);
    if (function_lacks_name(function))
        return is_library ? RANK_SYSTEM : RANK_NAMELESS;
    if (any_of(LIBC_NAMES, function->raw_name, equals) && !frame->file)
        return RANK_SYSTEM;
    if (is_library || any_of(RUNTIME_PREFIXES, function->raw_name, starts_with) ||
        any_of(RUNTIME_PREFIXES, function_name(function), starts_with))
        return RANK_RUNTIME;
    if (frame->file && (any_of(RUNTIME_FOLDERS, frame->file, contains) ||
                        (function->kind == FUNCTION_INLINED && is_header(frame->file))))
        return RANK_RUNTIME;
    return RANK_OWN;
}

static void add_frames(struct location_set *locations, const struct code_location *location,
                       code_frame_vec *frames)
{
    if (location->level != LEVEL_USER) { /* spares reading the kernel's DWARF */
        VEC_PUSH(frames, (struct code_frame){.function = location_function(locations, location)});
        return;
    }
    const struct frame_list *list = location_frames(locations, location);
    for (size_t depth = 0; depth < list->count; depth++)
        VEC_PUSH(frames, list->frames[depth]);
}

void wait_stack_frames(const struct wait_stack *stack, struct location_set *locations,
                       code_frame_vec *frames)
{
    for (size_t i = 0; i < stack->count; i++) {
        const struct code_location *const *location = &stack->locations[i];
        const struct code_location *jump =
            i && i < DEEPEST_TAIL_CALL ? tail_caller_between(locations, *location, location[-1])
                                       : NULL;
        if (jump)
            add_frames(locations, jump, frames);
        add_frames(locations, *location, frames);
    }
}

/* A lock may be built on a condition and a condition on a lock, so the outermost name decides. */
static enum wait_purpose purpose_up_to(const struct ranked_frames *frames,
                                       const struct code_frame *last)
{
    enum wait_purpose purpose = PURPOSE_UNKNOWN;
    for (const struct code_frame *frame = frames->all.items; frame <= last; frame++) {
        const struct code_function *function = frame->function;
        bool is_own = rank_of(frames, frame) == RANK_OWN;
        if (function->level != LEVEL_USER)
            continue;
        if (is_named_with(function, "lock rwlock rdlock wrlock timedlock mutex") ||
            text_after(function_name(function), "ObjectMonitor::enter"))
            purpose = PURPOSE_LOCK;
        else if (is_named_with(function, "barrier push put enqueue submit send"))
            purpose = is_own && purpose ? purpose : PURPOSE_PROGRESS;
        else if (!is_own && is_named_with(function, "join clockjoin"))
            purpose = PURPOSE_JOIN;
        else if (!is_own && purpose == PURPOSE_LOCK && is_named_with(function, "cond wait await"))
            purpose = PURPOSE_UNKNOWN;
    }
    return purpose;
}

static const struct code_frame *next_own(const struct ranked_frames *frames,
                                         const struct code_frame *frame)
{
    while (++frame < frames->all.items + frames->all.count)
        if (rank_of(frames, frame) == RANK_OWN)
            return frame;
    return NULL;
}

static const struct code_function *kernel_sleeper(const code_frame_vec *frames)
{
    VEC_FOREACH (frame, frames)
        if (frame->function->level == LEVEL_KERNEL && !function_lacks_name(frame->function) &&
            !is_named_with(frame->function, "schedule perf switch"))
            return frame->function;
    return NULL;
}

static const struct code_frame *best_frame(const struct ranked_frames *frames,
                                           struct wait_place *place)
{
    const struct code_frame *best = NULL;
    VEC_FOREACH (frame, &frames->all)
        if (frame->function->level == LEVEL_USER &&
            (!best || rank_of(frames, frame) > rank_of(frames, best)))
            best = frame;
    if (!best || rank_of(frames, best) != RANK_OWN || !is_named_with(best->function, STEP_WORDS))
        return best;
    const struct code_frame *outermost = best, *caller;
    size_t steps = 1;
    for (; (caller = next_own(frames, outermost)) && is_named_with(caller->function, STEP_WORDS);
         steps++)
        outermost = caller;
    place->caller = caller ? caller->function : NULL;
    return steps >= LAYERED_STEPS || !best->file ? outermost : best;
}

struct wait_place wait_place_find(const struct wait_stack *stack, struct location_set *locations)
{
    AUTO_VEC code_frame_vec all = {0};
    wait_stack_frames(stack, locations, &all);
    struct ranked_frames frames = {.all = all};
    VEC_FOREACH (frame, &all)
        frames.is_interpreted |= binary_traits(frame->function->binary)->is_source;
    struct wait_place place = {.in_kernel = kernel_sleeper(&all)};
    const struct code_frame *best = best_frame(&frames, &place);
    if (!best) {
        place.frame.function = place.in_kernel;
        return place;
    }
    place.frame = *best;
    place.is_named_for_a_worker = is_named_for_a_worker(best->function);
    place.is_own = rank_of(&frames, best) >= RANK_NAMELESS;
    place.purpose =
        purpose_up_to(&frames, rank_of(&frames, best) == RANK_SYSTEM ? &VEC_LAST(&all) : best);
    VEC_FOREACH (frame, &all) {
        const struct code_function *function = frame->function;
        if (frame < best && function->level == LEVEL_USER && function_is_system_code(function))
            place.callee = function;
        if (frame < best && binary_traits(function->binary)->is_made_up &&
            *function_name(function) == '[')
            place.label = function;
        /* The callers of Go's scheduler are those of the goroutine that last ran on the thread. */
        if (function_idles_go_thread(function)) {
            const struct code_location *label = locations_label(locations, IDLE_GO_THREAD);
            return (struct wait_place){.frame.function = location_function(locations, label),
                                       .purpose = PURPOSE_WORK};
        }
        if (function_waits_for_work(function) &&
            (frame <= best || rank_of(&frames, best) != RANK_OWN) && place.purpose != PURPOSE_LOCK)
            place.purpose = PURPOSE_WORK;
    }
    if (place.label)
        place.purpose = PURPOSE_PROGRESS;
    return place;
}

void wait_place_write(const struct wait_place *place, struct out *out)
{
    const struct code_frame *frame = &place->frame;
    out_string(out, frame->function ? function_name(frame->function) : "[no stack]");
    if (frame->file && frame->line)
        out_printf(out, " (%s:%u)", path_basename(frame->file), frame->line);
    if (place->caller)
        out_printf(out, " in %s", function_name(place->caller));
}
