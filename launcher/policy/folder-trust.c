#include "launcher/policy/folder-trust.h"

#include <string.h>
#include <unistd.h>

#include "launcher/host/moves.h"
#include "launcher/policy/tools/tools.h"

#define FILE_SIZE_MAX (256 << 10) /* a larger one may hold anything */

/* In an agent's folder, these only instruct it, or are written by it. */
static const char *const inert_entries[] = {
    "*.md", "*.lock", ".gitignore", ".DS_Store", "plans", "rules", "themes", "worktrees",
};

/* slop has mise trust the project, and its shims run what these name. */
static const char *const mise_files[] = {
    "mise.toml", ".mise.toml", ".miserc.toml",      "mise.local.toml",         ".mise.local.toml",
    "mise",      ".mise",      ".config/mise.toml", ".config/mise.local.toml", ".config/mise",
    NULL,
};

static bool
ends_with_inert_key(const char *const *keys, const char *start, const char *end)
{
    for (; keys != NULL && *keys != NULL; keys++) {
        size_t length = strlen(*keys);
        const char *key = (size_t)(end - start) >= length + 2 ? end - length : NULL;
        if (key != NULL && memcmp(key, *keys, length) == 0 && key[-1] == '"' && key[-2] != '\\')
            return true;
    }
    return false;
}

/* The text is hostile, and is not parsed. A key's colon follows a quote, a blank or a comment; any
 * other is in a string. A substitution, as in {file:x}, could bring in anything. */
static bool
has_only_inert_keys(const Agent *agent, const GString *text)
{
    for (const char *at = text->str + 1; at < text->str + text->len; at++)
        if (*at == ':' &&
            (at[-1] == '"' ? !ends_with_inert_key(agent->inert_keys, text->str, at - 1)
                           : at[-1] == '/' || !g_ascii_isgraph(at[-1])))
            return false;
    return strstr(text->str, "{env:") == NULL && strstr(text->str, "{file:") == NULL;
}

static bool
is_inert(const Agent *agent, const char *path)
{
    for (size_t i = 0; i < G_N_ELEMENTS(inert_entries); i++)
        if (g_pattern_match_simple(inert_entries[i], strrchr(path, '/') + 1))
            return true;
    g_autoptr(GString) text = g_str_has_suffix(path, ".json") || g_str_has_suffix(path, ".jsonc")
                                  ? host_read(path, FILE_SIZE_MAX)
                                  : NULL;
    return text != NULL && has_only_inert_keys(agent, text);
}

/* The working directory, and each folder above it in the project. */
static GPtrArray *
list_folders(const Request *request, const Session *session)
{
    GPtrArray *folders = g_ptr_array_new_with_free_func(g_free);
    g_autofree char *typed = NULL;
    const char *root = request->project->root;
    if (SETTING(request->settings, as_agent.directory) != NULL) {
        Template values = session_template(request, session);
        typed =
            template_fill_path(&values, SETTING(request->settings, as_agent.directory), root, NULL);
    }

    const char *const starts[] = {request->cwd, typed};
    for (size_t i = 0; i < G_N_ELEMENTS(starts) && starts[i] != NULL; i++) {
        g_autofree char *folder = path_real(starts[i]);
        for (; path_is_within(folder, root) && !g_str_equal(folder, root);
             *strrchr(folder, '/') = '\0')
            g_ptr_array_add(folders, g_strdup(folder));
    }
    g_ptr_array_add(folders, g_strdup(root));
    return folders;
}

static void
add_if_runnable(GPtrArray *found, const Agent *agent, const char *path)
{
    if (host_type(path) == 0)
        return;
    g_autoptr(DIR) entries = host_list(path);
    if (entries == NULL && !is_inert(agent, path))
        g_ptr_array_add(found, g_strdup(path));
    for (const struct dirent *entry;
         found->len <= FOLDER_TRUST_NAMES_MAX && (entry = host_next(entries)) != NULL;) {
        g_autofree char *below = g_build_filename(path, entry->d_name, NULL);
        if (!is_inert(agent, below))
            g_ptr_array_add(found, g_steal_pointer(&below));
    }
}

static void
add_all_runnable(GPtrArray *found, const Agent *agent, const GPtrArray *folders,
                 const char *const *names)
{
    for (; names != NULL && *names != NULL; names++) {
        for (unsigned i = 0; i < folders->len; i++) {
            g_autofree char *path = g_build_filename(folders->pdata[i], *names, NULL);
            add_if_runnable(found, agent, path);
        }
    }
}

char *
folder_trust_record(const Request *request)
{
    g_autofree char *name = moves_identify(request->project->repository);
    if (name == NULL)
        name = g_compute_checksum_for_string(G_CHECKSUM_SHA256, request->project->repository, -1);
    return g_strdup_printf("%s/folders/%s-%s", request->places->state, request->agent->name, name);
}

GPtrArray *
folder_trust_list(const Request *request, const Session *session)
{
    GPtrArray *found = g_ptr_array_new_with_free_func(g_free);
    if (request->agent == NULL || request_is_bare(request))
        return found;
    g_autofree char *record = folder_trust_record(request);
    if (access(record, F_OK) == 0)
        return found;

    g_autoptr(GPtrArray) folders = list_folders(request, session);
    add_all_runnable(found, request->agent, folders, mise_files);
    g_autofree char *mise = found->len > 0 ? command_find_mise(request, session) : NULL;
    if (mise == NULL)
        g_ptr_array_set_size(found, 0);
    add_all_runnable(found, request->agent, folders, request->agent->project_files);
    return found;
}
