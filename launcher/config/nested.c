#include "launcher/config/nested.h"

/* The nested column of keys.h. */
typedef struct {
    bool if_trusted, if_untrusted, if_strictest;

    /* Or this, which may take parts out of the value, and says whether the rest applies. */
    bool (*filter)(Config *config, bool is_trusted);
} NestedRule;

static void filter_layer(Config *config, bool is_trusted);

/* Without its command, a variable is copied from the outer Jail. */
static bool
filter_variables(Config *config, bool is_trusted)
{
    for (unsigned i = 0; i < config->variables->len; i++)
        g_clear_pointer(&((VariableEntry *)config->variables->pdata[i])->command, g_free);
    return is_trusted;
}

static bool
filter_profile(Config *config, bool is_trusted)
{
    static const char *const narrow[] = {"minimal", "immutable", NULL};
    const char *name = config->profile.name;
    return is_trusted || (name != NULL && (g_strv_contains(narrow, name) ||
                                           g_hash_table_contains(config->profiles, name)));
}

/* Of an untrusted file's, only the one that it selects is left. */
static bool
filter_profiles(Config *config, bool is_trusted)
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
filter_agents(Config *config, bool is_trusted)
{
    g_autoptr(GList) layers = g_hash_table_get_values(config->agents);
    for (const GList *layer = layers; layer != NULL; layer = layer->next)
        filter_layer(layer->data, is_trusted);
    return is_trusted;
}

#define NESTED_ALWAYS .if_trusted = true, .if_untrusted = true
#define NESTED_NEVER .if_trusted = false
#define NESTED_IF_TRUSTED .if_trusted = true
#define NESTED_IF_STRICTEST .if_trusted = true, .if_strictest = true
#define NESTED_FILTERED(function) .filter = &(function)

static const NestedRule nested_rules[] = {
#define ROW(name, member, type, where, merge, trust, inherit, nested, help) {NESTED_##nested},
#include "launcher/config/keys.h"
};

static void
filter_layer(Config *config, bool is_trusted)
{
    for (size_t i = 0; i < G_N_ELEMENTS(nested_rules); i++) {
        const NestedRule *rule = &nested_rules[i];
        const ConfigKey *key = &config_keys[i];
        bool is_strictest = rule->if_strictest && key->type->kind == VALUE_WORD &&
                            *(const unsigned *)CONFIG_VALUE(config, key) == 1;
        bool applies = rule->filter != NULL ? rule->filter(config, is_trusted)
                       : is_trusted         ? rule->if_trusted
                                            : rule->if_untrusted || is_strictest;
        if (!applies)
            config_unset(config, key);
    }
}

Config *
nested_file_parse(const Places *places, const char *path, GBytes *text, const TrustPrompt *prompt,
                  GError **error)
{
    Trust trust = trust_check_listed(json_object_get(places->outer, "trusted"), path, text);
    if (trust == TRUST_CHANGED)
        return fail_null(
            error,
            "%s is not as it was trusted when the outer Jail started. Restore it, trust it outside and start again, or ignore it with --no-project-config.",
            path);

    Config *config = config_parse(path, CONFIG_OF_PROJECT, text, places, error);
    if (config == NULL || text == NULL)
        return config;
    if (trust == TRUST_NONE)
        prompt->warn(path);
    filter_layer(config, trust == TRUST_GIVEN);
    return config;
}
