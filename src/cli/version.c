#include "base/out.h"
#include "cli/command.h"

#include <unistd.h>

static struct error *run(void *settings, struct invocation *invocation)
{
    AUTO(out_deinit) struct out out = out_to_fd(STDOUT_FILENO);
    out_string(&out, "sonde version " SONDE_VERSION "\n");
    return out_finish(&out);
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
