/* Halves the cost of a busy uprobe. Writing a sample takes the kernel as long as the trap does, and
 * an eBPF program that copies just the values takes a fraction of that. Loading one is slow, so it
 * is attached only to an event that has proved busy. The samples that come of it are like the
 * kernel's, and wherever it cannot serve, the kernel's own go on. */
#pragma once

#include "capture/bpf/hit_copy_abi.h"
#include "capture/ring/ring_record.h"
#include "capture/ring/rings.h"

struct hit_field_fetch {
    uint8_t size; /* in bytes */
    bool is_constant;
    uint64_t constant;
    struct hit_value value;
};

/* The fields of a uprobe event, if every site fetches them alike. */
struct hit_fetches {
    uint64_t tracepoint_id;
    bool is_return;
    const struct hit_field_fetch *fields;
    size_t field_count;
};
typedef VEC(struct hit_fetches) hit_fetches_vec;

/* Reads a fetch and its type as tracefs has them. False if the copier cannot follow it. */
MUST_USE bool hit_field_fetch_parse(const char *fetch, const char *type,
                                    struct hit_field_fetch *field);

/* It borrows both, and loads nothing yet. The events must be ours alone, since a copied hit reaches
 * nobody else, and must never be switched off. NULL if it can serve none of them. */
struct hit_copier *hit_copier_create(const hit_fetches_vec *fetches,
                                     const struct counters *counters, bool verbose);
/* Call the first before the counters are closed, and the second after. Closing them waits for the
 * hits under way, whose program Linux 6.0 to 6.12.5 would free beneath them. */
void hit_copier_detach(struct hit_copier *copier);
void hit_copier_destroy(struct hit_copier *copier);

/* Counts one of the samples that the kernel took of an event. */
void hit_copier_note_sample(struct hit_copier *copier, size_t set_index, pid_t pid);
/* A thread of the process has exited, so the pid may come to be another's. */
void hit_copier_note_exit(struct hit_copier *copier, pid_t pid);
/* Attaches to the events that have become busy. The first time, it adds its rings to `rings`. */
void hit_copier_adapt(struct hit_copier *copier, struct rings *rings);
/* Appends the sample that the kernel would have written for a record of such a ring. */
void hit_copier_write(const struct hit_copier *copier, size_t set_index, const struct ring *ring,
                      struct record_view view, struct out *out);
