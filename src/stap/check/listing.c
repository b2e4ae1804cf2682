#include "stap/check/check.h"
#include "stap/spelling.h"

static void print_variable(struct out *out, struct stap_variable *variable)
{
    out_printf(out, "%s:%s", variable->name, stap_type_name(stap_type_of(&variable->typing)));
    for (int i = 0; i < variable->key_count; i++)
        out_printf(out, "%s%s%s", i ? ", " : " [", stap_type_name(stap_type_of(&variable->keys[i])),
                   i == variable->key_count - 1 ? "]" : "");
}

static void print_locals(struct out *out, const struct stap_routine *routine, size_t first)
{
    const char *heading = "  # locals\n";
    for (size_t i = first; i < routine->locals.count; i++) {
        if (!routine->locals.items[i]->live)
            continue;
        out_printf(out, "%s  ", heading);
        print_variable(out, routine->locals.items[i]);
        out_char(out, '\n');
        heading = "";
    }
}

static void print_function(struct out *out, struct stap_routine *routine)
{
    const struct stap_function *function = routine->function;
    out_printf(out, "%s:%s (", function->name,
               stap_type_name(routine->gives_value ? stap_type_of(&routine->result) : STAP_VOID));
    for (size_t i = 0; i < function->parameter_count; i++) {
        out_string(out, i ? ", " : "");
        print_variable(out, routine->locals.items[i]);
    }
    out_string(out, ")\n");
    print_locals(out, routine, function->parameter_count);
}

void stap_program_print(struct out *out, const struct stap_program *program)
{
    out_string(out, "# globals\n");
    VEC_FOREACH (global, &program->globals) {
        print_variable(out, *global);
        out_char(out, '\n');
    }
    out_string(out, "# functions\n");
    AUTO(map_deinit) struct map printed = {0};
    VEC_FOREACH (routine, &program->routines)
        if ((*routine)->function && (*routine)->typed &&
            ++*map_at(&printed, (uintptr_t)(*routine)->function) == 1)
            print_function(out, *routine);
    out_string(out, "# probes\n");
    VEC_FOREACH (each, &program->instances) {
        const struct stap_instance *instance = *each;
        out_textf(out, "%s /* <- %s */\n", instance->handler.site->name, instance->name);
        print_locals(out, instance->routine, 0);
        out_string(out, instance->handler.reads.count ? "  # fetched at the hit\n" : "");
        VEC_FOREACH (read, &instance->handler.reads) {
            out_string(out, "  ");
            stap_read_print(out, *read);
            out_char(out, '\n');
        }
    }
}

static int compare_names(const void *a, const void *b)
{
    return strcmp((*(struct stap_instance *const *)a)->name,
                  (*(struct stap_instance *const *)b)->name);
}

void stap_program_list(struct out *out, const struct stap_program *program,
                       const struct stap_backend *backend, bool with_variables)
{
    AUTO_VEC VEC(struct stap_instance *) sorted = {0};
    AUTO(interner_deinit) struct interner names = {0};
    VEC_FOREACH (instance, &program->instances)
        if (intern_string(&names, (*instance)->name) == sorted.count)
            VEC_PUSH(&sorted, *instance);
    VEC_SORT(&sorted, compare_names);
    VEC_FOREACH (each, &sorted) {
        const struct stap_instance *instance = *each;
        out_text(out, instance->name);
        if (with_variables) {
            VEC_FOREACH (local, &instance->routine->locals)
                if ((*local)->assigned && !text_after((*local)->name, "__")) {
                    out_char(out, ' ');
                    print_variable(out, *local);
                }
            if (instance->handler.site->kind == STAP_SITE_EVENT)
                backend->list_variables(backend->self, instance->handler.site, out);
        }
        out_char(out, '\n');
    }
}
