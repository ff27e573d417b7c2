/* codex. It takes no provider from a project, and its managed files outrank the state directory's.
 * slop's lines go into the administrator's files of those names, whose text is trusted. */
#include "launcher/agents/setup.h"

#include <string.h>

#include "launcher/host/formats/formats.h"

#define NO_SANDBOX "danger-full-access"
#define SANDBOX_VERDICT                                                                            \
    "asks for codex's own sandbox, which needs user namespaces. Set \"nesting: true\" in your config.yaml."

typedef enum {
    DEFAULTS,     /* which the state directory's override */
    MANAGED,      /* merged over all others */
    REQUIREMENTS, /* in which a provider's table replaces all others of its name */
    SYSTEM_FILES
} SystemFile;

static const char *const paths[SYSTEM_FILES] = {
    "/etc/codex/config.toml", "/etc/codex/managed_config.toml", "/etc/codex/requirements.toml"};

static const char *const policy_keys[] = {
    "*experimental_bearer_token",
    "model_provider",
    "allowed_model_providers",
    "openai_base_url",
    "chatgpt_base_url",
    "forced_login_method",
    "allowed_login_methods",
    "gateway",
    "config_server",
    NULL,
};

static const char *const sandbox_keys[] = {"sandbox_mode", "allowed_sandbox_modes",
                                           "default_permissions", NULL};

static const char *const sandbox_rules[] = {"*=*", "!*=*" NO_SANDBOX "*", NULL};

/* A JSON string is a TOML one too. NULL if @text is not UTF-8. */
static char *
quote(const char *text)
{
    json_auto_t *string = json_string(text);
    return string != NULL ? json_dumps(string, JSON_ENCODE_ANY) : NULL;
}

static GPtrArray *
list_conflicts(const Setup *setup)
{
    GPtrArray *rules = rules_new();
    rules_add(rules, "*=*");
    if (setup->identity == NULL)
        return rules;

    const Provider *keyed = setup->identity->provider;
    const char *name = keyed != NULL ? setup_name_provider(setup, keyed->name) : "openai";
    const char *method = keyed != NULL ? "api" : "chatgpt";
    rules_add(rules, "!model_provider=%s", name);
    rules_add(rules, "!allowed_model_providers=*?%s?*", name);
    rules_add(rules, "!forced_login_method=%s", method);
    rules_add(rules, "!allowed_login_methods=*?%s?*", method);
    rules_add(rules, "!chatgpt_base_url=https://chatgpt.com/*");
    setup_exempt_own_urls(rules, setup, "openai_base_url");
    return rules;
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
    const char *found = rules_find_in_toml(&toml, keys, (const char *const *)file->rules->pdata);
    return g_strdup(found != NULL ? found : "");
}

static bool
check_dropped(const Setup *setup, GError **error)
{
    g_autoptr(GPtrArray) conflicts = list_conflicts(setup);
    g_autoptr(GPtrArray) routes = rules_new();
    setup_forbid_routes(routes, setup, "");
    return setup_check_dropped(setup, "config.toml", conflicts, find_route, error) &&
           setup_check_dropped(setup, ".env", routes, NULL, error);
}

static bool
check_provider(const Toml *toml, const Setup *setup, GError **error)
{
    g_autoptr(GPtrArray) rules = list_conflicts(setup);
    const char *found = rules_find_in_toml(toml, policy_keys, (const char *const *)rules->pdata);
    if (found == NULL)
        return true;

    g_autofree char *verdict = setup_verdict(setup, OWNER_ADMINISTRATOR);
    return fail_with(error, "%s in %s %s", found, toml->path, verdict);
}

/* Its own sandbox needs user namespaces. Without them every command fails, and codex exits 0. */
static bool
check_sandbox(const Toml *toml, GError **error)
{
    const char *found = rules_find_in_toml(toml, sandbox_keys, sandbox_rules);
    return found == NULL || fail_with(error, "%s in %s " SANDBOX_VERDICT, found, toml->path);
}

static void
add_defaults(Toml *toml, const Setup *setup)
{
    if (!setup->policy->may_nest)
        toml_offer(toml, "sandbox_mode = \"" NO_SANDBOX "\"");
    toml_offer(toml, "cli_auth_credentials_store = \"file\"");
    toml_offer(toml, "mcp_oauth_credentials_store = \"file\"");
    toml_offer(toml, "check_for_update_on_startup = false");
    toml_offer(toml, "analytics.enabled = false");
    if (json_object_size(json_object_get(setup_users(setup, "config.toml"), "plugins")) == 0)
        toml_offer(toml, "features.plugins = false");
    toml_offer(toml, "features.remote_plugin = false");
    /* With its daemon, it would say at the exit that a turn goes on. */
    toml_offer(toml, "features.daemon_auto_start = false");

    g_autofree char *root = quote(setup->root);
    if (root != NULL && !toml_has(toml, "projects") && setup->is_trusted)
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
                           url, setup->identity->key_variable);
}

/* A worker is a role, whose file names its model. */
static void
add_worker(Toml *toml, const Setup *setup, const Endpoint *endpoint)
{
    g_autofree char *name = endpoint_provider(endpoint);
    g_autofree char *model = endpoint_first_model(endpoint);
    g_autofree char *role = endpoint_describe(endpoint);
    g_autofree char *description = quote(role);
    g_autofree char *path = g_strdup_printf("/.slop/codex/%s.toml", name);
    g_autofree char *text = g_strdup_printf("model = \"%s\"\nmodel_context_window = %u\n", model,
                                            endpoint_context(endpoint, CONTEXT_TOKENS_ADVISED));
    link_list_add(setup->policy->texts, path, text);
    g_string_append_printf(toml->text, "\n[agents.%s]\ndescription = %s\nconfig_file = \"%s\"\n",
                           name, description, path);
}

static void
pin_endpoint(Toml *toml, const Setup *setup, SystemFile kind)
{
    const Endpoint *leader = endpoints_leader(setup->endpoints, true);
    g_autofree char *url = endpoint_url(leader);
    toml_offer(toml, "model_provider = \"slop\"");
    g_string_append_printf(toml->text,
                           "\n[model_providers.slop]\nname = \"%s\"\nwire_api = \"responses\"\n"
                           "base_url = \"%s\"\nstream_idle_timeout_ms = %s\n",
                           leader->name, url, MODEL_SILENCE_MILLISECONDS);
    if (kind != MANAGED)
        return;

    const char *id = ((const Model *)leader->models->pdata[0])->id;
    g_autofree char *model = g_strdup_printf("model = \"%s\"", id);
    g_autofree char *reviewer = g_strconcat("review_", model, NULL);
    g_autofree char *context = g_strdup_printf("model_context_window = %u",
                                               endpoint_context(leader, CONTEXT_TOKENS_ADVISED));
    toml_offer(toml, model);
    toml_offer(toml, reviewer);
    toml_offer(toml, context);
    toml_offer(toml, "web_search = \"disabled\"");
    for (unsigned i = 0; i < setup->endpoints->len; i++)
        if (endpoint_is_worker(setup->endpoints->pdata[i], setup->endpoints))
            add_worker(toml, setup, setup->endpoints->pdata[i]);
}

/* Its own provider for Bedrock knows the models there. */
static void
pin_bedrock(Toml *toml, const Setup *setup, const char *origin)
{
    toml_offer(toml, "model_provider = \"amazon-bedrock\"");
    if (strstr(toml->bare, "model_providers.amazon-bedrock") == NULL)
        g_string_append_printf(
            toml->text,
            "\n[model_providers.amazon-bedrock]\nbase_url = \"%s/openai/v1\"\naws.region = \"%s\"\n",
            origin, setup->identity->region);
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
write_file(const Setup *setup, SystemFile kind, GError **error)
{
    bool has_account = setup->account != NULL && setup->identity != NULL;
    g_auto(Toml) toml = {0};
    const char *text = setup_read_managed(setup, paths[kind], error);
    if (text == NULL || !toml_parse(&toml, paths[kind], text, error) ||
        ((has_account || setup->endpoints != NULL) && !check_provider(&toml, setup, error)) ||
        (!setup->policy->may_nest && !setup->is_bare && !check_sandbox(&toml, error)))
        return false;

    g_autofree char *url = setup_base_url(setup);
    if (kind == DEFAULTS)
        add_defaults(&toml, setup);
    else if (setup->endpoints != NULL)
        pin_endpoint(&toml, setup, kind);
    else if (url != NULL && setup->identity->region != NULL)
        pin_bedrock(&toml, setup, url);
    else if (url != NULL)
        pin_key(&toml, setup, url);
    else if (kind == MANAGED && has_account && setup->identity->login != NULL)
        pin_login(&toml);
    if (toml.text->len > 0)
        link_list_add(setup->policy->texts, toml.path, toml.text->str);
    return true;
}

static json_t *
check_copy(const Setup *setup, const char *const *keys, const GPtrArray *rules)
{
    g_autofree char *copy = g_build_filename(setup->state, "cloud-config-bundle-cache.json", NULL);
    json_t *source = setup_check(setup, OWNER_ADMINISTRATOR, copy, rules);
    json_object_set_new(source, "toml", setup_json_list(keys));
    return source;
}

/* What OpenAI serves for a login's workspace outranks the files above. codex goes by its copy for
 * an hour, and renews that in any command that reads its configuration. */
static void
check_served(const Setup *setup)
{
    g_autoptr(GPtrArray) rules = list_conflicts(setup);
    check_copy(setup, policy_keys, rules);
    json_object_update_new(setup->preflight,
                           json_pack("{s[ss] sb}", "renew", "features", "list", "watches", true));
    if (setup->policy->may_nest)
        return;

    g_ptr_array_set_size(rules, 0);
    rules_add_all(rules, sandbox_rules);
    json_object_set_new(check_copy(setup, sandbox_keys, rules), "verdict",
                        json_string(SANDBOX_VERDICT));
}

/* It knows a hook that the user has approved by the path of its file. */
static void
move_approvals(const Setup *setup, json_t *values)
{
    json_t *approvals = json_object_get(json_object_get(values, "hooks"), "state");
    json_auto_t *before = json_copy(approvals);
    g_autofree char *folder = agent_settings_folder(setup->agent, setup->places->real_home);
    const char *key;
    json_t *approval;
    json_object_foreach(before, key, approval) {
        g_autofree char *moved = path_is_within(key, folder)
                                     ? g_strconcat(setup->state, key + strlen(folder), NULL)
                                     : NULL;
        if (moved != NULL)
            json_object_set(approvals, moved, approval);
        if (*key == '/' && !path_is_within(key, setup->root))
            json_object_del(approvals, key);
    }
}

/* A model belongs to its provider. The Jail can stand in for a sandbox that writes the project. */
static bool
adapt_file(const Setup *setup, const char *path, GError **error)
{
    bool is_bedrock = setup->identity != NULL && setup->identity->region != NULL;
    bool is_ours =
        g_strcmp0(format_text(setup_users(setup, path), "model_provider"), "amazon-bedrock") == 0;
    if (setup_leave_out(setup, path,
                        LIST("*model_provider=*", is_bedrock ? "!*=amazon-bedrock" : "!*=openai"),
                        WHY_ACCOUNT) ||
        (is_bedrock && !is_ours))
        setup_leave_out(setup, path, LIST("*model=*"), WHY_ACCOUNT);
    setup_leave_out(
        setup, path,
        LIST("gateway={}", "gateway=*", "config_server={}", "*_base_url=*", "forced_*=*"),
        WHY_ACCOUNT);
    setup_leave_out(setup, path,
                    LIST("model_providers={}", "*_credentials_store=*",
                         "features.daemon_auto_start=*", "sqlite_home=*", "log_dir=*"),
                    WHY_UNUSED);
    move_approvals(setup, setup_users(setup, path));
    if (setup->policy->may_nest)
        return true;
    setup_leave_out(setup, path,
                    LIST("*sandbox_mode=workspace-write", "*default_permissions=:workspace"),
                    WHY_SANDBOX);

    /* In a profile that is not the default, a stricter one stays, and fails each command. */
    for (char **word = setup->policy->arguments; setup->is_agent && *word != NULL; word++)
        if (is_among(*word, "-s --sandbox* --dangerously-* --yolo -V --version -h --help"))
            return true;
    json_t *values = g_str_has_suffix(path, "/config.toml") ? setup_users(setup, path) : NULL;
    json_t *profile =
        json_object_get(json_object_get(values, "profiles"), format_text(values, "profile"));
    for (const char *const *key = sandbox_keys; *key != NULL; key++) {
        const char *value =
            format_text(json_object_get(profile, *key) != NULL ? profile : values, *key);
        if (value != NULL && rules_forbid(sandbox_rules, *key, value))
            return fail_with(error, "%s in your codex's config.toml " SANDBOX_VERDICT, *key);
    }
    return true;
}

#define REFERENCE "slop-variable:"

static void
move_references(json_t *server, const char *from, const char *to, bool is_list)
{
    const char *key;
    json_t *value;
    void *next;
    json_object_foreach_safe(json_object_get(server, from), next, key, value)
    {
        const char *text = json_string_value(value);
        if (text == NULL || !g_str_has_prefix(text, REFERENCE))
            continue;
        json_t *name = json_string(text + strlen(REFERENCE));
        if (is_list)
            json_array_append_new(format_member(server, to, json_array), name);
        else
            json_object_set_new(format_member(server, to, json_object), key, name);
        json_object_del(json_object_get(server, from), key);
    }
}

/* It has keys of their own for a server's values that come from variables. */
static void
finish_servers(json_t *values)
{
    const char *name;
    json_t *server;
    json_object_foreach(json_object_get(values, "mcp_servers"), name, server) {
        move_references(server, "env", "env_vars", true);
        move_references(server, "http_headers", "env_http_headers", false);
    }
}

static bool
set_up(const Setup *setup, GError **error)
{
    const char *path;
    json_t *unused;
    json_object_foreach(setup->users, path, unused) {
        if (g_str_has_suffix(path, ".toml") && !adapt_file(setup, path, error))
            return false;
    }
    for (int kind = 0; kind < SYSTEM_FILES; kind++)
        if (!write_file(setup, (SystemFile)kind, error))
            return false;

    g_autoptr(GPtrArray) rules = rules_new();
    setup_forbid_variables(rules, setup, "");
    setup_forbid_proxies(rules, "");
    setup_check(setup, OWNER_STATE, ".env", rules);
    if (setup->identity == NULL)
        return true;
    if (setup->account != NULL && setup->identity->login != NULL && !setup->is_bare)
        check_served(setup);
    return check_dropped(setup, error);
}

#define CONFIG_PART(name)                                                                          \
    {                                                                                              \
        name, PART_SETTINGS,                                                                       \
            .reference = REFERENCE "NAME", .finish = finish_servers,                               \
            .restrictions =                                                                        \
                "approval_policy=untrusted approval_policy=on-request sandbox_mode=read-only",     \
            .paths = "*_file model_catalog_json marketplaces.*.source skills.config.path"          \
    }

static const Part parts[] = {
    CONFIG_PART("config.toml"),
    CONFIG_PART("*.config.toml"),
    {"hooks.json", PART_SETTINGS, .restrictions = ""},
    {"rules/*.rules", PART_RULES},
    {"AGENTS.override.md", PART_CONTEXT},
    {"AGENTS.md", PART_CONTEXT},
    {"skills"},
    {"~/.agents/skills"},
    {"~/.agents/plugins"},
    {"prompts", .is_copied = true},
    {"agents", .is_copied = true},
    {"themes"},
    {"plugins/cache", PART_INSTALLED, .inside = ""},
    {"plugins/cache/*", PART_INSTALLED},
    {".tmp/marketplaces", PART_INSTALLED},
    {0},
};

const Agent codex_agent = {
    .name = "codex",
    .install_command = "npm install -g @openai/codex",
    .exchange_variable = "CODEX_EXCHANGE_DIR",
    .variables = LIST("CODEX_HOME={state}"),
    .providers =
        SUPPORTS({"openai", "CODEX_API_KEY", LIST("login")},
                 {"bedrock", .name = "amazon-bedrock", .host = "bedrock-mantle.{region}.api.aws"}),
    .identity_variables = LIST("CODEX_API_KEY", "CODEX_ACCESS_TOKEN", "OPENAI_API_KEY",
                               "OPENAI_FEDERATION_*", "OPENAI_IDENTITY_*"),
    .route_variables = LIST("CODEX_*_BASE_URL", "CODEX_*_URL_OVERRIDE", "CODEX_APP_SERVER_LOGIN_*"),
    .credential_file = "auth.json",
    .credential_path = "auth.json",
    .lock_file = "auth.lock",
    .racy_host = "auth.openai.com",
    .mcp =
        {".credentials.json", ".credentials.json", "mcp-oauth-locks",
         "\"slop\":{\"server_name\":\"\",\"server_url\":\"\",\"client_id\":\"\",\"access_token\":\"\"}"},
    .own = {"CODEX_HOME", ".codex", "auth.json"},
    .secret_files = LIST(".credentials.json", "secrets/mcp_oauth.age"),
    .token_names = LIST("access_token", "refresh_token", "OPENAI_API_KEY"),
    .context_path = "AGENTS.md",
    .skills_path = "skills",
    .global_context = ".codex",
    .parts = parts,
    .idle_host = "raw.githubusercontent.com",
    .policy_folder = "/etc/codex",
    .project_files = LIST(".codex"),
    .project_settings = LIST(".codex/config.toml", ".codex/hooks.json", ".codex/rules/*"),
    .autorun = LIST(".codex/"),
    .asks_for_trust = true,
    .set_up = set_up,
    .offline_verb = "codex-local",
    .has_one_provider = true,
    .has_local_state = true,
};
