#include "launcher/config/nested.h"

#include "launcher/config/trust.h"
#include "launcher/host/error.h"
#include "launcher/host/say.h"

static void
swap_lists(GPtrArray **one, GPtrArray **other)
{
    GPtrArray *kept = *one;
    *one = *other;
    *other = kept;
}

/* Moves them into a new Config. An inner launch can only be refused for its choice of Account. */
static Config *
take_restrictions(Config *whole)
{
    static const char *const narrow[] = {"minimal", "immutable", NULL};
    Config *kept = config_new(whole->origin);
    swap_lists(&kept->filesystem.read_only, &whole->filesystem.read_only);
    swap_lists(&kept->filesystem.denied, &whole->filesystem.denied);
    swap_lists(&kept->filesystem.name_rules, &whole->filesystem.name_rules);
    swap_lists(&kept->tools.only, &whole->tools.only);
    swap_lists(&kept->tools.blocked, &whole->tools.blocked);
    swap_lists(&kept->accounts, &whole->accounts);
    kept->default_account = g_steal_pointer(&whole->default_account);
    kept->filesystem.mode = whole->filesystem.mode == FILES_STRICT ? FILES_STRICT : FILES_UNSET;
    kept->network.mode = whole->network.mode == NETWORK_BLOCKED ? NETWORK_BLOCKED : NETWORK_UNSET;

    const char *name = whole->profile.name;
    Config *own = name != NULL ? g_hash_table_lookup(whole->profiles, name) : NULL;
    if (own != NULL)
        g_hash_table_insert(kept->profiles, g_strdup(name), take_restrictions(own));
    if (own != NULL || (name != NULL && g_strv_contains(narrow, name)))
        kept->profile.name = g_strdup(name);
    return kept;
}

Config *
nested_file_parse(const Places *places, const char *path, GBytes *text, GError **error)
{
    Trust trust = trust_check_listed(json_object_get(places->outer, "trusted"), path, text);
    if (trust == TRUST_CHANGED) {
        g_set_error(
            error, LAUNCHER_ERROR, ERROR_FAILED,
            "%s is not as it was trusted when the outer Jail started. Restore it, trust it outside and start again, or ignore it with --no-project-config.",
            path);
        return NULL;
    }

    g_autoptr(Config) config = config_parse(path, CONFIG_OF_PROJECT, text, places, error);
    if (config == NULL || text == NULL)
        return g_steal_pointer(&config);
    if (trust == TRUST_NONE) {
        say("warning: %s was not trusted when the outer Jail started, so only its restrictions apply.",
            path);
        return take_restrictions(config);
    }

    for (unsigned i = 0; i < config->variables->len; i++)
        g_clear_pointer(&((VariableEntry *)config->variables->pdata[i])->command, g_free);
    local_ai_clear(&config->local_ai);
    config->local_ai = (LocalAiBlock){0};
    return g_steal_pointer(&config);
}
