#include "jail/proxy/podman/filter/request.h"

#include <string.h>

#include "jail/proxy/podman/filter/filter.h"
#include "jail/proxy/podman/filter/stream.h"

#define LINE_END "\r\n"
#define HEAD_END "\r\n\r\n"

void
request_free(Request *request)
{
    g_free(request->method);
    g_free(request->path);
    json_decref(request->query);
    json_decref(request->body);
    g_free(request);
}

static bool
refuse(GError **error, const char *why)
{
    return filter_refuse(error, "a request for Podman cannot be parsed: %s", why);
}

/* Its lines, of which there is at least one; or NULL. */
static GStrv
read_head(int client, gint64 deadline)
{
    char head[REQUEST_HEAD_MAX + 1] = "";
    for (size_t length = 0; length < REQUEST_HEAD_MAX; length++) {
        if (stream_read(client, head + length, 1, deadline) != 1 || head[length] == '\0')
            return NULL;
        if (length >= strlen(HEAD_END) &&
            g_str_equal(head + length + 1 - strlen(HEAD_END), HEAD_END)) {
            head[length + 1 - strlen(HEAD_END)] = '\0';
            return g_strsplit(head, LINE_END, -1);
        }
    }
    return NULL;
}

static bool
is_printable(const char *text)
{
    while (g_ascii_isprint(*text))
        text++;
    return *text == '\0';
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
parse_first_line(Request *request, const char *line, GError **error)
{
    g_auto(GStrv) words = g_strsplit(line, " ", -1);
    if (!is_printable(line) || g_strv_length(words) != 3 || words[1][0] != '/' ||
        !g_str_equal(words[2], "HTTP/1.1"))
        return refuse(error, "it is not HTTP/1.1");

    const char *query = strchr(words[1], '?');
    request->method = g_strdup(words[0]);
    request->path = g_strndup(words[1], strcspn(words[1], "?"));
    return query == NULL || parse_query(request->query, query + 1) ||
           refuse(error, "its query is malformed");
}

static bool
parse_headers(Request *request, char **lines, guint64 *length, GError **error)
{
    bool has_length = false;
    for (; *lines != NULL; lines++) {
        size_t name_length = strspn(*lines, G_CSET_A_2_Z G_CSET_a_2_z G_CSET_DIGITS "-_");
        if (!is_printable(*lines) || name_length == 0 || (*lines)[name_length] != ':')
            return refuse(error, "a header is malformed");

        g_autofree char *name = g_ascii_strdown(*lines, (gssize)name_length);
        const char *value = g_strstrip(*lines + name_length + 1);
        request->upgrades |= g_str_equal(name, "upgrade");
        if (g_str_equal(name, "transfer-encoding"))
            return refuse(error, "it sends a stream, as a build or a copy does");
        if (!g_str_equal(name, "content-length"))
            continue;
        if (has_length || !g_ascii_string_to_unsigned(value, 10, 0, REQUEST_BODY_MAX, length, NULL))
            return refuse(error, "its length is unclear, or too great");
        has_length = true;
    }
    return true;
}

static bool
read_body(Request *request, int client, size_t length, gint64 deadline, GError **error)
{
    g_autofree char *text = g_malloc(length);
    for (size_t used = 0; used < length;) {
        gssize count = stream_read(client, text + used, length - used, deadline);
        if (count <= 0)
            return refuse(error, "its body is cut short");
        used += (size_t)count;
    }
    request->body = json_loadb(text, length, JSON_REJECT_DUPLICATES, NULL);
    return json_is_object(request->body) ||
           refuse(error, "its body is not a JSON object with each key once");
}

Request *
request_read(int client, GError **error)
{
    gint64 deadline = stream_deadline(REQUEST_SECONDS);
    g_auto(GStrv) lines = read_head(client, deadline);
    if (lines == NULL) {
        refuse(error, "its head is cut short, or too long");
        return NULL;
    }

    guint64 length = 0;
    g_autoptr(Request) request = g_new0(Request, 1);
    request->query = json_object();
    if (!parse_first_line(request, lines[0], error) ||
        !parse_headers(request, lines + 1, &length, error) ||
        (length > 0 && !read_body(request, client, length, deadline, error)))
        return NULL;
    return g_steal_pointer(&request);
}

void
request_answer(int client, int status, const json_t *body)
{
    g_autofree char *text = json_dumps(body, JSON_COMPACT);
    g_autofree char *reply = g_strdup_printf("HTTP/1.1 %d \r\nContent-Type: application/json\r\n"
                                             "Content-Length: %zu\r\nConnection: close\r\n\r\n%s\n",
                                             status, strlen(text) + 1, text);
    podman_stream_write(client, reply, strlen(reply), stream_deadline(REQUEST_SECONDS));
}
