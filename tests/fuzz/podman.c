/* The input is a request for Podman, in which "Content-Length: *" stands for the right length. This
 * file plays the supervisor and Podman, and judges all that the filter sends them. */
#include <string.h>

#include "jail/proxy/podman/filter/filter.h"
#include "jail/proxy/podman/filter/service.h"
#include "jail/proxy/podman/filter/supervisor.h"
#include "jail/sys/path.h"
#include "tests/fuzz/fuzz.h"

#define LAUNCH "launch"
#define STAGING "/staging"
#define ID "c0ffee"
#define ANY_LENGTH "Content-Length: *"
#define CALLS_MAX 3

static struct {
    const char *owner; /* of every container */
    int calls[CALLS_MAX];
    unsigned count;
} podman;

/* One reply does for every question about an image, a container or a command. */
int
supervisor_dial(GError **error)
{
    g_autoptr(GString) reply = g_string_new(NULL);
    g_string_printf(reply,
                    "HTTP/1.1 200 OK\r\n\r\n{\"Id\": \"" ID "\", \"ContainerID\": \"" ID "\", "
                    "\"Config\": {\"Labels\": {\"" OWNED_LAUNCH "\": \"%s\"}}}",
                    podman.owner);
    g_assert_cmpuint(podman.count, <, CALLS_MAX);
    return fuzz_socket(reply, false, &podman.calls[podman.count++]);
}

unsigned
supervisor_take_slot(const GString *request, GError **error)
{
    return 1;
}

bool
supervisor_permits_start(unsigned slot, GError **error)
{
    return true;
}

void
supervisor_report(const char *reason)
{
    g_assert_true(g_utf8_validate(reason, -1, NULL));
}

static bool
matches(const char *pattern, const char *text)
{
    return g_pattern_match_simple(pattern, text);
}

static const char *
text_of(const json_t *object, const char *key)
{
    return json_string_value(json_object_get(object, key));
}

static void
check_mount(const json_t *mount)
{
    const char *target = text_of(mount, "destination");
    g_assert_true(matches("/?*", target) && !matches("//*", target) && !matches("*/../*", target));
    g_assert_false(path_is_within(target, "/proc") || path_is_within(target, "/sys"));
    if (g_strcmp0(text_of(mount, "type"), "tmpfs") == 0)
        g_assert_cmpstr(text_of(mount, "source"), ==, "tmpfs");
    else
        g_assert_true(matches(STAGING "/*", text_of(mount, "source")) &&
                      !matches("*..*", text_of(mount, "source")));
}

static void
check_container(json_t *spec)
{
    static const char *const escapes[] = {
        "annotations", "cap_add",     "devices", "idmappings",   "init_path",
        "networks",    "oci_runtime", "pod",     "portmappings", "rootfs",
        "secrets",     "sysctl",      "unmask",  "volumes_from", NULL};
    const char *key;
    const json_t *value;
    json_object_foreach(spec, key, value) {
        g_autofree char *folded = g_utf8_casefold(key, -1); /* as Go matches keys */
        g_assert_false(g_strv_contains(escapes, folded));
        if (g_str_equal(folded, "privileged") || g_str_equal(folded, "env_host"))
            g_assert_true(json_is_false(value));
    }

    g_assert_cmpstr(text_of(json_object_get(spec, "labels"), OWNED_LAUNCH), ==, LAUNCH);
    g_assert_cmpstr(text_of(json_object_get(spec, "netns"), "nsmode"), ==, "none");
    g_assert_cmpstr(text_of(json_object_get(spec, "pidns"), "nsmode"), ==, "private");
    g_assert_true(matches(STAGING "/*", text_of(spec, "seccomp_profile_path")));
    size_t i;
    json_array_foreach(json_object_get(spec, "mounts"), i, value)
        check_mount(value);
}

/* @route is what follows /libpod/. */
static void
check_route(const char *method, const char *route, const char *body)
{
    json_auto_t *json = json_loads(body, JSON_REJECT_DUPLICATES, NULL);
    g_assert_true(*body == '\0' || json_is_object(json));

    if (g_str_equal(route, "containers/create")) {
        check_container(json);
    } else if (matches("containers/json*", route) && !matches("containers/json*/*", route)) {
        g_assert_true(matches("*" OWNED_LAUNCH "%3D" LAUNCH "%22*", route));
    } else if (matches("containers/*", route) || matches("exec/*", route)) {
        bool only_asks = g_str_equal(method, "GET") && matches("*/json", route);
        g_assert_true(only_asks || g_str_equal(podman.owner, LAUNCH));
        g_assert_true(only_asks || matches("exec/*", route) ||
                      matches("containers/" ID "*", route));
        g_assert_null(json_object_get(json, "Privileged"));
    } else {
        g_assert_cmpstr(method, ==, "GET");
    }
}

static void
check_call(const GString *call)
{
    static GRegex *shape;
    if (shape == NULL)
        shape =
            g_regex_new("^(GET|POST|DELETE) /v[0-9a-z.-]+/libpod/([\\w.~%/?&=-]+) HTTP/1\\.1\r\n"
                        "Host: d\r\n(?:Upgrade: tcp\r\nConnection: Upgrade\r\n)?"
                        "Content-Type: application/json\r\nContent-Length: (\\d+)\r\n"
                        "Connection: close\r\n\r\n",
                        G_REGEX_RAW, 0, NULL);
    g_autoptr(GMatchInfo) match = NULL;
    g_assert_true(g_regex_match(shape, call->str, 0, &match));
    g_auto(GStrv) parts = g_match_info_fetch_all(match);
    g_assert_null(strstr(parts[2], "/../"));

    size_t start = strlen(parts[0]), length = g_ascii_strtoull(parts[3], NULL, 10);
    bool has_input = matches("*/attach*", parts[2]) || matches("exec/*/start", parts[2]);
    g_assert_true(has_input ? call->len >= start + length : call->len == start + length);
    g_autofree char *body = g_strndup(call->str + start, length);
    check_route(parts[1], parts[2], body);
}

static void
serve(const GString *request, const char *owner)
{
    podman.owner = owner;
    podman.count = 0;
    int jail = -1;
    filter_serve(&(FilterConf){LAUNCH, STAGING}, fuzz_socket(request, false, &jail));

    g_autoptr(GString) reply = fuzz_drain(jail);
    g_assert_true(g_str_has_prefix(reply->str, "HTTP/1.1 "));
    for (unsigned i = 0; i < podman.count; i++) {
        g_autoptr(GString) call = fuzz_drain(podman.calls[i]);
        check_call(call);
    }
}

int
LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    g_autoptr(GString) request = g_string_new_len((const char *)data, (gssize)size);
    const char *field = strstr(request->str, ANY_LENGTH);
    const char *end = field != NULL ? strstr(field, "\r\n\r\n") : NULL;
    if (end != NULL) {
        g_autofree char *length = g_strdup_printf("%zu", size - (size_t)(end + 4 - request->str));
        gssize star = field - request->str + (gssize)strlen(ANY_LENGTH) - 1;
        g_string_insert(g_string_erase(request, star, 1), star, length);
    }

    serve(request, LAUNCH);
    if (podman.count > 0)
        serve(request, "another");
    return 0;
}
