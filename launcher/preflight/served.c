#include "launcher/preflight/served.h"

#include <arpa/inet.h>
#include <poll.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "launcher/preflight/config.h"

#define SILENT_SECONDS 3
#define ANSWER_SECONDS 30
#define REPLY_SIZE_MAX (4 << 20)

/* With HTTP/1.0, a reply has no chunks, and ends with its connection. */
static int
ask(uint16_t port, const char *placeholder, const char *name)
{
    struct sockaddr_in relay = {AF_INET, htons(port), {htonl(INADDR_LOOPBACK)}};
    g_autofd int fd = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
    return connect(fd, (struct sockaddr *)&relay, sizeof relay) == 0 &&
                   dprintf(fd, "GET /api/claude_code/%s HTTP/1.0\r\nx-api-key: %s\r\n\r\n", name,
                           placeholder) > 0
               ? g_steal_fd(&fd)
               : -1;
}

/* Returns whether the reply came to its end within the limits. */
static bool
receive(int fd, GString *reply)
{
    static bool has_said;
    gint64 start = g_get_monotonic_time();
    for (gint64 seconds = 0; fd >= 0 && seconds < ANSWER_SECONDS && reply->len <= REPLY_SIZE_MAX;
         seconds = (g_get_monotonic_time() - start) / G_TIME_SPAN_SECOND) {
        if (seconds >= SILENT_SECONDS && !has_said)
            has_said = fputs("slop: waiting for your organisation's policy\n", stderr) >= 0;
        if (poll(&(struct pollfd){fd, POLLIN}, 1, 1000) <= 0)
            continue;

        char buffer[BUFSIZ];
        ssize_t count = read(fd, buffer, sizeof buffer);
        if (count <= 0)
            return count == 0;
        g_string_append_len(reply, buffer, count);
    }
    return false;
}

/* The reply's object, which the caller owns. It is empty if the key has no such policy, or is not
 * accepted, which the agent will find and explain. */
static json_t *
take_reply(int fd, GError **error)
{
    g_autoptr(GString) reply = g_string_new(NULL);
    const char *end = receive(fd, reply) ? strstr(reply->str, "\r\n\r\n") : NULL;
    int status = end != NULL ? (int)strtol(reply->str + strcspn(reply->str, " "), NULL, 10) : 0;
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
    g_set_error(
        error, PREFLIGHT_ERROR, 0,
        "cannot fetch your organisation's policy for Claude Code. %s Launch again when Anthropic answers.",
        why);
    return NULL;
}

char *
served_fetch(uint16_t port, const char *placeholder, GError **error)
{
    g_autofd int settings_fd = ask(port, placeholder, "settings");
    g_autofd int limits_fd = ask(port, placeholder, "policy_limits");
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
