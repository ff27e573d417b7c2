/* A company's certificate authority. One that is in the system's store is in every Jail. One that
 * the host's variables name is copied in. */
#include "launcher/policy/network/network.h"

#include <string.h>

#include "launcher/host/outside.h"
#include "launcher/policy/environment.h"

#define BUNDLE_SIZE_MAX (8 << 20)
#define BEGIN "-----BEGIN CERTIFICATE-----"
#define END "-----END CERTIFICATE-----"
#define GENERAL "SSL_CERT_FILE"

static const struct {
    const char *name;
    bool follows; /* its programs ignore GENERAL, so it is set to the same */
} variables[] = {
    {GENERAL},
    {"NODE_EXTRA_CA_CERTS", true},
    {"GIT_SSL_CAINFO", true},
    {"REQUESTS_CA_BUNDLE", true},
    {"CURL_CA_BUNDLE"},
    {"NIX_SSL_CERT_FILE"},
    {"PIP_CERT"},
    {"CARGO_HTTP_CAINFO"},
    {"AWS_CA_BUNDLE"},
};

/* Such a file may hold a private key as well. */
static char *
only_certificates(const char *text)
{
    GString *kept = g_string_new(NULL);
    for (const char *begin; (begin = strstr(text, BEGIN)) != NULL;) {
        text = begin + strlen(BEGIN);
        text += strspn(text, G_CSET_A_2_Z G_CSET_a_2_z G_CSET_DIGITS "+/= \t\r\n");
        if (g_str_has_prefix(text, END))
            g_string_append_printf(kept, "%.*s" END "\n", (int)(text - begin), begin);
    }
    return g_string_free(kept, FALSE);
}

char *
network_read_certificates(Exposure *exposure, const char *path)
{
    g_autofree char *text = outside_read(exposure, path, BUNDLE_SIZE_MAX);
    return only_certificates(text != NULL ? text : "");
}

/* Where the bundle at the host's @path is inside, or NULL. @copies maps the one to the other. */
static const char *
carry(Policy *policy, const Request *request, GHashTable *copies, const char *name,
      const char *path)
{
    if (g_hash_table_contains(copies, path))
        return g_hash_table_lookup(copies, path);
    if (path_is_within(path, request->project->root))
        return path;

    g_autofree char *certificates = network_read_certificates(request->exposure, path);
    char *inside =
        *certificates != '\0' ? g_strdup_printf("/.slop/certificates/%s.pem", name) : NULL;
    if (inside != NULL)
        link_list_add(policy->texts, inside, certificates);
    else
        policy_warn(policy,
                    "%s is left out: %s holds no certificate, or a Jail could have written it.",
                    name, path);
    g_hash_table_insert(copies, (void *)path, inside);
    return inside;
}

void
network_trust_certificates(Policy *policy, const Request *request)
{
    g_autoptr(GHashTable) copies = g_hash_table_new_full(g_str_hash, g_str_equal, NULL, g_free);
    for (size_t i = 0; i < G_N_ELEMENTS(variables); i++) {
        const char *name = variables[i].name;
        const char *path = g_getenv(name);
        if ((path == NULL || *path == '\0') && variables[i].follows)
            path = g_getenv(GENERAL);
        if (path == NULL || *path == '\0' || g_environ_getenv(policy->environment, name) != NULL)
            continue;

        const char *inside = carry(policy, request, copies, name, path);
        if (inside != NULL)
            policy_set_variable(policy, name, inside);
    }
}

char *
network_list_authorities(Policy *policy, const Request *request)
{
    static const char *const bundles[] = {
        "/etc/ssl/certs/ca-certificates.crt",
        "/etc/pki/tls/certs/ca-bundle.crt",
        "/etc/ssl/ca-bundle.pem",
        "/etc/ssl/cert.pem",
    };
    g_autofree char *system = NULL;
    for (size_t i = 0; system == NULL && i < G_N_ELEMENTS(bundles); i++)
        system = outside_read(request->exposure, bundles[i], BUNDLE_SIZE_MAX);

    const char *path = g_getenv(GENERAL);
    bool is_named = path != NULL && *path != '\0';
    g_autofree char *text =
        is_named ? outside_read(request->exposure, path, BUNDLE_SIZE_MAX) : NULL;
    g_autofree char *named = only_certificates(text != NULL ? text : "");
    if (is_named && *named == '\0')
        policy_warn(
            policy,
            "the relay does not trust %s: it holds no certificate, or a Jail could have written it.",
            path);
    return g_strconcat(named, system, NULL);
}
