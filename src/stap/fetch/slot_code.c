/* The code has hardly a branch, and what a branch decides goes to the record and not to the stack.
 * So the verifier's paths join at once, and its time grows only with the length. */
#include "stap/fetch/slot_code.h"

#include "stap/fetch/pt_regs.h"

enum {
    WORD = sizeof(uint64_t)
};

struct slot_coder {
    const struct stap_fetch_program *program;
    const struct stap_layout *layout;
    ebpf_code *code;
};

static int place_of(const struct slot_coder *coder, const struct hit_term *term)
{
    return RECORD_SLOTS + WORD * (int)layout_index(coder->layout, term);
}

/* Negates a register if `sign` is all ones. */
static void apply_sign(ebpf_code *code, int target, int sign)
{
    asm_register(code, BPF_XOR, target, sign);
    asm_register(code, BPF_SUB, target, sign);
}

/* Before Linux 6.6, eBPF divides only without a sign. */
static void divide(ebpf_code *code, bool for_remainder)
{
    asm_register(code, BPF_MOV, R2, R0);
    asm_number(code, BPF_ARSH, R2, 63);
    asm_register(code, BPF_MOV, R3, R1);
    asm_number(code, BPF_ARSH, R3, 63);
    apply_sign(code, R0, R2);
    apply_sign(code, R1, R3);
    asm_register(code, for_remainder ? BPF_MOD : BPF_DIV, R0, R1);
    if (!for_remainder)
        asm_register(code, BPF_XOR, R2, R3);
    apply_sign(code, R0, R2);
}

/* R0 = R0 op R1 */
static void operate(ebpf_code *code, enum stap_operator op)
{
    static const int codes[] = {
        [STAP_ADD] = BPF_ADD,           [STAP_SUBTRACT] = BPF_SUB,
        [STAP_MULTIPLY] = BPF_MUL,      [STAP_SHIFT_LEFT] = BPF_LSH,
        [STAP_SHIFT_RIGHT] = BPF_ARSH,  [STAP_SHIFT_RIGHT_UNSIGNED] = BPF_RSH,
        [STAP_BIT_AND] = BPF_AND,       [STAP_BIT_OR] = BPF_OR,
        [STAP_BIT_XOR] = BPF_XOR,       [STAP_EQUAL] = BPF_JEQ,
        [STAP_NOT_EQUAL] = BPF_JNE,     [STAP_LESS] = BPF_JSLT,
        [STAP_LESS_EQUAL] = BPF_JSLE,   [STAP_GREATER] = BPF_JSGT,
        [STAP_GREATER_EQUAL] = BPF_JSGE};
    if (op == STAP_DIVIDE || op == STAP_REMAINDER) {
        divide(code, op == STAP_REMAINDER);
    } else if (op >= STAP_EQUAL) {
        asm_store_number(code, BPF_DW, RECORD, 0, 1);
        size_t holds = asm_jump_by(code, codes[op], R0, R1);
        asm_store_number(code, BPF_DW, RECORD, 0, 0);
        asm_land(code, holds);
        asm_load(code, BPF_DW, R0, RECORD, 0);
    } else {
        if (op >= STAP_SHIFT_LEFT && op <= STAP_SHIFT_RIGHT_UNSIGNED)
            asm_number(code, BPF_AND, R1, 63);
        asm_register(code, codes[op], R0, R1);
    }
}

static void operate_alone(ebpf_code *code, enum stap_operator op)
{
    asm_set(code, R1, op == STAP_NOT ? 0 : -1);
    if (op == STAP_NOT)
        operate(code, STAP_EQUAL);
    else
        operate(code, op == STAP_NEGATE ? STAP_MULTIPLY : STAP_BIT_XOR);
}

/* Into R0. The stack is free from `spill` down. */
static void compute(const struct slot_coder *coder, const struct hit_term *term, int spill)
{
    ebpf_code *code = coder->code;
    switch (term->kind) {
    case TERM_NUMBER:
    case TERM_WANT:
        asm_set(code, R0, term->kind == TERM_NUMBER ? term->number : 0);
        break;
    case TERM_UNARY:
        compute(coder, term->a, spill);
        operate_alone(code, term->op);
        break;
    case TERM_BINARY:
        compute(coder, term->b, spill);
        asm_store(code, BPF_DW, FP, spill, R0);
        compute(coder, term->a, spill - WORD);
        asm_load(code, BPF_DW, R1, FP, spill);
        operate(code, term->op);
        break;
    case TERM_PID:
    case TERM_TID:
        asm_register(code, BPF_MOV, R0, TASK_IDS);
        asm_number(code, BPF_LSH, R0, term->kind == TERM_TID ? 32 : 0);
        asm_number(code, BPF_RSH, R0, 32);
        break;
    case TERM_CPU:
        asm_call(code, BPF_FUNC_get_smp_processor_id);
        break;
    case TERM_TIME:
        asm_call(code, BPF_FUNC_ktime_get_ns);
        break;
    default:
        asm_load(code, BPF_DW, R0, RECORD, place_of(coder, term));
    }
}

/* R1, R2 and R3 are the destination, the size and the source. */
static void copy(ebpf_code *code, enum stap_space space, bool is_string)
{
    static const enum bpf_func_id helpers[2][2] = {
        [SPACE_KERNEL] = {BPF_FUNC_probe_read_kernel, BPF_FUNC_probe_read_kernel_str},
        [SPACE_USER] = {BPF_FUNC_probe_read_user, BPF_FUNC_probe_read_user_str}};
    if (space != SPACE_EITHER) {
        asm_call(code, helpers[space][is_string]);
        return;
    }
    size_t in_kernel = asm_jump(code, BPF_JSLT, R3, 0);
    asm_call(code, helpers[SPACE_USER][is_string]);
    size_t done = asm_jump(code, BPF_JA, 0, 0);
    asm_land(code, in_kernel);
    asm_call(code, helpers[SPACE_KERNEL][is_string]);
    asm_land(code, done);
}

static void fill_load(const struct slot_coder *coder, const struct stap_slot *slot, int place)
{
    ebpf_code *code = coder->code;
    compute(coder, slot->term->a, STACK_SPILLS);
    asm_register(code, BPF_MOV, R3, R0);
    asm_store_number(code, BPF_DW, RECORD, place, 0);
    asm_set_address(code, R1, RECORD, place);
    asm_set(code, R2, slot->term->number);
    copy(code, slot->term->space, false);
    asm_store(code, BPF_B, RECORD,
              RECORD_SLOTS + WORD * (int)coder->layout->slots.count + slot->status, R0);
}

static void fill_text(const struct slot_coder *coder, const struct hit_term *term, int place)
{
    ebpf_code *code = coder->code;
    int size_place = place + (int)offsetof(struct stap_text_slot, size);
    compute(coder, term->b, STACK_SPILLS);
    asm_store(code, BPF_DW, RECORD, place, R0);
    compute(coder, term->a, STACK_SPILLS);
    asm_register(code, BPF_MOV, R3, R0);
    asm_load(code, BPF_DW, R2, RECORD, place);
    size_t fits = asm_jump(code, BPF_JLE, R2, (int32_t)term->number);
    asm_set(code, R2, term->number);
    asm_land(code, fits);
    asm_store(code, BPF_W, RECORD, size_place, R2);
    asm_load(code, BPF_DW, R4, RECORD, RECORD_SIZE);
    asm_number(code, BPF_AND, R4, CHANNEL_LANE_SIZE - 1);
    asm_store(code, BPF_W, RECORD, place, R4);
    asm_set_address(code, R1, RECORD, RECORD_SLOTS);
    asm_register(code, BPF_ADD, R1, R4);
    copy(code, term->space, term->kind == TERM_STRING);
    if (term->kind == TERM_BYTES) {
        asm_load(code, BPF_W, R1, RECORD, size_place);
        asm_register(code, BPF_OR, R0, R1); /* the size, unless R0 is an error */
    }
    asm_store(code, BPF_W, RECORD, size_place, R0);
    asm_register(code, BPF_MOV, R1, R0);
    asm_number(code, BPF_ARSH, R1, 63);
    asm_number(code, BPF_XOR, R1, -1);
    asm_register(code, BPF_AND, R0, R1);
    asm_load(code, BPF_DW, R1, RECORD, RECORD_SIZE);
    asm_register(code, BPF_ADD, R1, R0);
    asm_store(code, BPF_DW, RECORD, RECORD_SIZE, R1);
}

static void make_key(const struct slot_coder *coder, const struct hit_term *kept)
{
    ebpf_code *code = coder->code;
    asm_call(code, BPF_FUNC_get_current_pid_tgid);
    asm_number(code, BPF_RSH, R0, coder->layout->frame_spans_threads ? 32 : 0);
    asm_store(code, BPF_DW, FP, STACK_KEY + (int)offsetof(struct stap_kept_key, thread), R0);
    if (coder->layout->frame)
        compute(coder, coder->layout->frame, STACK_SPILLS);
    asm_store(code, BPF_DW, FP, STACK_KEY + (int)offsetof(struct stap_kept_key, frame), R0);
    asm_set(code, R0, (int64_t)key_pair(coder->program->call_group, kept->id));
    asm_store(code, BPF_DW, FP, STACK_KEY + (int)offsetof(struct stap_kept_key, value), R0);
}

static void fill_kept(const struct slot_coder *coder, const struct hit_term *term, int place)
{
    ebpf_code *code = coder->code;
    int map = coder->program->channel->kept_fd;
    asm_store_number(code, BPF_DW, RECORD, place, 0);
    make_key(coder, term->a);
    asm_call_on_key(code, BPF_FUNC_map_lookup_elem, map, STACK_KEY);
    size_t absent = asm_jump(code, BPF_JEQ, R0, 0);
    asm_load(code, BPF_DW, R0, R0, 0);
    asm_store(code, BPF_DW, RECORD, place, R0);
    asm_call_on_key(code, BPF_FUNC_map_delete_elem, map, STACK_KEY);
    asm_land(code, absent);
}

static void keep(const struct slot_coder *coder, const struct hit_term *term)
{
    ebpf_code *code = coder->code;
    compute(coder, term, STACK_SPILLS);
    asm_store(code, BPF_DW, FP, STACK_WORD, R0);
    make_key(coder, term);
    asm_set_address(code, R3, FP, STACK_WORD);
    asm_set(code, R4, BPF_ANY);
    asm_call_on_key(code, BPF_FUNC_map_update_elem, coder->program->channel->kept_fd, STACK_KEY);
}

/* A thread whose counters are not open yet has counted nothing. */
static void fill_counter(const struct slot_coder *coder, const struct hit_term *term, int place)
{
    ebpf_code *code = coder->code;
    const struct stap_channel *channel = coder->program->channel;
    asm_store_number(code, BPF_DW, RECORD, place, 0);
    asm_store(code, BPF_W, FP, STACK_WORD, TASK_IDS);
    asm_call_on_key(code, BPF_FUNC_map_lookup_elem, channel->counted_fd, STACK_WORD);
    size_t absent = asm_jump(code, BPF_JEQ, R0, 0);
    asm_load(code, BPF_W, R2, R0, 0);
    asm_number(code, BPF_ADD, R2, (int32_t)term->number);
    asm_set_map(code, R1, channel->counters_fd);
    asm_set_address(code, R3, FP, STACK_KEY);
    asm_set(code, R4, sizeof(struct bpf_perf_event_value));
    asm_call(code, BPF_FUNC_perf_event_read_value);
    asm_load(code, BPF_DW, R0, FP, STACK_KEY);
    asm_store(code, BPF_DW, RECORD, place, R0);
    asm_land(code, absent);
}

void slot_code_saved_register(ebpf_code *code, int word, int base, int offset)
{
    asm_set_address(code, R1, base, offset);
    asm_set(code, R2, WORD);
    asm_load(code, BPF_DW, R3, CONTEXT, 0);
    asm_number(code, BPF_ADD, R3, word * WORD);
    copy(code, SPACE_KERNEL, false);
}

/* Into R0. */
static void read_word(ebpf_code *code, const struct stap_slot *slot)
{
    switch (slot->term->kind) {
    case TERM_REGISTER:
        asm_load(code, BPF_DW, R0, CONTEXT, WORD * slot->word);
        asm_set(code, R1, slot->offset);
        asm_register(code, BPF_ADD, R0, R1);
        break;
    case TERM_SYSCALL_NUMBER:
        asm_load(code, BPF_DW, R0, FP, STACK_SYSCALL);
        break;
    case TERM_SYSCALL_RESULT:
        asm_load(code, BPF_DW, R0, CONTEXT, WORD);
        break;
    case TERM_ARGUMENT:
        asm_load(code, BPF_DW, R0, CONTEXT, WORD * (int)slot->term->number);
        break;
    case TERM_TASK:
        asm_call(code, BPF_FUNC_get_current_task);
        break;
    default:
        asm_call(code, BPF_FUNC_get_current_uid_gid);
    }
}

static void fill(const struct slot_coder *coder, const struct stap_slot *slot)
{
    const struct hit_term *term = slot->term;
    int place = place_of(coder, term);
    if (term->kind == TERM_LOAD) {
        fill_load(coder, slot, place);
    } else if (term->kind == TERM_ENTRY) {
        fill_kept(coder, term, place);
    } else if (term_is_text(term)) {
        fill_text(coder, term, place);
    } else if (term->kind == TERM_COUNTER) {
        fill_counter(coder, term, place);
    } else if (term->kind == TERM_SYSCALL_ARGUMENT) {
        slot_code_saved_register(coder->code, pt_regs_syscall_argument((size_t)term->number),
                                 RECORD, place);
    } else {
        read_word(coder->code, slot);
        asm_store(coder->code, BPF_DW, RECORD, place, R0);
    }
}

void slot_code_fill(const struct stap_fetch_program *program, const struct stap_layout *layout,
                    ebpf_code *code)
{
    const struct slot_coder coder = {.program = program, .layout = layout, .code = code};
    asm_store_number(code, BPF_DW, RECORD, RECORD_SIZE, (int32_t)layout_fixed_size(layout));
    /* The frame's slots are among the first, and a kept value is found by them. */
    VEC_FOREACH (slot, &layout->slots)
        if (!(slot->term->needs & NEEDS_ENTRY))
            fill(&coder, slot);
    VEC_FOREACH (slot, &layout->slots)
        if (slot->term->needs & NEEDS_ENTRY)
            fill(&coder, slot);
    VEC_FOREACH (term, &layout->kept)
        keep(&coder, *term);
}
