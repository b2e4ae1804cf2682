/* Puts a plan's probes, programs and events in place for a live run, and takes them away again. */
#pragma once

#include "probe/temporary.h"
#include "stap/fetch/program.h"
#include "stap/probes/dispatch.h"

/* One of the selected events. */
struct stap_selected {
    struct stap_hit_source *source; /* the first that it serves; NULL for the programs' output */
    enum stap_outlet outlet;
    unsigned needs;
    uint64_t user_registers;
};

struct stap_deferred {
    int program;
    const char *tracepoint;
};

struct stap_arming {
    VEC(struct stap_deferred) deferred; /* programs that are attached after the events */
    struct stap_plan *plan;
    struct stap_channel channel;
    struct temporary_probes *probes;
    const char *group; /* of those */
    struct capture_selection selection;
    VEC(struct stap_selected) selected;
    struct live_capture *live; /* NULL if the plan has no events */
    int_vec joined;            /* the process of -x, and the descendants that it had */
    struct map counted;
    struct stap_preempt_path preempt_path;
    bool sought_preempt_count;
};

/* Forks the command if the plan has events, and opens them. No hit comes yet. */
MUST_USE struct error *arming_init(struct stap_arming *arming, struct stap_plan *plan);
void arming_deinit(struct stap_arming *arming);

/* By its index in the recording, whose last event is none of these. */
const struct stap_selected *arming_selected(const struct stap_arming *arming, uint32_t index);
/* Tells the dispatcher what each event is. */
void arming_route(struct stap_arming *arming, struct stap_dispatcher *dispatcher);
MUST_USE struct error *arming_start(struct stap_arming *arming);
/* Call it now and then, since a stranger may get the pid of a descendant that has exited. */
void arming_drop_gone_targets(struct stap_arming *arming);
/* Fetches now what begin, end and error read. */
MUST_USE struct error *arming_fetch_moment(struct stap_arming *arming, struct stap_hit *hit);
/* Hits that the kernel missed before they could be records. */
uint64_t arming_missed(const struct stap_arming *arming);

/* In programs.c. Whether probes that fetch nothing need a program, to keep our own hits out. */
bool arming_needs_gate(const struct stap_arming *arming);
/* For what must run before the events' own samples are taken. */
MUST_USE struct error *arming_load_programs(struct stap_arming *arming);
MUST_USE struct error *arming_attach_to_events(struct stap_arming *arming);

/* In counters.c: opens the counters of @perf on a thread, unless it has them. */
MUST_USE struct error *arming_count_thread(struct stap_arming *arming, int32_t tid, bool from_exec);
