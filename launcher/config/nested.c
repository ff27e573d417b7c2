#include "launcher/config/nested.h"

#include "launcher/host/error.h"

/* The nested column of keys.h: whether @key applies. It may take parts out of its value first. */
typedef bool NestedRule(Config *config, const ConfigKey *key, bool is_trusted);

static void filter_layer(Config *config, bool is_trusted);

static bool
always(Config *config, const ConfigKey *key, bool is_trusted)
{
    return true;
}

static bool
never(Config *config, const ConfigKey *key, bool is_trusted)
{
    return false;
}

static bool
if_trusted(Config *config, const ConfigKey *key, bool is_trusted)
{
    return is_trusted;
}

static bool
if_strictest(Config *config, const ConfigKey *key, bool is_trusted)
{
    g_assert(key->type->kind == VALUE_WORD);
    return is_trusted || *(const unsigned *)CONFIG_VALUE(config, key) == 1;
}

/* Without its command, a variable is copied from the outer Jail. */
static bool
filter_variables(Config *config, const ConfigKey *key, bool is_trusted)
{
    for (unsigned i = 0; i < config->variables->len; i++)
        g_clear_pointer(&((VariableEntry *)config->variables->pdata[i])->command, g_free);
    return is_trusted;
}

static bool
filter_profile(Config *config, const ConfigKey *key, bool is_trusted)
{
    static const char *const narrow[] = {"minimal", "immutable", NULL};
    const char *name = config->profile.name;
    return is_trusted || (name != NULL && (g_strv_contains(narrow, name) ||
                                           g_hash_table_contains(config->profiles, name)));
}

/* Of an untrusted file's, only the one that it selects is left. */
static bool
filter_profiles(Config *config, const ConfigKey *key, bool is_trusted)
{
    GHashTableIter iter;
    void *name, *layer;
    for (g_hash_table_iter_init(&iter, config->profiles);
         g_hash_table_iter_next(&iter, &name, &layer);) {
        if (is_trusted || g_strcmp0(name, config->profile.name) == 0)
            filter_layer(layer, is_trusted);
        else
            g_hash_table_iter_remove(&iter);
    }
    return true;
}

static bool
filter_agents(Config *config, const ConfigKey *key, bool is_trusted)
{
    g_autoptr(GList) layers = g_hash_table_get_values(config->agents);
    for (const GList *layer = layers; layer != NULL; layer = layer->next)
        filter_layer(layer->data, is_trusted);
    return is_trusted;
}

#define NESTED_ALWAYS always
#define NESTED_NEVER never
#define NESTED_IF_TRUSTED if_trusted
#define NESTED_IF_STRICTEST if_strictest
#define NESTED_FILTERED(function) function

static NestedRule *const nested_rules[] = {
#define ROW(name, member, type, where, merge, trust, inherit, nested, help) NESTED_##nested,
#include "launcher/config/keys.h"
};

static void
filter_layer(Config *config, bool is_trusted)
{
    for (size_t i = 0; i < G_N_ELEMENTS(nested_rules); i++)
        if (!nested_rules[i](config, &config_keys[i], is_trusted))
            config_unset(config, &config_keys[i]);
}

Config *
nested_file_parse(const Places *places, const char *path, GBytes *text, const TrustPrompt *prompt,
                  GError **error)
{
    Trust trust = trust_check_listed(json_object_get(places->outer, "trusted"), path, text);
    if (trust == TRUST_CHANGED) {
        g_set_error(
            error, LAUNCHER_ERROR, ERROR_FAILED,
            "%s is not as it was trusted when the outer Jail started. Restore it, trust it outside and start again, or ignore it with --no-project-config.",
            path);
        return NULL;
    }

    Config *config = config_parse(path, CONFIG_OF_PROJECT, text, places, error);
    if (config == NULL || text == NULL)
        return config;
    if (trust == TRUST_NONE)
        prompt->warn(path);
    filter_layer(config, trust == TRUST_GIVEN);
    return config;
}
