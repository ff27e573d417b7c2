#include "launcher/config/client.h"

#include "broker/client.h"
#include "launcher/config/closed.h"

#define OTHER_FILE_FORMAT                                                                          \
    "%s has bound folders, but XDG_CONFIG_HOME leads to %s. Correct that variable, or remove the first file"

static gboolean
lists_folders(void *name, void *layer, void *unused)
{
    return ((const Config *)layer)->folders->len > 0;
}

/* One file binds them all, for as long as it is there. So no variable can rebind a folder. Returns
 * the @first, which may be NULL, unless that is the user's present one. */
static const char *
find_other_file(const Places *places, const char *first)
{
    if (first == NULL || g_str_equal(first, places->config_file))
        return NULL;
    g_autofree char *real = path_real(first), *own = path_real(places->config_file);
    return !g_str_equal(real, own) ? first : NULL;
}

bool
client_may_bind(const Places *places, GError **error)
{
    g_autoptr(Sightings) sightings = sightings_load(places, NULL, error);
    const char *other =
        sightings != NULL ? find_other_file(places, sightings_find_file(sightings)) : NULL;
    return other == NULL ? sightings != NULL
                         : fail_with(error, OTHER_FILE_FORMAT ".", other, places->config_file);
}

Client *
client_new(const Places *places, const Config *user, const FolderCache *cache, GError **error)
{
    g_autoptr(Client) client = g_new(Client, 1);
    *client = (Client){places, user, cache, .accounts = g_ptr_array_new()};
    if ((client->sightings = sightings_load(places, cache->sightings, error)) == NULL)
        return NULL;

    const char *first = sightings_find_file(client->sightings);
    const char *other = find_other_file(places, first);
    bool binds = cache->idle != NULL ||
                 g_hash_table_find(user->account_settings, lists_folders, NULL) != NULL;
    if (other != NULL)
        client->lack = g_strdup_printf(OTHER_FILE_FORMAT, other, places->config_file);
    else if (user->is_missing && client->sightings->all->len > 0)
        client->lack = g_strdup_printf(
            "%s is missing. Put that file back or correct XDG_CONFIG_HOME; an empty one releases all folders",
            places->config_file);
    else if (g_hash_table_size(user->account_settings) == 0)
        return g_steal_pointer(&client);

    if (binds && other != NULL)
        fail_with(&client->flaw, "%s.", client->lack);
    else if (binds && first == NULL)
        sightings_add(client->sightings, (Sighting){SIGHTING_FILE, places->config_file, ""});
    client->folders = folders_new(places, client->lack == NULL ? user : NULL, cache->idle,
                                  client->sightings, &client->flaw);
    return g_steal_pointer(&client);
}

void
client_free(Client *client)
{
    g_clear_pointer(&client->folders, folders_free);
    g_clear_pointer(&client->sightings, sightings_free);
    g_clear_error(&client->flaw);
    g_ptr_array_unref(client->accounts);
    g_free(client->lack);
    g_free(client->reason);
    g_free(client);
}

/* Notes those of the set @names that are among @accounts, a JSON array, and takes them out. */
static void
note_accounts(Client *client, GHashTable *names, const json_t *accounts)
{
    for (size_t i = 0; i < json_array_size(accounts); i++) {
        const char *name = wire_text(json_array_get(accounts, i), "name");
        if (g_hash_table_remove(names, name))
            sightings_add(client->sightings, (Sighting){SIGHTING_ACCOUNT, name, ""});
    }
}

/* One that was removed may come back, as with a new key. Until then only its folders refuse. */
static bool
check_names(Client *client, const Settings *settings, GError **error)
{
    g_autoptr(GHashTable) unseen = g_hash_table_new(g_str_hash, g_str_equal);
    g_autoptr(GList) names = g_hash_table_get_keys(settings->user->account_settings);
    for (const GList *name = names; name != NULL; name = name->next)
        g_hash_table_add(unseen, name->data);
    for (unsigned i = 0; i < client->sightings->all->len; i++)
        if (SIGHTING(client->sightings, i)->kind == SIGHTING_ACCOUNT)
            g_hash_table_remove(unseen, SIGHTING(client->sightings, i)->origin);
    if (g_hash_table_size(unseen) == 0)
        return true;

    g_autoptr(Message) reply =
        broker_ask_json(&client->places->broker, json_pack("{ss}", "op", "list"), error);
    if (reply == NULL)
        return false;
    json_t *accounts = json_object_get(reply->body, "accounts");
    config_list_accounts(settings->user, accounts);
    config_list_accounts(settings->project, accounts);
    note_accounts(client, unseen, accounts);

    g_autoptr(GList) unknown = g_hash_table_get_keys(unseen);
    return unknown == NULL ||
           fail_with(
               error,
               "%s: accountSettings has an entry for %s, and there is no such Account. Correct the name, or see: slop accounts list",
               client->places->config_file, (const char *)unknown->data);
}

bool
client_check_entries(Client *client, const Settings *settings, GError **error)
{
    if (client->folders == NULL)
        return true;
    if (!check_names(client, settings, error))
        return false;
    return client->flaw == NULL || fail_with(error, "%s", client->flaw->message);
}

bool
client_ask_broker(const Places *places, const Settings *settings, const Project *project,
                  const char **name, GError **error)
{
    json_t *body =
        json_pack("{ss sb s{so ss} ss}", "op", "launch", "dry", true, "project", "repository",
                  wire_path_new(project != NULL ? project->repository : "/"), "name",
                  project != NULL ? settings->project_name : AGENT_NONE, "credentialFile", "");
    settings_tell_accounts(settings, body);
    g_autoptr(Message) reply = broker_ask_json(&places->broker, body, error);
    if (reply != NULL)
        *name = g_intern_string(wire_text(json_object_get(reply->body, "account"), "name"));
    return reply != NULL;
}

static bool
refuse(const Client *client, const BoundFolder *folder, const char *what, const char *fix,
       GError **error)
{
    if (client->lack != NULL)
        return fail_with(error, "%s: %s was bound to an Account, and %s.", what, folder->path,
                         client->lack);
    g_autofree char *whose = folder_describe(folder);
    return fail_with(error, "%s: %s. %s.", what, whose,
                     folder->accounts->len > 0
                         ? fix
                         : "Say whose it is with: slop accounts add NAME --folder FOLDER");
}

/* Whoever can write above a bound folder could otherwise make that a part of their own project. */
static bool
check_root(const Client *client, const Project *project, GError **error)
{
    const BoundFolder *folder = folders_find(client->folders, project->directory);
    const BoundFolder *around = folders_find(client->folders, project->root);
    if (folder == around || folders_know_checkout(client->folders, folder, project->root) ||
        (around != NULL && around->accounts->len == 1 && folder->accounts->len == 1 &&
         around->accounts->pdata[0] == folder->accounts->pdata[0]))
        return true;
    g_autofree char *what =
        g_strdup_printf("%s/.git has appeared above a bound folder", project->root);
    return refuse(client, folder, what, "Remove that .git, or run git init in the bound folder",
                  error);
}

/* The nearest .git at or above @path, or what a launch has set that aside as; or NULL. */
static char *
find_dot_git(const char *path)
{
    g_autofree char *top = g_strdup(path);
    for (char *slash; (slash = strrchr(top, '/')) != NULL; *slash = '\0')
        for (const char *const *name = LIST(".git", ".git" POLICY_ASIDE); *name != NULL; name++) {
            g_autofree char *dot_git = g_build_filename(top, *name, NULL);
            if (host_type(dot_git) != 0)
                return g_steal_pointer(&dot_git);
        }
    return NULL;
}

/* What a .git only claims is reason enough to refuse: a worktree that was moved or copied does not
 * point back. A folder that the user has listed, at or below that, is as listed. */
static bool
check_claim(const Client *client, const GPtrArray *accounts, const char *path, const char *what,
            GError **error)
{
    g_autofree char *dot_git = find_dot_git(path);
    if (dot_git == NULL)
        return true;
    g_autofree char *top = g_path_get_dirname(dot_git), *name = g_path_get_basename(dot_git);
    const BoundFolder *around = folders_find(client->folders, path);
    if (around != NULL && around->origin == NULL && path_is_within(around->path, top))
        return true;

    g_autofree char *claimed = project_claimed_git_dir(top, name);
    if (!closed_holds(client->folders, accounts, claimed))
        return true;
    g_autofree char *why = g_strdup_printf("%s, since %s names %s", what, dot_git, claimed);
    return refuse(client, folders_find(client->folders, claimed), why,
                  "Use that Account, or if that is wrong, remove the file", error);
}

/* That is where the launch starts, what it gets, and where that has its history. */
static bool
check_project(const Client *client, const Project *project, const GPtrArray *accounts,
              const char *who, GError **error)
{
    if (!check_root(client, project, error))
        return false;
    for (const char *const *path = LIST(project->directory, project->root, project->git_dir);
         *path != NULL; path++) {
        const BoundFolder *folder = closed_find(client->folders, accounts, *path);
        if (folder == NULL)
            continue;
        g_autofree char *what = g_strdup_printf("%s cannot be used in %s", who, *path);
        return refuse(client, folder, what,
                      path_is_within(*path, folder->path)
                          ? "Launch under that Account, or change accountSettings"
                          : "Launch in a folder further down",
                      error);
    }
    g_autofree char *what = g_strdup_printf("%s cannot be used in %s", who, project->directory);
    return check_claim(client, accounts, project->root, what, error) &&
           (g_str_equal(project->directory, project->root) ||
            check_claim(client, accounts, project->directory, what, error));
}

bool
client_allows(const Client *client, const Project *project, const char *name, GError **error)
{
    g_autoptr(GPtrArray) accounts = g_ptr_array_new();
    g_ptr_array_add(accounts, (void *)g_intern_string(name));
    g_autofree char *who = g_strdup_printf("Account %.100s", name);
    return client->folders == NULL || check_project(client, project, accounts, who, error);
}

/* The bound folder that @project lies in, or NULL. */
static const BoundFolder *
find_home_folder(Client *client, const Project *project)
{
    folders_survey(client->folders, project->root);
    if (!g_str_equal(project->directory, project->root))
        folders_survey(client->folders, project->directory);
    return folders_find(client->folders, project->directory);
}

static bool
is_confirmed(const Client *client, const BoundFolder *folder)
{
    return folder->origin == NULL ||
           sightings_have(client->sightings,
                          &(Sighting){SIGHTING_CONFIRMED, folder->origin, folder->path});
}

/* A Jail could have put a worktree where the user means another Account. So that chooses none until
 * the user has named its Account there, which then holds for any at that path. */
static bool
check_confirmed(Client *client, const Settings *settings, const Project *project,
                const BoundFolder *folder, GError **error)
{
    const BoundFolder *around = folders_find_above(client->folders, folder->path);
    if (folder->accounts->len == 0 || is_confirmed(client, folder) ||
        (folder->is_exposed && around != NULL && around->accounts->len == 1 &&
         is_confirmed(client, around)))
        return true;

    const char *name = g_intern_string(settings->account);
    if (folder->is_exposed && name == NULL)
        client_ask_broker(client->places, settings, project, &name, NULL);
    if (folder->is_exposed && !g_ptr_array_find(folder->accounts, name, NULL))
        return refuse(
            client, folder, "a Jail could have chosen the Account here",
            "If that is right, launch an agent once with --account. If not, run: slop accounts add NAME --folder FOLDER",
            error);
    if (!folder->is_exposed || settings->outranks_folders)
        sightings_add(client->sightings,
                      (Sighting){SIGHTING_CONFIRMED, folder->origin, folder->path});
    return true;
}

/* Without a credential, a name counts only as a choice among the Accounts of @folder. */
static bool
choose_without_identity(Client *client, Settings *settings, const Project *project,
                        const BoundFolder *folder, GError **error)
{
    const char *name = g_intern_string(settings->account);
    if (name == NULL && folder != NULL && folder->accounts->len > 1)
        client_ask_broker(client->places, settings, project, &name, NULL);
    if (folder != NULL && folder->accounts->len > 1 &&
        g_ptr_array_find(folder->accounts, name, NULL))
        g_ptr_array_add(client->accounts, (void *)name);
    else if (folder != NULL)
        g_ptr_array_extend(client->accounts, folder->accounts, NULL, NULL);

    if (client->accounts->len == 1) {
        settings_use_account(settings, client->accounts->pdata[0]);
        client->reason = folder_describe(folder);
    }
    return project == NULL ||
           check_project(client, project, client->accounts, "a launch with no Account", error);
}

bool
client_choose(Client *client, Settings *settings, const Project *project, bool has_identity,
              GError **error)
{
    if (client->folders == NULL)
        return true;
    const BoundFolder *folder = project != NULL ? find_home_folder(client, project) : NULL;
    if (folder != NULL && !check_confirmed(client, settings, project, folder, error))
        return false;
    if (!has_identity)
        return choose_without_identity(client, settings, project, folder, error);

    if (folder != NULL && folder->accounts->len == 1 && !settings->outranks_folders) {
        settings->account = folder->accounts->pdata[0];
        client->reason = folder_describe(folder);
    }
    /* The registry's default is settled here, so that the Session is of the same Account. */
    if (settings->account == NULL &&
        !client_ask_broker(client->places, settings, project, &settings->account,
                           folder == NULL ? error : NULL) &&
        folder == NULL)
        return false;
    if (settings->account == NULL && folder != NULL)
        return refuse(client, folder, "no Account selected", "Name one with --account", error);
    if (settings->account == NULL)
        return true;

    g_ptr_array_add(client->accounts, (void *)g_intern_string(settings->account));
    settings_use_account(settings, settings->account);
    g_autofree char *who =
        g_strdup_printf("Account %.100s (%s)", settings->account,
                        client->reason != NULL ? "by its folder" : settings->account_origin);
    return project == NULL || check_project(client, project, client->accounts, who, error);
}

bool
client_check_path(Client *client, const char *path, GError **error)
{
    if (client->folders == NULL)
        return true;
    folders_survey(client->folders, path);
    const BoundFolder *folder = closed_find(client->folders, client->accounts, path);
    g_autofree char *what = g_strdup_printf("cannot mount %s", path);
    return folder == NULL ? check_claim(client, client->accounts, path, what, error)
                          : refuse(client, folder, what,
                                   "Leave the mount out, or change accountSettings", error);
}

void
client_list_closed(const Client *client, PathSet *paths)
{
    if (client->folders != NULL)
        closed_list(client->folders, client->accounts, paths);
}

void
client_list_own(const Client *client, GPtrArray *paths)
{
    g_autoptr(GList) all =
        client->folders != NULL ? g_hash_table_get_values(folders_all(client->folders)) : NULL;
    for (const GList *item = all; item != NULL && client->accounts->len > 0; item = item->next) {
        const BoundFolder *folder = item->data;
        if (!folder->is_worktree &&
            g_ptr_array_find(folder->accounts, client->accounts->pdata[0], NULL))
            g_ptr_array_add(paths, g_strdup(folder->path));
    }
}

bool
client_save(Client *client, GError **error)
{
    if (!sightings_save(client->sightings, error))
        return false;
    if (client->folders != NULL && client->lack == NULL && client->flaw == NULL)
        cache_save(client->cache, client->places, client->user, client->folders, client->sightings);
    return true;
}
