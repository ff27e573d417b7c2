#include "jail/proxy/podman/filter/filter.h"

#include "jail/proxy/podman/filter/name.h"
#include "jail/proxy/podman/filter/owned.h"
#include "jail/proxy/podman/filter/routes.h"
#include "jail/proxy/podman/filter/service.h"
#include "jail/proxy/podman/filter/spec.h"
#include "jail/proxy/podman/filter/supervisor.h"

static const char *
first_value(const json_t *query, const char *key)
{
    return json_string_value(json_array_get(json_object_get(query, key), 0));
}

/* Takes @body. */
static bool
answer(int client, int status, json_t *body)
{
    if (body == NULL)
        return false;
    request_answer(client, status, body);
    json_decref(body);
    return true;
}

/* The client asks for a pull before each run. Podman is only asked whether it has the image: it
 * would pull from the host, with the user's logins, and follow a registry to any address. */
static json_t *
find_image(const Match *match, GError **error)
{
    const char *name = first_value(match->query, "reference");
    g_autoptr(GError) failure = NULL;
    json_auto_t *image = NULL;
    if (name_is_plain(name) &&
        fields_list_has("missing never", first_value(match->query, "policy"))) {
        g_autofree char *escaped = g_uri_escape_string(name, NULL, FALSE);
        g_autofree char *path = g_strconcat(SERVICE_API "/images/", escaped, "/json", NULL);
        image = service_ask(&(Call){"GET", path}, &failure);
    }

    const char *id = json_string_value(json_object_get(image, "Id"));
    if (id != NULL)
        return json_pack("{s[s] ss}", "images", id, "id", id);
    if (failure != NULL && failure->code != STATUS_NOT_FOUND)
        g_propagate_error(error, g_steal_pointer(&failure));
    else
        (void)filter_refuse(error, "a Jail cannot pull images. Ask the user to pull %.150s",
                            name_is_plain(name) ? name : "it");
    return NULL;
}

/* It waits even if the client leaves, since the supervisor takes this worker's end for Podman's. */
static json_t *
create(const Filter *filter, const Match *match, const json_t *asked, GError **error)
{
    g_autofree char *path = match_path(match, NULL);
    json_auto_t *spec = spec_rebuild(filter, asked, error);
    return spec != NULL ? service_ask(&(Call){"POST", path, .body = spec}, error) : NULL;
}

static char *
find_path(const Filter *filter, const Match *match, GError **error)
{
    Subject subject = match->route->subject;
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
relay(const Filter *filter, const Match *match, const Request *request, int client, GError **error)
{
    const Route *route = match->route;
    json_auto_t *body = NULL;
    if (route->body != NULL && (body = fields_rebuild(route->body, request->body, error)) == NULL)
        return false;

    bool attaches = route->action == ACTION_ATTACH;
    g_autofree char *path = find_path(filter, match, error);
    Call call = {route->method, path, match->query, body, attaches, attaches && request->upgrades};
    return path != NULL && service_relay(&call, client, error);
}

static bool
serve(const Filter *filter, int client, GError **error)
{
    g_autoptr(Request) request = request_read(client, error);
    g_autoptr(Match) match = request != NULL ? routes_match(request, error) : NULL;
    if (match == NULL)
        return false;

    switch (match->route->action) {
    case ACTION_CREATE:
        return answer(client, STATUS_CREATED, create(filter, match, request->body, error));
    case ACTION_LIST:
        return answer(client, STATUS_OK, owned_list(filter->launch, match->query, error));
    case ACTION_PULL:
        return answer(client, STATUS_OK, find_image(match, error));
    case ACTION_EVENTS:
        owned_narrow(filter->launch, match->query);
        return relay(filter, match, request, client, error);
    case ACTION_REMOVE:
        json_object_update_new(match->query,
                               json_pack("{s[s] s[s]}", "v", "true", "volumes", "true"));
        return relay(filter, match, request, client, error);
    case ACTION_RELAY:
    case ACTION_START:
    case ACTION_ATTACH:
        return relay(filter, match, request, client, error);
    }
    g_assert_not_reached();
}

/* As in Podman's own errors, the cause is what follows the last colon. The client knows some. */
static void
answer_error(int client, const GError *error)
{
    bool is_podmans = error->domain == SERVICE_ERROR;
    int status = is_podmans || error->domain == FILTER_ERROR ? error->code : STATUS_NO_ANSWER;
    bool is_refusal = !is_podmans && status == STATUS_BLOCKED;
    g_autofree char *text = g_utf8_make_valid(error->message, -1);
    if (is_refusal)
        supervisor_report(text);

    const char *last = g_strrstr(text, ": ");
    json_t *message = is_podmans
                          ? json_string(text)
                          : json_sprintf("[slop] %s%s.", is_refusal ? "BLOCKED: " : "", text);
    answer(client, status,
           json_pack("{ss so si}", "cause", last != NULL ? last + 2 : text, "message", message,
                     "response", status));
}

void
filter_serve(const Filter *filter, int client)
{
    g_autoptr(GError) error = NULL;
    if (!serve(filter, client, &error) && error != NULL)
        answer_error(client, error);
}
