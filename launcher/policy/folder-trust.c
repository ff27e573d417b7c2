#include "launcher/policy/folder-trust.h"

#include <string.h>
#include <unistd.h>

#include "jail/sys/host.h"
#include "launcher/host/error.h"
#include "launcher/host/moves.h"
#include "launcher/host/say.h"
#include "launcher/policy/tools/command.h"

#define FILE_SIZE_MAX (256 << 10) /* a larger one may hold anything */
#define NAMES_SHOWN_MAX 10

/* In an agent's folder, these only instruct it, or are its own leavings. */
static const char *const inert_entries[] = {
    "*.md", "*.lock", ".gitignore", ".DS_Store", "plans", "rules", "themes", "worktrees",
};

/* slop has mise trust the project, and its shims run what these name. */
static const char *const mise_files[] = {
    "mise.toml", ".mise.toml", ".miserc.toml",      "mise.local.toml",         ".mise.local.toml",
    "mise",      ".mise",      ".config/mise.toml", ".config/mise.local.toml", ".config/mise",
    NULL,
};

/* Settings with no keys but these run nothing. */
static const char *const inert_keys[] = {
    "$schema",
    "additionalDirectories",
    "allow",
    "ask",
    "attribution",
    "autoupdate",
    "bash",
    "commit",
    "defaultMode",
    "deny",
    "edit",
    "effortLevel",
    "includeCoAuthoredBy",
    "instructions",
    "model",
    "outputStyle",
    "permission",
    "permissions",
    "pr",
    "small_model",
    "theme",
    "webfetch",
};

static bool
ends_with_inert_key(const char *start, const char *end)
{
    for (size_t i = 0; i < G_N_ELEMENTS(inert_keys); i++) {
        size_t length = strlen(inert_keys[i]);
        const char *key = (size_t)(end - start) >= length + 2 ? end - length : NULL;
        if (key != NULL && memcmp(key, inert_keys[i], length) == 0 && key[-1] == '"' &&
            key[-2] != '\\')
            return true;
    }
    return false;
}

/* The text is hostile, and is not parsed. A key's colon follows a quote, a blank or a comment; any
 * other is in a string. A substitution, as in {file:x}, could bring in anything. */
static bool
has_only_inert_keys(const GString *text)
{
    for (const char *at = text->str + 1; at < text->str + text->len; at++)
        if (*at == ':' && (at[-1] == '"' ? !ends_with_inert_key(text->str, at - 1)
                                         : at[-1] == '/' || !g_ascii_isgraph(at[-1])))
            return false;
    return strstr(text->str, "{env:") == NULL && strstr(text->str, "{file:") == NULL;
}

static bool
is_inert(const char *path)
{
    for (size_t i = 0; i < G_N_ELEMENTS(inert_entries); i++)
        if (g_pattern_match_simple(inert_entries[i], strrchr(path, '/') + 1))
            return true;
    g_autoptr(GString) text = g_str_has_suffix(path, ".json") || g_str_has_suffix(path, ".jsonc")
                                  ? host_read(path, FILE_SIZE_MAX)
                                  : NULL;
    return text != NULL && has_only_inert_keys(text);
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
add_if_runnable(GPtrArray *found, const char *path)
{
    if (host_type(path) == 0)
        return;
    g_autoptr(DIR) entries = host_list(path);
    if (entries == NULL && !is_inert(path))
        g_ptr_array_add(found, g_strdup(path));
    for (const struct dirent *entry;
         found->len <= NAMES_SHOWN_MAX && (entry = host_next(entries)) != NULL;) {
        g_autofree char *below = g_build_filename(path, entry->d_name, NULL);
        if (!is_inert(below))
            g_ptr_array_add(found, g_steal_pointer(&below));
    }
}

static void
add_all_runnable(GPtrArray *found, const GPtrArray *folders, const char *const *names)
{
    for (; names != NULL && *names != NULL; names++) {
        for (unsigned i = 0; i < folders->len; i++) {
            g_autofree char *path = g_build_filename(folders->pdata[i], *names, NULL);
            add_if_runnable(found, path);
        }
    }
}

static char *
record_path(const Request *request)
{
    g_autofree char *name = moves_identify(request->project->repository);
    if (name == NULL)
        name = g_compute_checksum_for_string(G_CHECKSUM_SHA256, request->project->repository, -1);
    return g_strdup_printf("%s/folders/%s-%s", request->places->state, request->agent->name, name);
}

/* The paths of what the agent would run, unless the user has accepted that. */
static GPtrArray *
list_unaccepted(const Request *request, const Session *session)
{
    GPtrArray *found = g_ptr_array_new_with_free_func(g_free);
    if (request->agent == NULL || request_is_bare(request))
        return found;
    g_autofree char *record = record_path(request);
    if (access(record, F_OK) == 0)
        return found;

    g_autoptr(GPtrArray) folders = list_folders(request, session);
    add_all_runnable(found, folders, mise_files);
    g_autofree char *mise = found->len > 0 ? command_find_mise(request, session) : NULL;
    if (mise == NULL)
        g_ptr_array_set_size(found, 0);
    add_all_runnable(found, folders, request->agent->project_files);
    return found;
}

bool
folder_trust_holds(const Request *request, const Session *session)
{
    g_autoptr(GPtrArray) found = list_unaccepted(request, session);
    return found->len == 0;
}

bool
folder_trust_ask(const Request *request, const Session *session, GError **error)
{
    g_autoptr(GPtrArray) found = say_can_ask() ? list_unaccepted(request, session) : NULL;
    if (found == NULL || found->len == 0)
        return true;

    say("These files can have %s run programs, in the Jail and with its credential:",
        request->agent->name);
    for (unsigned i = 0; i < MIN(found->len, NAMES_SHOWN_MAX); i++)
        say("  %s", (const char *)found->pdata[i] + strlen(request->project->root) + 1);
    if (found->len > NAMES_SHOWN_MAX)
        say("  and more");
    if (!say_confirm("Do you trust this folder?")) {
        g_set_error(
            error, LAUNCHER_ERROR, ERROR_FAILED,
            "this folder is not trusted. Read those files or move them away, and launch again.");
        return false;
    }

    g_autofree char *record = record_path(request);
    g_autofree char *folder = g_path_get_dirname(record);
    g_mkdir_with_parents(folder, 0700);
    return g_file_set_contents_full(record, "", 0, G_FILE_SET_CONTENTS_NONE, 0600, error);
}
