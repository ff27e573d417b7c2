#include "accounts/selection.h"

#define NAMES_SHOWN_MAX 200

static bool
selection_permits(const Selection *wanted, const char *name)
{
    return wanted->permitted == NULL || g_hash_table_contains(wanted->permitted, name);
}

/* Refuses @name, or the lack of one. Scripts match the two messages. */
static bool
refuse(Registry *registry, const Selection *wanted, const char *name, GError **error)
{
    g_autoptr(GPtrArray) accounts = registry_list(registry, error);
    if (accounts == NULL)
        return false;

    g_autoptr(GString) names = g_string_new(NULL);
    unsigned count = 0;
    for (unsigned i = 0; i < accounts->len; i++) {
        const Account *account = accounts->pdata[i];
        if (selection_permits(wanted, account->name) && count++ < NAMES_SHOWN_MAX)
            g_string_append_printf(names, "%s%s", count > 1 ? ", " : "", account->name);
    }
    if (count == 0)
        g_string_append(names, "none");
    if (count > NAMES_SHOWN_MAX)
        g_string_append_printf(names, " and %u more", count - NAMES_SHOWN_MAX);

    if (name == NULL)
        return fail_with(error,
                         "no Account selected. Set NIX_SLOP_DEV_ACCOUNT or a defaultAccount (known "
                         "Accounts: %s).",
                         names->str);
    return fail_with(error,
                     "Account %s is not declared in this Slop Env (known Accounts: %s). Refusing "
                     "to launch.",
                     name, names->str);
}

bool
account_select(Registry *registry, const Selection *wanted, Account **account, GError **error)
{
    *account = NULL;
    g_autofree char *name = g_strdup(wanted->named);
    if (name == NULL && !registry_get_default(registry, &name, error))
        return false;

    if (name == NULL) {
        gint64 count = registry_count(registry, error);
        if (count < 0)
            return false;
        bool none_declared = wanted->permitted == NULL || g_hash_table_size(wanted->permitted) == 0;
        return (count == 0 && none_declared) || refuse(registry, wanted, NULL, error);
    }

    if (selection_permits(wanted, name) && !registry_find(registry, name, account, error))
        return false;
    return *account != NULL || refuse(registry, wanted, name, error);
}
