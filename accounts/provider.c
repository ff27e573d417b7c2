#include "accounts/provider.h"

#include "accounts/account.h"

static const Provider providers[] = {
    {"anthropic", "ANTHROPIC_API_KEY", (const char *const[]){"api.anthropic.com:443", NULL}},
};

const Provider *
provider_find(const char *name, GError **error)
{
    for (size_t i = 0; i < G_N_ELEMENTS(providers); i++)
        if (g_str_equal(providers[i].name, name))
            return &providers[i];

    g_autoptr(GString) known = g_string_new(NULL);
    for (size_t i = 0; i < G_N_ELEMENTS(providers); i++)
        g_string_append_printf(known, "%s%s", i > 0 ? ", " : "", providers[i].name);
    g_set_error(error, ACCOUNTS_ERROR, 0, "unknown provider \"%.100s\" (known providers: %s).",
                name, known->str);
    return NULL;
}
