/* The host's HTTPS_PROXY and NO_PROXY. The Gate uses them, and the Jail sees neither. */
#include "launcher/policy/network/network.h"

#include <sodium.h>
#include <string.h>

#define USUAL_PORT 80
#define HEADER "Proxy-Authorization: Basic "

/* Of the two spellings, curl prefers the lower-case one. */
static const char *
get_variable(const char *name)
{
    g_autofree char *lower = g_ascii_strdown(name, -1);
    const char *value =
        g_getenv(lower) != NULL && *g_getenv(lower) != '\0' ? g_getenv(lower) : g_getenv(name);
    return value != NULL && *value != '\0' ? value : NULL;
}

/* From the percent-encoded USER[:PASSWORD] that ends at @end. */
static Secret *
header_new(const char *text, const char *end)
{
    g_autoptr(Secret) plain = secret_new((size_t)(end - text) + 1);
    size_t length = 0;
    for (const char *at = text; at < end; at++) {
        bool escaped = at[0] == '%' && g_ascii_isxdigit(at[1]) && g_ascii_isxdigit(at[2]);
        plain->bytes[length++] =
            escaped ? g_ascii_xdigit_value(at[1]) << 4 | g_ascii_xdigit_value(at[2]) : *at;
        at += escaped ? 2 : 0;
    }
    if (memchr(text, ':', (size_t)(end - text)) == NULL)
        plain->bytes[length++] = ':';

    size_t start = strlen(HEADER);
    size_t room =
        sodium_base64_ENCODED_LEN(length, sodium_base64_VARIANT_ORIGINAL); /* with a NUL */
    Secret *header = secret_new(start + room + 1);
    memcpy(header->bytes, HEADER, start);
    sodium_bin2base64((char *)header->bytes + start, room, plain->bytes, length,
                      sodium_base64_VARIANT_ORIGINAL);
    header->bytes[header->length - 2] = '\r';
    header->bytes[header->length - 1] = '\n';
    return header;
}

bool
network_use_proxy(Policy *policy, GError **error)
{
    const char *url = get_variable("HTTPS_PROXY");
    if (url == NULL)
        return true;
    if (policy->mode == NETWORK_UNRESTRICTED) {
        if (g_environ_getenv(policy->environment, "HTTPS_PROXY") == NULL &&
            g_environ_getenv(policy->environment, "https_proxy") == NULL)
            policy_warn(
                policy,
                "an unrestricted Jail connects by itself. To show it your proxy, add: --env HTTPS_PROXY");
        return true;
    }

    url += strspn(url, " \t");
    bool is_http = g_ascii_strncasecmp(url, "http://", strlen("http://")) == 0;
    const char *authority = is_http ? url + strlen("http://") : url;
    const char *at = strrchr(authority, '@');
    g_autofree char *plain =
        g_strchomp(g_strconcat("http://", at != NULL ? at + 1 : authority, NULL));
    int port = -1;
    if ((!is_http && strstr(url, "://") != NULL) ||
        !g_uri_split_network(plain, G_URI_FLAGS_NONE, NULL, &policy->proxy.host, &port, NULL) ||
        *policy->proxy.host == '\0')
        return fail_with(
            error,
            "HTTPS_PROXY is not like http://[USER:PASSWORD@]HOST:PORT, the one kind of proxy that slop can use. Correct it, or unset it.");

    policy->proxy.port = port > 0 ? (uint16_t)port : USUAL_PORT;
    policy->proxy.exceptions = g_strdup(get_variable("NO_PROXY"));
    policy->proxy.header = at != NULL ? header_new(authority, at) : NULL;
    return true;
}
