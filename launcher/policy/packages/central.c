#include "launcher/policy/packages/central.h"

#include <string.h>
#include <unistd.h>

#include "launcher/policy/network/network.h"
#include "launcher/policy/packages/formats/formats.h"

static json_t *
find(json_t *parent, const char *group, const char *name)
{
    return json_object_get(json_object_get(parent, group), name);
}

static const char *
text_of(const json_t *value)
{
    return json_is_string(value) ? json_string_value(value) : "";
}

/* Whether @list has @id, or something with that id. */
static bool
has_id(const json_t *list, const json_t *id)
{
    for (size_t i = 0; i < json_array_size(list); i++)
        if (json_equal(json_array_get(list, i), id) ||
            json_equal(json_object_get(json_array_get(list, i), "id"), id))
            return true;
    return false;
}

static bool
is_mirrored(json_t *settings, const char *id)
{
    size_t i;
    json_t *mirror;
    json_array_foreach(find(settings, "mirrors", "mirror"), i, mirror) {
        g_auto(GStrv) names =
            g_strsplit_set(text_of(json_object_get(mirror, "mirrorOf")), ", ", -1);
        g_autofree char *spared = g_strconcat("!", id, NULL);
        const char *const *of = (const char *const *)names;
        if (!g_strv_contains(of, spared) && (g_strv_contains(of, id) || g_strv_contains(of, "*") ||
                                             g_strv_contains(of, "external:*")))
            return true;
    }
    return false;
}

/* What the user can do about it, if @repository will fail; or NULL. The caller owns it. */
static char *
find_remedy(json_t *settings, json_t *repository, const Policy *policy)
{
    json_t *id = json_object_get(repository, "id");
    g_autofree char *host = NULL;
    int port = 0;
    if (is_mirrored(settings, text_of(id)) ||
        !g_uri_split_network(text_of(json_object_get(repository, "url")), 0, NULL, &host, &port,
                             NULL))
        return NULL;

    g_autoptr(Whitelist) hosts = network_hosts_in_force(policy, NULL);
    g_autofree char *name = g_ascii_strdown(host, -1);
    g_autofree char *entry = whitelist_entry_for(name, (uint16_t)MAX(port, 0));
    if (policy->mode != NETWORK_UNRESTRICTED && hosts != NULL &&
        whitelist_match(hosts, name, (uint16_t)MAX(port, 0)) <= MATCH_NONE)
        return g_strdup_printf("is not allowed. Launch with --allow %s", entry);
    return has_id(find(settings, "servers", "server"), id)
               ? g_strdup(
                     "has a password that stays outside. To show that, launch with --ro ~/.m2/settings.xml")
               : NULL;
}

static bool
divert_to(json_t *settings, json_t *repository, Policy *policy, const char *project)
{
    g_autofree char *remedy = find_remedy(settings, repository, policy);
    if (remedy == NULL)
        return false;

    json_t *url = json_object_get(repository, "url");
    json_t *mirrors =
        format_member(format_member(settings, "mirrors", json_object), "mirror", json_array);
    json_array_append_new(mirrors, json_pack("{ss ss sO}", "id", "slop-in-place-of-central",
                                             "mirrorOf", "central", "url", url));
    g_autofree char *manifest = g_build_filename(project, "pom.xml", NULL);
    if (access(manifest, F_OK) == 0)
        policy_warn(
            policy,
            "Maven will not ask Central, which would hear of your private packages, while %s %s.",
            text_of(url), remedy);
    return true;
}

void
central_divert(json_t *settings, Policy *policy, const char *project)
{
    size_t i, j;
    json_t *profile, *repository;
    json_t *active = find(settings, "activeProfiles", "activeProfile");
    json_array_foreach(find(settings, "profiles", "profile"), i, profile) {
        if (json_object_get(profile, "activation") == NULL &&
            !has_id(active, json_object_get(profile, "id")))
            continue;
        json_array_foreach(find(profile, "repositories", "repository"), j, repository)
            if (is_mirrored(settings, "central") ||
                divert_to(settings, repository, policy, project))
                return;
    }
}
