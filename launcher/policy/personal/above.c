/* The instructions that an agent finds in the folders above the project, with what they import. A
 * project around this one could have written any, and then that does not come, and so names
 * nothing. Even so, one may be a stranger's, as in a clone: see may_reach. */
#include "launcher/policy/personal/personal.h"

#include <string.h>

#include "broker/wire.h"
#include "jail/control.h"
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
    GHashTable *seen;   /* real paths */
    GPtrArray *beyond;  /* what was out of reach from somewhere */
} Search;

/* The top of the repository that holds @path, or NULL. The home is the user's even if it is one. */
static char *
find_repository(const char *path, const char *home)
{
    g_autofree char *folder = g_path_get_dirname(path);
    g_autofree char *dot_git = g_build_filename(folder, ".git", NULL);
    return path_is_within(home, folder) ? NULL
           : host_type(dot_git) != 0    ? g_steal_pointer(&folder)
                                        : find_repository(folder, home);
}

/* A link or a text @from a repository stays in that. The user's own reaches Markdown anywhere, and
 * any other file below the folder that is being searched. No such other file may be hidden. */
static bool
may_reach(const Search *search, const char *from, const char *real)
{
    g_autofree char *top = find_repository(from, search->policy->home);
    const char *bound = top != NULL ? top : search->folder;
    if (g_str_has_suffix(real, ".md") || host_type(real) == S_IFDIR)
        return top == NULL || path_is_within(real, top);
    return path_is_within(real, bound) && strstr(real + strlen(bound) - 1, "/.") == NULL;
}

static bool
may_follow(const Search *search, const char *from, const Trace *trace)
{
    for (unsigned i = 0; i < trace->links->len; i++)
        if (!may_reach(search, ((const Link *)trace->links->pdata[i])->path, trace->real))
            return false;
    return may_reach(search, from, trace->real);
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

static void
add_lack(const Search *search, const char *path, const char *why)
{
    g_autofree char *word = say_as_word(path);
    g_autofree char *real = path_real(path);
    if (policy_is_masked(search->policy, real))
        personal_add_lack(search->personal, path, "it is denied, or holds credentials");
    else
        personal_add_lack(search->personal, path, "%s. To show it, launch with --ro %s", why, word);
}

static void bring(Search *search, const char *from, const char *path);

/* Returns why it does not come, or NULL. One that the Jail has already is read for its imports. */
static const char *
bring_file(Search *search, const char *real)
{
    g_autoptr(GString) text = host_read(real, TEXT_SIZE_MAX);
    if (text == NULL || strlen(text->str) != text->len)
        return "it is no text of at most 1 MiB";
    if (!personal_is_in_jail(search->personal, search->policy, real)) {
        if (is_secret(search, real, text))
            return "it seems to hold a secret";
        link_list_add(search->policy->texts, real, text->str);
        g_ptr_array_add(search->personal->came, g_strdup(real));
    }
    g_auto(GStrv) imports = personal_list_imports(text->str, real, search->policy->home);
    for (char **import = imports; search->personal->agent->imports_above && *import != NULL;
         import++)
        if (g_file_test(*import, G_FILE_TEST_IS_REGULAR))
            bring(search, real, *import);
    return NULL;
}

/* Likewise. */
static const char *
bring_contents(Search *search, const Trace *trace)
{
    const char *real = trace->real;
    if (g_hash_table_size(search->seen) > FILES_MAX)
        return "only " G_STRINGIFY(FILES_MAX) " such files can come, and none after it";
    if (private_holds(search->request->places, real) || policy_is_masked(search->policy, real))
        return "it lies among credentials, or what other projects did";
    if (host_type(real) != S_IFDIR)
        return bring_file(search, real);

    g_auto(GStrv) entries = path_glob(real, "*");
    for (char **entry = entries; *entry != NULL; entry++)
        if (g_str_has_suffix(*entry, ".md") || g_file_test(*entry, G_FILE_TEST_IS_DIR))
            bring(search, *entry, *entry);
    return NULL;
}

/* @from is the file that names @path, or that itself. */
static void
bring(Search *search, const char *from, const char *path)
{
    g_autoptr(Trace) trace = path_trace(path);
    const char *why = NULL;
    if (g_hash_table_size(search->seen) > FILES_MAX)
        return;
    if (exposure_taints(search->request->exposure, trace)) {
        why = "a Jail could have written it";
    } else if (!may_follow(search, from, trace)) {
        g_ptr_array_add(search->beyond, g_strdup(path));
    } else {
        policy_add_links(search->policy, trace);
        if (g_hash_table_add(search->seen, g_strdup(trace->real)))
            why = bring_contents(search, trace);
    }
    if (why != NULL && (!personal_is_in_jail(search->personal, search->policy, trace->real) ||
                        g_hash_table_size(search->seen) > FILES_MAX))
        add_lack(search, path, why);
}

/* In the home, the agent's own folder is the user's set-up. */
void
personal_bring_above(Personal *personal, Policy *policy, const Request *request)
{
    const char *const *names = personal->agent->instructions_above;
    g_autofree char *own = wire_path_get(json_object_get(personal->summary, "folder"));
    g_autoptr(GHashTable) seen = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    g_autoptr(GPtrArray) beyond = g_ptr_array_new_with_free_func(g_free);
    Search search = {personal, policy, request, NULL, seen, beyond};

    g_autofree char *folder = g_strdup(request->project->root);
    for (char *slash; names != NULL && (slash = strrchr(folder, '/')) != NULL;) {
        *slash = '\0';
        search.folder = *folder != '\0' ? folder : "/";
        for (const char *const *name = names; *name != NULL; name++) {
            g_autofree char *path = g_build_filename(search.folder, *name, NULL);
            if (g_file_test(path, G_FILE_TEST_EXISTS) &&
                (own == NULL || !path_is_within(path, own)))
                bring(&search, path, path);
        }
    }
    for (unsigned i = 0; i < beyond->len; i++) {
        g_autofree char *real = path_real(beyond->pdata[i]);
        if (!g_hash_table_contains(seen, real) && !personal_is_in_jail(personal, policy, real))
            add_lack(&search, beyond->pdata[i],
                     "instructions above the project name it, and it may hold anything");
    }
}
