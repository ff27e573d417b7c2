/* The instructions that an agent finds in the folders above the project, with what they import. A
 * link of the user's may lead to one. A project around this one could have written any, and then
 * that does not come, and so names nothing. */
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
    GPtrArray *paths; /* those that have been found, in the order in which they are read */
} Search;

static void
add_path(Search *search, const char *path)
{
    if (g_file_test(path, G_FILE_TEST_IS_REGULAR) &&
        !g_ptr_array_find_with_equal_func(search->paths, path, g_str_equal, NULL))
        g_ptr_array_add(search->paths, g_strdup(path));
}

/* In the home, the agent's own folder is the user's set-up. */
static void
find_above(Search *search, const char *pattern)
{
    g_autofree char *own = wire_path_get(json_object_get(search->personal->summary, "folder"));
    g_autofree char *folder = g_strdup(search->request->project->root);
    for (char *slash; (slash = strrchr(folder, '/')) != NULL;) {
        *slash = '\0';
        g_auto(GStrv) paths = path_glob(*folder != '\0' ? folder : "/", pattern);
        for (char **path = paths; *path != NULL; path++)
            if (own == NULL || !path_is_within(*path, own))
                add_path(search, *path);
    }
}

static bool
is_secret(const Search *search, const char *real, const GString *text)
{
    struct statx status;
    g_autoptr(Records) records =
        records_load_for(search->request->places->masks, NULL, NULL, LIST(real), NULL);
    return records == NULL || !host_stat(real, &status) ||
           verdict_on_copy(records, real, &status, text).reason != NULL;
}

/* Returns why it does not come, or NULL. */
static const char *
bring(Search *search, const char *path)
{
    Policy *policy = search->policy;
    const Agent *agent = search->personal->agent;
    g_autofree char *real = path_real(path);
    if (grants_find_target(policy, path) != NULL || paths_cover(policy->masked, real) ||
        personal_has_place(search->personal, path))
        return NULL;
    if (outside_is_tainted(search->request->exposure, path))
        return "a Jail could have written it";
    if (private_holds(search->request->places, real))
        return "it lies among credentials, or what other projects did";
    g_autoptr(GString) text = host_read(real, TEXT_SIZE_MAX);
    if (text == NULL)
        return "it is unreadable, or has more than 1 MiB";
    if (is_secret(search, real, text))
        return "it seems to hold a secret";

    link_list_add(policy->texts, path, text->str);
    g_ptr_array_add(search->personal->came, g_strdup(path));
    g_auto(GStrv) imports = personal_list_imports(text->str, path, policy->home);
    for (char **import = imports; agent->imports_above && *import != NULL; import++)
        add_path(search, *import);
    return NULL;
}

void
personal_bring_above(Personal *personal, Policy *policy, const Request *request)
{
    g_autoptr(GPtrArray) paths = g_ptr_array_new_with_free_func(g_free);
    Search search = {personal, policy, request, paths};
    for (const char *const *pattern = personal->agent->instructions_above;
         pattern != NULL && *pattern != NULL; pattern++)
        find_above(&search, *pattern);

    for (unsigned i = 0; i < paths->len; i++) {
        const char *path = paths->pdata[i];
        const char *why = i < FILES_MAX ? bring(&search, path)
                                        : "only " G_STRINGIFY(FILES_MAX) " such files can come";
        g_autofree char *word = say_as_word(path);
        if (why != NULL)
            personal_add_lack(personal, path, "%s. To show it, launch with --ro %s", why, word);
    }
}
