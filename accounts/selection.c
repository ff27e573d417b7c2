#include "accounts/selection.h"

#define NAMES_SHOWN_MAX 200

static bool
selection_permits(const Selection *wanted, const char *name)
{
    return wanted->permitted == NULL || g_hash_table_contains(wanted->permitted, name);
}

static char *
known_accounts(Registry *registry, const Selection *wanted, GError **error)
{
    g_autoptr(GPtrArray) accounts = registry_list(registry, error);
    if (accounts == NULL)
        return NULL;

    GString *names = g_string_new(NULL);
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
    return g_string_free(names, FALSE);
}

/* Scripts match these two messages. */
static bool
refuse(Registry *registry, const Selection *wanted, const char *name, GError **error)
{
    g_autofree char *known = known_accounts(registry, wanted, error);
    if (known == NULL)
        return false;

    if (name == NULL)
        fail_with(error,
                  "no Account selected. Set NIX_SLOP_DEV_ACCOUNT or a defaultAccount (known "
                  "Accounts: %s).",
                  known);
    else
        fail_with(error,
                  "Account %s is not declared in this Slop Env (known Accounts: %s). Refusing "
                  "to launch.",
                  name, known);
    return false;
}

bool
account_select(Registry *registry, const Selection *wanted, Account **account, GError **error)
{
    *account = NULL;
    g_autofree char *name = g_strdup(wanted->named);
    if (name == NULL && !registry_get_default(registry, &name, error))
        return false;

    if (name == NULL) {
        bool empty = false;
        if (!registry_is_empty(registry, &empty, error))
            return false;
        bool none_declared = wanted->permitted == NULL || g_hash_table_size(wanted->permitted) == 0;
        return (empty && none_declared) || refuse(registry, wanted, NULL, error);
    }

    if (selection_permits(wanted, name) && !registry_find(registry, name, account, error))
        return false;
    return *account != NULL || refuse(registry, wanted, name, error);
}

static bool
declare(Registry *registry, const Account *declared, GError **error)
{
    g_autoptr(Account) registered = NULL;
    if (!registry_find(registry, declared->name, &registered, error))
        return false;
    if (registered == NULL)
        return account_key_is_in_vault(declared) || registry_insert(registry, declared, error);
    if (declared->is_sealed && !registered->is_sealed && account_fits(declared, registered))
        return fail_with(error,
                         "Account %s is declared sealed, and is not. Run: slop accounts seal %s",
                         declared->name, declared->name);
    if (account_fits(declared, registered))
        return true;

    g_autofree char *here = account_describe(declared);
    g_autofree char *there = account_describe(registered);
    return fail_with(error,
                     "Account %s is declared (%s) differently from the registry (%s). Change the "
                     "declaration, or run: slop accounts remove %s",
                     declared->name, here, there, declared->name);
}

bool
accounts_declare(Registry *registry, const GPtrArray *declared, GError **error)
{
    if (!registry_begin(registry, error))
        return false;

    bool done = true;
    for (unsigned i = 0; done && i < declared->len; i++)
        done = declare(registry, declared->pdata[i], error);
    return registry_end(registry, done, error);
}
