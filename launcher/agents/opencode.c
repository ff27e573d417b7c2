/* opencode. One variable outranks all its files but the administrator's. It is merged with them key
 * by key, though, and so cannot take a header or a model's own address away. */
#include "launcher/agents/setup.h"

#define CONFIG_VARIABLE "OPENCODE_CONFIG_CONTENT"

static const char *const names[] = {"opencode.json", "opencode.jsonc", "config.json"};
#define PROJECT_NAMES 2

/* Of a provider's keys, at any depth. */
static const char *const choosing_keys[] = {
    "*apiKey",       "*authToken", "*baseURL",  "*api",    "*npm",         "env",
    "*organization", "*project",   "*endpoint", "*region", "*bearerToken",
};

/* A worker of such a name would take the place of one of opencode's own. */
static const char *const built_in_agents[] = {
    "build", "plan", "general", "explore", "scout", "compaction", "summary", "title", NULL,
};

static json_t *
provider_new(const Endpoint *endpoint)
{
    json_t *models = json_object();
    for (unsigned i = 0; i < endpoint->models->len; i++) {
        const Model *model = endpoint->models->pdata[i];
        unsigned context = model->context != 0 ? model->context : CONTEXT_TOKENS_ADVISED;
        unsigned output =
            model->output != 0 ? model->output : MIN(OUTPUT_TOKENS_USUAL, context / 4);
        json_object_set_new(models, model->id,
                            json_pack("{ss* sb s{si si}}", "name", model->name, "reasoning",
                                      model->reasoning, "limit", "context", context, "output",
                                      output));
    }
    g_autofree char *url = endpoint_url(endpoint);
    g_autofree char *name = endpoint_provider(endpoint);
    return json_pack("{ss ss s{ss} so}", "name", name, "npm", "@ai-sdk/openai-compatible",
                     "options", "baseURL", url, "models", models);
}

static void
add_worker(json_t *workers, const Endpoint *endpoint)
{
    g_autofree char *name = g_strv_contains(built_in_agents, endpoint->name)
                                ? endpoint_provider(endpoint)
                                : g_strdup(endpoint->name);
    g_autofree char *model = endpoint_first_model(endpoint);
    g_autofree char *description = endpoint_describe(endpoint);
    json_object_set_new(
        workers, name,
        json_pack("{ss ss ss}", "mode", "subagent", "model", model, "description", description));
}

static json_t *
config_new(const Setup *setup)
{
    json_t *providers = json_object();
    json_t *workers = json_object();
    json_auto_t *enabled = json_array();
    json_t *config = json_pack("{so so}", "provider", providers, "agent", workers);
    for (unsigned i = 0; i < setup->endpoints->len; i++) {
        const Endpoint *endpoint = setup->endpoints->pdata[i];
        g_autofree char *name = endpoint_provider(endpoint);
        json_object_set_new(providers, name, provider_new(endpoint));
        json_array_append_new(enabled, json_string(name));
        if (endpoint_is_worker(endpoint, setup->endpoints))
            add_worker(workers, endpoint);
    }

    const Endpoint *leader = endpoints_leader(setup->endpoints, setup->agent->is_offline);
    g_autofree char *model = leader != NULL ? endpoint_first_model(leader) : NULL;
    json_object_update_new(config, json_pack("{ss*}", "model", model));

    /* Left to itself, opencode chooses among the providers that its configuration names. */
    g_autoptr(GPtrArray) usable = setup_list_providers(setup);
    for (unsigned i = 0; leader == NULL && setup_has_credential(setup) && i < usable->len; i++)
        json_object_set_new(providers, usable->pdata[i], json_object());

    if (setup->agent->is_offline)
        json_object_update_new(config,
                               json_pack("{ss sO ss}", "small_model", model, "enabled_providers",
                                         enabled, "share", "disabled"));
    return config;
}

/* Sets the variable to @own and what it has already, merged. Where they differ, @own wins if it
 * @is_binding. An error calls it @what. */
static bool
add_config(Policy *policy, json_t *own, bool is_binding, const char *what, GError **error)
{
    const char *before = g_environ_getenv(policy->environment, CONFIG_VARIABLE);
    json_auto_t *given = json_loads(before != NULL && *before != '\0' ? before : "{}", 0, NULL);
    json_t *merged = is_binding ? given : own;
    if (json_object_update_recursive(merged, is_binding ? own : given) < 0)
        return fail_with(error,
                         CONFIG_VARIABLE
                         " must be a JSON object, without comments, for %s to be added to it.",
                         what);
    g_autofree char *text = json_dumps(merged, JSON_COMPACT);
    policy_set_variable(policy, CONFIG_VARIABLE, text);
    return true;
}

static bool
offer_endpoints(const Setup *setup, GError **error)
{
    Policy *policy = setup->policy;
    if (setup->agent->is_offline) /* or it waits over a minute for the package that plugins use */
        policy->environment =
            g_environ_setenv(policy->environment, "npm_config_offline", "true", FALSE);

    /* opencode would put a file or a variable in the place of these, were they in a role. */
    json_auto_t *config = config_new(setup);
    g_autofree char *plain = json_dumps(config, JSON_COMPACT);
    g_autoptr(GString) text = g_string_new(plain);
    g_string_replace(text, "{file:", "{ file:", 0);
    g_string_replace(text, "{env:", "{ env:", 0);
    json_auto_t *own = json_loads(text->str, 0, NULL);
    return add_config(policy, own, false, "the Endpoints", error);
}

static const char *
account_provider(const Setup *setup)
{
    const Identity *identity = setup->identity;
    return setup_name_provider(setup, identity->provider != NULL ? identity->provider->name
                                      : identity->login != NULL  ? identity->login->provider
                                                                 : "none");
}

/* Takes @url, which may be NULL. */
static void
pin_provider(json_t *config, const Setup *setup, const char *name, char *url)
{
    const char *variable = setup->identity->key_variable;
    g_autofree char *key = variable != NULL ? g_strdup_printf("{env:%s}", variable) : NULL;
    bool is_bearer =
        g_str_equal(name, "anthropic") && g_strcmp0(variable, "ANTHROPIC_AUTH_TOKEN") == 0;
    json_array_append_new(json_object_get(config, "enabled_providers"), json_string(name));
    json_object_set_new(json_object_get(config, "provider"), name,
                        json_pack("{s{ss* ss* ss*}}", "options", "baseURL", url,
                                  is_bearer ? "authToken" : "apiKey", key, "region",
                                  setup->identity->region));
    g_free(url);
}

static bool
pin(const Setup *setup, GError **error)
{
    const Identity *identity = setup->identity;
    json_auto_t *own = json_pack("{s[] s{}}", "enabled_providers", "provider");
    const Provider *provider =
        identity->login != NULL ? provider_find(identity->login->provider) : identity->provider;
    /* A cloud's models, and Copilot's, have several addresses. */
    if (provider != NULL)
        pin_provider(own, setup, account_provider(setup),
                     provider->needs_account && !setup->is_sealed ? NULL
                     : identity->login != NULL ? provider_url(provider, provider->api.base_path)
                                               : setup_base_url(setup));
    /* With models of its own in the user's settings, a gateway needs no other provider's. */
    bool has_models = false;
    for (size_t i = 0; i < G_N_ELEMENTS(names); i++) {
        const json_t *known = json_object_get(setup_users(setup, names[i]), "provider");
        has_models |= json_object_get(known, account_provider(setup)) != NULL;
    }
    char *gateway = has_models ? NULL : setup_gateway_url(setup, true);
    if (gateway != NULL)
        pin_provider(own, setup, identity->support->provider, gateway);

    for (unsigned i = 0; setup->endpoints != NULL && i < setup->endpoints->len; i++) {
        g_autofree char *local = endpoint_provider(setup->endpoints->pdata[i]);
        json_array_append_new(json_object_get(own, "enabled_providers"), json_string(local));
    }
    return add_config(setup->policy, own, true, "the Account", error);
}

static void
forbid_for(GPtrArray *rules, const Setup *setup, const char *provider)
{
    for (size_t i = 0; i < G_N_ELEMENTS(choosing_keys); i++)
        rules_add(rules, "provider.%s.%s=*", provider, choosing_keys[i]);
    g_autofree char *headers = g_strdup_printf("provider.%s.*headers.", provider);
    setup_forbid_headers(rules, setup, headers);
}

static void
exempt_variable(GPtrArray *rules, const char *provider, const char *variable)
{
    rules_add(rules, "!provider.%s.*={env:%s}", provider, variable);
    rules_add(rules, "!provider.%s.*=Bearer {env:%s}", provider, variable);
    rules_add(rules, "!provider.%s.env=[\"%s\"]", provider, variable);
}

static GPtrArray *
list_rules(const Setup *setup)
{
    const Identity *identity = setup->identity;
    GPtrArray *rules = rules_new();
    rules_add(rules, "*{env:*=*"); /* which is replaced in keys too */
    rules_add(rules, "*{file:*=*");
    setup_exempt_own_urls(rules, setup, "provider.*.baseURL");
    setup_exempt_own_urls(rules, setup, "provider.*.api");

    g_autoptr(GPtrArray) usable = setup_list_providers(setup);
    for (unsigned i = 0; i < usable->len; i++) {
        const char *name = usable->pdata[i];
        const Provider *built_in = provider_find(name);
        forbid_for(rules, setup, name);
        rules_add(rules, "!provider.%s.*npm=@ai-sdk/%s", name, name);
        if (built_in != NULL && built_in->key_variable != NULL)
            exempt_variable(rules, name, built_in->key_variable);
        if (identity->key_variable != NULL)
            exempt_variable(rules, name, identity->key_variable);
    }
    if (identity->region != NULL)
        rules_add(rules, "!provider.*region=%s", identity->region);
    if (identity->provider != NULL && identity->provider->is_described)
        rules_add(rules, "!provider.*.npm=@ai-sdk/*");
    return rules;
}

/* It refuses a syntax error itself, unless a substitution mends it. */
static json_t *
check(const Setup *setup, Owner owner, const char *folder, const char *name, const GPtrArray *rules)
{
    g_autofree char *path = g_build_filename(folder, name, NULL);
    json_t *source = setup_check(setup, owner, path, rules);
    json_object_set_new(source, "strict", json_true());
    return source;
}

static void
check_users(const Setup *setup, const GPtrArray *rules)
{
    GStrv environment = setup->policy->environment;
    const char *file = g_environ_getenv(environment, "OPENCODE_CONFIG");
    const char *folder = g_environ_getenv(environment, "OPENCODE_CONFIG_DIR");
    g_autofree char *own =
        g_build_filename(g_environ_getenv(environment, "XDG_CONFIG_HOME"), "opencode", NULL);
    g_autofree char *in_home = g_build_filename(setup->places->home, ".opencode", NULL);

    for (size_t i = 0; i < G_N_ELEMENTS(names); i++)
        check(setup, OWNER_STATE, own, names[i], rules);
    for (const char *const *name = setup->agent->project_settings; *name != NULL; name++)
        check(setup, OWNER_PROJECT, "", *name, rules);
    for (size_t i = 0; i < PROJECT_NAMES; i++) {
        check(setup, OWNER_STATE, in_home, names[i], rules);
        if (folder != NULL && setup->account != NULL)
            check(setup, OWNER_PROJECT, folder, names[i], rules);
    }
    if (file != NULL && setup->account != NULL)
        check(setup, OWNER_PROJECT, "", file, rules);
    json_object_set_new(check(setup, OWNER_STATE, "", "", rules), "variable",
                        json_string(CONFIG_VARIABLE));
}

/* The administrator's file outranks the variable, so it can choose any provider. */
static void
check_administrators(const Setup *setup, GPtrArray *rules)
{
    const char *name = account_provider(setup);
    rules_add(rules, "provider.*apiKey=*");
    rules_add(rules, "enabled_providers=*");
    rules_add(rules, "!enabled_providers=*\"%s\"*", name);
    rules_add(rules, "disabled_providers=*\"%s\"*", name);
    static const char *const models[] = {"model", "small_model", "agent.*.model"};
    for (size_t i = 0; i < G_N_ELEMENTS(models); i++) {
        rules_add(rules, "%s=*", models[i]);
        rules_add(rules, "!%s=%s/*", models[i], name);
    }
    for (size_t i = 0; i < PROJECT_NAMES; i++)
        check(setup, OWNER_ADMINISTRATOR, setup->agent->policy_folder, names[i], rules);
}

static bool
check_dropped(const Setup *setup, GError **error)
{
    const GPtrArray *providers = setup->identity->providers;
    g_autoptr(GPtrArray) rules = rules_new();
    rules_add(rules, "model=?*");
    for (char **name = (char **)providers->pdata; *name != NULL; name++) {
        rules_add(rules, "!model=%s/*", *name);
        rules_add(rules, "provider.%s.*baseURL=?*", *name);
        rules_add(rules, "provider.%s.*api=?*", *name);
    }
    setup_exempt_own_urls(rules, setup, "provider.*");
    for (size_t i = 0; i < G_N_ELEMENTS(names); i++)
        if (!setup_check_dropped(setup, names[i], rules, NULL, error))
            return false;
    return true;
}

/* Another provider goes as a whole, and so does a model of one. */
static void
adapt(const Setup *setup, const char *name)
{
    static const char *const models[] = {"model", "small_model", "agent.*.model",
                                         "command.*.model"};
    g_autoptr(GPtrArray) rules = rules_new();
    rules_add_all(rules, LIST("enabled_providers=*", "disabled_providers=*"));
    for (size_t i = 0; i < G_N_ELEMENTS(models); i++)
        rules_add(rules, "%s=*", models[i]);
    g_autoptr(GPtrArray) usable = setup_list_providers(setup);
    for (unsigned i = 0; i < usable->len; i++)
        rules_add(rules, "!*model=%s/*", (const char *)usable->pdata[i]);
    if (setup->identity != NULL && setup->account == NULL)
        rules_add(rules, "!*_providers=*");
    setup_keep_providers(setup, name, "provider");
    setup_leave_out(setup, name, (const char *const *)rules->pdata, WHY_ACCOUNT);
}

/* It writes that file in place, under a lock that is named after the path. */
static void
share_mcp_lock(const Setup *setup)
{
    g_autofree char *key =
        g_strconcat("mcp-auth:", setup->state, "/", setup->agent->mcp.path, NULL);
    g_autofree char *digest = g_compute_checksum_for_string(G_CHECKSUM_SHA1, key, -1);
    g_autofree char *name = g_strconcat(digest, ".lock", NULL);
    setup_share_mcp_locks(setup, name, 0);
}

static bool
set_up(const Setup *setup, GError **error)
{
    for (size_t i = 0; i < G_N_ELEMENTS(names); i++)
        adapt(setup, names[i]);
    if (setup->endpoints != NULL && !offer_endpoints(setup, error))
        return false;
    if (setup->identity == NULL)
        return true;

    share_mcp_lock(setup);
    g_autoptr(GPtrArray) rules = list_rules(setup);
    check_users(setup, rules);
    if (setup->account == NULL)
        return check_dropped(setup, error);
    check_administrators(setup, rules);
    return pin(setup, error);
}

/* The last rule that fits decides, so any that is added could lift one. */
#define PERMISSIONS                                                                                \
    "permission tools agent.*.permission agent.*.tools mode.*.permission mode.*.tools"
#define CONFIG_PART(name)                                                                          \
    {                                                                                              \
        name, PART_SETTINGS, .restrictions = PERMISSIONS, .frozen = PERMISSIONS,                   \
                             .paths = "plugin skills.paths instructions=[/~]*",                    \
                             .reference = "{env:NAME}", .refers_anywhere = true                    \
    }

static const Part parts[] = {
    CONFIG_PART("config.json"),
    CONFIG_PART("opencode.json"),
    CONFIG_PART("opencode.jsonc"),
    {"tui.json", PART_SETTINGS, .paths = "plugin"},
    {"tui.jsonc", PART_SETTINGS, .paths = "plugin"},
    {"AGENTS.md", PART_CONTEXT},
    {"~/.claude/CLAUDE.md", PART_CONTEXT},
    {"agent"},
    {"agents"},
    {"command"},
    {"commands"},
    {"mode"},
    {"modes"},
    {"plugin"},
    {"plugins"},
    {"skill"},
    {"skills"},
    {"tool"},
    {"tools"},
    {"themes"},
    {"~/.claude/skills"},
    {"~/.agents/skills"},
    {0},
};

const Agent opencode_agent = {
    .name = "opencode",
    .install_command = "npm install -g opencode-ai",
    .exchange_variable = "OPENCODE_EXCHANGE_DIR",
    .variables = LIST("XDG_CONFIG_HOME={state}/config", "XDG_DATA_HOME={state}/data",
                      "XDG_STATE_HOME={state}/state", "OPENCODE_DISABLE_AUTOUPDATE=1",
                      "OPENCODE_DISABLE_LSP_DOWNLOAD=1", "OPENCODE_DISABLE_MODELS_FETCH=1"),
    .providers = SUPPORTS(
        {"openai", .login = LIST("auth", "login", "--provider", "openai"),
         .callback = "http://localhost:1455/auth/callback"},
        {"anthropic"}, {"google", "GOOGLE_GENERATIVE_AI_API_KEY"}, {"openrouter"},
        {"bedrock", .name = "amazon-bedrock", .hosts = LIST("bedrock-mantle.{region}.api.aws:443")},
        {"github-copilot", .login = LIST("auth", "login", "--provider", "github-copilot")}),
    .takes_any_key = true,
    .identity_variables = LIST("OPENCODE_AUTH_CONTENT", "GOOGLE_GENERATIVE_AI_API_KEY",
                               "ANTHROPIC_AUTH_TOKEN", PROVIDER_KEYS),
    .route_variables = LIST("OPENCODE_MODELS_PATH", "OPENCODE_MODELS_URL"),
    .credential_file = "auth.json",
    .credential_path = "data/opencode/auth.json",
    .racy_host = "auth.openai.com",
    .mcp = {"mcp-auth.json", "data/opencode/mcp-auth.json"},
    .own = {"XDG_DATA_HOME", ".local/share", "opencode/auth.json"},
    .secret_files = LIST("opencode/mcp-auth.json"),
    .token_names = LIST("access", "refresh", "key"),
    .settings_variable = "XDG_CONFIG_HOME",
    .context_path = "config/opencode/AGENTS.md",
    .skills_path = "config/opencode/skills",
    .global_context = ".config/opencode",
    .parts = parts,
    .idle_host = "registry.npmjs.org",
    .unpack_variable = "BUN_TMPDIR",
    .unpack_argument = "/no/such/project",
    .policy_folder = "/etc/opencode",
    .policy_variable = "OPENCODE_TEST_MANAGED_CONFIG_DIR",
    .project_files = LIST(".opencode", "opencode.json", "opencode.jsonc", "tui.json", "tui.jsonc"),
    .project_settings = LIST(".opencode/opencode.jsonc", ".opencode/opencode.json",
                             "opencode.jsonc", "opencode.json"),
    .inert_keys = LIST("$schema", "autoupdate", "bash", "edit", "instructions", "model",
                       "permission", "small_model", "theme", "webfetch"),
    .autorun = LIST(".opencode/", "opencode.json", "opencode.jsonc"),
    .set_up = set_up,
    .offline_verb = "opencode-local",
};
