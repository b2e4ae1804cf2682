/* Copies a uprobe's hit into a ring of our own. Whenever it cannot, it lets the kernel take the
 * sample as usual, so it loses nothing. */
#include "hit_copy_abi.h"

#include <linux/bpf.h>
#include <linux/perf_event.h>
#include <stdbool.h>

#include <bpf/bpf_helpers.h>

/* The kernel lets only programs under a GPL-compatible licence read memory. */
char LICENSE[] SEC("license") = "Dual MIT/GPL";

enum {
    COPIED = 0,
    LEFT_TO_KERNEL = 1,
#ifdef FOR_aarch64
    REGISTER_WORDS = 33,
    PC_WORD = 32,
#else
    REGISTER_WORDS = 20,
    PC_WORD = 16,
#endif
};

struct {
    __uint(type, BPF_MAP_TYPE_ARRAY);
    __type(key, __u32);
    __type(value, struct hit_recipe);
} recipes SEC(".maps");

struct {
    __uint(type, BPF_MAP_TYPE_ARRAY);
    __uint(map_flags, BPF_F_MMAPABLE);
    __uint(key_size, sizeof(__u32));
    __uint(value_size, sizeof(struct hit_ring));
} rings SEC(".maps");

/* The kernel runs us on entry only in the target, but on return in any process that somebody probes
 * there. These pids are known to be the target's. */
struct {
    __uint(type, BPF_MAP_TYPE_HASH);
    __uint(max_entries, HIT_MOST_TARGETS);
    __type(key, __u32);
    __type(value, __u8);
} targets SEC(".maps");

/* The verifier lets a program read its context only at constant offsets. */
static __always_inline __u64 register_word(const volatile __u64 *registers, __u32 word)
{
    __u64 value = 0;
#pragma unroll
    for (int i = 0; i < REGISTER_WORDS; i++)
        value |= registers[i] & -(((__u64)(word ^ i) - 1) >> 63);
    return value;
}

static __always_inline bool read_value(const __u64 *registers, const struct hit_value *recipe,
                                       __u64 *value)
{
    *value = register_word(registers, recipe->word);
#pragma unroll
    for (int i = 0; i < HIT_MOST_LOADS; i++) {
        if (i == recipe->load_count)
            break;
        __u64 address = *value + recipe->offsets[i];
        __u64 size = i + 1 == recipe->load_count ? recipe->last_size : sizeof *value;
        *value = 0;
        if (bpf_probe_read_user(value, ((size - 1) & 7) + 1, (void *)address))
            return false;
    }
    return true;
}

/* As a struct sample_head has them. */
static __always_inline bool read_task(const struct hit_recipe *recipe, __u64 *task)
{
    if (!recipe->namespace_inode) {
        __u64 ids = bpf_get_current_pid_tgid();
        *task = ids >> 32 | ids << 32;
        return true;
    }
    struct bpf_pidns_info ids;
    if (bpf_get_ns_current_pid_tgid(recipe->namespace_device, recipe->namespace_inode, &ids,
                                    sizeof ids))
        return false;
    *task = ids.tgid | (__u64)ids.pid << 32;
    return true;
}

static __always_inline __u64 *word_at(struct hit_ring *ring, __u64 head, int index)
{
    return &ring->words[(head / sizeof(__u64) + index) % HIT_RING_WORDS];
}

static __always_inline bool write_record(const __u64 *registers, const struct hit_recipe *recipe,
                                         struct hit_ring *ring)
{
    __u64 head = ring->head, size = (HIT_HEAD_WORDS + recipe->value_count) * sizeof(__u64);
    __u64 task;
    if (head + size - *(volatile __u64 *)&ring->tail > sizeof ring->words ||
        !read_task(recipe, &task))
        return false;
    __u32 pid = task;
    if (recipe->is_return && !bpf_map_lookup_elem(&targets, &pid))
        return false;
    for (int i = 0; i < HIT_MOST_VALUES && i < recipe->value_count; i++)
        if (!read_value(registers, &recipe->values[i], word_at(ring, head, HIT_HEAD_WORDS + i)))
            return false;
    *word_at(ring, head, 0) = PERF_RECORD_SAMPLE | (__u64)PERF_RECORD_MISC_USER << 32 | size << 48;
    *word_at(ring, head, 1) = recipe->id;
    *word_at(ring, head, 2) = registers[PC_WORD];
    *word_at(ring, head, 3) = task;
    *word_at(ring, head, 4) = bpf_ktime_get_ns();
    __sync_lock_test_and_set(&ring->head, head + size); /* a barrier too */
    return true;
}

SEC("uprobe")
int on_hit(__u64 *registers)
{
    __u32 event = bpf_get_attach_cookie(registers), cpu = bpf_get_smp_processor_id();
    const struct hit_recipe *recipe = bpf_map_lookup_elem(&recipes, &event);
    struct hit_ring *ring = bpf_map_lookup_elem(&rings, &cpu);
    if (!recipe || !ring || __sync_lock_test_and_set(&ring->busy, 1))
        return LEFT_TO_KERNEL;
    bool copied = write_record(registers, recipe, ring);
    asm volatile("" ::: "memory");
    ring->busy = 0;
    return copied ? COPIED : LEFT_TO_KERNEL;
}
