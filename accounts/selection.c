#include "accounts/selection.h"

#define NAMES_SHOWN_MAX 200

static bool
is_permitted(GHashTable *permitted, const char *name)
{
    return permitted == NULL || g_hash_table_contains(permitted, name);
}

/* Refuses @name, or the lack of one. Scripts match the two messages. */
static bool
refuse(Registry *registry, GHashTable *permitted, const char *name, GError **error)
{
    g_autoptr(GPtrArray) accounts = registry_list(registry, error);
    if (accounts == NULL)
        return false;

    g_autoptr(GString) names = g_string_new(NULL);
    unsigned count = 0;
    for (unsigned i = 0; i < accounts->len; i++) {
        const Account *account = accounts->pdata[i];
        if (is_permitted(permitted, account->name) && count++ < NAMES_SHOWN_MAX)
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
account_select(Registry *registry, const char *named, GHashTable *permitted, Account **account,
               GError **error)
{
    *account = NULL;
    g_autofree char *name = g_strdup(named);
    if (name == NULL && !registry_get_default(registry, &name, error))
        return false;

    if (name == NULL) {
        gint64 count = registry_count(registry, error);
        if (count < 0)
            return false;
        bool none_declared = permitted == NULL || g_hash_table_size(permitted) == 0;
        return (count == 0 && none_declared) || refuse(registry, permitted, NULL, error);
    }

    if (is_permitted(permitted, name) && !registry_find(registry, name, account, error))
        return false;
    return *account != NULL || refuse(registry, permitted, name, error);
}
