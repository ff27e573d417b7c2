#include "launcher/agents/agent.h"

#include <errno.h>
#include <sys/stat.h>

#include "jail/sys/host.h"
#include "launcher/host/error.h"
#include "launcher/policy/agent-setup.h"

#define RECORDS_FOLDER "agents"
#define LIST(...) ((const char *const[]){__VA_ARGS__, NULL})

#define PROVIDER_KEYS "ANTHROPIC_API_KEY", "GEMINI_API_KEY", "OPENAI_API_KEY", "OPENROUTER_API_KEY"

#define SUPPORTS(...) ((const Support[]){__VA_ARGS__, {0}})

const Agent agents[] = {
    {
        .name = "claude",
        .install_command = "npm install -g @anthropic-ai/claude-code",
        .exchange_variable = "CLAUDE_EXCHANGE_DIR",
        .variables = LIST("CLAUDE_CONFIG_DIR={state}", "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC=1",
                          "CLAUDE_CODE_DISABLE_OFFICIAL_MARKETPLACE_AUTOINSTALL=1"),
        .hosts = LIST("platform.claude.com:443", "[2607:6bc0::/32]:443"),
        .providers = SUPPORTS({"anthropic", .login = LIST("auth", "login")}),
        .identity_variables =
            LIST("ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN", "CLAUDE_CODE_OAUTH_TOKEN",
                 "ANTHROPIC_CONFIG_DIR", "ANTHROPIC_PROFILE", "CLAUDE_CODE_*_FILE_DESCRIPTOR",
                 "CLAUDE_CODE_*_TOKEN", "CLAUDE_CODE_HOST_AUTH_*", "CLAUDE_CODE_HOST_CREDS_*",
                 "CLAUDE_CODE_OAUTH_CLIENT_ID", "CLAUDE_CODE_ORGANIZATION_UUID",
                 "CLAUDE_CODE_PROVIDER_*"),
        .route_variables = LIST("ANTHROPIC_UNIX_SOCKET", "CLAUDE_CODE_API_BASE_URL",
                                "CLAUDE_CODE_CUSTOM_OAUTH_URL", "CLAUDE_CODE_RUNNER_MODEL_SOCKET",
                                "CLAUDE_CODE_USE_ANTHROPIC_*", "CLAUDE_CODE_USE_BEDROCK",
                                "CLAUDE_CODE_USE_FOUNDRY", "CLAUDE_CODE_USE_GATEWAY*",
                                "CLAUDE_CODE_USE_MANTLE", "CLAUDE_CODE_USE_VERTEX"),
        .credential_file = ".credentials.json",
        .credential_variable = "CLAUDE_SECURESTORAGE_CONFIG_DIR",
        .credential_path = ".credentials.json",
        .own = {"CLAUDE_CONFIG_DIR", ".claude", ".credentials.json"},
        .context_path = "CLAUDE.md",
        .skills_path = "skills",
        .global_context = ".claude",
        .policy_folder = "/etc/claude-code",
        .policy_variable = "CLAUDE_CODE_*_SETTINGS_PATH",
        .project_files = LIST(".claude", ".mcp.json"),
        .project_settings = LIST(".claude/settings.local.json", ".claude/settings.json"),
        .set_up = claude_set_up,
    },
    {
        .name = "codex",
        .install_command = "npm install -g @openai/codex",
        .exchange_variable = "CODEX_EXCHANGE_DIR",
        .variables = LIST("CODEX_HOME={state}"),
        .providers = SUPPORTS({"openai", "CODEX_API_KEY", LIST("login")}),
        .identity_variables = LIST("CODEX_API_KEY", "CODEX_ACCESS_TOKEN", "OPENAI_API_KEY",
                                   "OPENAI_FEDERATION_*", "OPENAI_IDENTITY_*"),
        .route_variables =
            LIST("CODEX_*_BASE_URL", "CODEX_*_URL_OVERRIDE", "CODEX_APP_SERVER_LOGIN_*"),
        .credential_file = "auth.json",
        .credential_path = "auth.json",
        .lock_file = "auth.lock",
        .racy_host = "auth.openai.com",
        .own = {"CODEX_HOME", ".codex", "auth.json"},
        .context_path = "AGENTS.md",
        .skills_path = "skills",
        .global_context = ".codex",
        .policy_folder = "/etc/codex",
        .project_files = LIST(".codex"),
        .project_settings = LIST(".codex/config.toml", ".codex/hooks.json", ".codex/rules/*"),
        .set_up = codex_set_up,
    },
    {
        .name = "opencode",
        .install_command = "npm install -g opencode-ai",
        .exchange_variable = "OPENCODE_EXCHANGE_DIR",
        .variables = LIST("XDG_CONFIG_HOME={state}/config", "XDG_DATA_HOME={state}/data",
                          "XDG_STATE_HOME={state}/state", "OPENCODE_DISABLE_AUTOUPDATE=1",
                          "OPENCODE_DISABLE_LSP_DOWNLOAD=1", "OPENCODE_DISABLE_MODELS_FETCH=1"),
        .providers =
            SUPPORTS({"openai", .login = LIST("auth", "login", "--provider", "openai"),
                      .callback = "http://localhost:1455/auth/callback"},
                     {"anthropic"}, {"google", "GOOGLE_GENERATIVE_AI_API_KEY"}, {"openrouter"}),
        .takes_any_key = true,
        .identity_variables = LIST("OPENCODE_AUTH_CONTENT", "GOOGLE_GENERATIVE_AI_API_KEY",
                                   "ANTHROPIC_AUTH_TOKEN", PROVIDER_KEYS),
        .route_variables = LIST("OPENCODE_MODELS_PATH", "OPENCODE_MODELS_URL"),
        .credential_file = "auth.json",
        .credential_path = "data/opencode/auth.json",
        .racy_host = "auth.openai.com",
        .own = {"XDG_DATA_HOME", ".local/share", "opencode/auth.json"},
        .settings_variable = "XDG_CONFIG_HOME",
        .context_path = "config/opencode/AGENTS.md",
        .skills_path = "config/opencode/skills",
        .global_context = ".config/opencode",
        .idle_host = "registry.npmjs.org",
        .unpack_variable = "BUN_TMPDIR",
        .unpack_argument = "/no/such/project",
        .policy_folder = "/etc/opencode",
        .policy_variable = "OPENCODE_TEST_MANAGED_CONFIG_DIR",
        .project_files =
            LIST(".opencode", "opencode.json", "opencode.jsonc", "tui.json", "tui.jsonc"),
        .project_settings = LIST(".opencode/opencode.jsonc", ".opencode/opencode.json",
                                 "opencode.jsonc", "opencode.json"),
        .set_up = opencode_set_up,
        .offer_endpoints = offer_to_opencode,
        .offline_verb = "opencode-local",
    },
    {
        .name = "pi",
        .install_command = "npm install -g @earendil-works/pi-coding-agent",
        .exchange_variable = "PI_EXCHANGE_DIR",
        .variables = LIST("PI_CODING_AGENT_DIR={state}", "PI_OFFLINE=1"),
        .providers = SUPPORTS({"anthropic", .login = LIST("auth", "login", "anthropic")},
                              {"google"}, {"openai", .login = LIST("auth", "login", "openai")},
                              {"openrouter", .login = LIST("auth", "login", "openrouter")}),
        .takes_any_key = true,
        .identity_variables = LIST("ANTHROPIC_AUTH_TOKEN", "ANTHROPIC_OAUTH_TOKEN", PROVIDER_KEYS),
        .route_variables = LIST("GOOGLE_GENAI_USE_VERTEXAI"),
        .credential_file = "auth.json",
        .credential_path = "auth.json",
        .own = {"PI_CODING_AGENT_DIR", ".pi/agent", "auth.json"},
        .context_path = "AGENTS.md",
        .skills_path = "skills",
        .global_context = ".pi/agent",
        .project_settings = LIST(".pi/settings.json"),
        .set_up = pi_set_up,
        .offer_endpoints = offer_to_pi,
        .offline_verb = "pi-local",
    },
    {0},
};

static const Agent *
offline_twin(const Agent *agent)
{
    static Agent twins[G_N_ELEMENTS(agents)];
    Agent *twin = &twins[agent - agents];
    *twin = *agent;
    twin->is_offline = true;
    return twin;
}

const Agent *
agent_find(const char *name)
{
    for (const Agent *agent = agents; agent->name != NULL; agent++) {
        if (g_str_equal(agent->name, name))
            return agent;
        if (g_strcmp0(agent->offline_verb, name) == 0)
            return offline_twin(agent);
    }
    return NULL;
}

const Agent *
agent_define(const char *name)
{
    static const char *const nothing[] = {NULL};
    static const char *const keys[] = {PROVIDER_KEYS, NULL};
    static const Support any[] = {{"anthropic", .login = nothing},
                                  {"google", .login = nothing},
                                  {"openai", .login = nothing},
                                  {"openrouter", .login = nothing},
                                  {0}};
    static GSList *defined;

    Agent *agent = g_new(Agent, 1);
    *agent = (Agent){.name = g_intern_string(name),
                     .variables = nothing,
                     .providers = any,
                     .identity_variables = keys,
                     .credential_file = "credential",
                     .is_defined = true,
                     .takes_any_key = true};
    defined = g_slist_prepend(defined, agent);
    return agent;
}

const Agent *
agent_require_logins(const Agent *agent, GError **error)
{
    if (agent == NULL || !agent->is_offline)
        return agent;
    g_set_error(error, LAUNCHER_ERROR, ERROR_MISUSE, "%s has no login. Did you mean %s?",
                agent->offline_verb, agent->name);
    return NULL;
}

GStrv
agent_list_stateful(const char *state)
{
    g_autoptr(GStrvBuilder) names = g_strv_builder_new();
    g_strv_builder_add(names, AGENT_NONE);
    for (const Agent *agent = agents; agent->name != NULL; agent++)
        g_strv_builder_add(names, agent->name);

    g_autofree char *folder = g_build_filename(state, RECORDS_FOLDER, NULL);
    g_autoptr(DIR) records = opendir(folder);
    for (const struct dirent *entry; (entry = host_next(records)) != NULL;)
        g_strv_builder_add(names, entry->d_name);
    return g_strv_builder_end(names);
}

bool
agent_record(const Agent *agent, const char *state, GError **error)
{
    g_autofree char *folder = g_build_filename(state, RECORDS_FOLDER, NULL);
    g_autofree char *path = g_build_filename(folder, agent->name, NULL);
    if (!agent->is_defined || (g_mkdir_with_parents(folder, 0700) == 0 &&
                               (mknod(path, S_IFREG | 0600, 0) == 0 || errno == EEXIST)))
        return true;
    g_set_error(error, LAUNCHER_ERROR, ERROR_FAILED, "cannot create %s: %m", path);
    return false;
}

const char *
agent_verb(const Agent *agent)
{
    return agent->is_offline ? agent->offline_verb : agent->name;
}

char *
agent_own_folder(const Agent *agent, const char *home)
{
    const char *named = g_getenv(agent->own.variable);
    return named != NULL && g_path_is_absolute(named)
               ? g_strdup(named)
               : g_build_filename(home, agent->own.directory, NULL);
}

char *
agent_settings_folder(const Agent *agent, const char *home)
{
    if (agent->settings_variable == NULL)
        return agent_own_folder(agent, home);
    const char *named = g_getenv(agent->settings_variable);
    return named != NULL && g_path_is_absolute(named)
               ? g_build_filename(named, agent->name, NULL)
               : g_build_filename(home, agent->global_context, NULL);
}

Exposure *
agent_exposure_new(const Places *places, const Project *project)
{
    g_auto(GStrv) names = agent_list_stateful(places->state);
    return exposure_new(places, project, names);
}
