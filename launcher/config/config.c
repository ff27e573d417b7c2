#include "launcher/config/config.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "accounts/project.h"
#include "accounts/provider.h"
#include "launcher/config/document.h"
#include "launcher/config/layers.h"
#include "launcher/host/error.h"

#define PIPE_MILLISECONDS 60000 /* for --config <(nix eval …) */

typedef struct {
    Config config; /* first, so that a reader of layers.h takes a Reading too */
    const Places *places;
    struct {
        const char *type;
        const char *provider;
        const char *key_command;
        char *key_file;
        bool is_sealed;
    } account; /* the one being read */
} Reading;

static bool
refuse_file(const char *path, const char *why, GError **error)
{
    g_set_error(error, LAUNCHER_ERROR, ERROR_FAILED, "cannot read %s: %s.", path, why);
    return false;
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

/* Sets @value, and returns the length of the "{name}" at @text; or 0 with @error set. */
static size_t
read_variable(const char *text, const Places *places, const char **value, GError **error)
{
    size_t length = strcspn(text, "}");
    length += text[length] == '}';
    g_autofree char *name = g_strndup(text, length);

    bool runtime = g_str_equal(name, "{xdg_runtime}");
    *value = g_str_equal(name, "{home}") ? places->home : runtime ? places->runtime_home : NULL;
    if (*value == NULL && runtime)
        g_set_error(error, LAUNCHER_ERROR, ERROR_FAILED, "%s needs XDG_RUNTIME_DIR. Set it.", name);
    else if (*value == NULL)
        g_set_error(error, LAUNCHER_ERROR, ERROR_FAILED,
                    "unknown template variable %.100s (known here: {home}, {xdg_runtime}).", name);
    return *value != NULL ? length : 0;
}

static bool
read_path(Node node, const Places *places, char **path, GError **error)
{
    const char *text = node_text(node, error);
    if (text == NULL)
        return false;

    bool at_home = g_str_has_prefix(text, "~/");
    g_autoptr(GString) expanded = g_string_new(at_home ? places->home : "");
    for (text += at_home; *text != '\0';) {
        const char *value = NULL;
        size_t length = *text == '{' ? read_variable(text, places, &value, error) : 1;
        if (length == 0)
            return node_blame(node, error);
        g_string_append_len(expanded, value != NULL ? value : text, value != NULL ? -1 : 1);
        text += length;
    }
    if (!g_path_is_absolute(expanded->str)) {
        g_set_error(error, LAUNCHER_ERROR, ERROR_FAILED, "%s must start with /, ~/ or {home}/.",
                    node.key);
        return node_blame(node, error);
    }
    *path = g_canonicalize_filename(expanded->str, NULL);
    return true;
}

static bool
read_project_name(Node node, void *target, GError **error)
{
    return node_read_name(node, project_check_name, &((Reading *)target)->config.project_name,
                          error);
}

static bool
read_default_account(Node node, void *target, GError **error)
{
    return node_read_name(node, account_check_name, &((Reading *)target)->config.default_account,
                          error);
}

static bool
read_type(Node node, void *target, GError **error)
{
    return (((Reading *)target)->account.type = node_text(node, error)) != NULL;
}

static bool
read_provider(Node node, void *target, GError **error)
{
    return (((Reading *)target)->account.provider = node_text(node, error)) != NULL;
}

static bool
read_key_command(Node node, void *target, GError **error)
{
    return (((Reading *)target)->account.key_command = node_text(node, error)) != NULL;
}

static bool
read_key_file(Node node, void *target, GError **error)
{
    Reading *reading = target;
    return read_path(node, reading->places, &reading->account.key_file, error);
}

static bool
read_sealed(Node node, void *target, GError **error)
{
    return node_read_bool(node, &((Reading *)target)->account.is_sealed, error);
}

static bool
read_account(Node node, void *target, GError **error)
{
    static const Field fields[] = {
        {"type", read_type},        {"provider", read_provider},
        {"keyFile", read_key_file}, {"keyCommand", read_key_command},
        {"sealed", read_sealed},    {0},
    };
    Reading *reading = target;
    memset(&reading->account, 0, sizeof reading->account);
    bool read = node_read_fields(node, fields, reading, error);
    g_autofree char *key_file = reading->account.key_file;
    if (!read)
        return false;

    Account *account = account_new(node.key, reading->account.type, reading->account.provider,
                                   key_file, reading->account.key_command, error);
    if (account == NULL)
        return node_blame(node, error);
    g_ptr_array_add(reading->config.accounts, account);
    return !reading->account.is_sealed || account_seal(account, error) || node_blame(node, error);
}

static bool
read_accounts(Node node, void *target, GError **error)
{
    ((Reading *)target)->config.accounts = account_list_new();
    return node_read_entries(node, read_account, target, error);
}

static bool
read_bubblewrap(Node node, void *target, GError **error)
{
    Reading *reading = target;
    return node_require_users_file(node, error) &&
           read_path(node, reading->places, &reading->config.bubblewrap, error);
}

static bool
read_providers(Node node, void *target, GError **error)
{
    Reading *reading = target;
    return node_require_users_file(node, error) &&
           providers_read(node, reading->config.providers, error);
}

static bool
read_local_ai(Node node, void *target, GError **error)
{
    return local_ai_read(node, &((Reading *)target)->config.local_ai, error);
}

static bool
read_context_file(Node node, void *target, GError **error)
{
    return filesystem_read_path(node, &((Reading *)target)->config.context[CONTEXT_FILE], error);
}

static bool
read_rules(Node node, void *target, GError **error)
{
    return filesystem_read_path(node, &((Reading *)target)->config.context[CONTEXT_RULES], error);
}

static bool
read_skills(Node node, void *target, GError **error)
{
    return filesystem_read_path(node, &((Reading *)target)->config.context[CONTEXT_SKILLS], error);
}

static bool
read_global_context(Node node, void *target, GError **error)
{
    return node_read_switch(node, &((Reading *)target)->config.global_context, error);
}

Config *
config_parse(const char *path, ConfigKind kind, GBytes *text, const Places *places, GError **error)
{
    /* A key that grants something must also be told in review.c. */
    static const Field fields[] = {
        {"projectName", read_project_name},
        {"agent", layers_read_agent},
        {"accounts", read_accounts},
        {"defaultAccount", read_default_account},
        {"network", layer_read_network},
        {"providers", read_providers},
        {"bwrapPath", read_bubblewrap},
        {"localAi", read_local_ai},
        {"filesystem", layer_read_filesystem},
        {"projectEnv", layer_read_project_env},
        {"passEnv", layer_read_pass_env},
        {"agentMdFile", read_context_file},
        {"rulesDir", read_rules},
        {"skillsDir", read_skills},
        {"globalContext", read_global_context},
        {"profile", layers_read_profile},
        {"profiles", layers_read_profiles},
        {"agents", layers_read_agents},
        {"tools", layer_read_tools},
        {"nesting", layer_read_nesting},
        {"supplyChain", layer_read_supply_chain},
        {0},
    };

    g_autoptr(Config) config = config_new(path);
    g_autoptr(Document) document = text != NULL ? document_parse(path, text, error) : NULL;
    if (document == NULL)
        return text == NULL ? g_steal_pointer(&config) : NULL;

    if (kind != CONFIG_OF_USER)
        document_mark_foreign(document, places->config_file);
    Reading reading = {*config, places};
    bool read = node_read_fields(document_root(document), fields, &reading, error);
    *config = reading.config;
    return read ? g_steal_pointer(&config) : NULL;
}

Config *
config_new(const char *origin)
{
    Config *config = g_new(Config, 1);
    *config = (Config){
        .origin = g_strdup(origin),
        .agents =
            g_hash_table_new_full(g_str_hash, g_str_equal, g_free, (GDestroyNotify)config_free),
        .profiles =
            g_hash_table_new_full(g_str_hash, g_str_equal, g_free, (GDestroyNotify)config_free),
        .providers = providers_table_new(),
        .variables = variable_list_new(),
    };
    network_block_init(&config->network);
    filesystem_block_init(&config->filesystem);
    tools_block_init(&config->tools);
    return config;
}

Config *
config_load(const char *path, ConfigKind kind, const Places *places, GError **error)
{
    g_autoptr(GBytes) text = NULL;
    return config_read(path, kind, &text, error) ? config_parse(path, kind, text, places, error)
                                                 : NULL;
}

void
config_free(Config *config)
{
    g_free(config->origin);
    g_free(config->project_name);
    g_free(config->agent.name);
    g_free(config->agent.place);
    g_free(config->profile.name);
    g_free(config->profile.place);
    g_hash_table_unref(config->agents);
    g_hash_table_unref(config->profiles);
    tools_block_clear(&config->tools);
    g_free(config->as_agent.binary);
    g_free(config->as_agent.directory);
    g_free(config->as_agent.credential_file);
    g_clear_pointer(&config->as_agent.lightweight, g_ptr_array_unref);
    g_clear_pointer(&config->accounts, g_ptr_array_unref);
    g_free(config->default_account);
    network_block_clear(&config->network);
    filesystem_block_clear(&config->filesystem);
    g_ptr_array_unref(config->variables);
    for (int i = 0; i < CONTEXT_PARTS; i++)
        g_free(config->context[i]);
    g_hash_table_unref(config->providers);
    g_free(config->bubblewrap);
    local_ai_clear(&config->local_ai);
    g_free(config);
}

void
config_list_accounts(const Config *config, json_t *list)
{
    for (unsigned i = 0; config->accounts != NULL && i < config->accounts->len; i++)
        json_array_append_new(list, account_to_json(config->accounts->pdata[i]));
}
