#include "launcher/agents/preflight/served.h"

#include <glib/gstdio.h>
#include <string.h>

#include "launcher/agents/preflight/config.h"
#include "launcher/agents/preflight/fetch.h"

#define HOST "api.anthropic.com"
#define ROUTES "/api/claude_code/"
#define TRIES_MAX 2

static int
status_of(const char *reply)
{
    const char *start = reply != NULL ? strstr(reply, "HTTP/") : NULL;
    return start != NULL ? (int)strtol(start + strcspn(start, " "), NULL, 10) : 0;
}

/* The reply's object, which the caller owns. It is empty if the key has no such policy, or is not
 * accepted, which the agent will find and explain. */
static json_t *
parse_reply(const char *reply, GError **error)
{
    const char *end = reply != NULL ? strstr(reply, "\r\n\r\n") : NULL;
    int status = end != NULL ? status_of(reply) : 0;
    if (status == 204 || status == 401 || status == 403 || status == 404)
        return json_object();

    json_auto_t *body = end != NULL ? json_loads(end, 0, NULL) : NULL;
    if (status == 200 && json_is_object(body))
        return json_incref(body);

    const char *said =
        json_string_value(json_object_get(json_object_get(body, "error"), "message"));
    g_autofree char *why = said != NULL ? g_strndup(said, 400)
                           : status != 0
                               ? g_strdup_printf("The reply, status %d, has none.", status)
                               : g_strdup("No whole reply came.");
    return fail_null(
        error,
        "cannot fetch your organisation's policy for Claude Code. %s Launch again when Anthropic answers.",
        why);
}

static json_t *
take_reply(int fd, GError **error)
{
    g_autofree char *reply = fetch_read(fd);
    return parse_reply(reply, error);
}

char *
served_fetch_sealed(uint16_t port, const char *placeholder, GError **error)
{
    g_autofree char *header = g_strdup_printf("x-api-key: %s\r\n", placeholder);
    g_autofd int settings_fd = fetch_ask(port, ROUTES "settings", header);
    g_autofd int limits_fd = fetch_ask(port, ROUTES "policy_limits", header);
    json_auto_t *served = take_reply(settings_fd, error);
    json_auto_t *limits = served != NULL ? take_reply(limits_fd, error) : NULL;
    if (limits == NULL)
        return NULL;

    json_auto_t *settings = json_object();
    json_object_update(settings, json_object_get(served, "settings"));

    /* Of the features that a limit turns off, this is the one that settings can name. */
    const json_t *limit =
        json_object_get(json_object_get(limits, "restrictions"), "allow_web_fetch");
    if (json_is_false(json_object_get(limit, "allowed"))) {
        json_t *denied = json_pack("[s]", "WebFetch");
        json_array_extend(denied,
                          json_object_get(json_object_get(settings, "permissions"), "deny"));
        json_auto_t *more = json_pack("{s{so}}", "permissions", "deny", denied);
        json_object_update_recursive(settings, more);
    }
    return json_dumps(settings, JSON_SORT_KEYS);
}

/* The login, which the caller owns; or NULL. A personal plan has no organisation. */
static json_t *
read_login(const json_t *credential)
{
    const char *path = json_string_value(json_object_get(credential, "login"));
    json_auto_t *file = path != NULL ? json_load_file(path, 0, NULL) : NULL;
    json_t *login = json_object_get(file, "claudeAiOauth");
    const char *plan = json_string_value(json_object_get(login, "subscriptionType"));
    return g_strcmp0(plan, "pro") != 0 && g_strcmp0(plan, "max") != 0 ? json_incref(login) : NULL;
}

static char *
make_headers(const json_t *credential)
{
    const char *variable = json_string_value(json_object_get(credential, "variable"));
    json_auto_t *login = read_login(credential);
    const char *secret = variable != NULL
                             ? g_getenv(variable)
                             : json_string_value(json_object_get(login, "accessToken"));
    if (secret == NULL || *secret == '\0' || strpbrk(secret, "\r\n") != NULL)
        return NULL;
    return g_strconcat(variable != NULL
                           ? "x-api-key: "
                           : "anthropic-beta: oauth-2025-04-20\r\nAuthorization: Bearer ",
                       secret, "\r\n", NULL);
}

static bool
is_passing_failure(const char *reply)
{
    return reply != NULL &&
           (status_of(reply) == 0 || status_of(reply) == 429 || status_of(reply) >= 500);
}

char *
served_fetch(const json_t *credential, bool *is_rejected, GError **error)
{
    g_autofree char *headers = make_headers(credential);
    if (headers == NULL)
        return NULL;

    g_autofree char *reply = fetch_https(HOST, ROUTES "settings", headers);
    for (int i = 1; i < TRIES_MAX && is_passing_failure(reply); i++) {
        g_usleep(*reply != '\0' ? G_USEC_PER_SEC : 0);
        g_free(reply);
        reply = fetch_https(HOST, ROUTES "settings", headers);
    }
    bool is_unreached = g_strcmp0(reply, "") == 0;
    if (is_unreached && !fetch_is_quiet)
        fputs("slop: " HOST
              " is out of reach; your organisation's policy is checked once it answers\n",
              stderr);
    *is_rejected = status_of(reply) == 401;
    if (is_unreached || *is_rejected)
        return NULL;

    json_auto_t *served = parse_reply(reply, error);
    json_auto_t *settings = json_object();
    json_object_update(settings, json_object_get(served, "settings"));
    return served != NULL ? json_dumps(settings, 0) : NULL;
}
