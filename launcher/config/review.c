#include "launcher/config/review.h"

#include <string.h>

#include "launcher/config/settings.h"
#include "launcher/config/trust.h"
#include "launcher/host/say.h"

#define RANK_MAX 99

/* One layer, and what has been told of it so far. */
typedef struct {
    const Config *config;
    const json_t *registered; /* the Accounts, by name */
    GString *lines;
    GString *commands;    /* lines that go after all others */
    const ConfigKey *key; /* the one being told */
} Review;

/* The trust column of keys.h. */
typedef struct {
    size_t rank; /* 0 says nothing */
    const char *line;
    const char *risky_value, *warning;
    bool is_one_line;
    Switch only_if;
    void (*tell)(Review *review);
} TrustRule;

static void describe_layer(Review *review);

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
    return g_strcmp0(type, "oauth") == 0  ? "login"
           : g_strcmp0(type, "none") == 0 ? "Account"
                                          : "API key";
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

    if (account->region != NULL)
        add_line(lines, "  in the region %s", account->region);
    if (account->cloud_project != NULL)
        add_line(lines, "  whose work goes to the cloud project %s", account->cloud_project);

    /* Told for a registered Account too: it would be registered again, were it removed. */
    if (account->key_file != NULL)
        add_line(lines, "  whose key is your file %s, which %s", account->key_file,
                 account->is_sealed ? "is then sent to its provider" : "the agent then sees");
    if (account->key_command != NULL)
        add_line(lines, "  whose key comes from this command, run outside the Jail: %s",
                 account->key_command);
}

/* Those that run a command come last. */
static void
tell_accounts(Review *review)
{
    const GPtrArray *accounts = review->config->accounts;
    if (accounts != NULL && accounts->len == 0)
        add_line(review->lines, "lets no Account be used");
    for (int commands = 0; accounts != NULL && commands <= 1; commands++) {
        for (unsigned i = 0; i < accounts->len; i++) {
            const Account *account = accounts->pdata[i];
            if ((account->key_command != NULL) == commands)
                describe_account(review->lines, account,
                                 json_object_get(review->registered, account->name));
        }
    }
}

static void
tell_default_account(Review *review)
{
    const char *name = review->config->default_account;
    const json_t *chosen = name != NULL ? json_object_get(review->registered, name) : NULL;
    if (chosen != NULL)
        add_line(review->lines, "uses your existing %s %s by default", credential_word(chosen),
                 name);
    else if (name != NULL)
        add_line(review->lines, "selects Account %s by default", name);
}

static void
tell_local_ai(Review *review)
{
    const Config *config = review->config;
    if (config->local_ai.enable == SWITCH_OFF)
        add_line(review->lines, "turns local Endpoints off");
    if (config->local_ai.enable == SWITCH_ON && config->local_ai.endpoints.list == NULL)
        add_line(review->lines, "lets pi and opencode use your own Endpoints, or else port %d",
                 ENDPOINT_USUAL_PORT);
}

/* Without "enable", Endpoints still serve pi-local, or the user's own "enable: true". */
static void
tell_endpoints(Review *review)
{
    const GPtrArray *list = review->config->local_ai.endpoints.list;
    for (unsigned i = 0;
         review->config->local_ai.enable != SWITCH_OFF && list != NULL && i < list->len; i++) {
        const Endpoint *endpoint = list->pdata[i];
        add_line(review->lines,
                 "lets agents send inference requests to your port %u, as Endpoint %s",
                 endpoint->port, endpoint->name);
    }
}

static void
tell_mounts(Review *review)
{
    for (unsigned i = 0; i < review->config->filesystem.mounts->len; i++) {
        const MountEntry *mount = review->config->filesystem.mounts->pdata[i];
        add_line(review->lines, "lets the agent %s your %s%s",
                 mount->is_writable ? "read and WRITE" : "read", mount->path,
                 mount->masks == SWITCH_OFF ? ", secrets included" : "");
    }
}

static void
tell_variables(Review *review)
{
    for (unsigned i = 0; i < review->config->variables->len; i++) {
        const VariableEntry *entry = review->config->variables->pdata[i];
        if (entry->command != NULL)
            add_line(review->commands, "sets %s from this command, run outside the Jail: %s",
                     entry->name, entry->command);
        else if (entry->value != NULL)
            add_line(review->lines, "sets the variable %s", entry->name);
        else
            add_line(review->lines, "gives the agent your variable %s", entry->name);
    }
}

static void
tell_podman(Review *review)
{
    const PodmanSetting *podman = &review->config->tools.podman;
    if (podman->enable == SWITCH_ON)
        add_line(review->lines, "lets the agent run containers with your Podman%s%s",
                 podman->socket != NULL ? " at " : "",
                 podman->socket != NULL ? podman->socket : "");
}

static void
tell_layers(Review *review)
{
    GHashTable *layers = *(GHashTable **)CONFIG_VALUE(review->config, review->key);
    const char *title = layers == review->config->agents ? "for the agent" : "under the profile";
    g_autoptr(GList) names = g_list_sort(g_hash_table_get_keys(layers), (GCompareFunc)strcmp);
    for (const GList *name = names; name != NULL; name = name->next) {
        g_autoptr(GString) own = g_string_new(NULL);
        describe_layer(&(Review){g_hash_table_lookup(layers, name->data), review->registered, own});
        g_auto(GStrv) lines = g_strsplit(g_strchomp(own->str), "\n", -1);
        for (char **line = lines; *line != NULL; line++)
            g_string_append_printf(review->lines, "%s %s: %s\n", title, (const char *)name->data,
                                   *line);
    }
}

/* A row compiles only with one of these. A rank that would not be told, and an empty line or
 * reason, do not compile either. */
#define CHECKED(rank, text)                                                                        \
    sizeof(char[(rank) <= RANK_MAX && (rank) >= 1 && sizeof("" text) > 1 ? (rank) : -1])
#define TRUST_RULE_SAYS(rank, line) CHECKED(rank, line), line
#define TRUST_RULE_SAYS_ALL(rank, line) CHECKED(rank, line), line, .is_one_line = true
#define TRUST_RULE_SAYS_IF_ON(rank, line) CHECKED(rank, line), line, .only_if = SWITCH_ON
#define TRUST_RULE_SAYS_IF_OFF(rank, line) CHECKED(rank, line), line, .only_if = SWITCH_OFF
#define TRUST_RULE_WARNS(rank, line, value, more) CHECKED(rank, line), line, value, more
#define TRUST_RULE_TELLS(rank, function) CHECKED(rank, #function), .tell = &(function)
#define TRUST_RULE_SILENT(why) CHECKED(1, why) - 1

static const TrustRule trust_rules[] = {
#define ROW(name, member, type, where, merge, trust, inherit, nested, help) {TRUST_RULE_##trust},
#include "launcher/config/keys.h"
};

static void
tell_text(Review *review, const TrustRule *rule, const char *text)
{
    const char *mark = strstr(rule->line, "%s");
    if (mark == NULL)
        add_line(review->lines, "%s", rule->line);
    else
        add_line(review->lines, "%.*s%s%s%s", (int)(mark - rule->line), rule->line, text, mark + 2,
                 g_strcmp0(text, rule->risky_value) == 0 ? rule->warning : "");
}

static void
tell_value(Review *review, const TrustRule *rule)
{
    const ConfigKey *key = review->key;
    const void *value = CONFIG_VALUE(review->config, key);
    g_assert(rule->only_if == SWITCH_UNSET || key->type->kind == VALUE_WORD);
    if (rule->only_if != SWITCH_UNSET && *(const Switch *)value != rule->only_if)
        return;

    g_autoptr(GPtrArray) texts = value_spell(key->type, value);
    g_autofree char *all = rule->is_one_line ? g_strjoinv(", ", (char **)texts->pdata) : NULL;
    if (texts->len == 0 && key->type->is_optional && *(GPtrArray *const *)value != NULL)
        tell_text(review, rule, "nothing");
    else if (texts->len > 0 && all != NULL)
        tell_text(review, rule, all);
    for (unsigned i = 0; all == NULL && i < texts->len; i++)
        tell_text(review, rule, texts->pdata[i]);
}

/* What matters most comes last, where a long list cannot push it off the screen. */
static void
describe_layer(Review *review)
{
    g_autoptr(GString) commands = review->commands = g_string_new(NULL);
    for (size_t rank = 1; rank <= RANK_MAX; rank++) {
        for (size_t i = 0; i < G_N_ELEMENTS(trust_rules); i++) {
            review->key = &config_keys[i];
            if (trust_rules[i].rank == rank && trust_rules[i].tell != NULL)
                trust_rules[i].tell(review);
            else if (trust_rules[i].rank == rank)
                tell_value(review, &trust_rules[i]);
        }
    }
    if (g_string_append(review->lines, commands->str)->len == 0)
        add_line(review->lines, "grants nothing");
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

typedef struct {
    const Places *places;
    const char *path;
    GBytes *text;
    Config *user;
    const json_t *registered;
    const Config *replaced; /* the trusted file that is in force now, or NULL */
} ReviewInput;

/* Runs confined. Layering the two files refuses an unknown agent or profile. */
static char *
describe_file(const void *data, GError **error)
{
    const ReviewInput *input = data;
    Config *config =
        config_parse(input->path, CONFIG_OF_PROJECT, input->text, input->places, error);
    g_autoptr(Settings) settings =
        config != NULL ? settings_new(input->user, config, NULL, NULL, error) : NULL;
    if (settings == NULL)
        return NULL;

    GString *lines = g_string_new(NULL);
    describe_layer(&(Review){config, input->registered, lines});
    if (input->replaced != NULL)
        describe_dropped_choice(lines, input->replaced, config);
    return g_string_free(lines, FALSE);
}

GStrv
review_describe(const Places *places, const Project *project, GBytes *text,
                const json_t *registered, GError **error)
{
    g_autoptr(Config) user = config_load(places->config_file, CONFIG_OF_USER, places, error);
    if (user == NULL)
        return NULL;

    g_autofree char *path = trust_file_in(project->root);
    g_autofree char *in_force = trust_find_in_force(places, project);
    g_autoptr(GBytes) trusted = in_force != NULL ? trust_read(places, in_force) : NULL;
    g_autoptr(Config) replaced = config_parse(in_force, CONFIG_OF_PROJECT, trusted, places, NULL);
    ReviewInput input = {places, path, text, user, registered, replaced};
    g_autofree char *lines = confined_call(describe_file, &input, path, error);
    return lines != NULL ? g_strsplit(g_strchomp(lines), "\n", -1) : NULL;
}
