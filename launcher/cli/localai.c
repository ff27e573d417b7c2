/* slop localai status. */
#include "launcher/cli/verbs.h"

#include <stdio.h>
#include <unistd.h>

#include "launcher/session/endpoints.h"
#include "localai/health.h"

#define WATCH_SECONDS 2

static const char *
use_of(const Endpoint *endpoint, const GPtrArray *all)
{
    if (endpoint->is_coordinator)
        return "coordinator";
    return endpoint_is_worker(endpoint, all) ? "worker" : endpoint->is_default ? "default" : NULL;
}

static json_t *
users_of(const json_t *launches)
{
    json_t *users = json_array();
    size_t i;
    json_t *launch;
    json_array_foreach(launches, i, launch) {
        json_array_append_new(
            users, json_sprintf("%s:%s", wire_text(launch, "agent"), wire_text(launch, "project")));
        say_as_time(launch, "started");
    }
    return users;
}

static json_t *
row_new(const Endpoints *endpoints, unsigned index)
{
    const Endpoint *endpoint = endpoints->list->pdata[index];
    const json_t *result = endpoints_result(endpoints, index);
    const char *state = wire_text(result, "state");
    g_autofree char *provider = endpoint_provider(endpoint);
    json_t *row =
        json_pack("{ss si ss ss? ss? ss ss? sO?}", "name", endpoint->name, "port", endpoint->port,
                  "provider", provider, "use", use_of(endpoint, endpoints->list), "role",
                  endpoint->role, "state", state != NULL ? state : PROBE_SILENT, "server",
                  wire_text(result, "server"), "latencyMs", json_object_get(result, "latencyMs"));

    json_t *models = json_array();
    for (unsigned i = 0; i < endpoint->models->len; i++) {
        const char *id = ((const Model *)endpoint->models->pdata[i])->id;
        if (!endpoint->lists_itself || !g_str_equal(id, MODEL_PLACEHOLDER))
            json_array_append_new(models, json_string(id));
    }
    json_t *problems = json_array();
    health_find_problems(endpoint, result, 0, problems);
    json_t *launches = json_object_get(json_array_get(endpoints->results, index), "launches");
    json_object_update_new(row, json_pack("{so so sO so}", "models", models, "usedBy",
                                          users_of(launches), "launches", launches, "problems",
                                          problems));
    return row;
}

static json_t *
probe_all(const Places *places, GPtrArray *list, GError **error)
{
    g_autoptr(Endpoints) endpoints = endpoints_new(&places->broker, g_ptr_array_ref(list));
    if (!endpoints_probe(endpoints, NULL, error) ||
        !endpoints_collect(endpoints, 2 * PROBE_SECONDS * 1000, error))
        return NULL;

    json_t *rows = json_array();
    for (unsigned i = 0; i < list->len; i++)
        json_array_append_new(rows, row_new(endpoints, i));
    return rows;
}

static void
show(const Call *call, const json_t *rows)
{
    static const Column columns[] = {
        {"NAME", "name"},      {"PORT", "port"},     {"USE", "use"},
        {"STATE", "state"},    {"SERVER", "server"}, {"MS", "latencyMs"},
        {"USED BY", "usedBy"}, {"MODELS", "models"}, {0},
    };
    bool is_watching = options_has(call->options, OPTION_WATCH);
    if (options_has(call->options, OPTION_JSON)) {
        (is_watching ? say_json_line : say_json)(rows);
        return;
    }

    if (is_watching && isatty(STDOUT_FILENO))
        fputs("\033[H\033[J", stdout);
    say_table(rows, columns);
    fflush(stdout);
    for (size_t i = 0; i < json_array_size(rows); i++) {
        const json_t *problems = json_object_get(json_array_get(rows, i), "problems");
        for (size_t j = 0; j < json_array_size(problems); j++)
            say("warning: %s", json_string_value(json_array_get(problems, j)));
    }
}

static int
verb_localai_status(const Call *call, GError **error)
{
    g_autoptr(Settings) settings =
        settings_load_here(call->places, call->options, call->trust, error);
    g_autoptr(GPtrArray) list = NULL;
    if (settings == NULL || !settings_get_endpoints(settings, true, &list, error))
        return -1;
    if (list == NULL) {
        say("slop: localAi is turned off, by \"enable: false\".");
        g_autoptr(json_t) none = json_array();
        show(call, none);
        return 0;
    }

    for (;;) {
        g_autoptr(json_t) rows = probe_all(call->places, list, error);
        if (rows == NULL)
            return -1;
        show(call, rows);
        if (!options_has(call->options, OPTION_WATCH) || fflush(stdout) != 0)
            return 0;
        sleep(WATCH_SECONDS);
    }
}

const Verb localai_verbs[] = {
    {"localai", "status", verb_localai_status, OPERANDS_NONE,
     TAKES(CONFIG) | TAKES(NO_PROJECT_CONFIG) | TAKES(JSON) | TAKES(WATCH), "[--watch]",
     "Probes the Endpoints.", "  slop localai status [--watch]       Probe the Endpoints\n"},
    {0},
};
