#include "launcher/agent.h"

#include <string.h>

#include "launcher/error.h"

#define LIST(...) ((const char *const[]){__VA_ARGS__, NULL})

/* Claude Code asks before it uses an API key, unless it has recorded this many of its last
 * characters. Real keys have over a hundred. */
#define CLAUDE_KEY_TAIL 20

static json_t *
claude_first_run(const char *project, const char *key)
{
    json_t *values = json_pack("{sb s{}}", "hasCompletedOnboarding", true, "projects");
    json_object_set_new(json_object_get(values, "projects"), project,
                        json_pack("{sb}", "hasTrustDialogAccepted", true));

    if (key != NULL && strlen(key) > CLAUDE_KEY_TAIL)
        json_object_set_new(values, "customApiKeyResponses",
                            json_pack("{s[s]}", "approved", key + strlen(key) - CLAUDE_KEY_TAIL));
    return values;
}

const Agent agents[] = {
    {
        .name = "claude",
        .install_command = "npm install -g @anthropic-ai/claude-code",
        .state_variable = "CLAUDE_CONFIG_DIR",
        .exchange_variable = "CLAUDE_EXCHANGE_DIR",
        .variables = LIST("CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC=1",
                          "CLAUDE_CODE_DISABLE_OFFICIAL_MARKETPLACE_AUTOINSTALL=1"),
        .hosts = LIST("api.anthropic.com:443", "platform.claude.com:443"),
        .credential_file = ".credentials.json",
        .credential_variable = "CLAUDE_SECURESTORAGE_CONFIG_DIR",
        .identity_variables =
            LIST("ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN", "CLAUDE_CODE_OAUTH_TOKEN"),
        .first_run_file = ".claude.json",
        .first_run = claude_first_run,
    },
    {0},
};

const Agent *
agent_find(const char *name, GError **error)
{
    g_autoptr(GString) known = g_string_new(NULL);
    for (const Agent *agent = agents; agent->name != NULL; agent++) {
        if (g_str_equal(agent->name, name))
            return agent;
        g_string_append_printf(known, "%s%s", agent == agents ? "" : ", ", agent->name);
    }
    g_set_error(error, LAUNCHER_ERROR, ERROR_MISUSE, "unknown agent \"%.100s\" (known agents: %s).",
                name, known->str);
    return NULL;
}
