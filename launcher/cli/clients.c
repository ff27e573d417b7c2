#include "launcher/cli/clients.h"

#include "launcher/config/bind.h"

GStrv
clients_check_folders(const Call *call, const char *name, GError **error)
{
    g_autofree char *cwd = g_get_current_dir();
    g_autoptr(GStrvBuilder) builder = g_strv_builder_new();
    for (const char *const *typed = options_get_all(call->options, OPTION_FOLDER); *typed != NULL;
         typed++) {
        if (**typed == '\0') {
            call_misuse(error, "--folder needs a folder's path.");
            return NULL;
        }
        g_autofree char *path = g_build_filename(**typed == '/' ? "/" : cwd, *typed, NULL);
        g_autofree char *real = folders_resolve(call->places, path, error);
        if (real == NULL)
            return NULL;
        g_strv_builder_add(builder, real);
    }
    g_auto(GStrv) paths = g_strv_builder_end(builder);
    return (*paths == NULL || client_may_bind(call->places, error)) &&
                   bind_folders(call->places, name, paths, true, error)
               ? g_steal_pointer(&paths)
               : NULL;
}

static void
tell_worktrees(const Client *client, const char *path)
{
    g_autoptr(GList) all = g_hash_table_get_values(folders_all(client->folders));
    for (const GList *item = all; item != NULL; item = item->next) {
        const BoundFolder *folder = item->data;
        g_autofree char *whose = folder->is_worktree && path_is_within(folder->origin, path)
                                     ? folder_describe(folder)
                                     : NULL;
        if (whose != NULL)
            say("%s.", whose);
    }
}

/* Notes the folders and their worktrees now, as a launch would, and says whose the new @paths are.
 */
static bool
note_entries(const Call *call, char *const *paths, GError **error)
{
    const Places *places = call->places;
    Config *user = config_load(places->config_file, CONFIG_OF_USER, places, error);
    g_autoptr(Settings) settings =
        user != NULL ? settings_new(user, config_new(NULL), NULL, NULL, error) : NULL;
    g_autoptr(Client) client =
        settings != NULL ? client_new(places, user, &settings->cache, error) : NULL;
    if (client == NULL || client->folders == NULL)
        return client != NULL;

    for (; *paths != NULL && !options_has(call->options, OPTION_QUIET); paths++) {
        const BoundFolder *folder = folders_find(client->folders, *paths);
        g_autofree char *whose = folder != NULL ? folder_describe(folder) : NULL;
        if (whose != NULL)
            say("%s, in %s.", whose, places->config_file);
        tell_worktrees(client, *paths);
    }
    bool is_sound = client_check_entries(client, settings, error);
    return client_save(client, is_sound ? error : NULL) && is_sound;
}

bool
clients_bind(const Call *call, const char *name, char *const *paths, GError **error)
{
    if (!bind_folders(call->places, name, paths, false, error))
        return false;
    g_autoptr(GError) flaw = NULL;
    if (!note_entries(call, paths, &flaw))
        say("warning: launches are refused until this is mended: %s", flaw->message);
    return true;
}

static bool
ask_nobody(const Places *places, const Project *project, GBytes *text, const char *state,
           GError **error)
{
    return true;
}

/* As an object with "name", which is null for the shared login, and "chosenBy". It also works
 * where there is no project, and prints nothing. The caller owns it. */
static json_t *
find_choice(const Call *call, GError **error)
{
    g_autoptr(Project) project = call_project(call, NULL);
    g_autoptr(Settings) settings =
        settings_load(call->places, project, call->options, &(TrustPrompt){ask_nobody}, error);
    g_autoptr(Client) client =
        settings != NULL ? client_new(call->places, settings->user, &settings->cache, error) : NULL;
    const char *name = NULL;
    if (client == NULL || !client_check_entries(client, settings, error) ||
        !client_choose(client, settings, project, true, error) ||
        !client_ask_broker(call->places, settings, project, &name, error))
        return NULL;
    return json_pack("{ss? so}", "name", name, "chosenBy",
                     name != NULL ? wire_text_new(client_reason(client, settings)) : json_null());
}

int
verb_accounts_which(const Call *call, GError **error)
{
    json_auto_t *choice = find_choice(call, error);
    if (choice == NULL)
        return -1;

    const char *name = wire_text(choice, "name");
    json_auto_t *rows = name != NULL ? json_pack("[O]", choice) : json_array();
    if (options_has(call->options, OPTION_JSON))
        say_json(rows);
    else if (name != NULL)
        say_result("%s", name);
    return 0;
}

void
clients_describe(const Call *call, json_t *accounts)
{
    const Places *places = call->places;
    g_autoptr(Config) user = config_load(places->config_file, CONFIG_OF_USER, places, NULL);
    json_auto_t *choice = find_choice(call, NULL);
    for (size_t i = 0; user != NULL && i < json_array_size(accounts); i++) {
        json_t *account = json_array_get(accounts, i);
        const char *name = wire_text(account, "name");
        const Config *entry = g_hash_table_lookup(user->account_settings, name);
        json_auto_t *folders = json_array();
        for (unsigned j = 0; entry != NULL && j < entry->folders->len; j++)
            json_array_append_new(folders, wire_text_new(entry->folders->pdata[j]));
        if (entry != NULL)
            json_object_set(account, "folders", folders);
        if (g_strcmp0(name, wire_text(choice, "name")) == 0)
            json_object_set(account, "chosenBy", json_object_get(choice, "chosenBy"));
    }
}

void
clients_tell_removal(const Call *call, const char *name)
{
    const Places *places = call->places;
    g_autoptr(Config) user = config_load(places->config_file, CONFIG_OF_USER, places, NULL);
    if (user != NULL && g_hash_table_contains(user->account_settings, name))
        say("So is its entry under accountSettings in %s. Until you remove that, its folders take no other Account.",
            places->config_file);
}
