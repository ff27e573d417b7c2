#include "launcher/config/settings.h"

#include <unistd.h>

#include "launcher/config/review.h"
#include "launcher/config/trust.h"
#include "launcher/error.h"
#include "launcher/say.h"

#define ACCOUNT_VARIABLE "NIX_SLOP_DEV_ACCOUNT"

/* A Jail can delete the file, or make a checkout in a subfolder, and so have the next launch fall
 * back to the user's default Account. A branch without the file, or a submodule, looks the same. */
static bool
accept_absence(const Places *places, const char *path, bool may_ask, GError **error)
{
    Trust trust = trust_check(places, path, NULL);
    g_autofree char *root = g_path_get_dirname(path);
    g_autofree char *outer = trust == TRUST_NONE ? trust_find_enclosing(places, root) : NULL;
    if (trust != TRUST_CHANGED && outer == NULL)
        return true;

    say("warning: %s was trusted %s, so its choice of Accounts does not apply. If that is right, "
        "run: slop trust",
        outer != NULL ? outer : path,
        outer != NULL ? "but this folder is a checkout of its own" : "and is gone");
    if (!may_ask || !say_can_ask())
        return true;
    if (say_confirm("Go on without it?"))
        return trust_give(places, path, NULL, error);
    g_set_error(error, LAUNCHER_ERROR, ERROR_FAILED, "nothing was launched.");
    return false;
}

static bool
require_trust(const Places *places, const char *path, GBytes *text, bool may_ask, GError **error)
{
    if (text == NULL)
        return accept_absence(places, path, may_ask, error);
    Trust trust = trust_check(places, path, text);
    if (trust == TRUST_GIVEN)
        return true;

    if (!review_show(places, path, text, error))
        return false;
    const char *state =
        trust == TRUST_CHANGED ? "has changed since you trusted it" : "is not trusted";
    g_autofree char *question = g_strdup_printf("This file %s. Trust it?", state);
    if (may_ask && say_can_ask() && say_confirm(question))
        return trust_give(places, path, text, error);

    g_set_error(error, LAUNCHER_ERROR, ERROR_FAILED,
                "%s %s. Accept it with `slop trust`, or ignore it with --no-project-config.", path,
                state);
    return false;
}

static Config *
load_project_file(const Places *places, const Project *project, const Options *options,
                  bool may_ask, GError **error)
{
    if (options_has(options, OPTION_CONFIG))
        return config_load(options_get(options, OPTION_CONFIG), CONFIG_NAMED, places, error);

    g_autofree char *path =
        project != NULL ? g_build_filename(project->root, CONFIG_PROJECT_FILE, NULL) : NULL;
    g_autoptr(GBytes) text = NULL;
    if (project != NULL && !options_has(options, OPTION_NO_PROJECT_CONFIG) &&
        (!config_read(path, CONFIG_OF_PROJECT, &text, error) ||
         !require_trust(places, path, text, may_ask, error)))
        return NULL;
    return config_parse(path, CONFIG_OF_PROJECT, text, places, error);
}

static const char *
first_set(const char *first, const char *second)
{
    return first != NULL ? first : second;
}

Settings *
settings_load(const Places *places, const Project *project, const Options *options, bool may_ask,
              GError **error)
{
    g_autoptr(Settings) settings = g_new0(Settings, 1);
    settings->user = config_load(places->config_file, CONFIG_OF_USER, places, error);
    if (settings->user != NULL)
        settings->project = load_project_file(places, project, options, may_ask, error);
    if (settings->project == NULL)
        return NULL;
    if (options_has(options, OPTION_CONFIG))
        settings->named_file = g_canonicalize_filename(options_get(options, OPTION_CONFIG), NULL);

    const Config *user = settings->user;
    const Config *own = settings->project;
    const char *variable = g_getenv(ACCOUNT_VARIABLE);
    settings->project_name = first_set(
        own->project_name, first_set(user->project_name, project != NULL ? project->name : NULL));
    settings->agent = own->agent != NULL ? own->agent : user->agent;
    settings->account =
        first_set(first_set(options_get(options, OPTION_ACCOUNT),
                            variable != NULL && *variable != '\0' ? variable : NULL),
                  first_set(own->default_account, user->default_account));
    return g_steal_pointer(&settings);
}

Settings *
settings_load_here(const Places *places, const Options *options, GError **error)
{
    g_autofree char *cwd = getcwd(NULL, 0);
    g_autoptr(Project) project = cwd != NULL ? project_find(cwd, places->real_home, NULL) : NULL;
    Settings *settings = settings_load(places, project, options, false, error);
    if (settings != NULL)
        settings->project_name = NULL; /* it may have been the project's own */
    return settings;
}

Settings *
settings_for_login(const Places *places, const char *account, const char *project_name,
                   GError **error)
{
    g_autoptr(Settings) settings = g_new(Settings, 1);
    *settings = (Settings){
        .user = config_load(places->config_file, CONFIG_OF_USER, places, error),
        .project = config_parse(NULL, CONFIG_OF_PROJECT, NULL, places, NULL),
        .project_name = project_name,
        .account = account,
    };
    return settings->user != NULL ? g_steal_pointer(&settings) : NULL;
}

void
settings_free(Settings *settings)
{
    g_clear_pointer(&settings->user, config_free);
    g_clear_pointer(&settings->project, config_free);
    g_free(settings->named_file);
    g_free(settings);
}

void
settings_tell_accounts(const Settings *settings, json_t *request)
{
    const Config *const files[] = {settings->user, settings->project};
    json_t *declared = json_array();
    g_autoptr(GHashTable) earlier = NULL;

    for (size_t file = 0; file < G_N_ELEMENTS(files); file++) {
        const GPtrArray *accounts = files[file]->accounts;
        if (accounts == NULL)
            continue;
        config_list_accounts(files[file], declared);

        json_t *permitted = json_array();
        GHashTable *names = g_hash_table_new(g_str_hash, g_str_equal);
        for (unsigned i = 0; i < accounts->len; i++) {
            const Account *account = accounts->pdata[i];
            if (earlier != NULL && !g_hash_table_contains(earlier, account->name))
                continue;
            g_hash_table_add(names, account->name);
            json_array_append_new(permitted, json_string(account->name));
        }
        json_object_set_new(request, "permitted", permitted);
        g_clear_pointer(&earlier, g_hash_table_unref);
        earlier = names;
    }
    json_object_set_new(request, "declared", declared);
}

bool
settings_get_endpoints(const Settings *settings, bool unless_off, GPtrArray **list, GError **error)
{
    const LocalAiBlock *users = &settings->user->local_ai;
    const LocalAiBlock *own = &settings->project->local_ai;
    Switch enable = settings_switch(users->enable, own->enable);
    const LocalAiBlock *block = own->endpoints != NULL ? own : users;

    *list = NULL;
    if (enable == SWITCH_OFF || (enable == SWITCH_UNSET && !unless_off))
        return true;
    if (block->conflict != NULL) {
        g_propagate_error(error, g_error_copy(block->conflict));
        return false;
    }
    *list =
        block->endpoints != NULL ? g_ptr_array_ref(block->endpoints) : endpoint_list_new_usual();
    return true;
}

Switch
settings_switch(Switch users, Switch projects)
{
    return projects != SWITCH_UNSET ? projects : users;
}
