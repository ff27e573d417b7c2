#include "accounts/provider.h"

#define LIST(...) ((const char *const[]){__VA_ARGS__, NULL})

#define NONE ((const char *const[]){NULL})

#define HTTPS_PORT 443

#define MODELS(base) "GET " base "/models", "GET " base "/models/*"
#define OPENAI(base)                                                                               \
    "POST " base "/responses", "POST " base "/responses/compact",                                  \
        "POST " base "/responses/input_tokens", "POST " base "/chat/completions",                  \
        "POST " base "/completions", "POST " base "/embeddings", MODELS(base)
#define GEMINI(base)                                                                               \
    "POST " base "/models/*:generateContent", "POST " base "/models/*:streamGenerateContent",      \
        "POST " base "/models/*:countTokens", "POST " base "/models/*:embedContent",               \
        "POST " base "/models/*:batchEmbedContents", MODELS(base)

const char *const provider_usual_routes[] = {
    OPENAI(""), GEMINI(""), "POST /messages", "POST /messages/count_tokens", NULL,
};

static const ProviderApi usual_api = {
    .base_path = "/v1",
    .variable_path = "/v1",
    .headers = LIST("authorization", "x-api-key", "api-key", "x-goog-api-key"),
    .key_start = "sk-",
    .key_digits = 48,
    .key_end = "",
};

static char *
find_vertex_host(const char *region)
{
    if (g_str_equal(region, "global"))
        return g_strdup("aiplatform.googleapis.com");
    return g_str_equal(region, "us") || g_str_equal(region, "eu")
               ? g_strdup_printf("aiplatform.%s.rep.googleapis.com", region)
               : g_strdup_printf("%s-aiplatform.googleapis.com", region);
}

#define VERTEX_MODELS "POST /v1/projects/{project}/locations/{region}/publishers/anthropic/models/"

static const Provider providers[] = {
    {
        .name = "anthropic",
        .key_variable = "ANTHROPIC_API_KEY",
        .key_aliases = LIST("ANTHROPIC_AUTH_TOKEN", "ANTHROPIC_OAUTH_TOKEN"),
        .token_start = "sk-ant-oat",
        .hosts = LIST("api.anthropic.com:443"),
        .login_hosts = LIST("platform.claude.com:443"),
        .login_pages =
            LIST("https://claude.com/cai/oauth/authorize?", "https://claude.ai/oauth/authorize?",
                 "https://platform.claude.com/oauth/authorize?"),
        .api =
            {
                .host = "api.anthropic.com",
                .port = HTTPS_PORT,
                .base_path = "/v1",
                .url_variable = "ANTHROPIC_BASE_URL",
                .variable_path = "",
                .headers = LIST("x-api-key", "authorization"),
                .routes =
                    LIST("POST /v1/messages", "POST /v1/messages/count_tokens",
                         "POST /v1/chat/completions", MODELS("/v1"),
                         "GET /api/claude_code/settings", "GET /api/claude_code/policy_limits"),
                .ranges = LIST("160.79.104.0/21", "2607:6bc0::/32"),
                .headers_variable = "ANTHROPIC_CUSTOM_HEADERS",
                .payer_variables = LIST("ANTHROPIC_FEDERATION_*", "ANTHROPIC_IDENTITY_*",
                                        "ANTHROPIC_ORGANIZATION_ID", "ANTHROPIC_WORKSPACE_ID"),
                /* Claude Code records the last 20 characters of each key that it meets. */
                .key_start = "sk-ant-api03-",
                .key_digits = 75,
                .key_end = "-slop-placeholder-AA",
            },
    },
    {
        .name = "bedrock",
        .key_variable = "AWS_BEARER_TOKEN_BEDROCK",
        .hosts = NONE,
        .login_hosts = NONE,
        .login_pages = NONE,
        .api =
            {
                .host = "bedrock-runtime.{region}.amazonaws.com",
                .port = HTTPS_PORT,
                .base_path = "",
                .url_variable = "ANTHROPIC_BEDROCK_BASE_URL",
                .variable_path = "",
                .headers = LIST("authorization"),
                .routes = LIST("POST /model/*/invoke", "POST /model/*/invoke-with-response-stream",
                               "POST /model/*/converse", "POST /model/*/converse-stream",
                               "POST /model/*/count-tokens", OPENAI("/openai/v1")),
                .payer_variables = LIST("AWS_ENDPOINT_URL_BEDROCK*", "*_SKIP_BEDROCK_AUTH",
                                        "AWS_BEDROCK_SKIP_AUTH"),
                .key_start = "ABSK",
                .key_digits = 128,
                .key_end = "",
            },
        .region_variable = "AWS_REGION",
        .usual_region = "us-east-1",
        .region_pattern = "^[a-z]{2,4}(-[a-z]+)+-[0-9]+$",
        .needs_account = true,
    },
    {
        .name = "github-copilot",
        .hosts = LIST("api.githubcopilot.com:443", "api.individual.githubcopilot.com:443",
                      "api.business.githubcopilot.com:443", "api.enterprise.githubcopilot.com:443"),
        .login_hosts = NONE,
        .login_pages = LIST("https://github.com/login/device"),
        .sign_in_hosts = LIST("github.com:443"),
        .needs_account = true,
    },
    {
        .name = "google",
        .key_variable = "GEMINI_API_KEY",
        .key_aliases = LIST("GOOGLE_GENERATIVE_AI_API_KEY"),
        .hosts = LIST("generativelanguage.googleapis.com:443"),
        .login_hosts = NONE,
        .login_pages = NONE,
        .api =
            {
                .host = "generativelanguage.googleapis.com",
                .port = HTTPS_PORT,
                .base_path = "/v1beta",
                .url_variable = "GOOGLE_GEMINI_BASE_URL",
                .variable_path = "",
                .headers = LIST("x-goog-api-key", "authorization"),
                .routes =
                    LIST(GEMINI("/v1"), GEMINI("/v1beta"), "POST /v1beta/openai/chat/completions"),
                .key_start = "AIza",
                .key_digits = 35,
                .key_end = "",
            },
    },
    {
        .name = "openai",
        .key_variable = "OPENAI_API_KEY",
        .key_aliases = LIST("CODEX_API_KEY"),
        .hosts = LIST("api.openai.com:443"),
        .login_hosts = LIST("auth.openai.com:443", "chatgpt.com:443"),
        .login_pages = LIST("https://auth.openai.com/oauth/authorize?",
                            "https://auth.openai.com/api/accounts/authorize?"),
        .api =
            {
                .host = "api.openai.com",
                .port = HTTPS_PORT,
                .base_path = "/v1",
                .url_variable = "OPENAI_BASE_URL",
                .variable_path = "/v1",
                .headers = LIST("authorization"),
                .routes = LIST(OPENAI("/v1")),
                .headers_variable = "OPENAI_CUSTOM_HEADERS",
                .payer_variables = LIST("OPENAI_ORG_ID", "OPENAI_ORGANIZATION", "OPENAI_PROJECT",
                                        "OPENAI_PROJECT_ID"),
                .key_start = "sk-proj-",
                .key_digits = 156,
                .key_end = "",
            },
    },
    {
        .name = "openrouter",
        .key_variable = "OPENROUTER_API_KEY",
        .hosts = LIST("openrouter.ai:443"),
        .login_hosts = NONE,
        .login_pages = LIST("https://openrouter.ai/auth?"),
        .api =
            {
                .host = "openrouter.ai",
                .port = HTTPS_PORT,
                .base_path = "/api/v1",
                .url_variable = "OPENROUTER_BASE_URL",
                .variable_path = "/api/v1",
                .headers = LIST("authorization", "x-api-key"),
                .routes = LIST(OPENAI("/api/v1"), "POST /api/v1/messages"),
                .key_start = "sk-or-v1-",
                .key_digits = 64,
                .key_end = "",
            },
    },
    {
        .name = "vertex",
        .key_variable = "ANTHROPIC_AUTH_TOKEN",
        .hosts = NONE,
        .login_hosts = NONE,
        .login_pages = NONE,
        .api =
            {
                .port = HTTPS_PORT,
                .base_path = "/v1",
                .url_variable = "ANTHROPIC_VERTEX_BASE_URL",
                .variable_path = "/v1",
                .headers = LIST("authorization"),
                .routes = LIST(VERTEX_MODELS "*:rawPredict", VERTEX_MODELS "*:streamRawPredict"),
                .headers_variable = "ANTHROPIC_CUSTOM_HEADERS",
                .key_start = "ya29.",
                .key_digits = 128,
                .key_end = "",
            },
        .region_variable = "CLOUD_ML_REGION",
        .usual_region = "global",
        .region_pattern = "^(global|us|eu|[a-z]+-[a-z]+[0-9]+)$",
        .find_host = find_vertex_host,
        .has_projects = true,
        .needs_account = true,
    },
};

const Provider *
provider_find(const char *name)
{
    for (size_t i = 0; i < G_N_ELEMENTS(providers); i++)
        if (g_str_equal(providers[i].name, name))
            return &providers[i];
    return NULL;
}

/* One that has none borrows its path. */
bool
provider_has_base_url(const Provider *provider)
{
    return !provider->is_described ||
           provider->api.base_path != provider_api_like(provider->key_variable)->base_path;
}

char *
provider_url(const Provider *provider, const char *path)
{
    const ProviderApi *api = &provider->api;
    return api->port == HTTPS_PORT ? g_strconcat("https://", api->host, path, NULL)
                                   : g_strdup_printf("https://%s:%u%s", api->host, api->port, path);
}

char *
provider_names(bool all)
{
    GString *names = g_string_new(NULL);
    for (size_t i = 0; i < G_N_ELEMENTS(providers); i++)
        if (all || !providers[i].needs_account)
            g_string_append_printf(names, "%s%s", names->len > 0 ? ", " : "", providers[i].name);
    return g_string_free(names, FALSE);
}

const Provider *
provider_like(const char *variable)
{
    for (const Provider *each = providers; each < providers + G_N_ELEMENTS(providers); each++)
        if (!each->needs_account &&
            (g_str_equal(each->key_variable, variable) ||
             (each->key_aliases != NULL && g_strv_contains(each->key_aliases, variable))))
            return each;
    return NULL;
}

const ProviderApi *
provider_api_like(const char *variable)
{
    const Provider *like = provider_like(variable);
    return like != NULL ? &like->api : &usual_api;
}
