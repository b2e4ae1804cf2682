#include "trace/syscall_program.h"

#include <sys/user.h>

/* The programs' variables, as offsets from FP. */
enum {
    KEY = -8,
    NAMESPACE_IDS = -16,
    TID = -24,
    UNREAD = TID - (int)sizeof(struct unread_strings),
    POINTERS = UNREAD + (int)offsetof(struct unread_strings, pointers),
};

/* The kernel's saved registers start like those that it shows to debuggers. */
static int argument_offset(int index)
{
#ifdef __aarch64__
    return 8 * index;
#else
#define AT(name) offsetof(struct user_regs_struct, name)
    static const int offsets[] = {AT(rdi), AT(rsi), AT(rdx), AT(r10), AT(r8), AT(r9)};
    return offsets[index];
#endif
}

static void look_up(struct bpf_code *code, int map_fd)
{
    bpf_call_on_key(code, BPF_FUNC_map_lookup_elem, map_fd, KEY);
}

static void update(struct bpf_code *code, int map_fd, int key, int value)
{
    bpf_set_address(code, R3, FP, value);
    bpf_with_number(code, BPF_MOV, R4, BPF_ANY);
    bpf_call_on_key(code, BPF_FUNC_map_update_elem, map_fd, key);
}

/* Leaves R0 zero unless the current task is traced. */
static void find_traced(struct bpf_code *code, const struct syscall_program_setup *setup)
{
    bpf_call(code, BPF_FUNC_get_current_task);
    bpf_store(code, BPF_DW, FP, KEY, R0);
    look_up(code, setup->maps[MAP_DESCENDANTS]);
    size_t found = bpf_jump(code, BPF_JNE, R0, 0);
    if (setup->namespace_inode) { /* this gives zeros for a task in another namespace */
        bpf_set_wide(code, R1, setup->namespace_device);
        bpf_set_wide(code, R2, setup->namespace_inode);
        bpf_set_address(code, R3, FP, NAMESPACE_IDS);
        bpf_with_number(code, BPF_MOV, R4, sizeof(struct bpf_pidns_info));
        bpf_call(code, BPF_FUNC_get_ns_current_pid_tgid);
        bpf_load(code, BPF_W, R0, FP, NAMESPACE_IDS + (int)offsetof(struct bpf_pidns_info, tgid));
    } else {
        bpf_call(code, BPF_FUNC_get_current_pid_tgid);
        bpf_with_number(code, BPF_RSH, R0, 32);
    }
    bpf_store(code, BPF_W, FP, KEY, R0);
    look_up(code, setup->maps[MAP_ROOTS]);
    bpf_land(code, found);
}

static void store_tid(struct bpf_code *code)
{
    bpf_call(code, BPF_FUNC_get_current_pid_tgid);
    bpf_store(code, BPF_W, FP, TID, R0);
}

/* Sends the string behind each pointer of UNREAD, and zeroes the pointers that it could follow. */
static void send_strings(struct bpf_code *code, const struct syscall_program_setup *setup,
                         bool late)
{
    bpf_store_number(code, BPF_W, FP, KEY, late);
    look_up(code, setup->maps[MAP_SCRATCH]);
    bpf_return_if(code, BPF_JEQ, R0, 0);
    bpf_with_register(code, BPF_MOV, R8, R0);
    bpf_load(code, BPF_DW, R1, FP, UNREAD);
    bpf_store(code, BPF_DW, R8, offsetof(struct copied_string, time), R1);
    bpf_load(code, BPF_W, R1, FP, TID);
    bpf_store(code, BPF_W, R8, offsetof(struct copied_string, kernel_tid), R1);
    bpf_store_number(code, BPF_H, R8, offsetof(struct copied_string, late), late);
    for (int i = 0; i < SYSCALL_MOST_ARGUMENTS; i++) {
        bpf_load(code, BPF_DW, R3, FP, POINTERS + 8 * i);
        size_t no_string = bpf_jump(code, BPF_JEQ, R3, 0);
        bpf_set_address(code, R1, R8, sizeof(struct copied_string));
        bpf_with_number(code, BPF_MOV, R2, PATH_MAX);
        bpf_call(code, BPF_FUNC_probe_read_user_str);
        size_t unreadable = bpf_jump(code, BPF_JGT, R0, PATH_MAX); /* an error, seen as unsigned */
        bpf_store_number(code, BPF_DW, FP, POINTERS + 8 * i, 0);
        bpf_store_number(code, BPF_H, R8, offsetof(struct copied_string, argument), i);
        bpf_set_map(code, R1, setup->maps[MAP_RING]);
        bpf_with_register(code, BPF_MOV, R2, R8);
        bpf_set_address(code, R3, R0, sizeof(struct copied_string));
        bpf_with_number(code, BPF_MOV, R4, BPF_RB_NO_WAKEUP);
        bpf_call(code, BPF_FUNC_ringbuf_output);
        bpf_land(code, no_string);
        bpf_land(code, unreadable);
    }
}

void write_entry_program(struct bpf_code *code, const struct syscall_program_setup *setup)
{
    bpf_load(code, BPF_DW, R6, R1, 0); /* the registers */
    bpf_load(code, BPF_DW, R0, R1, 8); /* the number of the call */
    bpf_store(code, BPF_W, FP, KEY, R0);
    look_up(code, setup->maps[MAP_MASKS]);
    bpf_return_if(code, BPF_JEQ, R0, 0);
    bpf_load(code, BPF_B, R7, R0, 0);
    bpf_return_if(code, BPF_JEQ, R7, 0);
    if (!setup->all_tasks) {
        find_traced(code, setup);
        bpf_return_if(code, BPF_JEQ, R0, 0);
    }
    store_tid(code);
    bpf_call(code, BPF_FUNC_ktime_get_ns);
    bpf_store(code, BPF_DW, FP, UNREAD, R0);
    for (int i = 0; i < SYSCALL_MOST_ARGUMENTS; i++) {
        bpf_store_number(code, BPF_DW, FP, POINTERS + 8 * i, 0);
        bpf_with_register(code, BPF_MOV, R0, R7);
        bpf_with_number(code, BPF_AND, R0, 1 << i);
        size_t no_string = bpf_jump(code, BPF_JEQ, R0, 0);
        bpf_set_address(code, R1, FP, POINTERS + 8 * i);
        bpf_with_number(code, BPF_MOV, R2, 8);
        bpf_set_address(code, R3, R6, argument_offset(i));
        bpf_call(code, BPF_FUNC_probe_read_kernel);
        bpf_land(code, no_string);
    }
    send_strings(code, setup, false);

    /* We cannot take a page fault, but the call will: try the rest again at its exit. */
    bpf_with_number(code, BPF_MOV, R0, 0);
    for (int i = 0; i < SYSCALL_MOST_ARGUMENTS; i++) {
        bpf_load(code, BPF_DW, R1, FP, POINTERS + 8 * i);
        bpf_with_register(code, BPF_OR, R0, R1);
    }
    bpf_return_if(code, BPF_JEQ, R0, 0);
    update(code, setup->maps[MAP_UNREAD], TID, UNREAD);
    bpf_return(code, 0);
}

void write_exit_program(struct bpf_code *code, const struct syscall_program_setup *setup)
{
    store_tid(code);
    bpf_call_on_key(code, BPF_FUNC_map_lookup_elem, setup->maps[MAP_UNREAD], TID);
    bpf_return_if(code, BPF_JEQ, R0, 0);
    for (int offset = 0; offset < (int)sizeof(struct unread_strings); offset += 8) {
        bpf_load(code, BPF_DW, R1, R0, offset);
        bpf_store(code, BPF_DW, FP, UNREAD + offset, R1);
    }
    bpf_call_on_key(code, BPF_FUNC_map_delete_elem, setup->maps[MAP_UNREAD], TID);
    send_strings(code, setup, true);
    bpf_return(code, 0);
}

void write_fork_program(struct bpf_code *code, const struct syscall_program_setup *setup)
{
    bpf_load(code, BPF_DW, R6, R1, 8); /* the child */
    find_traced(code, setup);
    bpf_store(code, BPF_DW, FP, KEY, R6);
    size_t traced = bpf_jump(code, BPF_JNE, R0, 0);
    /* The child may have the address of a traced task that has exited. */
    bpf_call_on_key(code, BPF_FUNC_map_delete_elem, setup->maps[MAP_DESCENDANTS], KEY);
    bpf_return(code, 0);
    bpf_land(code, traced);
    update(code, setup->maps[MAP_DESCENDANTS], KEY, KEY);
    bpf_return(code, 0);
}
