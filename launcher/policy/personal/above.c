/* The instructions that an agent finds in the folders above the project, with what they import. A
 * project around this one could have written any, and then that does not come, and so names
 * nothing. Even so, one may be a stranger's, as in a clone: see may_reach. */
#include "launcher/policy/personal/personal.h"

#include <string.h>

#include "broker/wire.h"
#include "jail/control.h"
#include "launcher/host/outside.h"
#include "launcher/host/say.h"
#include "launcher/personal/private.h"
#include "launcher/personal/values.h"
#include "launcher/policy/files/files.h"

#define TEXT_SIZE_MAX (1 << 20)
#define FILES_MAX 500

typedef struct {
    Personal *personal;
    Policy *policy;
    const Request *request;
    const char *folder; /* the one above the project that is being searched */
    GHashTable *seen;   /* paths of files, and real ones of folders */
} Search;

static bool
is_in_repository(const char *folder, const char *home)
{
    g_autofree char *dot_git = g_build_filename(folder, ".git", NULL);
    g_autofree char *parent = g_path_get_dirname(folder);
    return !path_is_within(home, folder) &&
           (host_type(dot_git) != 0 || is_in_repository(parent, home));
}

/* Markdown may lie anywhere, unless a repository names it. Any other file must lie in the folder,
 * and not among its hidden ones. */
static bool
may_reach(const Search *search, const char *real)
{
    bool is_below = path_is_within(real, search->folder);
    if (g_str_has_suffix(real, ".md"))
        return is_below || !is_in_repository(search->folder, search->policy->home);
    return is_below && strstr(real + strlen(search->folder) - 1, "/.") == NULL;
}

static bool
is_secret(const Search *search, const char *real, const GString *text)
{
    struct statx status;
    g_autoptr(Records) records =
        records_load_for(search->request->places->masks, NULL, NULL, LIST(real), NULL);
    return records == NULL || !host_stat(real, &status) ||
           verdict_on_copy(records, real, &status, text).reason != NULL ||
           (!g_str_has_suffix(real, ".md") && values_hold_secret(text->str, text->len));
}

static void bring(Search *search, const char *path);

/* These two return why it does not come, or NULL. */
static const char *
bring_file(Search *search, const char *path, const char *real)
{
    if (!may_reach(search, real))
        return "instructions above the project name it, and it may hold anything";
    g_autoptr(GString) text = host_read(real, TEXT_SIZE_MAX);
    if (text == NULL || strlen(text->str) != text->len)
        return "it is no text of at most 1 MiB";
    if (is_secret(search, real, text))
        return "it seems to hold a secret";

    link_list_add(search->policy->texts, path, text->str);
    g_ptr_array_add(search->personal->came, g_strdup(path));
    g_auto(GStrv) imports = personal_list_imports(text->str, path, search->policy->home);
    for (char **import = imports; search->personal->agent->imports_above && *import != NULL;
         import++)
        if (g_file_test(*import, G_FILE_TEST_IS_REGULAR))
            bring(search, *import);
    return NULL;
}

static const char *
bring_folder(Search *search, const char *path)
{
    g_auto(GStrv) entries = path_glob(path, "*");
    for (char **entry = entries; *entry != NULL; entry++)
        if (g_str_has_suffix(*entry, ".md") || g_file_test(*entry, G_FILE_TEST_IS_DIR))
            bring(search, *entry);
    return NULL;
}

static void
bring(Search *search, const char *path)
{
    const Policy *policy = search->policy;
    g_autofree char *real = path_real(path);
    bool is_folder = host_type(real) == S_IFDIR;
    if (g_hash_table_size(search->seen) > FILES_MAX ||
        !g_hash_table_add(search->seen, g_strdup(is_folder ? real : path)) ||
        grants_find_target(policy, path) != NULL || system_holds(path) ||
        paths_cover(policy->masked, real) || personal_has_place(search->personal, path))
        return;

    const char *why = g_hash_table_size(search->seen) > FILES_MAX
                          ? "only " G_STRINGIFY(FILES_MAX) " such files can come, and none after it"
                      : outside_is_tainted(search->request->exposure, path)
                          ? "a Jail could have written it"
                      : private_holds(search->request->places, real)
                          ? "it lies among credentials, or what other projects did"
                      : is_folder ? bring_folder(search, path)
                                  : bring_file(search, path, real);
    g_autofree char *word = say_as_word(path);
    if (why != NULL)
        personal_add_lack(search->personal, path, "%s. To show it, launch with --ro %s", why, word);
}

/* In the home, the agent's own folder is the user's set-up. */
void
personal_bring_above(Personal *personal, Policy *policy, const Request *request)
{
    const char *const *names = personal->agent->instructions_above;
    g_autofree char *own = wire_path_get(json_object_get(personal->summary, "folder"));
    g_autoptr(GHashTable) seen = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    g_autofree char *folder = g_strdup(request->project->root);
    for (char *slash; names != NULL && (slash = strrchr(folder, '/')) != NULL;) {
        *slash = '\0';
        Search search = {personal, policy, request, *folder != '\0' ? folder : "/", seen};
        for (const char *const *name = names; *name != NULL; name++) {
            g_autofree char *path = g_build_filename(search.folder, *name, NULL);
            if (g_file_test(path, G_FILE_TEST_EXISTS) &&
                (own == NULL || !path_is_within(path, own)))
                bring(&search, path);
        }
    }
}
