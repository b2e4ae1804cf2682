/* The eBPF maps through which a script's programs hand over their records.
 *
 * A record is built in one of its CPU's lanes, as the sample that a bpf-output event would give.
 * A short one is then copied to that CPU's ring, which costs a third of what the kernel's own
 * output does. The others go through the kernel, as do those that find the ring full or in use. */
#pragma once

#include "capture/live.h"
#include "query/syscall/table.h"
#include "stap/fetch/assembler.h"
#include "stap/fetch/layout.h"

enum {
    CHANNEL_LANES = 4, /* hits that may be under way on one CPU */
    CHANNEL_LANE_BITS = 15,
    CHANNEL_LANE_SIZE = 1 << CHANNEL_LANE_BITS,
    CHANNEL_RING_SIZE = 2 << 20,
    CHANNEL_LONGEST_IN_RING = 256,
    CHANNEL_TASK_WORDS = (4 << 20) / 64, /* a bit for each possible pid */
    CHANNEL_COUNTED_THREADS = 1024,
    FOREIGN_SYSCALL = 1 << 16, /* added to the number of a 32-bit program's call */
};

/* The events that take the records. */
enum stap_outlet {
    OUTLET_PLAIN,
    /* A counter's sample is stamped before its program runs, and has room for no other program. So
     * there the record is the only sample, and has the stack and the registers itself. */
    OUTLET_SAMPLES,
    OUTLET_COUNT
};

struct stap_record_head {
    struct sample_head sample;
    uint64_t cpu;
    uint32_t raw_size;
    uint32_t tag; /* says whose it is, and begins the raw data; the slots follow */
};

struct stap_cpu_area {
    union {
        struct perf_event_mmap_page control;
        uint64_t busy[CHANNEL_LANES]; /* lies over fields that nobody reads */
        uint8_t page[4096];
    };
    uint8_t lanes[CHANNEL_LANES][CHANNEL_LANE_SIZE];
    uint8_t slack[2 * LAYOUT_LONGEST_TEXT]; /* never written, but the verifier cannot tell */
    uint8_t ring[];
};

struct stap_channel_state {
    uint64_t enabled, zero;
    uint64_t output_id;
    uint64_t lost;                         /* for want of a lane */
    uint64_t command;                      /* the pid that is a target from its exec on */
    uint16_t bodies[2][SYSCALL_LIMIT + 1]; /* for entries and exits; the last is for the rest */
    uint8_t moment[CHANNEL_LANE_SIZE + 2 * LAYOUT_LONGEST_TEXT];
    /* Only with `has_targets`. */
    uint64_t roots[CHANNEL_TASK_WORDS];       /* processes, by the pids that we see */
    uint64_t descendants[CHANNEL_TASK_WORDS]; /* threads, by the kernel's own ids */
};

/* The key of a value that an entry keeps for its return. */
struct stap_kept_key {
    uint64_t thread, frame, value;
};

struct stap_channel {
    /* The owner sets these. */
    bool has_ring, has_targets, keeps;
    size_t counter_count;

    int state_fd, cpus_fd, outlet_fds[OUTLET_COUNT], kept_fd, counters_fd, counted_fd;
    struct stap_channel_state *state; /* NULL until it is open */
    uint8_t *cpus;
    size_t state_size, cpu_size, cpu_count;
    unsigned long long namespace_device, namespace_inode;
    int_vec programs, attachments;
};

MUST_USE struct error *channel_open(struct stap_channel *channel);
/* Stops the programs. */
void channel_detach(struct stap_channel *channel);
/* The rings must no longer be drained. */
void channel_deinit(struct stap_channel *channel);

/* The descriptor is the channel's. */
MUST_USE struct error *channel_load(struct stap_channel *channel, const ebpf_code *code,
                                    enum bpf_prog_type type, int *program);
/* The error's code is ENOENT if there is no such tracepoint. */
MUST_USE struct error *channel_attach_raw(struct stap_channel *channel, int program,
                                          const char *tracepoint);
/* Opens an event that only serves to run the program. With `start`, it is switched on. */
MUST_USE struct error *channel_attach_event(struct stap_channel *channel, int program,
                                            struct perf_event_attr attr, pid_t tid, int cpu,
                                            bool start);
/* Sends the records to the capture, by the set of its bpf-output event. */
MUST_USE struct error *channel_connect(struct stap_channel *channel, struct live_capture *live,
                                       enum stap_outlet outlet, const struct counter_set *output);
void channel_set_target(struct stap_channel *channel, pid_t pid, bool is_target);
/* Hits whose programs did not run or had no lane. */
uint64_t channel_lost(const struct stap_channel *channel);
