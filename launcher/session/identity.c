#include "launcher/session/identity.h"

static void
add_all(GPtrArray *list, const char *const *strings)
{
    for (; strings != NULL && *strings != NULL; strings++)
        g_ptr_array_add(list, (void *)*strings);
}

static void
add_provider(Identity *identity, const Support *support, bool for_login)
{
    const Provider *provider = provider_find(support->provider);
    add_all(identity->hosts, provider->hosts);
    g_ptr_array_add(identity->providers, (void *)support->provider);
    if (for_login && support->login != NULL) {
        add_all(identity->hosts, provider->login_hosts);
        add_all(identity->login_pages, provider->login_pages);
    }
}

static const Support *
find_support(const Agent *agent, const char *provider)
{
    for (const Support *support = agent->providers; support->provider != NULL; support++)
        if (g_str_equal(support->provider, provider))
            return support;
    return NULL;
}

bool
identity_check_provider(const Account *account, const Config *user, GError **error)
{
    if (provider_find(account->provider) != NULL ||
        g_hash_table_contains(user->providers, account->provider))
        return true;

    g_autofree char *known = provider_names();
    return fail_as(ERROR_MISUSE, error,
                   "Account %s has the unknown provider \"%s\" (built in: %s). Describe it under "
                   "providers in your config.yaml.",
                   account->name, account->provider, known);
}

static bool
use_key(Identity *identity, const Agent *agent, const Account *account, const Config *user)
{
    const Support *support = find_support(agent, account->provider);
    const Provider *own = g_hash_table_lookup(user->providers, account->provider);
    if (support != NULL) {
        add_provider(identity, support, false);
        identity->key_variable = support->key_variable != NULL
                                     ? support->key_variable
                                     : provider_find(support->provider)->key_variable;
    } else if (own != NULL && (agent->takes_any_key ||
                               g_strv_contains(agent->identity_variables, own->key_variable))) {
        add_all(identity->hosts, own->hosts);
        identity->key_variable = own->key_variable;
    }
    identity->provider = support != NULL ? provider_find(support->provider) : own;
    return identity->key_variable != NULL;
}

/* An Account holds a login for each agent. With the default provider, an agent that cannot log in
 * there logs in where it can. */
static bool
use_login(Identity *identity, const Agent *agent, const Account *account)
{
    const Support *support = find_support(agent, account->provider);
    if (support != NULL && support->login != NULL)
        identity->login = support;
    else if (g_str_equal(account->provider, PROVIDER_DEFAULT))
        identity->login = &agent->providers[0];
    if (identity->login != NULL)
        add_provider(identity, identity->login, true);
    return identity->login != NULL;
}

static Identity *
allocate(void)
{
    Identity *identity = g_new0(Identity, 1);
    identity->hosts = g_ptr_array_new_null_terminated(1, NULL, TRUE);
    identity->providers = g_ptr_array_new_null_terminated(1, NULL, TRUE);
    identity->login_pages = g_ptr_array_new_null_terminated(1, NULL, TRUE);
    return identity;
}

Identity *
identity_new_anonymous(const Agent *agent)
{
    Identity *identity = allocate();
    identity->login = &agent->providers[0];
    for (const Support *support = agent->providers; support->provider != NULL && !agent->is_defined;
         support++)
        add_provider(identity, support, true);
    add_all(identity->hosts, agent->hosts);
    return identity;
}

Identity *
identity_new(const Agent *agent, const Account *account, const Config *user, GError **error)
{
    if ((account == NULL || account->type != ACCOUNT_APIKEY) &&
        agent_require_logins(agent, error) == NULL) {
        (*error)->code = ERROR_FAILED;
        return NULL;
    }
    if (account == NULL)
        return identity_new_anonymous(agent);
    if (!identity_check_provider(account, user, error))
        return NULL;

    g_autoptr(Identity) identity = allocate();
    if (account->type == ACCOUNT_APIKEY ? !use_key(identity, agent, account, user)
                                        : !use_login(identity, agent, account))
        return fail_null(error,
                         "%s cannot use Account %s, which is %s for %s. Select another Account. "
                         "Refusing to launch.",
                         agent->name, account->name,
                         account->type == ACCOUNT_APIKEY ? "an API key" : "a login",
                         account->provider);
    add_all(identity->hosts, agent->hosts);
    return g_steal_pointer(&identity);
}

void
identity_free(Identity *identity)
{
    g_ptr_array_unref(identity->hosts);
    g_ptr_array_unref(identity->providers);
    g_ptr_array_unref(identity->login_pages);
    g_free(identity);
}
