#include "stap/probes/probes.h"

#include "capture/workload.h"
#include "stap/bind/binder.h"
#include "stap/probes/lookups.h"
#include "stap/probes/points.h"
#include "stap/probes/run.h"

enum {
    SHELL_FOUND_NO_COMMAND = 127
};

static struct stap_site_origin *origin_of(struct stap_session *session,
                                          const struct stap_site *site)
{
    return site->data ? site->data : &session->moment;
}

static struct error *resolve(void *self, const struct stap_point *point, stap_site_vec *sites)
{
    return points_resolve(self, point, sites);
}

static struct error *bind_read(void *self, struct stap_site *site, struct stap_read *read)
{
    return binder_bind(self, origin_of(self, site), read);
}

static void list_variables(void *self, struct stap_site *site, struct out *out)
{
    binder_list_variables(self, origin_of(self, site), out);
}

static struct error *run(void *self, const stap_handler_vec *handlers, struct stap_runtime *runtime)
{
    struct stap_session *session = self;
    struct error *error = session_run(session, handlers, runtime);
    bool was_interrupted = session->status == STATUS_SIGNAL_BASE + SIGINT;
    if (!error && session->needs_shell && session->status == SHELL_FOUND_NO_COMMAND)
        return error_new("the shell did not find a command of '%s'", session->options->command);
    if (!error && session->command && session->status && !was_interrupted)
        notice("'%s' ended with status %d", session->options->command, session->status);
    return error;
}

static void destroy(void *self)
{
    session_deinit(self);
    free(self);
}

struct error *stap_backend_create(const struct stap_options *options, struct stap_backend *backend)
{
    static const struct stap_builtin *const builtins[] = {stap_fetched_builtins,
                                                          stap_lookup_builtins, NULL};
    struct stap_session *session = NEW(struct stap_session);
    struct error *error = session_init(session, options);
    if (error) {
        destroy(session);
        return error;
    }
    *backend = (struct stap_backend){.self = session,
                                     .builtins = builtins,
                                     .resolve = resolve,
                                     .forms = stap_point_forms,
                                     .bind = bind_read,
                                     .list_variables = list_variables,
                                     .run = run,
                                     .destroy = destroy};
    return NULL;
}
