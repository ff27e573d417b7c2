#include "launcher/run/continue/lookup.h"

#include <string.h>

#include "launcher/config/closed.h"

void
lookup_clear(Lookup *lookup)
{
    g_clear_pointer(&lookup->id, g_free);
    g_clear_pointer(&lookup->path, g_free);
    g_clear_pointer(&lookup->provider, g_free);
    g_clear_pointer(&lookup->folder, g_free);
}

bool
lookup_is_projects(const Lookup *lookup, const char *folder, bool *is_here)
{
    const Request *request = lookup->request;
    g_autofree char *plain = g_canonicalize_filename(folder, "/");
    bool is_outside = g_str_equal(lookup->from, FROM_OUTSIDE);
    g_autoptr(Project) project =
        strlen(folder) < PATH_MAX && (is_outside || path_is_within(plain, request->project->root))
            ? project_find(plain, request->places->real_home, NULL)
            : NULL;
    *is_here = project != NULL && g_str_equal(project->root, request->project->root);
    return !closed_holds(request->client->folders, request->client->accounts, plain) &&
           (!is_outside ||
            (project != NULL && g_str_equal(project->repository, request->project->repository)));
}

bool
lookup_wants(const Lookup *lookup, const char *id, const char *path)
{
    const char *wanted = lookup->wanted;
    return wanted == NULL || (*wanted != '\0' && g_str_has_prefix(id, wanted)) ||
           (path != NULL && g_str_equal(basename(path), basename(wanted)));
}

bool
lookup_offer(Lookup *lookup, const char *id, const char *path, const char *provider,
             const char *folder, GError **error)
{
    bool is_here;
    if (!lookup_is_projects(lookup, folder, &is_here))
        return true;
    if (lookup->id != NULL && lookup->wanted != NULL)
        return g_str_equal(id, lookup->id) ||
               fail_with(error, "%s fits both %s and %s. Give the whole id.", lookup->wanted,
                         lookup->id, id);
    if (lookup->id != NULL && !is_here)
        return true;

    lookup_clear(lookup);
    lookup->id = g_strdup(id);
    lookup->path = g_strdup(path);
    lookup->provider = g_strdup(provider);
    lookup->folder = g_strdup(folder);
    lookup->is_here = is_here;
    return true;
}

bool
lookup_is_settled(const Lookup *lookup)
{
    return lookup->wanted != NULL ? g_strcmp0(lookup->wanted, lookup->id) == 0 : lookup->is_here;
}

bool
lookup_require(const Lookup *lookup, const char *store, GError **error)
{
    const char *agent = lookup->request->agent->name;
    if (lookup->id != NULL)
        return true;
    if (lookup->wanted == NULL)
        return fail_with(error, "%s has no conversation of %s in this project (looked in %s).",
                         lookup->from, agent, store);
    return fail_with(
        error,
        "%s has no conversation \"%.200s\" of %s in this project. Name one by its id, or none for the latest.",
        lookup->from, lookup->wanted, agent);
}
