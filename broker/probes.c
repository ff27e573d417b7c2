#include "broker/probes.h"

#include <fcntl.h>
#include <glib-unix.h>
#include <string.h>
#include <unistd.h>

#include "broker/wire.h"
#include "localai/health.h"

#define LINE_SIZE_MAX (1 << 20)

struct Prober {
    const char *program;
    Registry *registry;
    GHashTable *results; /* by port */
    GList *running;
};

typedef struct {
    Prober *prober;
    gint64 asked;
    int output;
    int done; /* closed at the end */
    guint source;
    GString *line;
} Run;

Prober *
prober_new(const char *program, Registry *registry)
{
    Prober *prober = g_new(Prober, 1);
    *prober = (Prober){program, registry,
                       g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)json_decref)};
    return prober;
}

static void
run_free(Run *run)
{
    run->prober->running = g_list_remove(run->prober->running, run);
    g_source_remove(run->source);
    close(run->output);
    close(run->done);
    g_string_free(run->line, TRUE);
    g_free(run);
}

void
prober_free(Prober *prober)
{
    while (prober->running != NULL)
        run_free(prober->running->data);
    g_hash_table_unref(prober->results);
    g_free(prober);
}

static char *
setting_name(int port)
{
    return g_strdup_printf("models-%d", port);
}

json_t *
prober_get(Prober *prober, int port)
{
    const json_t *result = g_hash_table_lookup(prober->results, GINT_TO_POINTER(port));
    if (result != NULL)
        return json_deep_copy(result);

    g_autofree char *name = setting_name(port);
    g_autofree char *stored = NULL;
    registry_get_setting(prober->registry, name, &stored, NULL);
    return json_pack("{si so*}", "port", port, "models",
                     stored != NULL ? json_loads(stored, 0, NULL) : NULL);
}

static void
record(const Run *run, const char *line, size_t length)
{
    g_autoptr(json_t) result = json_loadb(line, length, 0, NULL);
    json_int_t port = wire_number(result, "port");
    if (port < 1 || port > UINT16_MAX)
        return;

    g_autoptr(json_t) before = prober_get(run->prober, (int)port);
    json_t *known = json_object_get(before, "models");
    if (wire_number(before, "asked") > run->asked)
        return;

    if (!health_is_up(result)) {
        json_object_set(result, "models", known);
    } else if (!json_equal(json_object_get(result, "models"), known)) {
        g_autofree char *name = setting_name((int)port);
        g_autofree char *text = json_dumps(json_object_get(result, "models"), JSON_COMPACT);
        registry_set_setting(run->prober->registry, name, text, NULL);
    }
    json_object_set_new(result, "asked", json_integer(run->asked));
    g_hash_table_insert(run->prober->results, GINT_TO_POINTER(port), g_steal_pointer(&result));
}

static gboolean
on_output(int fd, GIOCondition condition, void *data)
{
    Run *run = data;
    char buffer[8192];
    ssize_t count = read(fd, buffer, sizeof buffer);
    if (count <= 0 || run->line->len > LINE_SIZE_MAX) {
        run_free(run);
        return G_SOURCE_REMOVE;
    }

    g_string_append_len(run->line, buffer, count);
    for (const char *end; (end = memchr(run->line->str, '\n', run->line->len)) != NULL;) {
        record(run, run->line->str, (size_t)(end - run->line->str));
        g_string_erase(run->line, 0, end + 1 - run->line->str);
    }
    return G_SOURCE_CONTINUE;
}

static bool
spawn(const char *program, const json_t *ports, int *output, GError **error)
{
    g_autoptr(GPtrArray) argv = g_ptr_array_new_null_terminated(1, g_free, TRUE);
    g_ptr_array_add(argv, g_strdup(program));
    for (size_t i = 0; i < MIN(json_array_size(ports), ENDPOINTS_MAX); i++)
        g_ptr_array_add(argv, g_strdup_printf("%" JSON_INTEGER_FORMAT,
                                              json_integer_value(json_array_get(ports, i))));
    return g_spawn_async_with_pipes(NULL, (char **)argv->pdata, (char *[]){NULL},
                                    G_SPAWN_STDERR_TO_DEV_NULL, NULL, NULL, NULL, NULL, output,
                                    NULL, error);
}

int
prober_start(Prober *prober, const json_t *ports, GError **error)
{
    if (g_list_length(prober->running) >= PROBES_MAX)
        return fail_negative(error, "%d probes are running already. Try again.", PROBES_MAX);

    int ends[2];
    g_autofd int output = -1;
    if (!spawn(prober->program, ports, &output, error) ||
        !g_unix_open_pipe(ends, FD_CLOEXEC, error))
        return -1;

    Run *run = g_new(Run, 1);
    *run =
        (Run){prober, g_get_monotonic_time(), g_steal_fd(&output), ends[1], 0, g_string_new(NULL)};
    run->source = g_unix_fd_add(run->output, G_IO_IN | G_IO_HUP, on_output, run);
    prober->running = g_list_prepend(prober->running, run);
    return ends[0];
}
