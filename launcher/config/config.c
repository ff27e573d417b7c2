#include "launcher/config/config.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <string.h>
#include <unistd.h>

#define PIPE_MILLISECONDS 60000 /* for --config <(nix eval …) */
#define LAYERS_MAX 200          /* profiles in one file, and agents */
#define LAYER_NAME_MAX 64

/* The last four are for Scratch and the Exchange. */
#define READING_TOOLS                                                                              \
    "bash, sh, env, cat, ls, head, tail, wc, sort, uniq, cut, tr, grep, rg, sed, find, diff, "     \
    "stat, file, echo, printf, pwd, test, true, false, basename, dirname, realpath, sleep, "       \
    "mkdir, touch, cp, rm"

#define WORKING_TOOLS                                                                              \
    "mv, ln, rmdir, chmod, tee, mktemp, awk, xargs, cmp, comm, paste, od, patch, tar, gzip, "      \
    "base64, sha256sum, readlink, date, id, uname, which, seq, timeout, less, python, python3, jq, git"

// clang-format off
const Profile profiles[] = {
    {PROFILE_DEFAULT},
    {"full",
     "filesystem: {mode: permissive}\n"
     "network: {mode: unrestricted}\n"
     "supplyChain: false\n"},
    {"immutable",
     "filesystem: {mode: workspace, readOnly: [.git, slop.yaml]}\n"
     "network: {mode: blocked}\n"
     "tools: {explainWrites: true, only: [" READING_TOOLS ", " WORKING_TOOLS "]}\n"},
    {"minimal",
     "filesystem: {mode: strict}\n"
     "network: {mode: blocked}\n"
     "tools: {explainWrites: true, only: [" READING_TOOLS "]}\n"},
    {0},
};
// clang-format on

static const Profile *
profile_find(const char *name)
{
    for (const Profile *profile = profiles; profile->name != NULL; profile++)
        if (g_str_equal(profile->name, name))
            return profile;
    return NULL;
}

/* The row for the key of @node, of those that may stand at @place and whose names start with
 * @section, which is "" or ends with a dot; or NULL. */
static const ConfigKey *
find_key(Node node, KeyPlace place, const char *section, GError **error)
{
    g_autoptr(GPtrArray) known = g_ptr_array_new();
    for (const ConfigKey *key = config_keys; key->name != NULL; key++) {
        const char *name =
            g_str_has_prefix(key->name, section) ? key->name + strlen(section) : NULL;
        if (!(key->where & place) || name == NULL || strchr(name, '.') != NULL)
            continue;
        if (g_str_equal(name, node.key))
            return key;
        g_ptr_array_add(known, (void *)name);
    }
    node_refuse_key(node, known, error);
    return NULL;
}

static bool
read_keys(Node node, Config *config, KeyPlace place, const char *section, GError **error)
{
    g_autofree Node *entries = node_entries(node, error);
    for (const Node *entry = entries; entries != NULL && entry->file != NULL; entry++) {
        const ConfigKey *key = find_key(*entry, place, section, error);
        if (key == NULL)
            return false;
        if (node_is_unset(*entry))
            continue;
        if ((key->where & IN_FILES) == IN_USER && !node.file->is_users)
            return node_refuse(*entry, error, "is allowed in the user's file only. Move it to %s",
                               node.file->places->config_file);

        g_autofree char *below = g_strconcat(key->name, ".", NULL);
        if (key->type != NULL ? !value_read(*entry, key->type, CONFIG_VALUE(config, key), error)
                              : !read_keys(*entry, config, place, below, error))
            return false;
    }
    return entries != NULL;
}

/* An agent's name is also a verb, and a folder beside slop's own. */
static bool
check_layer_name(const char *name, GError **error)
{
    if (g_ascii_isalnum(*name) && strlen(name) <= LAYER_NAME_MAX &&
        name[strspn(name, G_CSET_A_2_Z G_CSET_a_2_z G_CSET_DIGITS "._-")] == '\0' &&
        !g_str_equal(name, "slop") && !g_str_has_prefix(name, "slop-"))
        return true;

    return fail_with(
        error,
        "\"%.100s\" cannot be a name. Use up to %d letters, digits, \".\", \"_\" and \"-\", and not slop's own.",
        name, LAYER_NAME_MAX);
}

/* Reads an entry of "profiles", "agents" or "accountSettings" into a new Config at @value. */
static bool
read_layer(Node node, const char *kind, KeyPlace place, void **value, GError **error)
{
    if (!(place & IN_ACCOUNT ? account_check_name : check_layer_name)(node.key, error))
        return node_blame(node, error);

    g_autofree char *origin = g_strdup_printf("%s %s in %s", kind, node.key, node.file->name);
    Config *layer = *value = config_new(origin);
    layer->is_agents = place == IN_AGENT;
    return read_keys(node, layer, place, "", error);
}

static bool
read_profile(Node node, const ValueType *type, void *value, GError **error)
{
    if (profile_find(node.key) != NULL)
        return node_refuse(node, error, "is a built-in profile. Give yours another name");
    return read_layer(node, "profile", IN_PROFILE, value, error);
}

static bool
read_agent(Node node, const ValueType *type, void *value, GError **error)
{
    const Agent *built_in = agent_find(node.key);
    if (built_in != NULL && built_in->is_offline && !built_in->yields_to_entry)
        return node_refuse(node, error,
                           "shares the settings of the agent that it is named after. Amend that");
    return read_layer(node, "agent", IN_AGENT, value, error);
}

static bool
read_account_entry(Node node, const ValueType *type, void *value, GError **error)
{
    return read_layer(node, "Account", IN_ACCOUNT | IN_PROFILE, value, error);
}

static bool
read_choice(Node node, const ValueType *type, void *value, GError **error)
{
    Choice *choice = value;
    choice->place = g_strdup_printf("%s:%zu: ", node.file->name, node.line);
    return value_read(node, &(ValueType){VALUE_TEXT, .check = check_layer_name}, &choice->name,
                      error);
}

static void
clear_choice(void *value)
{
    g_free(((Choice *)value)->name);
    g_free(((Choice *)value)->place);
}

static const ValueType type_profile = {VALUE_OTHER, "profile", read_profile,
                                       .free = (GDestroyNotify)config_free};
static const ValueType type_agent = {VALUE_OTHER, "agent", read_agent,
                                     .free = (GDestroyNotify)config_free};
static const ValueType type_account_entry = {VALUE_OTHER, "accountEntry", read_account_entry,
                                             .free = (GDestroyNotify)config_free};
static const ValueType type_account_settings = {VALUE_TABLE, "accounts",
                                                .item = &type_account_entry};
static const ValueType type_profiles = {VALUE_TABLE, "profiles", .item = &type_profile,
                                        .most = LAYERS_MAX};
static const ValueType type_agents = {VALUE_TABLE, "agents", .item = &type_agent,
                                      .most = LAYERS_MAX};
static const ValueType type_choice = {VALUE_TEXT, "layerName", read_choice, .clear = clear_choice};

/* The ValueType for each type in keys.h, beside the two of types.h. */
#define TYPE_NONE NULL
#define TYPE_SWITCH &type_switch
#define TYPE_HOSTS &type_hosts
#define TYPE_PORTS &type_ports
#define TYPE_TEXT(type) &(type)
#define TYPE_OTHER(c_type, type) &(type)
#define TYPE_OPTIONAL_LIST_OF(type, max)                                                           \
    (&(const ValueType){VALUE_LIST, .item = &(type), .most = (max), .is_optional = true})

const ConfigKey config_keys[] = {
#define ROW(name, member, type, where, merge, trust, inherit, nested, help)                        \
    {name, offsetof(Config, member), CONFIG_SIZEOF(member), TYPE_##type, where, MERGE_##merge,     \
     help},
#include "launcher/config/keys.h"
    {0},
};

Config *
config_new(const char *origin)
{
    Config *config = g_new0(Config, 1);
    config->origin = g_strdup(origin);
    for (const ConfigKey *key = config_keys; key->name != NULL; key++)
        if (key->merge != MERGE_NO_MEMBER)
            value_init(key->type, CONFIG_VALUE(config, key));
    return config;
}

void
config_unset(Config *config, const ConfigKey *key)
{
    value_clear(key->type, CONFIG_VALUE(config, key));
    value_init(key->type, memset(CONFIG_VALUE(config, key), 0, key->size));
}

void
config_free(Config *config)
{
    for (const ConfigKey *key = config_keys; key->name != NULL; key++)
        if (key->merge != MERGE_NO_MEMBER)
            value_clear(key->type, CONFIG_VALUE(config, key));
    g_free(config->origin);
    g_free(config);
}

static Config *
parse(const ConfigFile *file, KeyPlace place, GBytes *text, GError **error)
{
    g_autoptr(Config) config = config_new(file->name);
    if ((config->is_missing = text == NULL))
        return g_steal_pointer(&config);

    Node root;
    g_autoptr(Document) document = document_parse(file, text, &root, error);
    if (document == NULL || !read_keys(root, config, place, "", error))
        return NULL;
    if (config->local_ai.enable != SWITCH_ON || config->local_ai.endpoints.conflict == NULL)
        return g_steal_pointer(&config);
    g_propagate_error(error, g_steal_pointer(&config->local_ai.endpoints.conflict));
    return NULL;
}

Config *
config_parse(const char *path, ConfigKind kind, GBytes *text, const Places *places, GError **error)
{
    return parse(&(ConfigFile){path, places, kind == CONFIG_OF_USER}, IN_FILES, text, error);
}

Config *
config_new_for_profile(const char *name)
{
    const Profile *profile = profile_find(name);
    if (profile == NULL)
        return NULL;

    g_autofree char *origin = g_strconcat("profile ", name, NULL);
    g_autoptr(GBytes) text =
        profile->text != NULL ? g_bytes_new_static(profile->text, strlen(profile->text)) : NULL;
    Config *config = parse(&(ConfigFile){origin, .is_users = true}, IN_PROFILE, text, NULL);
    if (config == NULL)
        g_error("the built-in %s is malformed", origin);
    return config;
}

static bool
refuse_file(const char *path, const char *why, GError **error)
{
    return fail_with(error, "cannot read %s: %s.", path, why);
}

/* Whether the missing file at @path, or its folder, is a dangling link. */
static bool
leads_nowhere(const char *path)
{
    g_autofree char *folder = g_path_get_dirname(path);
    return g_file_test(path, G_FILE_TEST_IS_SYMLINK) ||
           (g_file_test(folder, G_FILE_TEST_IS_SYMLINK) && access(folder, F_OK) < 0);
}

bool
config_read(const char *path, ConfigKind kind, GBytes **text, GError **error)
{
    *text = NULL;
    int flags = O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY;
    g_autofd int fd = kind == CONFIG_OF_PROJECT ? path_open_real(path, flags) : open(path, flags);
    /* With the file, its choice of Account would be missing. */
    if (fd < 0 && errno == ENOENT && kind != CONFIG_NAMED)
        return !leads_nowhere(path) ||
               refuse_file(path, "a link to it leads nowhere. Mend the link, or remove it", error);
    if (fd < 0 && errno == ELOOP && kind == CONFIG_OF_PROJECT)
        return refuse_file(
            path, "it is a link. Put the file itself there, or name it with --config", error);

    struct stat status;
    if (fd < 0 || fstat(fd, &status) < 0)
        return refuse_file(path, g_strerror(errno), error);
    if (kind == CONFIG_OF_PROJECT && !S_ISREG(status.st_mode))
        return refuse_file(path, "it is not a plain file. Remove it", error);

    g_autoptr(GByteArray) bytes = g_byte_array_new();
    while (bytes->len <= CONFIG_SIZE_MAX) {
        guint8 buffer[8192];
        poll(&(struct pollfd){.fd = fd, .events = POLLIN}, 1, PIPE_MILLISECONDS);
        ssize_t count = read(fd, buffer, sizeof buffer);
        if (count < 0)
            return refuse_file(path, g_strerror(errno), error);
        if (count == 0) {
            *text = g_byte_array_free_to_bytes(g_steal_pointer(&bytes));
            return true;
        }
        g_byte_array_append(bytes, buffer, (guint)count);
    }
    return refuse_file(path, "it is larger than 1 MiB, the limit for a configuration. Shorten it",
                       error);
}

Config *
config_load(const char *path, ConfigKind kind, const Places *places, GError **error)
{
    g_autoptr(GBytes) text = NULL;
    return config_read(path, kind, &text, error) ? config_parse(path, kind, text, places, error)
                                                 : NULL;
}

void
config_list_accounts(const Config *config, json_t *list)
{
    for (unsigned i = 0; config->accounts != NULL && i < config->accounts->len; i++)
        json_array_append_new(list, account_to_json(config->accounts->pdata[i]));
}

bool
config_permits_account(const Config *config, const char *name)
{
    for (unsigned i = 0; config->accounts != NULL && i < config->accounts->len; i++)
        if (g_strcmp0(((const Account *)config->accounts->pdata[i])->name, name) == 0)
            return true;
    return config->accounts == NULL;
}
