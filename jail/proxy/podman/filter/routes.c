#include "jail/proxy/podman/filter/routes.h"

#include <string.h>

// clang-format off
static const ApiField exec[] = {
    {"Cmd Env", FIELD_TEXTS},
    {"User WorkingDir DetachKeys", FIELD_TEXT},
    {"Tty AttachStdin AttachStdout AttachStderr Detach", FIELD_FLAG},
    {0},
};
static const ApiField exec_start[] = {{"Detach Tty", FIELD_FLAG}, {"h w", FIELD_NUMBER}, {0}};
static const ApiField exec_remove[] = {{"Force", FIELD_FLAG}, {0}};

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

void
match_free(ApiMatch *match)
{
    g_free(match->api);
    g_free(match->name);
    json_decref(match->query);
    g_free(match);
}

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
    json_auto_t *filters = fields_rebuild(table, asked, NULL);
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

ApiMatch *
routes_match(const HttpMessage *request, GError **error)
{
    size_t length = measure_api(request->path);
    g_autoptr(ApiMatch) match = g_new(ApiMatch, 1);
    *match = (ApiMatch){.api = g_strndup(request->path, length), .query = json_object()};
    for (size_t i = 0; length > 0 && match->route == NULL && i < G_N_ELEMENTS(routes); i++)
        if (g_str_equal(request->method, routes[i].method) &&
            fits_path(&routes[i], request->path + length, &match->name))
            match->route = &routes[i];

    if (match->route == NULL) {
        (void)filter_refuse(error,
                            "Podman's %.10s %.100s is not available. A Jail can list images, and "
                            "run, follow and remove containers of its own",
                            request->method, request->path + length);
        return NULL;
    }
    return rebuild_query(match, request->query, error) ? g_steal_pointer(&match) : NULL;
}

char *
match_path(const ApiMatch *match, const char *name)
{
    g_autofree char *escaped = g_uri_escape_string(name != NULL ? name : "", NULL, FALSE);
    g_auto(GStrv) parts = g_strsplit(match->route->path, "*", 2);
    return g_strconcat(match->api, parts[0], escaped, parts[1], NULL);
}
