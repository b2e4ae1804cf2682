#include "cli/command.h"

static struct error *run(void *settings, struct invocation *invocation)
{
    out_string(&invocation->out, "sonde version " SONDE_VERSION "\n");
    return NULL;
}

const struct command version_command = {
    .name = "version",
    .summary = "print sonde's version",
    .usage = "",
    .description = "Prints the version of this program.",
    .examples = "sonde version",
    .options = (const struct option[]){{0}},
    .lacks = "--build-options",
    .run = run,
};
