#include "stap/fetch/pt_regs.h"
#include "stap/fetch/slot_code.h"

#include <unistd.h>

#define STATE(member) offsetof(struct stap_channel_state, member)
#define AREA(member) (int)offsetof(struct stap_cpu_area, member)
#define HEAD(member) (int)offsetof(struct stap_record_head, member)

enum {
    WORD = sizeof(uint64_t),
    /* Of preempt_count. The last two are where a count of four bits begins. */
    SERVING_SOFT_IRQ = 1 << 8,
    HARD_IRQS_SHIFT = 16,
    NMIS_SHIFT = 20,
};

static void load_state(const struct stap_channel *channel, int target, size_t offset,
                       ebpf_code *code)
{
    asm_set_value(code, target, channel->state_fd, offset);
    asm_load(code, BPF_DW, target, target, 0);
}

/* Sets TASK_IDS, which is 0 for a task of another pid namespace. R7 gets the kernel's own ids. */
static void identify(const struct stap_channel *channel, ebpf_code *code)
{
    asm_call(code, BPF_FUNC_get_current_pid_tgid);
    asm_register(code, BPF_MOV, R7, R0);
    asm_register(code, BPF_MOV, TASK_IDS, R0);
    if (!channel->namespace_inode)
        return;
    asm_set(code, R1, (int64_t)channel->namespace_device);
    asm_set(code, R2, (int64_t)channel->namespace_inode);
    asm_set_address(code, R3, FP, STACK_WORD);
    asm_set(code, R4, sizeof(struct bpf_pidns_info));
    asm_call(code, BPF_FUNC_get_ns_current_pid_tgid);
    asm_load(code, BPF_DW, TASK_IDS, FP, STACK_WORD);
}

static void load_pid(int target, ebpf_code *code)
{
    asm_register(code, BPF_MOV, target, TASK_IDS);
    asm_number(code, BPF_RSH, target, 32);
}

/* For the bit that R2 numbers: R3 gets its word's address, R2 its place there, and R0 its value. */
static void find_bit(const struct stap_channel *channel, size_t bitmap, ebpf_code *code)
{
    asm_register(code, BPF_MOV, R0, R2);
    asm_number(code, BPF_RSH, R0, 3);
    asm_number(code, BPF_AND, R0, (CHANNEL_TASK_WORDS - 1) * WORD);
    asm_set_value(code, R3, channel->state_fd, bitmap);
    asm_register(code, BPF_ADD, R3, R0);
    asm_number(code, BPF_AND, R2, 63);
    asm_load(code, BPF_DW, R0, R3, 0);
    asm_register(code, BPF_RSH, R0, R2);
    asm_number(code, BPF_AND, R0, 1);
}

/* Gives that bit the value in R8. Other bits of its word may change meanwhile. */
static void set_bit(ebpf_code *code)
{
    asm_register(code, BPF_SUB, R8, R0);
    asm_register(code, BPF_LSH, R8, R2);
    asm_atomic_add(code, R3, 0, R8);
}

/* Into R8. */
static void test_target(const struct stap_channel *channel, ebpf_code *code)
{
    load_pid(R2, code);
    find_bit(channel, STATE(roots), code);
    asm_register(code, BPF_MOV, R8, R0);
    asm_register(code, BPF_MOV, R2, R7);
    find_bit(channel, STATE(descendants), code);
    asm_register(code, BPF_OR, R8, R0);
}

/* R0 gets 0 unless an interrupt is being served. An NMI also counts as a hard one, and on x86 so
 * does a kprobe's breakpoint, so those are taken off. */
static void test_interrupt(const struct stap_preempt_path *path, ebpf_code *code)
{
    asm_call(code, BPF_FUNC_get_current_task);
    for (size_t i = 0; i < path->length; i++) {
        asm_set_address(code, R3, R0, path->offsets[i]);
        asm_set_address(code, R1, FP, STACK_WORD);
        asm_set(code, R2, WORD);
        asm_call(code, BPF_FUNC_probe_read_kernel);
        asm_load(code, BPF_DW, R0, FP, STACK_WORD);
    }
    asm_register(code, BPF_MOV, R1, R0);
    asm_number(code, BPF_RSH, R1, NMIS_SHIFT - HARD_IRQS_SHIFT);
    asm_number(code, BPF_AND, R1, 0xf << HARD_IRQS_SHIFT);
    asm_number(code, BPF_AND, R0, 0xf << HARD_IRQS_SHIFT | SERVING_SOFT_IRQ);
    asm_register(code, BPF_XOR, R0, R1);
}

static void leave_us_out(const struct stap_fetch_program *program, ebpf_code *code)
{
    load_pid(R0, code);
    if (!program->preempt_path.length) {
        asm_require(code, BPF_JNE, R0, getpid());
        return;
    }
    size_t other = asm_jump(code, BPF_JNE, R0, getpid());
    test_interrupt(&program->preempt_path, code);
    asm_require(code, BPF_JNE, R0, 0);
    asm_land(code, other);
}

static void admit(const struct stap_fetch_program *program, ebpf_code *code)
{
    asm_register(code, BPF_MOV, CONTEXT, R1);
    load_state(program->channel, R0, STATE(enabled), code);
    asm_require(code, BPF_JNE, R0, 0);
    identify(program->channel, code);
    if (program->audience == AUDIENCE_OTHERS) {
        leave_us_out(program, code);
    } else if (program->audience == AUDIENCE_TARGET) {
        test_target(program->channel, code);
        asm_require(code, BPF_JNE, R8, 0);
    }
}

/* A hit can interrupt or preempt another, and Linux 5.10 has no atomic that returns a value. So a
 * lane is taken by adding one to its count and finding that it is one. */
static void take_lane(const struct stap_channel *channel, ebpf_code *code)
{
    asm_call(code, BPF_FUNC_get_smp_processor_id);
    asm_store(code, BPF_W, FP, STACK_WORD, R0);
    asm_call_on_key(code, BPF_FUNC_map_lookup_elem, channel->cpus_fd, STACK_WORD);
    asm_require(code, BPF_JNE, R0, 0);
    asm_register(code, BPF_MOV, CPU_AREA, R0);
    /* Counting from a zero that the verifier cannot see, all lanes are one case to it. */
    load_state(channel, R2, STATE(zero), code);
    size_t taken[CHANNEL_LANES];
    for (int lane = 0; lane < CHANNEL_LANES; lane++) {
        asm_count(code, CPU_AREA, WORD * lane, 1);
        asm_load(code, BPF_DW, R0, CPU_AREA, WORD * lane);
        taken[lane] = asm_jump(code, BPF_JEQ, R0, 1);
        asm_count(code, CPU_AREA, WORD * lane, -1);
        asm_number(code, BPF_ADD, R2, 1);
    }
    asm_set_value(code, R2, channel->state_fd, STATE(lost));
    asm_count(code, R2, 0, 1);
    asm_return(code, 0);
    for (int lane = 0; lane < CHANNEL_LANES; lane++)
        asm_land(code, taken[lane]);
    asm_number(code, BPF_AND, R2, CHANNEL_LANES - 1);
    asm_store(code, BPF_DW, FP, STACK_LANE, R2);
    asm_number(code, BPF_LSH, R2, CHANNEL_LANE_BITS);
    asm_set_address(code, RECORD, CPU_AREA, AREA(lanes));
    asm_register(code, BPF_ADD, RECORD, R2);
    asm_load(code, BPF_W, R0, FP, STACK_WORD);
    asm_store(code, BPF_DW, RECORD, HEAD(cpu), R0);
}

static void leave(const struct stap_fetch_program *program, ebpf_code *code)
{
    asm_load(code, BPF_DW, R2, FP, STACK_LANE);
    asm_number(code, BPF_AND, R2, CHANNEL_LANES - 1);
    asm_number(code, BPF_LSH, R2, 3);
    asm_register(code, BPF_ADD, CPU_AREA, R2);
    asm_count(code, CPU_AREA, 0, -1);
    asm_return(code, program->passes);
}

static void complete_head(const struct stap_fetch_program *program, int size, ebpf_code *code)
{
    asm_store_number(code, BPF_W, RECORD, 0, PERF_RECORD_SAMPLE);
    asm_store_number(code, BPF_W, RECORD, 4, PERF_RECORD_MISC_KERNEL | size << 16);
    load_state(program->channel, R0, STATE(output_id), code);
    asm_store(code, BPF_DW, RECORD, HEAD(sample.id), R0);
    load_pid(R0, code);
    asm_store(code, BPF_W, RECORD, HEAD(sample.pid), R0);
    asm_store(code, BPF_W, RECORD, HEAD(sample.tid), TASK_IDS);
    asm_store_number(code, BPF_W, RECORD, HEAD(raw_size), size - HEAD(tag));
    asm_call(code, BPF_FUNC_ktime_get_ns);
    asm_store(code, BPF_DW, RECORD, HEAD(sample.time), R0);
}

/* The ring goes with the first lane. This falls through if the record does not go there. */
static void send_to_ring(const struct stap_fetch_program *program, int size, ebpf_code *code)
{
    asm_load(code, BPF_DW, R0, FP, STACK_LANE);
    size_t nested = asm_jump(code, BPF_JNE, R0, 0);
    /* The kernel can name tasks of the namespaces below ours. */
    size_t foreign = program->channel->namespace_inode ? asm_jump(code, BPF_JEQ, TASK_IDS, 0) : 0;
    asm_load(code, BPF_DW, R0, CPU_AREA, AREA(control.data_head));
    asm_load(code, BPF_DW, R1, CPU_AREA, AREA(control.data_tail));
    asm_register(code, BPF_SUB, R0, R1);
    size_t full = asm_jump(code, BPF_JGT, R0, CHANNEL_RING_SIZE - size);
    complete_head(program, size, code);
    asm_load(code, BPF_DW, R2, CPU_AREA, AREA(control.data_head));
    asm_set_address(code, R3, CPU_AREA, AREA(ring));
    for (int offset = 0; offset < size; offset += WORD) {
        asm_set_address(code, R0, R2, offset);
        asm_number(code, BPF_AND, R0, CHANNEL_RING_SIZE - WORD);
        asm_register(code, BPF_ADD, R0, R3);
        asm_load(code, BPF_DW, R1, RECORD, offset);
        asm_store(code, BPF_DW, R0, 0, R1);
    }
    asm_number(code, BPF_ADD, R2, size);
    asm_store(code, BPF_DW, CPU_AREA, AREA(control.data_head), R2);
    leave(program, code);
    asm_land(code, nested);
    asm_land(code, full);
    if (foreign)
        asm_land(code, foreign);
}

static void fill_and_send(const struct stap_fetch_program *program,
                          const struct stap_layout *layout, ebpf_code *code)
{
    int size = RECORD_SLOTS + (int)layout_fixed_size(layout);
    slot_code_fill(program, layout, code);
    asm_store_number(code, BPF_W, RECORD, HEAD(tag), (int32_t)program->tag);
    /* One that a sample will follow shares its ring, which keeps their order. */
    if (program->channel->has_ring && program->outlet == OUTLET_PLAIN && !program->passes &&
        !layout->text_room && size <= CHANNEL_LONGEST_IN_RING)
        send_to_ring(program, size, code);
    asm_register(code, BPF_MOV, R1, CONTEXT);
    asm_set_map(code, R2, program->channel->outlet_fds[program->outlet]);
    asm_set(code, R3, BPF_F_CURRENT_CPU);
    asm_set_address(code, R4, RECORD, HEAD(tag));
    asm_load(code, BPF_DW, R5, RECORD, RECORD_SIZE);
    asm_number(code, BPF_AND, R5, CHANNEL_LANE_SIZE - 1);
    asm_number(code, BPF_ADD, R5, RECORD_SLOTS - HEAD(tag));
    asm_call(code, BPF_FUNC_perf_event_output);
    leave(program, code);
}

void program_for_hit(const struct stap_fetch_program *program, const struct stap_layout *layout,
                     ebpf_code *code)
{
    admit(program, code);
    take_lane(program->channel, code);
    fill_and_send(program, layout, code);
}

void program_for_gate(const struct stap_fetch_program *program, ebpf_code *code)
{
    admit(program, code);
    asm_return(code, 1);
}

/* Leaves it in STACK_SYSCALL and in R0. */
static void find_syscall(bool exits, ebpf_code *code)
{
    slot_code_saved_register(code, WORD_MODE, FP, STACK_WORD);
    if (exits)
        slot_code_saved_register(code, WORD_SYSCALL, FP, STACK_SYSCALL);
    asm_load(code, BPF_DW, R0, exits ? FP : CONTEXT, exits ? STACK_SYSCALL : WORD);
    asm_number(code, BPF_LSH, R0, 32);
    asm_number(code, BPF_ARSH, R0, 32);
    asm_load(code, BPF_DW, R1, FP, STACK_WORD);
    asm_number(code, BPF_AND, R1, MODE_32_BIT_MASK);
    size_t native = asm_jump(code, BPF_JNE, R1, MODE_32_BIT);
    asm_number(code, BPF_OR, R0, FOREIGN_SYSCALL);
    asm_land(code, native);
    asm_store(code, BPF_DW, FP, STACK_SYSCALL, R0);
}

void program_for_syscalls(const struct stap_fetch_program *program, bool exits,
                          const struct stap_layout *const *layouts, size_t count, ebpf_code *code)
{
    enum {
        STACK_BODY = STACK_KEY
    };
    admit(program, code);
    find_syscall(exits, code);
    size_t listed = asm_jump(code, BPF_JLT, R0, SYSCALL_LIMIT);
    asm_set(code, R0, SYSCALL_LIMIT);
    asm_land(code, listed);
    asm_number(code, BPF_LSH, R0, 1);
    asm_set_value(code, R1, program->channel->state_fd,
                  exits ? STATE(bodies[1]) : STATE(bodies[0]));
    asm_register(code, BPF_ADD, R1, R0);
    asm_load(code, BPF_H, R0, R1, 0);
    asm_require(code, BPF_JNE, R0, 0);
    asm_store(code, BPF_DW, FP, STACK_BODY, R0);
    take_lane(program->channel, code);
    asm_load(code, BPF_DW, R0, FP, STACK_BODY);
    for (size_t i = 0; i < count; i++) {
        size_t other = i + 1 < count ? asm_jump(code, BPF_JNE, R0, (int32_t)i + 1) : 0;
        fill_and_send(program, layouts[i], code);
        if (other)
            asm_land(code, other);
    }
}

void program_for_moment(const struct stap_fetch_program *program, const struct stap_layout *layout,
                        ebpf_code *code)
{
    identify(program->channel, code);
    asm_set_value(code, RECORD, program->channel->state_fd, STATE(moment));
    slot_code_fill(program, layout, code);
    asm_return(code, 0);
}

/* Every new thread's bit is written, since its id may have been a target's before. */
void program_for_fork(const struct stap_channel *channel, int32_t pid_offset, ebpf_code *code)
{
    asm_register(code, BPF_MOV, CONTEXT, R1);
    identify(channel, code);
    test_target(channel, code);
    asm_set_address(code, R1, FP, STACK_WORD);
    asm_set(code, R2, sizeof(pid_t));
    asm_load(code, BPF_DW, R3, CONTEXT, WORD);
    asm_number(code, BPF_ADD, R3, pid_offset);
    asm_call(code, BPF_FUNC_probe_read_kernel);
    asm_load(code, BPF_W, R2, FP, STACK_WORD);
    find_bit(channel, STATE(descendants), code);
    set_bit(code);
    asm_return(code, 0);
}

void program_for_exec(const struct stap_channel *channel, ebpf_code *code)
{
    identify(channel, code);
    load_pid(R2, code);
    load_state(channel, R0, STATE(command), code);
    asm_register(code, BPF_SUB, R0, R2);
    asm_require(code, BPF_JEQ, R0, 0);
    asm_require(code, BPF_JNE, R2, 0);
    find_bit(channel, STATE(roots), code);
    asm_set(code, R8, 1);
    set_bit(code);
    asm_return(code, 0);
}
