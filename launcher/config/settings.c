#include "launcher/config/settings.h"

#include <string.h>
#include <unistd.h>

#include "broker/wire.h"

#define ACCOUNT_VARIABLE "NIX_SLOP_DEV_ACCOUNT"

static Config *
load_project_file(const Places *places, const Project *project, const Options *options,
                  const TrustPrompt *prompt, GError **error)
{
    if (options_has(options, OPTION_CONFIG))
        return config_load(options_get(options, OPTION_CONFIG), CONFIG_NAMED, places, error);

    g_autofree char *path = project != NULL ? trust_file_in(project->root) : NULL;
    g_autoptr(GBytes) text = NULL;
    bool is_wanted = project != NULL && !options_has(options, OPTION_NO_PROJECT_CONFIG);
    if (is_wanted && !config_read(path, CONFIG_OF_PROJECT, &text, error))
        return NULL;
    if (places->outer != NULL)
        return is_wanted ? trust_parse_nested(places, path, text, prompt, error) : config_new(path);
    if (is_wanted && !trust_require(places, project, text, prompt, error))
        return NULL;
    return config_parse(path, CONFIG_OF_PROJECT, text, places, error);
}

static const char *
first_set(const char *first, const char *second)
{
    return first != NULL ? first : second;
}

static const char *
variable(const char *name)
{
    const char *value = g_getenv(name);
    return value != NULL && *value != '\0' ? value : NULL;
}

/* @layer may be NULL. */
static void
insert_before(Settings *settings, const Config *next, const Config *layer)
{
    if (layer == NULL)
        return;
    size_t at = 0;
    while (settings->layers[at] != next)
        at++;
    memmove(&settings->layers[at + 1], &settings->layers[at],
            (G_N_ELEMENTS(settings->layers) - at - 1) * sizeof(const Config *));
    settings->layers[at] = layer;
}

static void
insert_layer(Settings *settings, const Config *layer)
{
    insert_before(settings, settings->user, layer);
}

/* Takes @names, the built-in ones. */
static bool
refuse_name(const char *kind, const char *name, GList *names, GHashTable *users,
            GHashTable *projects, GError **error)
{
    GList *defined = g_list_concat(g_hash_table_get_keys(users), g_hash_table_get_keys(projects));
    g_autoptr(GList) known = g_list_sort(g_list_concat(names, defined), (GCompareFunc)strcmp);
    g_autoptr(GString) list = g_string_new(known->data);
    for (const GList *next = known->next; next != NULL; next = next->next)
        if (!g_str_equal(next->data, next->prev->data))
            g_string_append_printf(list, ", %s", (const char *)next->data);
    return fail_as(ERROR_MISUSE, error, "unknown %s \"%.100s\" (known %ss: %s).", kind, name, kind,
                   list->str);
}

/* Where a file made the choice, that is its mistake and no misuse. */
static bool
blame(const char *place, GError **error)
{
    if (place != NULL && error != NULL) {
        g_prefix_error(error, "%s", place);
        (*error)->code = ERROR_FAILED;
    }
    return false;
}

static bool
use_profile(Settings *settings, const char *flag, GError **error)
{
    const Config *chooser = SETTING_LAYER(settings, profile.name);
    const char *named = first_set(flag, variable(PROFILE_VARIABLE));
    settings->is_profile_named = named != NULL;
    settings->profile = first_set(named, first_set(chooser->profile.name, PROFILE_DEFAULT));
    settings->profile_origin = flag != NULL                    ? "--profile"
                               : named != NULL                 ? PROFILE_VARIABLE
                               : chooser->profile.name != NULL ? chooser->origin
                                                               : ORIGIN_BUILT_IN;

    settings->built_in = config_new_for_profile(settings->profile);
    insert_layer(settings, settings->built_in);
    insert_layer(settings, g_hash_table_lookup(settings->user->profiles, settings->profile));
    insert_layer(settings, g_hash_table_lookup(settings->project->profiles, settings->profile));
    if (settings->layers[0] != settings->user)
        return true;

    GList *names = NULL;
    for (const Profile *profile = profiles; profile->name != NULL; profile++)
        names = g_list_prepend(names, (void *)profile->name);
    refuse_name("profile", settings->profile, names, settings->user->profiles,
                settings->project->profiles, error);
    return blame(named == NULL ? chooser->profile.place : NULL, error);
}

/* What a folder says comes before the last two; see client.h. */
static void
name_account(Settings *settings, const char *flag)
{
    const char *const choices[][2] = {
        {flag, "--account"},
        {variable(ACCOUNT_VARIABLE), ACCOUNT_VARIABLE},
        {settings->project->default_account, "defaultAccount in the project's file"},
        {settings->user->default_account, "defaultAccount in the user's file"},
        {NULL, "slop accounts default"},
    };
    size_t i = 0;
    while (choices[i][0] == NULL && i + 1 < G_N_ELEMENTS(choices))
        i++;
    settings->account = choices[i][0];
    settings->account_origin = choices[i][1];
    settings->outranks_folders = i + 2 < G_N_ELEMENTS(choices);
}

Settings *
settings_new(Config *user, Config *own, const Project *project, const Options *options,
             GError **error)
{
    static const Options none;
    options = options != NULL ? options : &none;

    g_autoptr(Settings) settings = g_new(Settings, 1);
    *settings = (Settings){.user = user, .project = own, .layers = {user, own}};
    if (options_has(options, OPTION_CONFIG))
        settings->named_file = g_canonicalize_filename(options_get(options, OPTION_CONFIG), NULL);
    settings->project_name =
        first_set(SETTING(settings, project_name), project != NULL ? project->name : NULL);
    name_account(settings, options_get(options, OPTION_ACCOUNT));

    const Choice *agent = &SETTING_LAYER(settings, agent.name)->agent;
    if (agent->name != NULL && settings_find_agent(settings, agent->name, error) == NULL) {
        blame(agent->place, error);
        return NULL;
    }
    return use_profile(settings, options_get(options, OPTION_PROFILE), error)
               ? g_steal_pointer(&settings)
               : NULL;
}

Settings *
settings_load(const Places *places, const Project *project, const Options *options,
              const TrustPrompt *prompt, GError **error)
{
    g_auto(FolderCache) cache = {0};
    g_autoptr(Config) user = cache_load(&cache, places, error);
    Config *own = user != NULL ? load_project_file(places, project, options, prompt, error) : NULL;
    Settings *settings =
        own != NULL ? settings_new(g_steal_pointer(&user), own, project, options, error) : NULL;
    if (settings == NULL)
        return NULL;
    settings->is_inner = places->outer != NULL;
    settings->cache = cache;
    cache = (FolderCache){0};
    return settings;
}

Settings *
settings_load_here(const Places *places, const Options *options, const TrustPrompt *prompt,
                   GError **error)
{
    g_autofree char *cwd = getcwd(NULL, 0);
    g_autoptr(Project) project = cwd != NULL ? project_find(cwd, places->real_home, NULL) : NULL;
    Settings *settings = settings_load(places, project, options, prompt, error);
    if (settings != NULL)
        settings->project_name = NULL; /* it may have been the project's own */
    return settings;
}

void
settings_free(Settings *settings)
{
    g_clear_pointer(&settings->user, config_free);
    g_clear_pointer(&settings->project, config_free);
    g_clear_pointer(&settings->built_in, config_free);
    cache_clear(&settings->cache);
    g_free(settings->named_file);
    g_free(settings);
}

static bool
file_mentions(const char *path, ConfigKind kind, const char *name)
{
    g_autoptr(GBytes) text = NULL;
    if (!config_read(path, kind, &text, NULL) || text == NULL || g_bytes_get_size(text) == 0)
        return false;
    g_autofree char *copy = g_strndup(g_bytes_get_data(text, NULL), g_bytes_get_size(text));
    g_auto(GStrv) words = g_strsplit_set(copy, " \t\r\n{,:'\"", -1);
    return g_strv_contains((const char *const *)words, name) && *name != '\0';
}

bool
settings_mention(const Places *places, const Options *options, const char *name)
{
    g_autofree char *cwd = getcwd(NULL, 0);
    g_autoptr(Project) project = cwd != NULL ? project_find(cwd, places->real_home, NULL) : NULL;
    g_autofree char *path = project != NULL ? trust_file_in(project->root) : NULL;
    return options_has(options, OPTION_CONFIG) || /* it may be a pipe, which is read only once */
           file_mentions(places->config_file, CONFIG_OF_USER, name) ||
           (path != NULL && file_mentions(path, CONFIG_OF_PROJECT, name));
}

/* The row whose member is at @offset. */
static const ConfigKey *
find_key(size_t offset)
{
    const ConfigKey *key = config_keys;
    while (key->name != NULL && (key->offset != offset || key->merge == MERGE_NO_MEMBER))
        key++;
    g_assert(key->name != NULL);
    return key;
}

const Config *
settings_find_layer(const Settings *settings, size_t offset, bool for_value)
{
    static const Config unset;
    const ConfigKey *key = find_key(offset);
    if (for_value && key->merge != MERGE_LAST_WINS)
        g_error("the last layer does not decide %s; see its merge rule", key->name);

    const Config *found = settings->layers[0];
    for (const Config *const *layer = settings->layers; *layer != NULL; layer++)
        if (memcmp(CONFIG_VALUE(*layer, key), &unset, key->size) != 0)
            found = *layer;
    return found;
}

bool
settings_next_item(const Settings *settings, size_t offset, SettingItem *item)
{
    if (item->layer == NULL && find_key(offset)->merge != MERGE_ADDS_UP)
        g_error("%s does not add up; see its merge rule", find_key(offset)->name);

    while ((item->layer = settings->layers[item->layer_index]) != NULL) {
        const GPtrArray *list = G_STRUCT_MEMBER(GPtrArray *, item->layer, offset);
        if (list != NULL && item->next < list->len) {
            item->value = list->pdata[item->next++];
            return true;
        }
        item->layer_index++;
        item->next = 0;
    }
    return false;
}

const Agent *
settings_find_agent(const Settings *settings, const char *name, GError **error)
{
    const Agent *agent = agent_find(name);
    bool has_entry = g_hash_table_contains(settings->user->agents, name) ||
                     g_hash_table_contains(settings->project->agents, name);
    if (has_entry && (agent == NULL || agent->yields_to_entry))
        return agent_define(name);
    if (agent != NULL)
        return agent;

    GList *names = NULL;
    for (size_t i = 0; agents[i] != NULL; i++) {
        names = g_list_prepend(names, (void *)agents[i]->name);
        if (agents[i]->offline_verb != NULL)
            names = g_list_prepend(names, (void *)agents[i]->offline_verb);
    }
    refuse_name("agent", name, names, settings->user->agents, settings->project->agents, error);
    return NULL;
}

void
settings_use_agent(Settings *settings, const Agent *agent)
{
    insert_layer(settings, g_hash_table_lookup(settings->user->agents, agent->name));
    insert_layer(settings, g_hash_table_lookup(settings->project->agents, agent->name));
}

void
settings_use_account(Settings *settings, const char *name)
{
    settings->client = name;
    insert_before(settings, settings->project,
                  g_hash_table_lookup(settings->user->account_settings, name));
}

/* Applies MERGE_CAPPED to the mode at @offset. Modes run from the strictest up, and 0 is none. Both
 * files may define the profile. The second definition can lower its cap, and not raise it. */
static unsigned
choose_mode(const Settings *settings, size_t offset, unsigned usual, const char **origin)
{
    g_assert(find_key(offset)->merge == MERGE_CAPPED);
    const Config *capper = settings->layers[0];
    unsigned cap = usual;
    for (const Config *const *layer = settings->layers; *layer != settings->user; layer++) {
        unsigned mode = G_STRUCT_MEMBER(unsigned, *layer, offset);
        if (mode != 0 && (mode < cap || layer == settings->layers)) {
            capper = *layer;
            cap = mode;
        }
    }

    const Config *last = settings_find_layer(settings, offset, false);
    unsigned set = G_STRUCT_MEMBER(unsigned, last, offset);
    unsigned mode = set != 0 ? set : usual;
    bool is_capped = settings->is_profile_named && mode > cap;
    if (origin != NULL)
        *origin = is_capped ? capper->origin : set != 0 ? last->origin : ORIGIN_BUILT_IN;
    return is_capped ? cap : mode;
}

FilesMode
settings_files_mode(const Settings *settings, const char **origin)
{
    FilesMode mode =
        choose_mode(settings, offsetof(Config, filesystem.mode), FILES_WORKSPACE, origin);
    if (!settings->is_inner || mode <= FILES_WORKSPACE)
        return mode;
    if (origin != NULL)
        *origin = "the outer Jail";
    return FILES_WORKSPACE;
}

NetworkMode
settings_network_mode(const Settings *settings, const char **origin)
{
    return choose_mode(settings, offsetof(Config, network.mode), NETWORK_WHITELIST, origin);
}

void
settings_tell_accounts(const Settings *settings, json_t *request)
{
    if (settings->account != NULL)
        json_object_set_new(request, "named", wire_text_new(settings->account));
    json_t *declared = json_array();
    config_list_accounts(settings->user, declared);
    config_list_accounts(settings->project, declared);
    json_object_set_new(request, "declared", declared);

    const GPtrArray *users = settings->user->accounts;
    const GPtrArray *last = SETTING_LAYER(settings, accounts)->accounts;
    g_autoptr(GHashTable) names = g_hash_table_new(g_str_hash, g_str_equal);
    for (unsigned i = 0; users != NULL && i < users->len; i++)
        g_hash_table_add(names, ((Account *)users->pdata[i])->name);
    json_t *permitted = last != NULL ? json_array() : NULL;
    for (unsigned i = 0; last != NULL && i < last->len; i++)
        if (users == NULL || g_hash_table_contains(names, ((Account *)last->pdata[i])->name))
            json_array_append_new(permitted, json_string(((Account *)last->pdata[i])->name));
    json_object_update_new(request, json_pack("{so*}", "permitted", permitted));
}

bool
settings_get_endpoints(const Settings *settings, bool unless_off, GPtrArray **list, GError **error)
{
    Switch enable = SETTING(settings, local_ai.enable);
    const EndpointsSetting *endpoints = &SETTING(settings, local_ai.endpoints);

    *list = NULL;
    if (enable == SWITCH_OFF || (enable == SWITCH_UNSET && !unless_off))
        return true;
    if (endpoints->conflict != NULL) {
        g_propagate_error(error, g_error_copy(endpoints->conflict));
        return false;
    }
    *list = endpoints->list != NULL ? g_ptr_array_ref(endpoints->list) : endpoint_list_new_usual();
    return true;
}
