#include "jail/proxy/podman/filter/filter.h"

#include "jail/proxy/http/writer.h"
#include "jail/proxy/podman/filter/owned.h"
#include "jail/proxy/podman/filter/routes.h"
#include "jail/proxy/podman/filter/service.h"
#include "jail/proxy/podman/filter/supervisor.h"

#define HEAD_MAX (16 << 10)
#define REQUEST_SECONDS 30 /* for all of it, and again for an answer of the filter's own */

static const char *
first_value(const json_t *query, const char *key)
{
    return json_string_value(json_array_get(json_object_get(query, key), 0));
}

/* Takes @body. */
static bool
answer(HttpMessage *request, int status, json_t *body)
{
    if (body == NULL)
        return false;
    request->keeps_alive = false;
    stream_allow(request->stream, REQUEST_SECONDS);
    http_answer(request, status, body);
    json_decref(body);
    return true;
}

/* The client asks for a pull before each run. Podman is only asked whether it has the image: it
 * would pull from the host, with the user's logins, and follow a registry to any address. */
static json_t *
find_image(const ApiMatch *match, GError **error)
{
    const char *name = first_value(match->query, "reference");
    g_autoptr(GError) failure = NULL;
    json_auto_t *image = NULL;
    if (name_is_plain(name) &&
        fields_list_has("missing never", first_value(match->query, "policy")))
        image = service_inspect("images", name, &failure);

    const char *id = json_string_value(json_object_get(image, "Id"));
    if (id != NULL)
        return json_pack("{s[s] ss}", "images", id, "id", id);
    if (failure != NULL && failure->code != 404)
        g_propagate_error(error, g_steal_pointer(&failure));
    else
        (void)filter_refuse(error, "a Jail cannot pull images. Ask the user to pull %.150s",
                            name_is_plain(name) ? name : "it");
    return NULL;
}

/* It waits even if the client leaves, since the supervisor takes this worker's end for Podman's. */
static json_t *
create(const FilterConf *filter, const ApiMatch *match, const json_t *asked, GError **error)
{
    g_autofree char *path = match_path(match, NULL);
    json_auto_t *spec = spec_rebuild(filter, asked, error);
    return spec != NULL ? service_ask(&(ApiCall){"POST", path, .body = spec}, error) : NULL;
}

static char *
find_path(const FilterConf *filter, const ApiMatch *match, GError **error)
{
    ApiSubject subject = match->route->subject;
    if (subject == SUBJECT_NONE || subject == SUBJECT_IMAGE)
        return match_path(match, match->name);

    unsigned slot = 0;
    g_autofree char *id = subject == SUBJECT_CONTAINER
                              ? owned_find_container(filter->launch, match->name, &slot, error)
                              : owned_find_exec(filter->launch, match->name, error);
    if (id == NULL ||
        (match->route->action == ACTION_START && !supervisor_permits_start(slot, error)))
        return NULL;
    return match_path(match, id);
}

static bool
relay(const FilterConf *filter, const ApiMatch *match, HttpMessage *request, const json_t *asked,
      GError **error)
{
    const ApiRoute *route = match->route;
    json_auto_t *body = NULL;
    if (route->body != NULL && (body = fields_rebuild(route->body, asked, error)) == NULL)
        return false;

    bool attaches = route->action == ACTION_ATTACH;
    g_autofree char *path = find_path(filter, match, error);
    bool upgrades = attaches && http_get(request, "Upgrade") != NULL;
    ApiCall call = {route->method, path, match->query, body, attaches, upgrades};
    return path != NULL && service_relay(&call, request->stream, error);
}

/* Sets @body to an object, unless there is none. Returns why it cannot be parsed, or NULL. */
static const char *
read_body(HttpMessage *request, json_t **body)
{
    if (request->refusal != 0)
        return request->why;
    if (!request->is_current)
        return "it is not HTTP/1.1";
    if (request->framing == FRAMING_CHUNKED)
        return "it sends a stream, as a build or a copy does";

    g_autoptr(GString) text = http_read_body(request, FILTER_BODY_MAX);
    if (text == NULL)
        return "its body is cut short";
    *body = json_loadb(text->str, text->len, JSON_REJECT_DUPLICATES, NULL);
    return text->len == 0 || json_is_object(*body)
               ? NULL
               : "its body is not a JSON object with each key once";
}

static bool
serve(const FilterConf *filter, HttpMessage *request, GError **error)
{
    json_auto_t *body = NULL;
    const char *why = read_body(request, &body);
    if (why != NULL)
        return filter_refuse(error, "a request for Podman cannot be parsed: %s", why);
    g_autoptr(ApiMatch) match = routes_match(request, error);
    if (match == NULL)
        return false;

    switch (match->route->action) {
    case ACTION_CREATE:
        return answer(request, 201, create(filter, match, body, error));
    case ACTION_LIST:
        return answer(request, 200, owned_list(filter->launch, match->query, error));
    case ACTION_PULL:
        return answer(request, 200, find_image(match, error));
    case ACTION_EVENTS:
        owned_narrow(filter->launch, match->query);
        break;
    case ACTION_REMOVE:
        json_object_update_new(match->query,
                               json_pack("{s[s] s[s]}", "v", "true", "volumes", "true"));
        break;
    case ACTION_RELAY:
    case ACTION_START:
    case ACTION_ATTACH:
        break;
    }
    return relay(filter, match, request, body, error);
}

/* As in Podman's own errors, the cause is what follows the last colon. The client knows some. */
static void
answer_error(HttpMessage *request, const GError *error)
{
    bool is_podmans = error->domain == PODMAN_ERROR;
    int status = is_podmans || error->domain == FILTER_ERROR ? error->code : STATUS_NO_ANSWER;
    bool is_refusal = !is_podmans && status == STATUS_BLOCKED;
    g_autofree char *text = g_utf8_make_valid(error->message, -1);
    if (is_refusal)
        supervisor_report(text);

    const char *last = g_strrstr(text, ": ");
    json_t *message = is_podmans
                          ? json_string(text)
                          : json_sprintf("[slop] %s%s.", is_refusal ? "BLOCKED: " : "", text);
    answer(request, status,
           json_pack("{ss so si}", "cause", last != NULL ? last + 2 : text, "message", message,
                     "response", status));
}

void
filter_serve(const FilterConf *filter, int client)
{
    g_autoptr(Stream) stream = stream_new(client, HEAD_MAX, STREAM_SECONDS_MAX);
    stream_allow(stream, REQUEST_SECONDS);
    g_autoptr(HttpMessage) request = http_read_request(stream, FILTER_BODY_MAX);
    g_autoptr(GError) error = NULL;
    if (!serve(filter, request, &error) && error != NULL)
        answer_error(request, error);
}
