#include "launcher/exposure.h"

#include <errno.h>
#include <sys/stat.h>
#include <unistd.h>

#include "launcher/agent.h"
#include "launcher/error.h"

struct Exposure {
    char *directory;
    GPtrArray *added;
    GHashTable *known; /* a real path to whether it is covered */
};

static void
add_state_roots(GStrvBuilder *roots, const Places *places, const char *agent)
{
    static const char *const parts[] = {"projects", "shared", "accounts"};
    for (size_t i = 0; i < G_N_ELEMENTS(parts); i++) {
        g_autofree char *path = g_build_filename(places->state_home, agent, parts[i], NULL);
        g_autofree char *real = path_real(path);
        g_strv_builder_add(roots, real);
    }
}

GStrv
exposure_state_roots(const Places *places)
{
    g_autoptr(GStrvBuilder) roots = g_strv_builder_new();
    g_auto(GStrv) names = agent_list_stateful(places->state);
    for (char **name = names; *name != NULL; name++)
        add_state_roots(roots, places, *name);
    return g_strv_builder_end(roots);
}

static void
know(Exposure *exposure, const char *path, bool covered)
{
    g_hash_table_insert(exposure->known, g_strdup(path), GINT_TO_POINTER(covered));
}

Exposure *
exposure_new(const Places *places, const Project *project)
{
    Exposure *exposure = g_new(Exposure, 1);
    exposure->directory = g_build_filename(places->state, "exposed", NULL);
    exposure->known = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    exposure->added = g_ptr_array_new_with_free_func(g_free);
    know(exposure, "/", false);

    g_auto(GStrv) roots = exposure_state_roots(places);
    for (char **root = roots; *root != NULL; root++)
        know(exposure, *root, true);
    if (project != NULL)
        know(exposure, project->root, true);
    if (project != NULL && project->git_dir != NULL)
        know(exposure, project->git_dir, true);
    return exposure;
}

void
exposure_free(Exposure *exposure)
{
    g_hash_table_unref(exposure->known);
    g_ptr_array_unref(exposure->added);
    g_free(exposure->directory);
    g_free(exposure);
}

static gboolean
is_within(void *path, void *covered, void *folder)
{
    return path_is_within(path, folder) && !g_str_equal(path, "/");
}

void
exposure_add(Exposure *exposure, const char *path)
{
    g_hash_table_foreach_remove(exposure->known, is_within, (void *)path);
    know(exposure, path, true);
    g_ptr_array_add(exposure->added, g_strdup(path));
}

static char *
marker_path(const Exposure *exposure, const char *path)
{
    g_autofree char *hash = g_compute_checksum_for_string(G_CHECKSUM_SHA256, path, -1);
    return g_build_filename(exposure->directory, hash, NULL);
}

static bool
record(const Exposure *exposure, const char *path, GError **error)
{
    g_autofree char *marker = marker_path(exposure, path);
    if (g_mkdir_with_parents(exposure->directory, 0700) < 0 ||
        (symlink(path, marker) < 0 && errno != EEXIST)) {
        g_set_error(error, LAUNCHER_ERROR, ERROR_FAILED, "cannot create %s: %m", marker);
        return false;
    }
    return true;
}

bool
exposure_record(const Exposure *exposure, const Project *project, GError **error)
{
    for (unsigned i = 0; i < exposure->added->len; i++)
        if (!record(exposure, exposure->added->pdata[i], error))
            return false;

    bool apart = project->git_dir != NULL && !path_is_within(project->git_dir, project->root);
    return record(exposure, project->root, error) &&
           (!apart || record(exposure, project->git_dir, error));
}

bool
exposure_covers(Exposure *exposure, const char *path)
{
    void *answer;
    if (g_hash_table_lookup_extended(exposure->known, path, NULL, &answer))
        return answer != NULL;

    struct stat status;
    g_autofree char *parent = g_path_get_dirname(path);
    g_autofree char *marker = marker_path(exposure, path);
    bool covered = exposure_covers(exposure, parent) || lstat(marker, &status) == 0;
    know(exposure, path, covered);
    return covered;
}

bool
exposure_covers_links(Exposure *exposure, const Trace *trace)
{
    for (unsigned i = 0; i < trace->links->len; i++) {
        g_autofree char *folder = g_path_get_dirname(((const Link *)trace->links->pdata[i])->path);
        if (exposure_covers(exposure, folder))
            return true;
    }
    return false;
}

bool
exposure_taints(Exposure *exposure, const Trace *trace)
{
    return exposure_covers(exposure, trace->real) || exposure_covers_links(exposure, trace);
}
