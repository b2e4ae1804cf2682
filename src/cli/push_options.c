#include "cli/push_options.h"

#include "base/clock.h"
#include "base/input/mapping.h"
#include "base/proc.h"
#include "base/text.h"
#include "profile/health.h"
#include "push/client.h"
#include "push/requests.h"
#include "view/overview.h"

#include <inttypes.h>
#include <unistd.h>

enum {
    ATTEMPTS = 5
};

static struct error *parse_folder_size(void *field, const char *text)
{
    if (!parse_size(text, field) || !*(uint64_t *)field)
        return error_usage("expected a size such as 100M, not '%s'", text);
    return NULL;
}

#define SETTINGS struct push_options
const struct option push_options[] = {
    {OPTION(STRING, 0, "push", url), "URL", "send the profile to this Pyroscope server, as pprof"},
    {OPTION(STRINGS, 0, "label", labels), "NAME=VALUE",
     "add a label to what is pushed, or replace service, host, container or cgroup"},
    {OPTION(STRING, 0, "push-token-file", token_file), "FILE",
     "authenticate with the token, or USER:PASSWORD, in FILE; by default " PUSH_TOKEN_VARIABLE},
    {OPTION(STRING, 0, "push-tenant", tenant), "ID", "the tenant, for a server that has several"},
    {OPTION(STRING, 0, "push-ca", ca_file), "FILE",
     "trust the certificates in FILE, in place of the system's"},
    {0},
};

const struct option push_spool_options[] = {
    {OPTION(STRING, 0, "push-folder", folder), "DIR",
     "where pieces wait for the server (default ~/.local/state/sonde/push)"},
    {OPTION(CUSTOM, 0, "push-folder-size", folder_size), "SIZE",
     "drop the oldest waiting pieces beyond this (default 256M)", .parse = parse_folder_size},
    {0},
};

struct error *push_options_check(const struct push_options *options)
{
    if (!options->url && (options->labels.count || options->token_file || options->tenant ||
                          options->ca_file || options->folder || options->folder_size))
        return error_usage("--label and the --push-... options need --push URL");
    return NULL;
}

struct error *push_options_try(const struct push_options *options)
{
    if (!options->url)
        return push_options_check(options);
    AUTO_PTR(push_client_destroy) struct push_client *client = NULL;
    TRY(push_client_create(options, &client));
    AUTO(arena_deinit) struct arena arena = {0};
    AUTO_VEC push_label_vec labels = {0};
    return push_labels_parse(&options->labels, &arena, &labels);
}

/* One program is one service, whatever it starts. NULL for a wider target. */
static char *service_of_target(const struct live_options *live)
{
    const struct capture_selection *selection = live->selection;
    const string_vec *tasks = selection->pids.count ? &selection->pids : &selection->tids;
    uint64_t pid;
    struct proc_stat process;
    if (tasks->count == 1 && parse_u64(tasks->items[0], &pid) && pid <= INT32_MAX &&
        proc_stat_read((pid_t)pid, 0, &process))
        return xstrdup(process.name);
    if (tasks->count || selection_is_wide(selection) || !*live->command)
        return NULL;
    return xstrdup(path_basename(*live->command));
}

struct error *push_prepare_recorder(const struct push_options *options,
                                    struct recorder_options *recorder, struct pusher **pusher)
{
    TRY(push_options_check(options));
    if (!options->url) {
        /* It is for a later export, and would be on the command's stack, which a file may keep. */
        unsetenv(PUSH_TOKEN_VARIABLE);
        return NULL;
    }
    struct live_options *live = &recorder->live;
    AUTO_FREE char *service = service_of_target(live);
    TRY(pusher_create(options, service, live->run_control.quiet, pusher));
    recorder->output.finished = pusher_add;
    recorder->output.context = *pusher;
    live->sampling.sample_type |= PERF_SAMPLE_CGROUP;
    /* Time adds up over machines, where cycles do not, and not all machines count them. */
    if (!live->selection->events.events.count && !live->sampling.wall)
        TRY(event_list_option(&live->selection->events, "cpu-clock"));
    return NULL;
}

struct file_push {
    struct push_client *client;
    uint64_t delivered;
};

static struct error *send_now(void *context, struct out *body)
{
    struct file_push *push = context;
    TRY(mappings_check()); /* what is sent cannot be taken back */
    for (uint64_t attempt = 1, pause = 0;; attempt++) {
        struct push_reply reply = push_client_send(push->client, body->data, body->length);
        if (reply.outcome == PUSH_DELIVERED)
            break;
        if (reply.outcome != PUSH_BUSY || attempt == ATTEMPTS)
            return error_new("cannot push to %s, after %" PRIu64 " pieces: %s",
                             push_client_url(push->client), push->delivered, reply.problem);
        pause = push_next_pause(pause, &reply);
        usleep((useconds_t)(pause / NS_PER_US));
    }
    push->delivered++;
    return NULL;
}

static struct error *push_recording(struct request_maker maker, struct input_settings input,
                                    const char *path, const char *event_name)
{
    input.paths = (string_vec){.items = &path, .count = 1};
    AUTO_PTR(profile_destroy) struct profile *profile = NULL;
    TRY(input_load_profile(&input, NULL, &profile));
    uint32_t event;
    TRY(input_choose_event(&input, profile, event_name, &event));
    if (!input.quiet)
        health_warn_of_date(profile);
    /* Only a recording of whole CPUs says which CPU a plain sample was on, and has no command. */
    const struct perf_event_attr *attr = &profile->events.items[event].recorded->attr.base;
    AUTO(overview_deinit) struct profile_overview overview;
    overview_init(&overview, profile);
    if (attr->enable_on_exec || !(attr->sample_type & PERF_SAMPLE_CPU))
        maker.service = overview.title;
    return push_requests_make(&maker, profile, event);
}

struct error *push_recordings(const struct push_options *options, struct input_settings *input,
                              const char *event)
{
    AUTO_PTR(push_client_destroy) struct push_client *client = NULL;
    TRY(push_client_create(options, &client));
    AUTO(arena_deinit) struct arena arena = {0};
    AUTO_VEC push_label_vec labels = {0};
    TRY(push_labels_parse(&options->labels, &arena, &labels));
    struct file_push push = {.client = client};
    struct request_maker maker = {.labels = &labels, .take = send_now, .context = &push};
    input->profile.stacks = STACKS_BY_ADDRESS;
    input->profile.filter_early = true;
    input_expect_events(input, &event, 1);
    VEC_FOREACH (path, input_paths(input))
        TRY(push_recording(maker, *input, *path, event));
    if (!input->quiet)
        notice("pieces pushed: %" PRIu64, push.delivered);
    return NULL;
}
