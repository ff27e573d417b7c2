#include "accounts/provider.h"

#define LIST(...) ((const char *const[]){__VA_ARGS__, NULL})
#define NONE ((const char *const[]){NULL})

static const Provider providers[] = {
    {
        .name = "anthropic",
        .key_variable = "ANTHROPIC_API_KEY",
        .hosts = LIST("api.anthropic.com:443"),
        .login_hosts = LIST("platform.claude.com:443"),
        .login_pages =
            LIST("https://claude.com/cai/oauth/authorize?", "https://claude.ai/oauth/authorize?",
                 "https://platform.claude.com/oauth/authorize?"),
    },
    {
        .name = "google",
        .key_variable = "GEMINI_API_KEY",
        .hosts = LIST("generativelanguage.googleapis.com:443"),
        .login_hosts = NONE,
        .login_pages = NONE,
    },
    {
        .name = "openai",
        .key_variable = "OPENAI_API_KEY",
        .hosts = LIST("api.openai.com:443"),
        .login_hosts = LIST("auth.openai.com:443", "chatgpt.com:443"),
        .login_pages = LIST("https://auth.openai.com/oauth/authorize?",
                            "https://auth.openai.com/api/accounts/authorize?"),
    },
    {
        .name = "openrouter",
        .key_variable = "OPENROUTER_API_KEY",
        .hosts = LIST("openrouter.ai:443"),
        .login_hosts = NONE,
        .login_pages = LIST("https://openrouter.ai/auth?"),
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

char *
provider_names(void)
{
    GString *names = g_string_new(NULL);
    for (size_t i = 0; i < G_N_ELEMENTS(providers); i++)
        g_string_append_printf(names, "%s%s", i > 0 ? ", " : "", providers[i].name);
    return g_string_free(names, FALSE);
}
