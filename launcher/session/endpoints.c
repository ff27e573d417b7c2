#include "launcher/session/endpoints.h"

#include <poll.h>

#include "broker/client.h"
#include "launcher/host/say.h"
#include "localai/health.h"

/* A launch shorter than the first loaded no model. */
#define USED_MILLISECONDS 1000
#define LAST_WAIT_MILLISECONDS 500

Endpoints *
endpoints_new(const BrokerPaths *broker, GPtrArray *list)
{
    Endpoints *endpoints = g_new(Endpoints, 1);
    *endpoints = (Endpoints){.broker = broker, .list = list, .done = -1, .said = json_object()};
    return endpoints;
}

void
endpoints_free(Endpoints *endpoints)
{
    g_ptr_array_unref(endpoints->list);
    g_clear_fd(&endpoints->done, NULL);
    json_decref(endpoints->results);
    json_decref(endpoints->said);
    g_free(endpoints);
}

static json_t *
ports_of(const Endpoints *endpoints, bool only_if_up)
{
    json_t *ports = json_array();
    for (unsigned i = 0; i < endpoints->list->len; i++)
        if (!only_if_up || health_is_up(json_array_get(endpoints->results, i)))
            json_array_append_new(
                ports, json_integer(((const Endpoint *)endpoints->list->pdata[i])->port));
    return ports;
}

static bool
probe(Endpoints *endpoints, json_t *ports, const char *lease, GError **error)
{
    g_clear_fd(&endpoints->done, NULL);
    g_autoptr(Message) reply = broker_ask_json(
        endpoints->broker, json_pack("{ss so ss*}", "op", "probe", "ports", ports, "lease", lease),
        error);
    if (reply == NULL)
        return false;
    endpoints->done = g_steal_fd(&reply->fd);
    if (endpoints->asked == 0)
        endpoints->asked = json_integer_value(json_object_get(reply->body, "asked"));
    return true;
}

bool
endpoints_probe(Endpoints *endpoints, const char *lease, GError **error)
{
    return endpoints->broker == NULL || probe(endpoints, ports_of(endpoints, false), lease, error);
}

static int
milliseconds_since_asked(const Endpoints *endpoints)
{
    return (int)MIN((g_get_monotonic_time() - endpoints->asked) / G_TIME_SPAN_MILLISECOND,
                    G_MAXINT / 2);
}

bool
endpoints_collect(Endpoints *endpoints, int milliseconds, GError **error)
{
    if (endpoints->broker == NULL)
        return false;
    if (endpoints->done >= 0)
        poll(&(struct pollfd){.fd = endpoints->done}, 1,
             MAX(milliseconds - milliseconds_since_asked(endpoints), 0));

    g_autoptr(Message) reply = broker_ask_json(
        endpoints->broker,
        json_pack("{ss so}", "op", "endpoints", "ports", ports_of(endpoints, false)), error);
    json_decref(endpoints->results);
    endpoints->results =
        reply != NULL ? json_incref(json_object_get(reply->body, "results")) : NULL;
    for (unsigned i = 0; i < endpoints->list->len; i++)
        health_complete(endpoints->list->pdata[i], json_array_get(endpoints->results, i));
    return reply != NULL;
}

const json_t *
endpoints_result(const Endpoints *endpoints, unsigned index)
{
    const json_t *result = json_array_get(endpoints->results, index);
    return endpoints->asked != 0 &&
                   json_integer_value(json_object_get(result, "asked")) >= endpoints->asked
               ? result
               : NULL;
}

static void
warn_of_problems(Endpoints *endpoints, unsigned index)
{
    g_autoptr(json_t) problems = json_array();
    health_find_problems(endpoints->list->pdata[index], endpoints_result(endpoints, index),
                         endpoints->least_context, problems);
    for (size_t i = 0; i < json_array_size(problems); i++) {
        const char *problem = json_string_value(json_array_get(problems, i));
        if (json_object_get(endpoints->said, problem) == NULL)
            say("warning: %s", problem);
        json_object_set_new(endpoints->said, problem, json_true());
    }
}

void
endpoints_warn(Endpoints *endpoints)
{
    for (unsigned i = 0; endpoints->broker != NULL && i < endpoints->list->len; i++) {
        warn_of_problems(endpoints, i);

        /* A tunnel that was up last time is more likely far than dead. */
        const json_t *last = json_array_get(endpoints->results, i);
        bool was_up = health_is_up(last) || (json_object_get(last, "state") == NULL &&
                                             json_object_get(last, "models") != NULL);
        if (endpoints_result(endpoints, i) == NULL && !was_up) {
            g_autofree char *silence = health_describe_silence(endpoints->list->pdata[i]);
            say("warning: %s", silence);
        }
    }
}

void
endpoints_warn_afterwards(Endpoints *endpoints)
{
    int lasted = milliseconds_since_asked(endpoints);
    if (lasted < USED_MILLISECONDS || !endpoints_collect(endpoints, 0, NULL))
        return;

    if (probe(endpoints, ports_of(endpoints, true), NULL, NULL))
        endpoints_collect(endpoints, lasted + LAST_WAIT_MILLISECONDS, NULL);
    for (unsigned i = 0; i < endpoints->list->len; i++)
        warn_of_problems(endpoints, i);
}
