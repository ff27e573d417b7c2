/* codex. It takes no provider from a project, and its managed files outrank the state directory's.
 * slop's lines go into the administrator's files of those names, whose text is trusted. */
#include "launcher/agents/setup.h"

#include <string.h>

#include "launcher/administrator.h"
#include "launcher/agents/dropped.h"
#include "launcher/error.h"
#include "launcher/folder-trust.h"
#include "launcher/routing.h"
#include "launcher/sealed/sealed.h"

#define NO_SANDBOX "danger-full-access"

typedef enum {
    DEFAULTS,     /* which the state directory's override */
    MANAGED,      /* merged over all others */
    REQUIREMENTS, /* in which a provider's table replaces all others of its name */
    KINDS
} Kind;

static const char *const paths[KINDS] = {"/etc/codex/config.toml", "/etc/codex/managed_config.toml",
                                         "/etc/codex/requirements.toml"};

/* Just enough of TOML to add to a file, and to find the keys at its top. */
typedef struct {
    const char *path;
    GString *text;
    char *bare;        /* as it was read, less comments and strings of several lines */
    size_t top_length; /* of that, before the first table */
} Toml;

static void
toml_clear(Toml *toml)
{
    if (toml->text != NULL)
        g_string_free(toml->text, TRUE);
    g_free(toml->bare);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Toml, toml_clear)

/* Where the first group of @pattern starts in the @length bytes of @text, or -1. */
static int
find(const char *pattern, const char *text, size_t length, int *end)
{
    g_autoptr(GRegex) regex = length > 0 ? g_regex_new(pattern, G_REGEX_MULTILINE, 0, NULL) : NULL;
    g_autoptr(GMatchInfo) match = NULL;
    int start = -1;
    if (regex != NULL && g_regex_match_full(regex, text, (gssize)length, 0, 0, &match, NULL))
        g_match_info_fetch_pos(match, 1, &start, end);
    return start;
}

static bool
toml_parse(Toml *toml, const char *path, const char *text, GError **error)
{
    g_autoptr(GRegex) idle =
        g_regex_new("(?s)\"\"\".*?\"\"\"|'''.*?'''|(\"(?:\\\\.|[^\"\\\\\n])*+\"|'[^'\n]*')|#[^\n]*",
                    0, 0, NULL);
    *toml = (Toml){path, g_string_new(text), g_regex_replace(idle, text, -1, 0, "\\1", 0, error)};
    if (toml->bare == NULL)
        return false;
    int table = find("^([ \t]*\\[[^,=\n]*\\][ \t\r]*)$", toml->bare, strlen(toml->bare), NULL);
    toml->top_length = table >= 0 ? (size_t)table : strlen(toml->bare);
    return true;
}

/* The value of @key at the top, with no quotes around it; empty for a table; or NULL. */
static char *
toml_get(const Toml *toml, const char *key)
{
    g_autofree char *plain = g_strdup_printf(
        "^[ \t]*[\"']?%s[\"']?[ \t]*(?|=[ \t]*(\\[[^\\]]*\\])|=[ \t]*[\"']?([^\"'\r\n]*)|\\.())",
        key);
    g_autofree char *table = g_strdup_printf("^[ \t]*(\\[+)[ \t]*[\"']?%s[\"']?[ \t]*[.\\]]", key);
    int end = 0;
    int start = find(plain, toml->bare, toml->top_length, &end);
    if (start >= 0)
        return g_strndup(toml->bare + start, (size_t)(end - start));
    return find(table, toml->bare, strlen(toml->bare), NULL) >= 0 ? g_strdup("") : NULL;
}

static bool
toml_has(const Toml *toml, const char *key)
{
    g_autofree char *value = toml_get(toml, key);
    return value != NULL;
}

/* Adds @line at the top, unless the administrator has set what it starts with. */
static void
toml_offer(Toml *toml, const char *line)
{
    g_autofree char *key = g_strndup(line, strcspn(line, " ."));
    if (!toml_has(toml, key))
        g_string_prepend(g_string_prepend_c(toml->text, '\n'), line);
}

/* Inserts @text where the first group of @pattern starts. */
static void
toml_insert(Toml *toml, const char *pattern, const char *text)
{
    int at = find(pattern, toml->text->str, toml->text->len, NULL);
    if (at >= 0)
        g_string_insert(toml->text, at, text);
}

/* A JSON string is a TOML one too. NULL if @text is not UTF-8. */
static char *
quote(const char *text)
{
    json_auto_t *string = json_string(text);
    return string != NULL ? json_dumps(string, JSON_ENCODE_ANY) : NULL;
}

static GPtrArray *
list_conflicts(const Launch *launch)
{
    const Provider *keyed = launch->identity->provider;
    const char *name = keyed != NULL ? keyed->name : "openai";
    const char *method = keyed != NULL ? "api" : "chatgpt";
    GPtrArray *rules = routing_new_rules();
    routing_add(rules, "*=*");
    routing_add(rules, "!model_provider=%s", name);
    routing_add(rules, "!allowed_model_providers=*?%s?*", name);
    routing_add(rules, "!forced_login_method=%s", method);
    routing_add(rules, "!allowed_login_methods=*?%s?*", method);
    routing_add(rules, "!chatgpt_base_url=https://chatgpt.com/*");
    routing_exempt_own_urls(rules, launch, "openai_base_url");
    return rules;
}

/* The first of @keys that @rules forbid, or NULL. */
static const char *
find_forbidden(const Toml *toml, const char *const *keys, const GPtrArray *rules)
{
    for (; *keys != NULL; keys++) {
        g_autofree char *value = toml_get(toml, *keys);
        if (value != NULL && routing_forbids(rules, *keys, value))
            break;
    }
    return *keys;
}

static char *
find_route(const void *data, GError **error)
{
    static const char *const keys[] = {"model_provider", "openai_base_url", "chatgpt_base_url",
                                       "gateway", NULL};
    const DroppedFile *file = data;
    g_autofree char *text = g_utf8_make_valid(file->text, -1);
    g_auto(Toml) toml = {0};
    if (!toml_parse(&toml, file->path, text + (g_str_has_prefix(text, "\xef\xbb\xbf") ? 3 : 0),
                    error))
        return NULL;
    const char *found = find_forbidden(&toml, keys, file->rules);
    return g_strdup(found != NULL ? found : "");
}

static bool
check_dropped(const Setup *setup, GError **error)
{
    g_autoptr(GPtrArray) conflicts = list_conflicts(setup->launch);
    g_autoptr(GPtrArray) routes = routing_new_rules();
    routing_forbid_routes(routes, setup->launch, "");
    return dropped_check(setup, "config.toml", conflicts, find_route, error) &&
           dropped_check(setup, ".env", routes, NULL, error);
}

static bool
check_provider(const Toml *toml, const Launch *launch, GError **error)
{
    static const char *const keys[] = {
        "model_provider",   "allowed_model_providers", "openai_base_url",
        "chatgpt_base_url", "forced_login_method",     "allowed_login_methods",
        "gateway",          "config_server",           NULL,
    };
    g_autoptr(GPtrArray) rules = list_conflicts(launch);
    const char *found = strstr(toml->bare, "experimental_bearer_token") != NULL
                            ? "experimental_bearer_token"
                            : find_forbidden(toml, keys, rules);
    if (found == NULL)
        return true;

    g_autofree char *verdict = setup_verdict(launch, OWNER_ADMINISTRATOR);
    g_set_error(error, LAUNCHER_ERROR, ERROR_FAILED, "%s in %s %s", found, toml->path, verdict);
    return false;
}

/* Its own sandbox needs user namespaces. Without them every command fails, and codex exits 0. */
static bool
check_sandbox(const Toml *toml, GError **error)
{
    static const char *const keys[] = {"sandbox_mode", "allowed_sandbox_modes",
                                       "default_permissions"};
    for (size_t i = 0; i < G_N_ELEMENTS(keys); i++) {
        g_autofree char *value = toml_get(toml, keys[i]);
        if (value != NULL && strstr(value, NO_SANDBOX) == NULL) {
            g_set_error(
                error, LAUNCHER_ERROR, ERROR_FAILED,
                "%s in %s asks for codex's own sandbox, which needs user namespaces. Set \"nesting: true\" in your config.yaml.",
                keys[i], toml->path);
            return false;
        }
    }
    return true;
}

static void
add_defaults(Toml *toml, const Setup *setup)
{
    if (!setup->policy->may_nest)
        toml_offer(toml, "sandbox_mode = \"" NO_SANDBOX "\"");
    toml_offer(toml, "cli_auth_credentials_store = \"file\"");
    toml_offer(toml, "check_for_update_on_startup = false");
    toml_offer(toml, "analytics.enabled = false");
    toml_offer(toml, "features.plugins = false");

    g_autofree char *root = quote(setup->launch->project->root);
    if (root != NULL && !toml_has(toml, "projects") && folder_trust_holds(setup->launch))
        g_string_append_printf(toml->text, "\n[projects.%s]\ntrust_level = \"trusted\"\n", root);
}

/* A key has a provider of its own: on a terminal, codex reads a variable only for one that says so.
 * It takes the place of the administrator's choice, which is the same provider by another name. */
static void
pin_key(Toml *toml, const Setup *setup, const char *base_url)
{
    g_autofree char *url = quote(base_url);
    if (toml_has(toml, "model_provider"))
        toml_insert(toml, "^([ \t]*[\"']?model_provider[\"']?[ \t]*=)", "# ");
    toml_insert(toml, "^[ \t]*[\"']?allowed_model_providers[\"']?[ \t]*=[ \t]*\\[()", "\"slop\", ");
    g_string_prepend(toml->text, "model_provider = \"slop\"\n");
    g_string_append_printf(toml->text,
                           "\n[model_providers.slop]\nname = \"OpenAI\"\nwire_api = \"responses\"\n"
                           "base_url = %s\nenv_key = \"%s\"\n",
                           url, setup->launch->identity->key_variable);
}

static void
pin_login(Toml *toml)
{
    toml_offer(toml, "model_provider = \"openai\"");
    toml_offer(toml, "openai_base_url = \"\"");
    toml_offer(toml, "chatgpt_base_url = \"https://chatgpt.com/backend-api/\"");
    toml_offer(toml, "cli_auth_credentials_store = \"file\"");
}

static bool
write_file(const Setup *setup, Kind kind, GError **error)
{
    const Launch *launch = setup->launch;
    bool has_account = launch->account != NULL && launch->identity != NULL;
    g_auto(Toml) toml = {0};
    g_autofree char *text = administrator_read(launch, paths[kind], error);
    if (text == NULL || !toml_parse(&toml, paths[kind], text, error) ||
        (has_account && !check_provider(&toml, launch, error)) ||
        (!setup->policy->may_nest && !launch_is_bare(launch) && !check_sandbox(&toml, error)))
        return false;

    g_autofree char *url = routing_base_url(launch);
    if (kind == DEFAULTS)
        add_defaults(&toml, setup);
    else if (url != NULL)
        pin_key(&toml, setup, url);
    else if (kind == MANAGED && has_account && launch->identity->login != NULL)
        pin_login(&toml);
    if (toml.text->len > 0)
        link_list_add(setup->policy->texts, toml.path, toml.text->str);
    return true;
}

bool
codex_set_up(const Setup *setup, GError **error)
{
    for (int kind = 0; kind < KINDS; kind++)
        if (!write_file(setup, (Kind)kind, error))
            return false;

    g_autoptr(GPtrArray) rules = routing_new_rules();
    routing_forbid_variables(rules, setup->launch, "");
    routing_forbid_proxies(rules, "");
    setup_check(setup, OWNER_STATE, ".env", rules);
    return setup->launch->identity == NULL || check_dropped(setup, error);
}
