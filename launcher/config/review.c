#include "launcher/config/review.h"

#include <string.h>

#include "broker/client.h"
#include "jail/sys/confined.h"
#include "launcher/config/ports.h"
#include "launcher/config/settings.h"
#include "launcher/config/trust.h"
#include "launcher/host/say.h"

typedef struct {
    const Places *places;
    const char *path;
    GBytes *text;
    Config *user;
    json_t *registered;     /* by name */
    const Config *replaced; /* the trusted file that is in force now, or NULL */
} Review;

static G_GNUC_PRINTF(2, 3) void add_line(GString *lines, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *line = g_strdup_vprintf(format, arguments);
    va_end(arguments);

    g_autofree char *safe = say_escape(line);
    g_string_append_printf(lines, "%s\n", safe);
}

static const char *
credential_word(const json_t *registered)
{
    const char *type = json_string_value(json_object_get(registered, "type"));
    return g_strcmp0(type, "oauth") == 0 ? "login" : "API key";
}

static void
describe_account(GString *lines, const Account *account, const json_t *registered)
{
    const char *name = account->name;
    if (registered != NULL)
        add_line(lines, "uses your existing %s %s", credential_word(registered), name);
    else if (account_key_is_in_vault(account))
        add_line(lines, "expects an API key Account %s, which is for you to add", name);
    else
        add_line(lines, "registers a new Account %s (%s)", name, account_type_name(account));

    /* Told for a registered Account too: it would be registered again, were it removed. */
    if (account->key_file != NULL)
        add_line(lines, "  whose key is your file %s, which %s", account->key_file,
                 account->is_sealed ? "is then sent to its provider" : "the agent then sees");
    if (account->key_command != NULL)
        add_line(lines, "  whose key comes from this command, run outside the Jail: %s",
                 account->key_command);
}

/* Without "enable", Endpoints still serve pi-local, or the user's own "enable: true". */
static void
describe_local_ai(GString *lines, const LocalAiBlock *block)
{
    if (block->enable == SWITCH_OFF) {
        add_line(lines, "turns local Endpoints off");
        return;
    }
    if (block->enable == SWITCH_ON && block->endpoints == NULL)
        add_line(lines, "lets pi and opencode use your own Endpoints, or else ollama on port %d",
                 ENDPOINT_USUAL_PORT);
    for (unsigned i = 0; block->endpoints != NULL && i < block->endpoints->len; i++) {
        const Endpoint *endpoint = block->endpoints->pdata[i];
        add_line(lines,
                 "lets pi and opencode send inference requests to your port %u, as Endpoint %s",
                 endpoint->port, endpoint->name);
    }
}

static void
describe_network(GString *lines, const NetworkBlock *block)
{
    g_auto(GStrv) hosts = whitelist_entries(block->hosts);
    for (char **host = hosts; *host != NULL; host++)
        add_line(lines, "allows connections to %s", *host);

    g_autofree char *forward = ports_describe(block->forward);
    g_autofree char *publish = ports_describe(block->publish);
    if (*forward != '\0')
        add_line(lines, "lets the agent reach your loopback (INSIDE:YOURS): port %s", forward);
    if (*publish != '\0')
        add_line(lines, "lets the agent serve on your loopback (YOURS:INSIDE): port %s", publish);
    if (block->notify == SWITCH_OFF)
        add_line(lines, "turns notifications off");
    if (block->ssh_agent == SWITCH_ON)
        add_line(lines, "lets the agent sign with every key in your ssh agent");
    if (block->mode != NETWORK_UNSET)
        add_line(lines, "sets the network mode to %s%s", network_mode_name(block->mode),
                 block->mode == NETWORK_UNRESTRICTED ? ": the agent reaches every host" : "");
}

static void
describe_files(GString *lines, const Config *config)
{
    const FilesystemBlock *block = &config->filesystem;
    for (unsigned i = 0; i < block->read_only->len; i++)
        add_line(lines, "makes %s read-only", (const char *)block->read_only->pdata[i]);
    for (unsigned i = 0; i < block->denied->len; i++)
        add_line(lines, "hides %s", (const char *)block->denied->pdata[i]);
    for (int i = 0; i < CONTEXT_PARTS; i++)
        if (config->context[i] != NULL)
            add_line(lines, "gives the agent %s to read", config->context[i]);
    if (config->global_context == SWITCH_ON)
        add_line(lines, "gives the agent your own instructions and skills");
    if (block->scanner != NULL)
        add_line(lines, "looks for secrets with this command, run in a Jail: %s", block->scanner);
    for (unsigned i = 0; i < block->mounts->len; i++) {
        const MountEntry *mount = block->mounts->pdata[i];
        add_line(lines, "lets the agent %s your %s%s",
                 mount->is_writable ? "read and WRITE" : "read", mount->path,
                 mount->masks == SWITCH_OFF ? ", secrets included" : "");
    }
    for (unsigned i = 0; i < block->devices->len; i++)
        add_line(lines, "lets the agent use the device %s", (const char *)block->devices->pdata[i]);
    if (block->masks == SWITCH_OFF)
        add_line(lines, "shows the agent the project's secrets, such as .env");
    if (block->mode != FILES_UNSET)
        add_line(lines, "sets the file mode to %s%s", filesystem_mode_name(block->mode),
                 block->mode == FILES_PERMISSIVE ? ": the agent WRITES your whole home directory"
                                                 : "");
}

static void
describe_variables(GString *lines, const GPtrArray *variables, bool commands)
{
    for (unsigned i = 0; i < variables->len; i++) {
        const VariableEntry *entry = variables->pdata[i];
        if (commands && entry->command != NULL)
            add_line(lines, "sets %s from this command, run outside the Jail: %s", entry->name,
                     entry->command);
        else if (!commands && entry->command == NULL)
            add_line(lines,
                     entry->value != NULL ? "sets the variable %s"
                                          : "gives the agent your variable %s",
                     entry->name);
    }
}

static void
describe_words(GString *lines, const char *start, const GPtrArray *words)
{
    if (words == NULL)
        return;
    g_autoptr(GString) list = g_string_new(NULL);
    for (unsigned i = 0; i < words->len; i++)
        g_string_append_printf(list, "%s%s", i > 0 ? ", " : "", (const char *)words->pdata[i]);
    add_line(lines, "%s %s", start, words->len > 0 ? list->str : "nothing");
}

static void
describe_tools(GString *lines, const Config *config)
{
    const ToolsBlock *block = &config->tools;
    describe_words(lines, "limits the tools to", block->only);
    describe_words(lines, "blocks", block->blocked->len > 0 ? block->blocked : NULL);
    if (block->podman == SWITCH_ON)
        add_line(lines, "lets the agent run containers with your Podman%s%s",
                 block->podman_socket != NULL ? " at " : "",
                 block->podman_socket != NULL ? block->podman_socket : "");
    if (config->supply_chain == SWITCH_OFF)
        add_line(lines, "turns the supply-chain defaults off");
    if (config->nesting == SWITCH_ON)
        add_line(lines, "lets the agent make namespaces, with which it can undo the locks on git");
}

static void
describe_layer(GString *lines, const Config *config)
{
    if (config->as_agent.binary != NULL)
        add_line(lines, "runs %s, which gets the credential", config->as_agent.binary);
    if (config->as_agent.directory != NULL)
        add_line(lines, "starts in %s", config->as_agent.directory);
    if (config->as_agent.credential_file != NULL)
        add_line(lines, "puts the login at %s", config->as_agent.credential_file);
    describe_words(lines, "gives no project and no credential for", config->as_agent.lightweight);
    describe_variables(lines, config->variables, false);
    describe_tools(lines, config);
    describe_files(lines, config);
    describe_network(lines, &config->network);
}

static void
describe_entries(GString *lines, GHashTable *entries, const char *title)
{
    g_autoptr(GList) names = g_list_sort(g_hash_table_get_keys(entries), (GCompareFunc)strcmp);
    for (const GList *name = names; name != NULL; name = name->next) {
        const Config *layer = g_hash_table_lookup(entries, name->data);
        g_autoptr(GString) own = g_string_new(NULL);
        describe_layer(own, layer);
        describe_variables(own, layer->variables, true);

        g_auto(GStrv) parts =
            g_strsplit(own->len > 0 ? g_strchomp(own->str) : "grants nothing", "\n", -1);
        for (char **part = parts; *part != NULL; part++)
            g_string_append_printf(lines, "%s %s: %s\n", title, (const char *)name->data, *part);
    }
}

static void
describe_dropped_choice(GString *lines, const Config *replaced, const Config *config)
{
    if (replaced->default_account != NULL &&
        g_strcmp0(replaced->default_account, config->default_account) != 0)
        add_line(lines, "NO LONGER selects Account %s, as %s did", replaced->default_account,
                 replaced->origin);
    if (replaced->accounts != NULL && config->accounts == NULL)
        add_line(lines, "NO LONGER limits the Accounts, as %s did", replaced->origin);
}

/* What matters most comes last, where a long list cannot push it off the screen. */
static char *
describe(const void *data, GError **error)
{
    const Review *review = data;
    Config *config =
        config_parse(review->path, CONFIG_OF_PROJECT, review->text, review->places, error);
    g_autoptr(Settings) settings =
        config != NULL ? settings_new(review->user, config, NULL, NULL, error) : NULL;
    if (settings == NULL)
        return NULL;

    GString *lines = g_string_new(NULL);
    if (config->project_name != NULL)
        add_line(lines, "names the project %s", config->project_name);
    if (config->agent.name != NULL)
        add_line(lines, "makes a bare slop start %s", config->agent.name);
    describe_local_ai(lines, &config->local_ai);

    describe_layer(lines, config);
    describe_entries(lines, config->agents, "for the agent");
    describe_entries(lines, config->profiles, "under the profile");
    if (config->profile.name != NULL)
        add_line(lines, "selects the profile %s%s", config->profile.name,
                 g_str_equal(config->profile.name, "full")
                     ? ": the agent WRITES your whole home directory, and reaches every host"
                     : "");

    const json_t *chosen = config->default_account != NULL
                               ? json_object_get(review->registered, config->default_account)
                               : NULL;
    if (chosen != NULL)
        add_line(lines, "uses your existing %s %s by default", credential_word(chosen),
                 config->default_account);
    else if (config->default_account != NULL)
        add_line(lines, "selects Account %s by default", config->default_account);

    if (config->accounts != NULL && config->accounts->len == 0)
        add_line(lines, "lets no Account be used");
    for (int commands = 0; config->accounts != NULL && commands <= 1; commands++) {
        for (unsigned i = 0; i < config->accounts->len; i++) {
            const Account *account = config->accounts->pdata[i];
            if ((account->key_command != NULL) == commands)
                describe_account(lines, account,
                                 json_object_get(review->registered, account->name));
        }
    }
    describe_variables(lines, config->variables, true);
    if (lines->len == 0)
        add_line(lines, "grants nothing");
    if (review->replaced != NULL)
        describe_dropped_choice(lines, review->replaced, config);
    return g_string_free(lines, FALSE);
}

static Config *
load_in_force(const Places *places, const Project *project)
{
    g_autofree char *path = trust_find_in_force(places, project);
    g_autoptr(GBytes) text = path != NULL ? trust_read(places, path) : NULL;
    return text != NULL ? config_parse(path, CONFIG_OF_PROJECT, text, places, NULL) : NULL;
}

bool
review_show(const Places *places, const Project *project, GBytes *text, GError **error)
{
    g_autoptr(Message) reply =
        broker_ask_json(&places->broker, json_pack("{ss}", "op", "list"), error);
    if (reply == NULL)
        return false;

    g_autoptr(json_t) registered = json_object();
    const json_t *accounts = json_object_get(reply->body, "accounts");
    for (size_t i = 0; i < json_array_size(accounts); i++) {
        json_t *account = json_array_get(accounts, i);
        json_object_set(registered, json_string_value(json_object_get(account, "name")), account);
    }

    g_autoptr(Config) user = config_load(places->config_file, CONFIG_OF_USER, places, error);
    if (user == NULL)
        return false;
    g_autofree char *path = g_build_filename(project->root, CONFIG_PROJECT_FILE, NULL);
    g_autoptr(Config) replaced = load_in_force(places, project);
    Review review = {places, path, text, user, registered, replaced};
    g_autofree char *description = confined_call(describe, &review, path, error);
    if (description == NULL)
        return false;

    say("%s%s:", text == NULL ? "Having no " : "", path);
    g_auto(GStrv) lines = g_strsplit(g_strchomp(description), "\n", -1);
    for (char **line = lines; *line != NULL; line++)
        say("  %s", *line);
    return true;
}
