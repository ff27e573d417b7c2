#include "launcher/config/layers.h"

#include <string.h>

#include "launcher/config/profiles.h"
#include "launcher/host/error.h"

#define LAYERS_MAX 200 /* of each kind, in one file */
#define LAYER_NAME_MAX 64

static bool
refuse(Node node, const char *why, GError **error)
{
    g_set_error(error, LAUNCHER_ERROR, ERROR_FAILED, "%.100s %s.", node.key, why);
    return node_blame(node, error);
}

/* An agent's name is also a verb, and a folder beside slop's own. */
static bool
check_name(const char *name, GError **error)
{
    if (g_ascii_isalnum(*name) && strlen(name) <= LAYER_NAME_MAX &&
        name[strspn(name, G_CSET_A_2_Z G_CSET_a_2_z G_CSET_DIGITS "._-")] == '\0' &&
        !g_str_equal(name, "slop") && !g_str_has_prefix(name, "slop-"))
        return true;

    g_set_error(
        error, LAUNCHER_ERROR, ERROR_FAILED,
        "\"%.100s\" cannot be a name. Use up to %d letters, digits, \".\", \"_\" and \"-\", and not slop's own.",
        name, LAYER_NAME_MAX);
    return false;
}

bool
layer_read_network(Node node, void *config, GError **error)
{
    return network_block_read(node, &((Config *)config)->network, error);
}

bool
layer_read_filesystem(Node node, void *config, GError **error)
{
    return filesystem_block_read(node, &((Config *)config)->filesystem, error);
}

bool
layer_read_tools(Node node, void *config, GError **error)
{
    return tools_block_read(node, &((Config *)config)->tools, error);
}

bool
layer_read_project_env(Node node, void *config, GError **error)
{
    return variables_read_set(node, ((Config *)config)->variables, error);
}

bool
layer_read_pass_env(Node node, void *config, GError **error)
{
    return variables_read_passed(node, ((Config *)config)->variables, error);
}

bool
layer_read_nesting(Node node, void *config, GError **error)
{
    return node_read_switch(node, &((Config *)config)->nesting, error);
}

bool
layer_read_supply_chain(Node node, void *config, GError **error)
{
    return node_read_switch(node, &((Config *)config)->supply_chain, error);
}

static const Field profile_fields[] = {
    {"filesystem", layer_read_filesystem},
    {"network", layer_read_network},
    {"tools", layer_read_tools},
    {"projectEnv", layer_read_project_env},
    {"passEnv", layer_read_pass_env},
    {"nesting", layer_read_nesting},
    {"supplyChain", layer_read_supply_chain},
    {0},
};

Config *
layers_built_in_profile(const char *name)
{
    const Profile *profile = profile_find(name);
    if (profile == NULL)
        return NULL;

    g_autofree char *origin = g_strconcat("profile ", name, NULL);
    Config *config = config_new(origin);
    if (profile->text != NULL) {
        g_autoptr(GBytes) text = g_bytes_new_static(profile->text, strlen(profile->text));
        g_autoptr(Document) document = document_parse(origin, text, NULL);
        if (document == NULL ||
            !node_read_fields(document_root(document), profile_fields, config, NULL))
            g_error("the built-in %s is malformed", origin);
    }
    return config;
}

/* A new entry of @table, for the key of @node; or NULL. */
static Config *
add_layer(Node node, const Config *file, GHashTable *table, const char *kind, GError **error)
{
    if (g_hash_table_size(table) == LAYERS_MAX) {
        refuse(node, "is one too many: the limit is " G_STRINGIFY(LAYERS_MAX), error);
        return NULL;
    }
    if (!check_name(node.key, error)) {
        node_blame(node, error);
        return NULL;
    }

    g_autofree char *origin = g_strdup_printf("%s %s in %s", kind, node.key, file->origin);
    Config *layer = config_new(origin);
    g_hash_table_insert(table, g_strdup(node.key), layer);
    return layer;
}

static bool
read_one_profile(Node node, void *target, GError **error)
{
    const Config *file = target;
    if (profile_find(node.key) != NULL)
        return refuse(node, "is a built-in profile. Give yours another name", error);
    Config *layer = add_layer(node, file, file->profiles, "profile", error);
    return layer != NULL && node_read_fields(node, profile_fields, layer, error);
}

bool
layers_read_profiles(Node node, void *target, GError **error)
{
    return node_read_entries(node, read_one_profile, target, error);
}

static bool
read_binary(Node node, void *config, GError **error)
{
    return filesystem_read_path(node, &((Config *)config)->as_agent.binary, error);
}

static bool
read_directory(Node node, void *config, GError **error)
{
    return filesystem_read_path(node, &((Config *)config)->as_agent.directory, error);
}

/* A link is put there, which must not land among the user's files. */
static bool
read_credential_file(Node node, void *config, GError **error)
{
    char **path = &((Config *)config)->as_agent.credential_file;
    if (!filesystem_read_path(node, path, error))
        return false;
    bool is_placed = g_str_has_prefix(*path, "~/") || g_str_has_prefix(*path, "{home}/") ||
                     g_str_has_prefix(*path, "{state}/");
    return (is_placed && strstr(*path, "/..") == NULL && !g_str_has_suffix(*path, "/")) ||
           refuse(node, "must name a file below ~/ or {state}/", error);
}

static bool
read_hosts(Node node, void *config, GError **error)
{
    return node_read_items(node, network_read_host, ((Config *)config)->network.hosts, error);
}

static bool
read_mounts(Node node, void *config, GError **error)
{
    return filesystem_read_mounts(node, &((Config *)config)->filesystem, error);
}

static bool
read_word(Node node, void *words, GError **error)
{
    const char *text = node_text(node, error);
    if (text != NULL)
        g_ptr_array_add(words, g_strdup(text));
    return text != NULL;
}

static bool
read_lightweight(Node node, void *config, GError **error)
{
    GPtrArray **words = &((Config *)config)->as_agent.lightweight;
    *words = g_ptr_array_new_with_free_func(g_free);
    return node_read_items(node, read_word, *words, error);
}

static bool
read_one_agent(Node node, void *target, GError **error)
{
    static const Field fields[] = {
        {"binary", read_binary},
        {"workingDirectory", read_directory},
        {"mounts", read_mounts},
        {"env", layer_read_project_env},
        {"allow", read_hosts},
        {"credentialFile", read_credential_file},
        {"lightweightArgs", read_lightweight},
        {0},
    };

    const Config *file = target;
    const Agent *built_in = agent_find(node.key);
    if (built_in != NULL && built_in->is_offline)
        return refuse(node, "shares the settings of the agent that it is named after. Amend that",
                      error);
    Config *layer = add_layer(node, file, file->agents, "agent", error);
    if (layer == NULL)
        return false;
    layer->is_agents = true;
    return node_read_fields(node, fields, layer, error);
}

bool
layers_read_agents(Node node, void *target, GError **error)
{
    return node_read_entries(node, read_one_agent, target, error);
}

/* The other file may be the one that defines it, so it is looked up later. */
static bool
read_choice(Node node, Choice *choice, GError **error)
{
    g_autoptr(GError) place = g_error_new_literal(LAUNCHER_ERROR, ERROR_FAILED, "");
    node_blame(node, &place);
    choice->place = g_strdup(place->message);
    return node_read_name(node, check_name, &choice->name, error);
}

bool
layers_read_profile(Node node, void *config, GError **error)
{
    return read_choice(node, &((Config *)config)->profile, error);
}

bool
layers_read_agent(Node node, void *config, GError **error)
{
    return read_choice(node, &((Config *)config)->agent, error);
}
