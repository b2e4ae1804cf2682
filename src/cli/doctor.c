#include "capture/bpf/stack_copier.h"
#include "cli/command.h"
#include "view/text/doctor_text.h"

struct doctor_settings {
    bool json;
};

#define SETTINGS struct doctor_settings
static const struct option options[] = {
    {OPTION(FLAG, 'j', "json", json), NULL, "print JSON"},
    {0},
};

static struct error *run(void *untyped, struct invocation *invocation)
{
    const struct doctor_settings *settings = untyped;
    AUTO(diagnosis_deinit) struct diagnosis diagnosis = {0};
    diagnosis_init(&diagnosis);
    stack_copier_diagnose(&diagnosis);
    if (settings->json)
        diagnosis_put_json(&invocation->out, &diagnosis);
    else
        diagnosis_put_text(&invocation->out, &diagnosis);
    invocation->status = !diagnosis.can_measure;
    return NULL;
}

const struct command doctor_command = {
    .name = "doctor",
    .summary = "say what this machine and user can measure, and how to get the rest",
    .usage = "[OPTIONS]",
    .description = "Checks the permissions, the hardware PMU, tracefs, kprobes, uprobes, kernel "
                   "symbols and locked memory, and gives the least change that closes each gap. "
                   "The exit status is 1 if not even the user's own processes can be measured.",
    .examples = "# What works here\nsonde doctor\n",
    .options = options,
    .settings_size = sizeof(struct doctor_settings),
    .run = run,
};
