/* Claude Code. Nothing outranks its other settings for certain: what Anthropic serves for an
 * organisation displaces the managed files, and a variable can be replaced there but not unset. So
 * its settings are checked, and watched, since it applies them as they change. */
#include "launcher/agents/setup.h"

#include <string.h>

#include "launcher/agents/lay/config.h"
#include "launcher/agents/preflight/config.h"
#include "launcher/host/formats/formats.h"

#define MANAGED_FILES "/etc/claude-code/managed-settings*.json"
#define DROP_INS "/etc/claude-code/managed-settings.d/" /* of which the last by name wins */

/* It asks before it uses an API key, unless it has recorded this many of its last characters. Real
 * keys have over a hundred. */
#define KEY_TAIL 20

/* Its first request takes over a third of this, and it keeps a third free. */
#define LEAST_CONTEXT 65536

#define MIRROR_MILLISECONDS 500 /* ample for two steps of preflight/mirror.h */

static const char *const ignored_variables[] = {
    "ANTHROPIC_*", "AWS_*",      "AZURE_*",  "CLAUDE_CODE_*_MODEL",
    "CLOUD_ML_*",  "CLOUDSDK_*", "GCLOUD_*", "GOOGLE_*",
    "VERTEX_*",    NULL,
};
static const char *const state_settings[] = {"settings.json", ".claude.json", ".config.json"};

static void
skip_first_run(const Setup *setup)
{
    json_t *values = json_pack("{sb s{}}", "hasCompletedOnboarding", true, "projects");
    json_object_set_new(json_object_get(values, "projects"), setup->root,
                        json_pack("{sb}", "hasTrustDialogAccepted", setup->is_trusted));

    const Secret *key = setup->policy->secret;
    if (key != NULL && key->length > KEY_TAIL &&
        g_str_equal(setup->policy->secret_variable, "ANTHROPIC_API_KEY"))
        json_object_set_new(values, "customApiKeyResponses",
                            json_pack("{s[s]}", "approved", key->bytes + key->length - KEY_TAIL));
    setup_preset(setup, ".claude.json", values);
}

/* Before each WebFetch it would ask Anthropic about the host, and give up if that is out of reach.
 */
static bool
skip_web_preflight(const Setup *setup, GError **error)
{
    for (unsigned i = 0; i < setup->managed->len; i++) {
        const char *path = ((const Link *)setup->managed->pdata[i])->path;
        const char *text = g_pattern_match_simple(MANAGED_FILES, path)
                               ? setup_read_managed(setup, path, error)
                               : "";
        if (text == NULL || strstr(text, "\"skipWebFetchPreflight\"") != NULL)
            return text != NULL;
    }
    link_list_add(setup->policy->texts, DROP_INS "slop.json",
                  "{\"skipWebFetchPreflight\": true}\n");
    return true;
}

/* It fetches this itself, and with -p applies it and leaves no copy to check. */
static void
check_served(const Setup *setup, const GPtrArray *rules)
{
    const char *variable = setup->identity->key_variable;
    g_autofree char *login =
        variable == NULL ? g_build_filename(setup->login, setup->agent->credential_file, NULL)
                         : NULL;
    json_object_set_new(setup_check(setup, OWNER_ADMINISTRATOR, "", rules), "served",
                        json_pack("{ss* ss*}", setup->identity->is_token ? "token" : "variable",
                                  variable, "login", login));
    json_object_set_new(setup->preflight, "renew", json_pack("[s]", "doctor"));
}

/* What the files say of the way to Anthropic is exported, for the fetch to go by. */
static bool
keep_to_policy(const Setup *setup, const GPtrArray *rules, GError **error)
{
    for (unsigned i = setup->managed->len; i-- > 0;) {
        const char *path = ((const Link *)setup->managed->pdata[i])->path;
        if (g_pattern_match_simple(MANAGED_FILES, path))
            json_object_set_new(
                setup_check(setup, OWNER_ADMINISTRATOR, path, rules), "exports",
                json_pack("[sss]", "HTTPS_PROXY", "NO_PROXY", "NODE_EXTRA_CA_CERTS"));
    }

    const Provider *keyed = setup->identity->provider;
    bool is_for_anthropic =
        keyed != NULL ? g_str_equal(keyed->name, "anthropic") : setup->identity->login != NULL;
    if (is_for_anthropic && setup->is_sealed) {
        json_object_set_new(
            setup->preflight, "relay",
            json_pack("{si ss}", "port", SEALED_PORT, "variable", setup->identity->key_variable));
        link_list_add(setup->policy->links, DROP_INS "zzz-served.json", PREFLIGHT_SERVED_PATH);
        setup_check(setup, OWNER_ADMINISTRATOR, PREFLIGHT_SERVED_PATH, rules);
    } else if (is_for_anthropic && setup->account != NULL && !setup->is_bare) {
        check_served(setup, rules);
    }
    return (is_for_anthropic && !setup->is_sealed) || skip_web_preflight(setup, error);
}

static void
export_from(const Setup *setup, const char *folder, const char *name, const GPtrArray *rules)
{
    g_autofree char *path = g_build_filename(folder, name, NULL);
    json_object_set_new(setup_check(setup, OWNER_PROJECT, path, rules), "exports",
                        setup_json_list(ignored_variables));
}

/* With this variable it ignores a project's choice of provider itself, in a worktree that it enters
 * too. It also ignores such harmless variables as ANTHROPIC_MODEL and AWS_REGION then, so those are
 * exported from the files that it reads, the strongest first. */
static void
keep_route(const Setup *setup, const GPtrArray *rules)
{
    const char *const *names = setup->agent->project_settings;
    export_from(setup, setup->root, names[0], rules);
    for (; *names != NULL; names++)
        export_from(setup, ".", *names, rules);
    policy_set_variable(setup->policy, "CLAUDE_CODE_HOST_KEEPS_ROUTE", "1");
}

/* Inside, it knows a skill or a script by its link in the state directory. A file's rule has "//"
 * for the root. Returns the @rule for that place, or NULL. */
static char *
translate_rule(const Setup *setup, const char *rule)
{
    g_autofree char *folder = agent_settings_folder(setup->agent, setup->places->real_home);
    const char *start = strstr(rule, folder) != NULL ? folder : "~/.claude";
    const char *at = strstr(rule, start);
    if (at == NULL ||
        !is_among(at + strlen(start), "/skills* /commands* /agents* /hooks* /scripts*"))
        return NULL;
    const char *root = *start == '~' && !g_str_has_prefix(rule, "Bash") ? "/" : "";
    return g_strdup_printf("%.*s%s%s%s", (int)(at - rule), rule, root, setup->state,
                           at + strlen(start));
}

/* It wants a permission for where a link leads as well. */
static void
extend_permissions(const Setup *setup)
{
    json_t *permissions = json_object_get(setup_users(setup, "settings.json"), "permissions");
    bool names_files = false;
    const char *key;
    json_t *list;
    json_object_foreach(permissions, key, list) {
        for (size_t i = 0, count = json_array_size(list); i < count; i++) {
            const char *rule = json_string_value(json_array_get(list, i));
            g_autofree char *twin = rule != NULL && is_among(key, "allow ask deny")
                                        ? translate_rule(setup, rule)
                                        : NULL;
            names_files |= is_among(rule, "Read(~/* Read(//*");
            if (twin != NULL)
                json_array_append_new(list, json_string(twin));
        }
    }
    if (names_files)
        json_array_append_new(json_object_get(permissions, "allow"),
                              json_string("Read(/" LAY_COPIES "/**)"));
}

/* A gateway in its credential file outranks both a key and a login. */
static void
watch_credentials(const Setup *setup)
{
    g_autofree char *own = g_build_filename(
        g_environ_getenv(setup->policy->environment, setup->agent->credential_variable),
        setup->agent->credential_file, NULL);
    g_autoptr(GPtrArray) rules = rules_new();
    rules_add(rules, "enterpriseGateway.*=*");
    json_object_set_new(
        setup_check(setup, OWNER_STATE, own, rules), "verdict",
        json_string(
            "would have claude use a gateway in place of the Account. If this comes again, run slop accounts logout for the Account, and log in anew."));
    if (setup->mcp == NULL)
        return;
    g_autofree char *shared = g_build_filename(setup->mcp, setup->agent->mcp.file, NULL);
    json_object_set_new(setup->preflight, "mirror", json_pack("[ss]", own, shared));
    if (setup->identity->login == NULL) /* a login's directory is shared, with the locks in it */
        setup_share_mcp_locks(setup, "mcp-refresh-*.lock", MIRROR_MILLISECONDS);
}

/* It knows its running sessions by their process numbers, which hold in one Jail only. It would
 * take another launch's sessions for dead, and write over their records. */
static void
keep_processes_apart(const Setup *setup)
{
    for (const char *const *name = LIST("daemon", "sessions"); *name != NULL; name++) {
        g_autofree char *path = g_build_filename(setup->state, *name, NULL);
        g_autofree char *own = g_strconcat("/run/slop/claude/", *name, "/.", NULL);
        link_list_add(setup->policy->persistent_links, path, own);
    }
}

static void
wait_for_background(const Setup *setup)
{
    if (setup->is_agent && !setup->is_bare)
        json_object_set_new(setup->preflight, "background",
                            setup->account != NULL
                                ? json_sprintf("slop --account %s claude", setup->account->name)
                                : json_sprintf("slop %s", agent_verb(setup->agent)));
}

/* Remote control asks for feature flags, which it counts as traffic that is not essential. */
static bool
choose_features(const Setup *setup, GError **error)
{
    Policy *policy = setup->policy;
    if (!setup->has_features || policy->mode == NETWORK_BLOCKED) {
        policy_set_variable(policy, "ENABLE_CLAUDEAI_MCP_SERVERS", "false");
        return true;
    }
    policy->environment =
        g_environ_unsetenv(policy->environment, "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC");
    policy_set_variable(policy, "DISABLE_AUTOUPDATER", "1");
    policy_set_variable(policy, "DISABLE_ERROR_REPORTING", "1");
    return whitelist_add(policy->hosts, "mcp-proxy.anthropic.com:443", error);
}

/* Each name of its own for a model, in the background too, comes to stand for the launch model. */
static void
pin_endpoint(Policy *policy, const Endpoint *leader)
{
    static const char *const models[] = {
        "ANTHROPIC_MODEL",
        "ANTHROPIC_SMALL_FAST_MODEL",
        "ANTHROPIC_DEFAULT_FABLE_MODEL",
        "ANTHROPIC_DEFAULT_OPUS_MODEL",
        "ANTHROPIC_DEFAULT_SONNET_MODEL",
        "ANTHROPIC_DEFAULT_HAIKU_MODEL",
    };
    const Model *model = leader->models->pdata[0];
    for (size_t i = 0; i < G_N_ELEMENTS(models); i++)
        policy->environment = g_environ_setenv(policy->environment, models[i], model->id, FALSE);
    g_autofree char *url = g_strdup_printf("http://127.0.0.1:%u", leader->port);
    policy_set_variable(policy, "ANTHROPIC_BASE_URL", url);

    g_autofree char *context = g_strdup_printf("%u", endpoint_context(leader, LEAST_CONTEXT));
    g_autofree char *output =
        g_strdup_printf("%u", model->output != 0 ? model->output : OUTPUT_TOKENS_USUAL);
    const char *const defaults[][2] = {
        {"ANTHROPIC_AUTH_TOKEN", "none"},              /* or it asks for a login */
        {"CLAUDE_CODE_PROVIDER_MANAGED_BY_HOST", "1"}, /* no setting replaces the above */
        {"CLAUDE_CODE_MAX_CONTEXT_TOKENS", context},
        {"CLAUDE_CODE_MAX_OUTPUT_TOKENS", output},
        {"CLAUDE_CODE_DISABLE_1M_CONTEXT", "1"},
        {"CLAUDE_CODE_DISABLE_EXPERIMENTAL_BETAS", "1"},
        /* Some models' templates refuse a system message after the first. */
        {"CLAUDE_CODE_MODEL_CAPABILITIES", "-mid_conv_system"},
        {"CLAUDE_CODE_ATTRIBUTION_HEADER", "0"}, /* it would spoil the server's cache */
        {"API_TIMEOUT_MS", MODEL_SILENCE_MILLISECONDS},
        {"CLAUDE_STREAM_IDLE_TIMEOUT_MS", MODEL_SILENCE_MILLISECONDS},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(defaults); i++)
        policy->environment =
            g_environ_setenv(policy->environment, defaults[i][0], defaults[i][1], FALSE);
}

/* A JSON object is a YAML one too. */
static void
add_worker(Policy *policy, const Endpoint *endpoint)
{
    g_autofree char *name = endpoint_provider(endpoint);
    g_autofree char *model = endpoint_first_model(endpoint);
    g_autofree char *role = endpoint_describe(endpoint);
    json_auto_t *head = json_pack("{ss ss ss}", "name", name, "description", role, "model", model);
    g_autofree char *json = json_dumps(head, JSON_ENSURE_ASCII);
    g_autofree char *path = g_strdup_printf("/etc/claude-code/.claude/agents/%s.md", name);
    g_autofree char *text = g_strdup_printf(
        "---\n%s\n---\nDo the task that you are given, and report briefly.\n", json);
    link_list_add(policy->texts, path, text);
}

/* It would pass over the administrator's choice of a provider too, so that refuses the launch. */
static void
use_endpoints(const Setup *setup)
{
    pin_endpoint(setup->policy, endpoints_leader(setup->endpoints, true));
    for (unsigned i = 0; i < setup->endpoints->len; i++)
        if (endpoint_is_worker(setup->endpoints->pdata[i], setup->endpoints))
            add_worker(setup->policy, setup->endpoints->pdata[i]);
    link_list_add(setup->policy->texts, DROP_INS "slop-local.json",
                  setup->agent->is_offline
                      ? "{\"permissions\": {\"deny\": [\"WebFetch\", \"WebSearch\"]}}\n"
                      : "{\"permissions\": {\"deny\": [\"WebSearch\"]}}\n");

    g_autoptr(GPtrArray) rules = rules_new();
    setup_forbid_variables(rules, setup, "env.");
    rules_add_all(rules, LIST("env.ANTHROPIC_BASE_URL=?*", "apiKeyHelper=?*", "forceLogin*=?*"));
    for (unsigned i = 0; i < setup->managed->len; i++) {
        const char *path = ((const Link *)setup->managed->pdata[i])->path;
        if (g_pattern_match_simple(MANAGED_FILES, path))
            setup_check(setup, OWNER_ADMINISTRATOR, path, rules);
    }
    setup_forbid_proxies(rules, "env.");
    setup_check(setup, OWNER_STATE, "settings.json", rules);
}

static bool
set_up(const Setup *setup, GError **error)
{
    skip_first_run(setup);
    extend_permissions(setup);
    if (!setup->policy->may_nest)
        setup_leave_out(setup, "settings.json", LIST("sandbox.enabled=true"), WHY_SANDBOX);
    if (setup->endpoints != NULL)
        use_endpoints(setup);
    if (setup->endpoints != NULL || setup->identity != NULL) {
        keep_processes_apart(setup);
        wait_for_background(setup);
    }
    if (setup->identity == NULL)
        return true;

    g_autoptr(GPtrArray) rules = rules_new();
    setup_forbid_routes(rules, setup, "env.");
    rules_add(rules, "forceLoginGatewayUrl=?*");
    if (!setup_check_dropped(setup, "settings.json", rules, NULL, error))
        return false;

    g_ptr_array_set_size(rules, 0);
    setup_forbid_variables(rules, setup, "env.");
    rules_add(rules, "apiKeyHelper=?*");
    rules_add(rules, "primaryApiKey=?*");
    rules_add(rules, "forceLoginGatewayUrl=?*");
    bool is_subscription = setup->identity->login != NULL || setup->identity->is_token;
    rules_add(rules, "forceLoginMethod=%s", is_subscription ? "gateway" : "?*");
    setup_check(setup, OWNER_STATE, "remote-settings.json", rules); /* its copy of what is served */
    if (!keep_to_policy(setup, rules, error))
        return false;

    setup_forbid_proxies(rules, "env.");      /* which only the administrator may name */
    rules_add(rules, "!forceLoginMethod=c*"); /* here it only preselects */
    for (const char *const *name = setup->agent->project_settings; *name != NULL; name++)
        setup_check(setup, OWNER_PROJECT, *name, rules);
    for (size_t i = 0; i < G_N_ELEMENTS(state_settings); i++)
        setup_check(setup, OWNER_STATE, state_settings[i], rules);
    json_object_set_new(setup_check(setup, OWNER_STATE, "", rules), "option",
                        json_string("--settings"));

    json_object_set_new(setup->preflight, "watches", json_true());
    keep_route(setup, rules);
    watch_credentials(setup);
    return choose_features(setup, error);
}

static const Part parts[] = {
    {"settings.json", PART_SETTINGS,
     .restrictions = "permissions.deny permissions.ask permissions.disable* deniedMcpServers "
                     "disabledMcpjsonServers",
     .paths = "extraKnownMarketplaces.*.source.path"},
    {".claude.json", PART_SETTINGS, .is_beside = true,
     .keys =
         "mcpServers theme editorMode verbose preferredNotifChannel autoCompactEnabled diffTool "
         "respectGitignore showTurnDuration terminalProgressBarEnabled fileCheckpointingEnabled "
         "teammateMode projects.*.mcpServers projects.*.allowedTools projects.*.*abledMcp*Servers "
         "projects.*.hasClaudeMdExternalIncludes*",
     .restrictions = "projects.*.disabledMcpjsonServers", .reference = "${NAME}",
     .refers_anywhere = true},
    {"plugins/installed_plugins.json", PART_SETTINGS},
    {"plugins/known_marketplaces.json", PART_SETTINGS, .paths = "*.source.path"},
    {"plugins/cache", PART_INSTALLED, .inside = ""},
    {"plugins/marketplaces", PART_INSTALLED, .inside = ""},
    {"plugins/cache/*/*/*/.mcp.json", PART_SETTINGS, .pointer = "*"},
    {"CLAUDE.md", PART_INSTRUCTIONS, .inside = "rules/0-CLAUDE.md"}, /* the place has slop's text */
    {"rules", PART_INSTRUCTIONS},
    {"skills"},
    {"commands"},
    {"agents"},
    {"output-styles"},
    {"workflows"},
    {"themes"},
    {"keybindings.json"},
    {0},
};

const Agent claude_agent = {
    .name = "claude",
    .install_command = "npm install -g @anthropic-ai/claude-code",
    .exchange_variable = "CLAUDE_EXCHANGE_DIR",
    .variables = LIST("CLAUDE_CONFIG_DIR={state}", "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC=1",
                      "CLAUDE_CODE_DISABLE_OFFICIAL_MARKETPLACE_AUTOINSTALL=1"),
    .hosts = LIST("platform.claude.com:443", "[2607:6bc0::/32]:443"),
    .providers = SUPPORTS(
        {"anthropic", .login = LIST("auth", "login"), .token_variable = "CLAUDE_CODE_OAUTH_TOKEN",
         .gateway_variable = "ANTHROPIC_AUTH_TOKEN"},
        {"bedrock", .variables = LIST("CLAUDE_CODE_USE_BEDROCK=1"),
         .hosts = LIST("bedrock.{region}.amazonaws.com:443")},
        {"vertex", .variables = LIST("CLAUDE_CODE_USE_VERTEX=1", "CLAUDE_CODE_SKIP_VERTEX_AUTH=1",
                                     "ANTHROPIC_VERTEX_PROJECT_ID={project}")}),
    .identity_variables = LIST(
        "ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN", "CLAUDE_CODE_OAUTH_TOKEN",
        "ANTHROPIC_CONFIG_DIR", "ANTHROPIC_PROFILE", "CLAUDE_CODE_*_FILE_DESCRIPTOR",
        "CLAUDE_CODE_*_TOKEN", "CLAUDE_CODE_HOST_AUTH_*", "CLAUDE_CODE_HOST_CREDS_*",
        "CLAUDE_CODE_OAUTH_CLIENT_ID", "CLAUDE_CODE_ORGANIZATION_UUID", "CLAUDE_CODE_PROVIDER_*"),
    .route_variables =
        LIST("ANTHROPIC_UNIX_SOCKET", "CLAUDE_CODE_API_BASE_URL", "CLAUDE_CODE_CUSTOM_OAUTH_URL",
             "CLAUDE_CODE_RUNNER_MODEL_SOCKET", "CLAUDE_CODE_USE_ANTHROPIC_*",
             "CLAUDE_CODE_USE_BEDROCK", "CLAUDE_CODE_USE_FOUNDRY", "CLAUDE_CODE_USE_GATEWAY*",
             "CLAUDE_CODE_USE_MANTLE", "CLAUDE_CODE_USE_VERTEX"),
    .credential_file = ".credentials.json",
    .credential_variable = "CLAUDE_SECURESTORAGE_CONFIG_DIR",
    .credential_path = ".credentials.json",
    .mcp = {"mcp.json"},
    .own = {"CLAUDE_CONFIG_DIR", ".claude", ".credentials.json"},
    .secret_files = LIST(".claude.json"),
    .token_names = LIST("accessToken", "refreshToken"),
    .owner_file = ".claude.json",
    .context_path = "CLAUDE.md",
    .skills_path = "skills",
    .global_context = ".claude",
    .parts = parts,
    .instructions_above =
        LIST("CLAUDE.md", "CLAUDE.local.md", ".claude/CLAUDE.md", ".claude/rules"),
    .imports_above = true,
    .editor = {".claude/ide", "CLAUDE_CODE_SSE_PORT"},
    .policy_folder = "/etc/claude-code",
    .policy_variable = "CLAUDE_CODE_*_SETTINGS_PATH",
    .project_files = LIST(".claude", ".mcp.json"),
    .project_settings = LIST(".claude/settings.local.json", ".claude/settings.json"),
    .inert_keys = LIST("$schema", "additionalDirectories", "allow", "ask", "attribution", "commit",
                       "defaultMode", "deny", "effortLevel", "includeCoAuthoredBy", "model",
                       "outputStyle", "permissions", "pr", "theme"),
    .autorun = LIST(".claude/", ".mcp.json"),
    .asks_for_trust = true,
    .set_up = set_up,
    .offline_verb = "claude-local",
    .has_one_provider = true,
    .has_local_state = true,
    .least_context = LEAST_CONTEXT,
};
