#include "jail/proxy/podman/filter/filter.h"

#include <string.h>

#include "jail/proxy/http/writer.h"
#include "jail/proxy/podman/filter/fields.h"
#include "jail/proxy/podman/filter/service.h"
#include "jail/proxy/podman/filter/supervisor.h"

#define HEAD_MAX (16 << 10)
#define REQUEST_SECONDS 30 /* for all of it, and again for an answer of the filter's own */

/* What the "*" in a path stands for. */
typedef enum {
    SUBJECT_NONE,
    SUBJECT_IMAGE,
    SUBJECT_CONTAINER,
    SUBJECT_EXEC,
} ApiSubject;

typedef enum {
    ACTION_RELAY,
    ACTION_ATTACH, /* relay, both ways */
    ACTION_START,  /* relay, if the supervisor agrees */
    ACTION_REMOVE, /* relay, with its volumes: nothing would find those later */
    ACTION_CREATE,
    ACTION_LIST,
    ACTION_EVENTS,
    ACTION_PULL,
} ApiAction;

/* Lists of keys have spaces between them. */
typedef struct {
    const char *method;
    const char *path; /* after /vVERSION/libpod/ */
    ApiSubject subject;
    ApiAction action;
    const char *query;   /* the keys that are passed on */
    const char *filters; /* the keys within "filters" that are */
    const char *ignored; /* the keys that are left out; others are refused, unless they are empty */
    const ApiField *body; /* NULL if there is none, and for ACTION_CREATE */
} ApiRoute;

typedef struct {
    const ApiRoute *route;
    char *api;     /* /vVERSION/libpod/ */
    char *name;    /* of the subject, decoded; or NULL */
    json_t *query; /* rebuilt: each key has an array of its values */
} ApiMatch;

// clang-format off
static const ApiField exec[] = {
    {"Cmd Env", FIELD_TEXTS},
    {"User WorkingDir DetachKeys", FIELD_TEXT},
    {"Tty AttachStdin AttachStdout AttachStderr Detach", FIELD_FLAG},
    {0},
};
static const ApiField exec_start[] = {{"Detach Tty", FIELD_FLAG}, {"h w", FIELD_NUMBER}, {0}};
static const ApiField exec_remove[] = {{"Force", FIELD_FLAG}, {0}};

/* The requests that a Jail may make of Podman. */
static const ApiRoute routes[] = {
    {"GET", "_ping"},
    {"GET", "version"},
    {"GET", "events", .action = ACTION_EVENTS, "since until stream", "container event type"},

    {"GET", "images/json", .query = "all", "reference id label dangling"},
    {"GET", "images/*/json", SUBJECT_IMAGE, .query = "size"},
    {"GET", "images/*/exists", SUBJECT_IMAGE},
    {"POST", "images/pull", .action = ACTION_PULL, "reference policy", .ignored = "quiet tlsVerify tlsverify"},

    {"POST", "containers/create", .action = ACTION_CREATE},
    {"GET", "containers/json", .action = ACTION_LIST, "all last limit size sync",
     "id name label status exited"},
    {"GET", "containers/*/json", SUBJECT_CONTAINER, .query = "size"},
    {"GET", "containers/*/exists", SUBJECT_CONTAINER},
    {"GET", "containers/*/logs", SUBJECT_CONTAINER, .query = "follow since until stdout stderr tail timestamps"},
    {"POST", "containers/*/attach", SUBJECT_CONTAINER, ACTION_ATTACH,
     "detachKeys logs stream stdin stdout stderr", .ignored = "detachkeys"},
    {"POST", "containers/*/start", SUBJECT_CONTAINER, ACTION_START, "detachKeys", .ignored = "detachkeys recursive"},
    {"POST", "containers/*/resize", SUBJECT_CONTAINER, .query = "h w running"},
    {"POST", "containers/*/wait", SUBJECT_CONTAINER, .query = "condition interval"},
    {"POST", "containers/*/stop", SUBJECT_CONTAINER, .query = "timeout ignore"},
    {"POST", "containers/*/restart", SUBJECT_CONTAINER, ACTION_START, "t timeout"},
    {"POST", "containers/*/kill", SUBJECT_CONTAINER, .query = "signal"},
    {"POST", "containers/*/shouldrestart", SUBJECT_CONTAINER},
    /* "depend" would take the user's containers along, if any had joined this one. */
    {"DELETE", "containers/*", SUBJECT_CONTAINER, ACTION_REMOVE, "force ignore timeout",
     .ignored = "depend v volumes"},

    {"POST", "containers/*/exec", SUBJECT_CONTAINER, .body = exec},
    {"GET", "exec/*/json", SUBJECT_EXEC},
    {"POST", "exec/*/start", SUBJECT_EXEC, ACTION_ATTACH, .body = exec_start},
    {"POST", "exec/*/resize", SUBJECT_EXEC, .query = "h w running"},
    {"POST", "exec/*/remove", SUBJECT_EXEC, .body = exec_remove},
};
// clang-format on

static void
match_clear(ApiMatch *match)
{
    g_free(match->api);
    g_free(match->name);
    json_decref(match->query);
}

G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(ApiMatch, match_clear)

/* The length of /vVERSION/libpod/ at the start of @path, or 0. */
static size_t
measure_api(const char *path)
{
    if (!g_str_has_prefix(path, "/v") || !g_ascii_isdigit(path[2]))
        return 0;
    size_t length = 2 + strspn(path + 2, G_CSET_a_2_z G_CSET_DIGITS ".-");
    return g_str_has_prefix(path + length, "/libpod/") ? length + strlen("/libpod/") : 0;
}

/* Sets @name, if the route has a subject. */
static bool
fits_path(const ApiRoute *route, const char *path, char **name)
{
    const char *star = strchr(route->path, '*');
    if (star == NULL)
        return g_str_equal(path, route->path);

    size_t before = (size_t)(star - route->path);
    if (strncmp(path, route->path, before) != 0)
        return false;
    const char *end = strchrnul(path + before, '/');
    g_autofree char *decoded = g_uri_unescape_segment(path + before, end, NULL);
    if (!g_str_equal(end, star + 1) || !name_is_plain(decoded) ||
        (route->subject != SUBJECT_IMAGE && strchr(decoded, '/') != NULL))
        return false;
    *name = g_steal_pointer(&decoded);
    return true;
}

static bool
add_filters(ApiMatch *match, const json_t *values, GError **error)
{
    const ApiField table[] = {{match->route->filters, FIELD_TEXTS}, {0}};
    const char *text = json_string_value(json_array_get(values, 0));
    json_auto_t *asked = json_loads(text, JSON_REJECT_DUPLICATES, NULL);
    json_auto_t *filters = fields_rebuild(table, asked, NULL, NULL);
    if (!json_is_object(asked) || filters == NULL || json_array_size(values) > 1)
        return filter_refuse(error, "Podman's %s can only be filtered by: %s", match->route->path,
                             match->route->filters);

    const json_t *images = json_object_get(filters, "reference");
    for (size_t i = 0; i < json_array_size(images); i++)
        if (name_has_transport(json_string_value(json_array_get(images, i))))
            return filter_refuse(error, "an image must be one in Podman's own storage");

    g_autofree char *written = json_dumps(filters, JSON_COMPACT);
    json_object_set_new(match->query, "filters", json_pack("[s]", written));
    return true;
}

static bool
is_unset(const json_t *values)
{
    const char *value = json_string_value(json_array_get(values, 0));
    return json_array_size(values) == 1 && (*value == '\0' || g_str_equal(value, "false"));
}

static bool
parse_query(json_t *query, const char *text)
{
    g_auto(GStrv) pairs = g_strsplit(text, "&", -1);
    for (char **pair = pairs; *pair != NULL; pair++) {
        const char *equals = strchr(g_strdelimit(*pair, "+", ' '), '=');
        g_autofree char *key = equals != NULL ? g_uri_unescape_segment(*pair, equals, NULL) : NULL;
        g_autofree char *value = key != NULL ? g_uri_unescape_string(equals + 1, NULL) : NULL;
        if (value == NULL)
            return false;

        if (json_object_get(query, key) == NULL)
            json_object_set_new(query, key, json_array());
        if (json_array_append_new(json_object_get(query, key), json_string(value)) < 0)
            return false;
    }
    return true;
}

static bool
rebuild_query(ApiMatch *match, const char *text, GError **error)
{
    json_auto_t *asked = json_object();
    if (text != NULL && !parse_query(asked, text))
        return filter_refuse(error,
                             "a request for Podman cannot be parsed: its query is malformed");

    const ApiRoute *route = match->route;
    const char *key;
    json_t *values;
    json_object_foreach(asked, key, values) {
        if (fields_list_has(route->query, key)) {
            json_object_set(match->query, key, values);
        } else if (is_unset(values) || fields_list_has(route->ignored, key)) {
            continue;
        } else if (route->filters == NULL || !g_str_equal(key, "filters")) {
            return filter_refuse(error, "Podman's %s cannot have the option %.40s", route->path,
                                 key);
        } else if (!add_filters(match, values, error)) {
            return false;
        }
    }
    return true;
}

/* Refuses a request that has no route, or does not keep to it. */
static bool
find_route(ApiMatch *match, const HttpMessage *request, GError **error)
{
    size_t length = measure_api(request->path);
    *match = (ApiMatch){.api = g_strndup(request->path, length), .query = json_object()};
    for (size_t i = 0; length > 0 && match->route == NULL && i < G_N_ELEMENTS(routes); i++)
        if (g_str_equal(request->method, routes[i].method) &&
            fits_path(&routes[i], request->path + length, &match->name))
            match->route = &routes[i];

    if (match->route == NULL)
        return filter_refuse(error,
                             "Podman's %.10s %.100s is not available. A Jail can list images, and "
                             "run, follow and remove containers of its own",
                             request->method, request->path + length);
    return rebuild_query(match, request->query, error);
}

/* The encoded path, with @name as its subject. The caller owns it. */
static char *
match_path(const ApiMatch *match, const char *name)
{
    g_autofree char *escaped = g_uri_escape_string(name != NULL ? name : "", NULL, FALSE);
    g_auto(GStrv) parts = g_strsplit(match->route->path, "*", 2);
    return g_strconcat(match->api, parts[0], escaped, parts[1], NULL);
}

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
    if (route->body != NULL && (body = fields_rebuild(route->body, asked, NULL, error)) == NULL)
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
    g_auto(ApiMatch) match = {0};
    if (!find_route(&match, request, error))
        return false;

    switch (match.route->action) {
    case ACTION_CREATE:
        return answer(request, 201, create(filter, &match, body, error));
    case ACTION_LIST:
        return answer(request, 200, owned_list(filter->launch, match.query, error));
    case ACTION_PULL:
        return answer(request, 200, find_image(&match, error));
    case ACTION_EVENTS:
        owned_narrow(filter->launch, match.query);
        break;
    case ACTION_REMOVE:
        json_object_update_new(match.query,
                               json_pack("{s[s] s[s]}", "v", "true", "volumes", "true"));
        break;
    case ACTION_RELAY:
    case ACTION_START:
    case ACTION_ATTACH:
        break;
    }
    return relay(filter, &match, request, body, error);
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
