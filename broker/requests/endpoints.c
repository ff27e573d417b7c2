/* Requests about Endpoints. */
#include "broker/requests/handlers.h"

#include "localai/endpoint.h"

static json_t *
request_ports(const Message *request, GError **error)
{
    json_t *ports = json_object_get(request->body, "ports");
    if (json_array_size(ports) > 0 && json_array_size(ports) <= ENDPOINTS_MAX)
        return ports;
    request_refuse("ports", error);
    return NULL;
}

bool
handle_probe(Broker *broker, const Message *request, Message *reply, GError **error)
{
    json_t *ports = request_ports(request, error);
    if (ports == NULL)
        return false;

    if (message_text(request, "lease") != NULL)
        leases_note_ports(broker->leases, message_text(request, "lease"), ports);
    json_object_set_new(reply->body, "asked", json_integer(g_get_monotonic_time()));
    reply->fd = probes_start(broker->probes, ports, error);
    return reply->fd >= 0;
}

bool
handle_endpoints(Broker *broker, const Message *request, Message *reply, GError **error)
{
    const json_t *ports = request_ports(request, error);
    if (ports == NULL)
        return false;

    json_t *results = json_array();
    for (size_t i = 0; i < json_array_size(ports); i++) {
        const json_t *port = json_array_get(ports, i);
        json_t *result = probes_get(broker->probes, (int)json_integer_value(port));
        json_object_set_new(result, "launches", leases_list(broker->leases, port));
        json_array_append_new(results, result);
    }
    return json_object_set_new(reply->body, "results", results) == 0;
}
