#include "launcher/session/identity.h"

#include <string.h>

static void
add_all(GPtrArray *list, const char *const *strings)
{
    for (; strings != NULL && *strings != NULL; strings++)
        g_ptr_array_add(list, (void *)*strings);
}

/* Takes @text, and returns a copy that lasts as long as @identity. */
static char *
keep(Identity *identity, char *text)
{
    g_autofree char *taken = text;
    return g_string_chunk_insert(identity->texts, taken);
}

static char *
fill(Identity *identity, const Account *account, const char *text)
{
    GString *filled = g_string_new(text);
    if (identity->region != NULL)
        g_string_replace(filled, "{region}", identity->region, 0);
    if (account->cloud_project != NULL)
        g_string_replace(filled, "{project}", account->cloud_project, 0);
    return keep(identity, g_string_free(filled, FALSE));
}

static void
add_filled(Identity *identity, const Account *account, GPtrArray *list, const char *const *texts)
{
    for (; texts != NULL && *texts != NULL; texts++)
        g_ptr_array_add(list, fill(identity, account, *texts));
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

static const Provider *
find_provider(const Account *account, const Config *user)
{
    const Provider *own = g_hash_table_lookup(user->providers, account->provider);
    return own != NULL ? own : provider_find(account->provider);
}

void
identity_complete_account(Account *account, const Config *user)
{
    const Provider *provider = find_provider(account, user);
    if (account->type == ACCOUNT_APIKEY && account->region == NULL && provider != NULL &&
        provider->region_variable != NULL)
        account->region = g_strdup(ACCOUNT_REGION_AUTO);
}

static bool
is_region(const Provider *cloud, const char *name)
{
    return g_regex_match_simple(cloud->region_pattern, name, G_REGEX_DOLLAR_ENDONLY | G_REGEX_RAW,
                                0);
}

bool
identity_check_provider(const Account *account, const Config *user, GError **error)
{
    const Provider *provider = find_provider(account, user);
    if (account->type == ACCOUNT_NONE)
        return true;
    if (provider == NULL) {
        g_autofree char *known = provider_names(true);
        return fail_as(ERROR_MISUSE, error,
                       "Account %s has the unknown provider \"%s\" (built in: %s). Describe it "
                       "under providers in your config.yaml.",
                       account->name, account->provider, known);
    }

    const char *flaw = NULL;
    if (account->type == ACCOUNT_APIKEY && provider->key_variable == NULL)
        flaw = "takes a login, and no key. Use --type oauth";
    else if (account->type == ACCOUNT_OAUTH && provider->region_variable != NULL)
        flaw = "takes a key, and no login. Use --type apikey";
    else if (account->region != NULL && provider->region_variable == NULL)
        flaw = "has no regions. Leave the region out";
    else if (account->region == NULL && provider->region_variable != NULL)
        flaw = "needs a region, which may be " ACCOUNT_REGION_AUTO
               ". If it is one of your own, describe it under providers in your config.yaml";
    else if (account->region != NULL && !g_str_equal(account->region, ACCOUNT_REGION_AUTO) &&
             !is_region(provider, account->region))
        flaw = "has no region of that name. Correct it";
    else if (account->cloud_project != NULL && !provider->has_projects)
        flaw = "has no projects. Leave the cloud project out";
    else if (account->type == ACCOUNT_APIKEY && provider->has_projects &&
             account->cloud_project == NULL)
        flaw = "needs the project that pays. Give it with --cloud-project, or as cloudProject";
    return flaw == NULL || fail_as(ERROR_MISUSE, error, "%s, the provider of Account %s, %s.",
                                   provider->name, account->name, flaw);
}

/* The plain value that --env or projectEnv gives the variable @name, else the exported one. */
static const char *
find_variable(const Request *request, const char *name)
{
    const char *value = NULL;
    SETTING_EACH(request->settings, variables, item) {
        const VariableEntry *entry = item.value;
        if (g_str_equal(entry->name, name))
            value = entry->value;
    }
    for (const char *const *option = options_get_all(request->options, OPTION_ENV); *option != NULL;
         option++) {
        size_t length = strcspn(*option, "=");
        if (length == strlen(name) && g_str_has_prefix(*option, name))
            value = (*option)[length] == '=' ? *option + length + 1 : NULL;
    }
    return value != NULL ? value : g_getenv(name);
}

/* Makes the Identity's copy of a cloud that of one region and project. */
static bool
place_cloud(Identity *identity, const Request *request, const Account *account, GError **error)
{
    Provider *cloud = &identity->placed;
    const char *region = !g_str_equal(account->region, ACCOUNT_REGION_AUTO)
                             ? account->region
                             : find_variable(request, cloud->region_variable);
    identity->region = region != NULL && *region != '\0' ? region : cloud->usual_region;
    if (!is_region(cloud, identity->region))
        return fail_with(error, "%s must be the name of a region, such as %s. Correct or unset it.",
                         cloud->region_variable, cloud->usual_region);

    const char *host = identity->support->host != NULL ? identity->support->host : cloud->api.host;
    cloud->api.host = host != NULL ? fill(identity, account, host)
                                   : keep(identity, cloud->find_host(identity->region));
    g_ptr_array_add(identity->hosts,
                    keep(identity, g_strdup_printf("%s:%u", cloud->api.host, cloud->api.port)));
    g_ptr_array_add(identity->variables,
                    keep(identity, g_strjoin("=", cloud->region_variable, identity->region, NULL)));
    add_filled(identity, account, identity->routes, cloud->api.routes);
    cloud->api.routes = (const char *const *)identity->routes->pdata;
    return true;
}

static const char *
key_variable_of(const Support *support)
{
    return support->key_variable != NULL ? support->key_variable
                                         : provider_find(support->provider)->key_variable;
}

/* A gateway stands in for the built-in provider whose variable it has. With another variable, it
 * stands in for the only one that an agent has, if the agent sends a header that it takes. */
static void
use_described(Identity *identity, const Agent *agent)
{
    Provider *own = &identity->placed;
    const Provider *like = provider_like(own->key_variable);
    const Support *support = like != NULL           ? find_support(agent, like->name)
                             : agent->takes_any_key ? NULL
                                                    : &agent->providers[0];
    add_all(identity->hosts, own->hosts);
    if (agent->takes_any_key || g_strv_contains(agent->identity_variables, own->key_variable))
        identity->key_variable = own->key_variable;
    if (support == NULL || own->api.host == NULL)
        return;

    const ProviderApi *api = &provider_find(support->provider)->api;
    bool is_sent = identity->key_variable != NULL &&
                   (like != NULL || g_strcmp0(own->key_variable, support->token_variable) == 0);
    if (!is_sent && provider_has_base_url(own))
        identity->key_variable =
            support->gateway_variable != NULL && g_strv_contains(own->api.headers, "authorization")
                ? support->gateway_variable
            : g_strv_contains(own->api.headers, api->headers[0]) ? key_variable_of(support)
                                                                 : NULL;

    /* Some clients add the API's version themselves, and would have it twice. */
    const char *version = api->base_path + strlen(api->variable_path);
    const char *path = own->api.variable_path;
    if (g_str_has_suffix(path, version))
        own->api.variable_path = keep(identity, g_strndup(path, strlen(path) - strlen(version)));
    own->api.url_variable = api->url_variable;
    identity->support = support;
}

static bool
refuse_described(const Provider *own, const Agent *agent, const Account *account, GError **error)
{
    const Provider *spoken = provider_find(agent->providers[0].provider);
    const Provider *like = provider_like(own->key_variable);
    return fail_with(
        error,
        "%s cannot use Account %s, since its provider %s has %s. Select another Account. Or, if %s speaks the API of %s and takes the key in %s, describe it with only a baseUrl and the variable %s.",
        agent->name, account->name, own->name,
        like != NULL && like != spoken ? "the variable of another API"
        : !provider_has_base_url(own)  ? "no baseUrl"
                                       : "another header for the key",
        own->name, spoken->name, spoken->api.headers[0], spoken->key_variable);
}

static bool
use_key(Identity *identity, const Request *request, const Account *account, GError **error)
{
    identity->placed = *find_provider(account, request->settings->user);
    identity->provider = &identity->placed;
    if (identity->placed.is_described) {
        use_described(identity, request->agent);
        return identity->key_variable != NULL ||
               refuse_described(&identity->placed, request->agent, account, error);
    }

    identity->support = find_support(request->agent, account->provider);
    if (identity->support == NULL)
        return true;
    add_provider(identity, identity->support, false);
    identity->key_variable = key_variable_of(identity->support);
    return identity->placed.region_variable == NULL ||
           place_cloud(identity, request, account, error);
}

/* An Account holds a login for each agent. With the default provider, an agent that cannot log in
 * there logs in where it can. */
static void
use_login(Identity *identity, const Request *request, const Account *account)
{
    const Support *support = find_support(request->agent, account->provider);
    if (support != NULL && support->login != NULL)
        identity->login = support;
    else if (g_str_equal(account->provider, PROVIDER_DEFAULT))
        identity->login = &request->agent->providers[0];
    if ((identity->support = identity->login) == NULL)
        return;
    add_provider(identity, identity->login, true);
    if (request->is_login)
        add_all(identity->hosts, provider_find(identity->login->provider)->sign_in_hosts);
}

static Identity *
allocate(void)
{
    Identity *identity = g_new0(Identity, 1);
    identity->hosts = g_ptr_array_new_null_terminated(1, NULL, TRUE);
    identity->providers = g_ptr_array_new_null_terminated(1, NULL, TRUE);
    identity->login_pages = g_ptr_array_new_null_terminated(1, NULL, TRUE);
    identity->variables = g_ptr_array_new_null_terminated(1, NULL, TRUE);
    identity->routes = g_ptr_array_new_null_terminated(1, NULL, TRUE);
    identity->texts = g_string_chunk_new(256);
    return identity;
}

Identity *
identity_new_anonymous(const Agent *agent)
{
    Identity *identity = allocate();
    identity->login = &agent->providers[0];
    for (const Support *support = agent->providers; support->provider != NULL && !agent->is_defined;
         support++)
        if (!provider_find(support->provider)->needs_account)
            add_provider(identity, support, true);
    add_all(identity->hosts, agent->hosts);
    return identity;
}

/* It keeps the providers, whose settings stay forbidden, and reaches none of them. */
static Identity *
identity_new_without_credential(const Agent *agent)
{
    Identity *identity = identity_new_anonymous(agent);
    identity->login = NULL;
    g_ptr_array_set_size(identity->hosts, 0);
    g_ptr_array_set_size(identity->login_pages, 0);
    return identity;
}

Identity *
identity_new(const Request *request, const Account *account, GError **error)
{
    const Agent *agent = request->agent;
    if ((account == NULL || account->type == ACCOUNT_OAUTH) &&
        agent_require_logins(agent, error) == NULL) {
        (*error)->code = ERROR_FAILED;
        return NULL;
    }
    if (account == NULL)
        return identity_new_anonymous(agent);
    if (account->type == ACCOUNT_NONE)
        return identity_new_without_credential(agent);
    if (!identity_check_provider(account, request->settings->user, error))
        return NULL;

    g_autoptr(Identity) identity = allocate();
    if (account->type == ACCOUNT_OAUTH)
        use_login(identity, request, account);
    else if (!use_key(identity, request, account, error))
        return NULL;
    if (identity->key_variable == NULL && identity->login == NULL)
        return fail_null(error,
                         "%s cannot use Account %s, which is %s for %s. Select another Account. "
                         "Refusing to launch.",
                         agent->name, account->name,
                         account->type == ACCOUNT_APIKEY ? "an API key" : "a login",
                         account->provider);
    if (identity->support != NULL) {
        add_filled(identity, account, identity->hosts, identity->support->hosts);
        add_filled(identity, account, identity->variables, identity->support->variables);
    }
    if (identity->region == NULL) /* or the agent has no business with its maker */
        add_all(identity->hosts, agent->hosts);
    return g_steal_pointer(&identity);
}

static bool
is_token(const Account *account, const Secret *key)
{
    const Provider *provider = provider_find(account->provider);
    return provider != NULL && provider->token_start != NULL &&
           g_str_has_prefix((const char *)key->bytes, provider->token_start);
}

bool
identity_check_sealed_key(const Account *account, const Secret *key, GError **error)
{
    return !account->is_sealed || !is_token(account, key) ||
           fail_with(
               error,
               "the key of Account %s is a subscription's token, and only an API key can be sealed: providers reserve such tokens for their own clients. Use it unsealed.",
               account->name);
}

bool
identity_meet_key(Identity *identity, const Agent *agent, const Account *account, const Secret *key,
                  GError **error)
{
    if (!is_token(account, key) || agent->is_defined)
        return identity_check_sealed_key(account, key, error);
    identity->is_token = true;
    identity->key_variable = identity->support->token_variable;
    if (identity->key_variable == NULL)
        return fail_with(
            error,
            "%s cannot use Account %s, whose key is a subscription's token. Select an Account with an API key.",
            agent->name, account->name);
    return identity_check_sealed_key(account, key, error);
}

void
identity_free(Identity *identity)
{
    g_ptr_array_unref(identity->hosts);
    g_ptr_array_unref(identity->providers);
    g_ptr_array_unref(identity->login_pages);
    g_ptr_array_unref(identity->variables);
    g_ptr_array_unref(identity->routes);
    g_string_chunk_free(identity->texts);
    g_free(identity);
}
