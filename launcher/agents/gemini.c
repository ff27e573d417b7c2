/* Gemini CLI, with an API key. Only the administrator's settings outrank a project's, and it takes
 * those from root alone. So the project's settings and .env files are checked, and watched, since
 * it reads them again as it runs. */
#include "launcher/agents/setup.h"

#include <string.h>

#define SETTINGS ".gemini/settings.json"
#define KEY_METHOD "gemini-api-key"

/* A value in the place of "security" or "auth" would unset the method. The httpOptions of a model
 * hold an address and headers, and the last two get the prompts too; their defaults pass. */
static const char *const settings_rules[] = {
    "security=*",
    "security.auth=*",
    "security.auth.selectedType=*",
    ("!security.auth.selectedType=" KEY_METHOD),
    "*httpOptions*=*",
    "!*httpOptions.timeout=*",
    "experimental.gemmaModelRouter.classifier.host=?*",
    "telemetry.otlpEndpoint=?*",
    "!*.host=http://localhost:9379",
    "!*.otlpEndpoint=http://localhost:4317",
    NULL,
};

static const char *const worktree_rules[] = {"experimental.worktrees=*", "!*=false", NULL};

static void
skip_first_run(const Setup *setup)
{
    setup_preset(setup, SETTINGS,
                 json_pack("{s{s{ss}} s{sb} s{sb sb}}", "security", "auth", "selectedType",
                           KEY_METHOD, "privacy", "usageStatisticsEnabled", false, "general",
                           "enableAutoUpdate", false, "enableAutoUpdateNotification", false));
    if (setup->is_trusted)
        policy_set_variable(setup->policy, "GEMINI_CLI_TRUST_WORKSPACE", "true");
}

/* A @verdict replaces the usual one. */
static void
check_settings(const Setup *setup, const char *const *list, const char *verdict)
{
    g_autoptr(GPtrArray) rules = rules_new();
    rules_add_all(rules, list);
    json_auto_t *more = json_pack("{sb ss*}", "strict", true, "verdict", verdict);
    json_object_update(setup_check(setup, OWNER_PROJECT, "./" SETTINGS, rules), more);
    json_object_update(setup_check(setup, OWNER_STATE, SETTINGS, rules), more);
}

/* It looks from the working directory up to /, and then in its home. */
static void
check_variables(const Setup *setup, const char *name)
{
    g_autoptr(GPtrArray) rules = rules_new();
    setup_forbid_variables(rules, setup, "");
    setup_forbid_proxies(rules, "");
    if (setup->identity->key_variable != NULL) /* no file replaces a variable that is set */
        rules_add(rules, "!%s=*", setup->identity->key_variable);
    rules_add(rules, "GEMINI_TELEMETRY_OTLP_ENDPOINT=?*");
    rules_add(rules, "GOOGLE_GENAI_API_VERSION=*"); /* it goes into the URL as it is */

    setup_check(setup, OWNER_PROJECT, name, rules);
    g_autofree char *folder = g_strdup(setup->root);
    for (char *slash; (slash = strrchr(folder, '/')) != NULL;) {
        *slash = '\0';
        g_autofree char *path = g_strconcat(folder, "/", name, NULL);
        setup_check(setup, OWNER_PROJECT, path, rules);
    }
    setup_check(setup, OWNER_STATE, name, rules);
}

static bool
set_up(const Setup *setup, GError **error)
{
    const char *policy = setup->managed->len > 0 ? ((const Link *)setup->managed->pdata[0])->path
                                                 : g_getenv("GEMINI_CLI_SYSTEM_SETTINGS_PATH");
    if (policy != NULL && *policy != '\0')
        return fail_with(
            error,
            "gemini would skip the administrator's policy %s, since it cannot see in a Jail that root owns it. Use another agent, or ask them.",
            policy);

    setup->policy->names_look_public = true; /* or it fetches no page, and logs in to no server */
    skip_first_run(setup);
    setup_leave_out(setup, "settings.json", LIST("tools.sandbox=*", "!*=false"),
                    "its sandbox cannot run in a Jail");
    setup_leave_out(setup, "settings.json", worktree_rules, "launch slop in the worktree instead");
    setup_leave_out(setup, "settings.json", LIST("security.auth={}", "selectedAuthType=*"),
                    WHY_ACCOUNT);
    check_settings(setup, settings_rules, NULL);
    check_settings(
        setup, worktree_rules,
        "lets gemini move to a worktree whose settings slop has not checked. Remove it there, and launch slop in the worktree.");
    check_variables(setup, ".env");
    check_variables(setup, ".gemini/.env");
    json_object_set_new(setup->preflight, "watches", json_true());
    return true;
}

static const Part parts[] = {
    {"settings.json", PART_SETTINGS,
     .restrictions = "tools.exclude tools.core tools.confirmationRequired mcp.excluded mcp.allowed "
                     "security.disable* policyPaths adminPolicyPaths",
     .frozen = "tools.allowed tools.core mcp.allowed *olicyPaths", .paths = "*olicyPaths ui.theme",
     .reference = "${NAME}", .refers_anywhere = true},
    {"policies/*.toml", PART_RULES, .frozen = "*"},
    {"mcp-server-enablement.json", PART_SETTINGS},
    {"extensions/extension-enablement.json", PART_SETTINGS},
    {"extensions/*/.gemini-extension-install.json", PART_SETTINGS, .pointer = "type=link",
     .paths = "source"},
    {"GEMINI.md", PART_CONTEXT},
    {"extensions", PART_INSTALLED},
    {"skills"},
    {"~/.agents/skills", .inside = "../.agents/skills"},
    {"commands", .is_copied = true},
    {"agents", .is_copied = true},
    {"system.md"},
    {"keybindings.json"},
    {0},
};

const Agent gemini_agent = {
    .name = "gemini",
    .install_command = "npm install -g @google/gemini-cli",
    .exchange_variable = "GEMINI_EXCHANGE_DIR",
    .variables = LIST("GEMINI_CLI_HOME={state}"),
    .providers = SUPPORTS({"google"}),
    .identity_variables = LIST("GEMINI_API_KEY", "GEMINI_CLI_AUTH_OVERRIDE",
                               "GEMINI_CLI_CUSTOM_HEADERS", "GOOGLE_CLOUD_ACCESS_TOKEN"),
    .route_variables = LIST("CLOUD_SHELL", "CODE_ASSIST_ENDPOINT", "GEMINI_CLI_USE_COMPUTE_ADC",
                            "GOOGLE_GENAI_USE_*", "GOOGLE_VERTEX_BASE_URL"),
    .credential_file = AGENT_PLAIN_CREDENTIAL,
    .mcp = {"mcp-oauth-tokens.json", ".gemini/mcp-oauth-tokens.json"},
    .own = {"GEMINI_CLI_HOME", "."},
    .secret_files =
        LIST(".gemini/oauth_creds.json", ".gemini/gemini-credentials.json",
             ".gemini/mcp-oauth-tokens.json", ".gemini/a2a-oauth-tokens.json", ".gemini/.env"),
    .context_path = ".gemini/GEMINI.md",
    .skills_path = ".gemini/skills",
    .global_context = ".gemini",
    .parts = parts,
    .policy_folder = "/etc/gemini-cli",
    .policy_variable = "GEMINI_CLI_SYSTEM_*_PATH",
    .project_files = LIST(".gemini", ".env"),
    .inert_keys = LIST("$schema", "context", "fileName", "model", "name", "theme", "ui"),
    .asks_for_trust = true,
    .autorun = LIST(".gemini/"),
    .project_settings = LIST(SETTINGS, ".gemini/policies/*"),
    .set_up = set_up,
    .yields_to_entry = true,
};
