/* HotSpot's hooks. Its frames are found and named in the unwinder's steps, and the names travel to
 * the end of the walk as the frames' notes. */
#include "base/text.h"
#include "binary/elf/elf_symbols.h"
#include "runtime/hotspot/baselines.h"
#include "runtime/hotspot/frame.h"
#include "runtime/hotspot/methods.h"
#include "runtime/runtime.h"

#define KNOWN_VERSIONS "Java 11, 17 and 20 to 25"
#define JAVA_MAP_FLAGS                                                                             \
    "run java with -XX:+UnlockDiagnosticVMOptions -XX:+DumpPerfMapAtExit "                         \
    "-XX:+PreserveFramePointer"
#define SETTLED_NS (5 * NS_PER_S)
#define IDLE_READING_NS (50 * NS_PER_MS)

static bool recognizes(struct binary *binary)
{
    /* After an upgrade, " (deleted)" follows the name. */
    struct elf_symbol symbol;
    return text_after(binary_name(binary), "libjvm.so") &&
           elf_symbol_named(binary_elf(binary), "gHotSpotVMStructs", &symbol);
}

static void note_unknown_version(struct jvm *jvm)
{
    AUTO_FREE char *problem =
        jvm->vm.version ? xasprintf("Java %u is not a version that sonde knows", jvm->vm.version)
                        : xstrdup("this JVM's version is unknown to sonde");
    runtime_note(jvm->vm.process, problem, "use one of " KNOWN_VERSIONS ", or " JAVA_MAP_FLAGS);
}

static bool is_ready(struct jvm *jvm)
{
    if (jvm->state != VM_STARTING)
        return jvm->state == VM_READY;
    jvm->asked_at = clock_ns(jvm->vm.process->clock);
    jvm->state = vm_structs_load(&jvm->vm);
    if (jvm->state == VM_UNKNOWN)
        note_unknown_version(jvm);
    if (jvm->state != VM_READY) {
        uint8_t byte;
        jvm->reclaim.has_gone =
            !runtime_read(jvm->vm.process, jvm->vm.process->load_bias, &byte, 1);
        return false;
    }
    if (!jvm_baselines_take(jvm->vm.process->started, jvm))
        reclaim_init(&jvm->reclaim, &jvm->vm, jvm->vm.process->clock);
    code_cache_init(jvm);
    return true;
}

/* A JVM's memory goes when it exits, so its samples must not wait long, unless they have long
 * pointed only at what has been copied already. */
static void poll(struct runtime_process *process)
{
    struct jvm *jvm = process->state;
    uint64_t now = clock_ns(process->clock);
    if (!jvm || jvm->state == VM_UNKNOWN || jvm->reclaim.has_gone || now < jvm->next_poll)
        return;
    jvm->next_poll = now + IDLE_READING_NS;
    if (is_ready(jvm))
        reclaim_read(&jvm->reclaim);
    if (process->live && !jvm->reclaim.has_gone && now < jvm->news_at + SETTLED_NS)
        live_hurry(process->live);
}

static void attach(struct runtime_process *process, const struct runtime_process *parent)
{
    const struct elf_file *file = binary_elf(process->binary);
    /* A forked JVM has none of its threads, and is about to run another program. */
    if (parent) {
        process->state = NULL;
    } else if (file->arch != ARCH_X86_64 || !file->is_64) {
        runtime_note(process, "sonde reads Java's frames only on x86-64", JAVA_MAP_FLAGS);
    } else {
        struct jvm *jvm = process->state = NEW(struct jvm);
        jvm->vm.process = process;
        jvm->news_at = clock_ns(process->clock);
        jvm->frozen_frames = hotspot_stub_site(&jvm->sites, "[frozen frames]");
        jvm->lost_code = hotspot_stub_site(&jvm->sites, "[lost code]");
        poll(process);
    }
}

static void detach(struct runtime_process *process)
{
    struct jvm *jvm = process->state;
    if (!jvm)
        return;
    code_cache_deinit(jvm);
    java_methods_deinit(jvm);
    hotspot_sites_deinit(&jvm->sites);
    free(jvm);
}

static bool leave(struct java_frame *frame)
{
    switch (frame->blob->kind) {
    case CODE_COMPILED:
    case CODE_NATIVE_WRAPPER:
        return java_frame_leave_compiled(frame);
    case CODE_INTERPRETER:
        return java_frame_leave_interpreter(frame);
    default:
        return java_frame_leave_stub(frame);
    }
}

static enum unwind_step_result step_locked(struct jvm *jvm, struct unwind_step *step)
{
    if (jvm->state != VM_READY && (step->time < jvm->asked_at || !is_ready(jvm))) {
        if (jvm->state == VM_STARTING && !jvm->reclaim.has_gone && vm_is_known_version(&jvm->vm))
            step->note = (uintptr_t)hotspot_stub_site(&jvm->sites, "start-up stub");
        return UNWIND_STEP_DECLINED;
    }
    if (!code_cache_contains(jvm, step->pc))
        return UNWIND_STEP_DECLINED;
    if (step->time > jvm->reclaim.read_at && !jvm->reclaim.has_gone)
        reclaim_read(&jvm->reclaim);
    code_cache_release(jvm);
    struct java_frame frame = {
        .jvm = jvm, .step = step, .blob = code_cache_find(jvm, step->pc, step->time, true)};
    frame.site = frame.blob ? frame.blob->site : jvm->lost_code;
    bool has_caller = frame.blob && leave(&frame);
    step->note = (uintptr_t)frame.site;
    if (has_caller)
        return UNWIND_STEP_TAKEN;
    return step->missed ? UNWIND_STEP_MISSED : UNWIND_STEP_FAILED;
}

static enum unwind_step_result step(struct runtime_process *process, struct unwind_step *step)
{
    if (!process->state)
        return UNWIND_STEP_DECLINED;
    pthread_mutex_lock(&process->lock);
    enum unwind_step_result result = step_locked(process->state, step);
    pthread_mutex_unlock(&process->lock);
    return result;
}

/* Past the frames that were unwound come those of the kernel's walk along the frame pointers, which
 * compiled methods do not keep. Returns how many of all are left without any that pass such code.
 */
static size_t count_true_frames(struct runtime_process *process, const struct unwind_frames *frames)
{
    const struct jvm *jvm = process->state;
    size_t unwound = frames->count;
    while (unwound > 1 && !frames->stack_pointers[unwound - 1])
        unwound--;
    if (unwound == frames->count)
        return unwound;
    bool passes = false;
    pthread_mutex_lock(&process->lock);
    for (size_t i = unwound - 1; i < frames->count; i++)
        passes |= code_cache_contains(jvm, frames->addresses[i]);
    pthread_mutex_unlock(&process->lock);
    return passes ? unwound : frames->count;
}

static void frames(struct runtime_process *process, const struct runtime_sample *sample,
                   struct runtime_stack *stack)
{
    const struct jvm *jvm = process->state;
    if (!jvm)
        return;
    size_t count = count_true_frames(process, sample->frames);
    if (count < sample->frames->count && sample->end == UNWIND_WHOLE)
        runtime_stack_set_end(stack, UNWIND_DUMP_ENDED);
    for (size_t i = 0; i < count; i++) {
        const struct hotspot_site *site = (void *)(uintptr_t)sample->frames->notes[i].note;
        if (site == jvm->lost_code) {
            runtime_stack_set_end(stack, UNWIND_CODE_GONE);
        } else if (site == jvm->frozen_frames) {
            runtime_stack_set_end(stack, UNWIND_FROZEN);
            runtime_stack_keep(stack, i);
            runtime_stack_drop(stack, i + 1);
        } else if (site) {
            runtime_stack_keep(stack, i);
            runtime_stack_drop(stack, i + 1);
            for (; site; site = site->outer)
                runtime_stack_add(stack, site->function, (unsigned)site->line);
        }
    }
    runtime_stack_keep(stack, count);
    runtime_stack_drop(stack, sample->frames->count);
}

const struct runtime hotspot_runtime = {
    .name = "Java",
    .files = (const char *const[]){"java", "libjvm.so*", "libjli.so*", NULL},
    .replaces_frames = true,
    .unseen_remedy = "record a HotSpot JVM with sonde's default stacks, or " JAVA_MAP_FLAGS,
    .line_caveat =
        "Java's lines and inlined methods are those of the next safepoint, unless the JVM has\n"
        "-XX:+UnlockDiagnosticVMOptions -XX:+DebugNonSafepoints.",
    .start = jvm_baselines_create,
    .stop = jvm_baselines_destroy,
    .recognizes = recognizes,
    .attach = attach,
    .detach = detach,
    .poll = poll,
    .step = step,
    .frames = frames,
};
