#include "launcher/agents/setup.h"

#include <errno.h>
#include <string.h>
#include <unistd.h>

#include "launcher/host/formats/formats.h"
#include "launcher/host/outside.h"

#define HTTPS_PORT 443
#define FILE_SIZE_MAX (4 << 20)
#define KEYS_MAX 100 /* that choose a provider, in one file */

/* How the names end of headers that say who pays, or who receives. */
static const char *const credential_headers[] = {
    "authorization", "api?key",        "cookie",     "host",         "organization",
    "workspace-id",  "openai-project", "account-id", "user-project", NULL,
};

/* The @index-th of those that the launch may use, or NULL. */
static const Provider *
provider_at(const Setup *setup, unsigned index)
{
    const Identity *identity = setup->identity;
    if (identity == NULL)
        return NULL;
    if (identity->provider != NULL)
        return index == 0 ? identity->provider : NULL;
    return index < identity->providers->len ? provider_find(identity->providers->pdata[index])
                                            : NULL;
}

static void
add_for_headers(GPtrArray *rules, const Setup *setup, const char *start, const char *end)
{
    const Provider *own = setup->identity != NULL ? setup->identity->provider : NULL;
    const char *const *const lists[] = {credential_headers, own != NULL ? own->api.headers : NULL};
    for (size_t i = 0; i < G_N_ELEMENTS(lists); i++)
        for (const char *const *name = lists[i]; name != NULL && *name != NULL; name++)
            rules_add(rules, "%s*%s*%s", start, *name, end);
}

void
setup_forbid_headers(GPtrArray *rules, const Setup *setup, const char *start)
{
    add_for_headers(rules, setup, start, "=*");
}

static void
exempt_origin(GPtrArray *rules, const char *key, const char *origin)
{
    rules_add(rules, "!%s=%s", key, origin);
    rules_add(rules, "!%s=%s/*", key, origin);
}

void
setup_exempt_own_urls(GPtrArray *rules, const Setup *setup, const char *key)
{
    g_autoptr(Whitelist) hosts = whitelist_new();
    const Provider *provider;
    for (unsigned i = 0; (provider = provider_at(setup, i)) != NULL; i++)
        for (const char *const *entry = provider->hosts; *entry != NULL; entry++)
            whitelist_add(hosts, *entry, NULL);
    if (setup->identity != NULL && setup->identity->region != NULL)
        whitelist_add(hosts, setup->identity->provider->api.host, NULL);

    for (unsigned i = 0; i < hosts->rules->len; i++) {
        HostRule rule = g_array_index(hosts->rules, HostRule, i);
        unsigned port = rule.port != 0 ? rule.port : HTTPS_PORT;
        rule.port = 0;
        g_autofree char *host = host_rule_format(&rule);
        g_autofree char *bare = g_strconcat("https://", host, NULL);
        g_autofree char *whole = g_strdup_printf("%s:%u", bare, port);
        if (*host != '*')
            exempt_origin(rules, key, whole);
        if (*host != '*' && port == HTTPS_PORT)
            exempt_origin(rules, key, bare);
    }
    if (setup->is_sealed)
        exempt_origin(rules, key, SEALED_ORIGIN);
}

static void
forbid_all(GPtrArray *rules, const char *start, const char *const *names)
{
    for (; names != NULL && *names != NULL; names++)
        rules_add(rules, "%s%s=?*", start, *names);
}

void
setup_forbid_routes(GPtrArray *rules, const Setup *setup, const char *start)
{
    forbid_all(rules, start, setup->agent->route_variables);
    const GPtrArray *pinned = setup->identity != NULL ? setup->identity->variables : NULL;
    for (const char *const *name = setup->agent->route_variables; name != NULL && *name != NULL;
         name++) {
        bool is_switch =
            strstr(*name, "_USE_") != NULL &&
            (pinned == NULL || g_environ_getenv((char **)pinned->pdata, *name) == NULL);
        for (const char *const *off = LIST("0", "false"); is_switch && *off != NULL; off++)
            rules_add(rules, "!%s%s=%s", start, *name, *off);
    }
    for (unsigned i = 0; pinned != NULL && i < pinned->len; i++) {
        const char *pair = pinned->pdata[i];
        rules_add(rules, "%s%.*s=*", start, (int)strcspn(pair, "="), pair);
        rules_add(rules, "!%s%s", start, pair);
    }

    const Provider *provider;
    for (unsigned i = 0; (provider = provider_at(setup, i)) != NULL; i++) {
        if (provider->api.url_variable == NULL)
            continue;
        /* An empty one stands for the built-in provider's. */
        g_autofree char *url = g_strconcat(start, provider->api.url_variable, NULL);
        rules_add(rules, "%s=%s", url, provider->is_described ? "*" : "?*");
        setup_exempt_own_urls(rules, setup, url);
    }
}

void
setup_forbid_credentials(GPtrArray *rules, const Setup *setup, const char *start)
{
    forbid_all(rules, start, setup->agent->identity_variables);
    const Provider *provider;
    for (unsigned i = 0; (provider = provider_at(setup, i)) != NULL; i++) {
        const Support *support = setup->identity->support;
        const ProviderApi *api = !provider->is_described ? &provider->api
                                 : support != NULL       ? &provider_find(support->provider)->api
                                                   : provider_api_like(provider->key_variable);
        forbid_all(rules, start, api->payer_variables);
        g_autofree char *headers = g_strconcat(start, api->headers_variable, "=", NULL);
        if (api->headers_variable != NULL)
            add_for_headers(rules, setup, headers, ":*");
    }
}

void
setup_forbid_own(GPtrArray *rules, const Setup *setup, const char *start)
{
    const char *const names[] = {setup->agent->own.variable, setup->agent->credential_variable,
                                 setup->agent->policy_variable,
                                 setup->identity != NULL ? setup->identity->key_variable : NULL};
    for (size_t i = 0; i < G_N_ELEMENTS(names); i++)
        if (names[i] != NULL)
            rules_add(rules, "%s%s=*", start, names[i]);
}

void
setup_forbid_variables(GPtrArray *rules, const Setup *setup, const char *start)
{
    setup_forbid_own(rules, setup, start);
    setup_forbid_routes(rules, setup, start);
    setup_forbid_credentials(rules, setup, start);
}

void
setup_forbid_proxies(GPtrArray *rules, const char *start)
{
    forbid_all(rules, start, (const char *[]){"ALL_PROXY", "HTTP_PROXY", "HTTPS_PROXY", NULL});
}

bool
setup_has_credential(const Setup *setup)
{
    return setup->account != NULL ? setup->account->type != ACCOUNT_NONE : setup->login != NULL;
}

char *
setup_base_url(const Setup *setup)
{
    const Provider *provider = setup->identity != NULL ? setup->identity->provider : NULL;
    if (provider == NULL)
        return NULL;
    if (setup->is_sealed)
        return g_strconcat(SEALED_ORIGIN, provider->api.base_path, NULL);
    return provider_has_base_url(provider) ? provider_url(provider, provider->api.base_path) : NULL;
}

static bool
has_gateway(const Identity *identity)
{
    return identity != NULL && identity->support != NULL && identity->provider != NULL &&
           identity->provider->is_described;
}

char *
setup_gateway_url(const Setup *setup, bool has_version)
{
    const Identity *identity = setup->identity;
    if (!has_gateway(identity))
        return NULL;
    const ProviderApi *api = &provider_find(identity->support->provider)->api;
    g_autofree char *path =
        g_strconcat(identity->provider->api.variable_path,
                    has_version ? api->base_path + strlen(api->variable_path) : NULL, NULL);
    return setup->is_sealed ? g_strconcat(SEALED_ORIGIN, path, NULL)
                            : provider_url(identity->provider, path);
}

const char *
setup_name_provider(const Setup *setup, const char *name)
{
    const Support *support = setup->identity->support;
    return support != NULL && support->name != NULL && g_str_equal(support->provider, name)
               ? support->name
               : name;
}

json_t *
setup_json_path(const char *path)
{
    g_autofree char *escaped = g_uri_escape_string(path, "/", FALSE);
    return json_string(escaped);
}

json_t *
setup_json_list(const char *const *texts)
{
    json_t *list = json_array();
    for (; *texts != NULL; texts++)
        json_array_append_new(list, json_string(*texts));
    return list;
}

char *
setup_verdict(const Setup *setup, Owner owner)
{
    return g_strdup_printf(
        "would have %s use another credential or provider than %s%s. %s", setup->agent->name,
        setup->account != NULL     ? "Account "
        : setup->login != NULL     ? "the shared login"
        : setup->agent->is_offline ? "its Endpoints"
                                   : "the launch has",
        setup->account != NULL ? setup->account->name : "",
        owner == OWNER_ADMINISTRATOR
            ? "That is the administrator's policy. Select an Account that agrees with it, or ask them."
        : setup->account == NULL && setup->login != NULL
            ? "Remove it there. If that is what you want, pass it with -e NAME=VALUE, or add an Account for it."
            : "Remove it there. For another provider, describe it under providers in your config.yaml, and add an Account for it.");
}

/* Returns their number. They are long, and most files have the same as the last. */
static int
add_rules(const Setup *setup, const GPtrArray *rules)
{
    json_t *all = json_object_get(setup->preflight, "rules");
    g_autofree char *text = g_strjoinv("\n", (char **)rules->pdata);
    if (g_strcmp0(text, json_string_value(json_array_get(all, json_array_size(all) - 1))) != 0)
        json_array_append_new(all, json_string_nocheck(text));
    return (int)json_array_size(all) - 1;
}

static json_t *
find_users_file(const Setup *setup, const char *name)
{
    g_autofree char *folder = agent_settings_inside(setup->agent, setup->state);
    g_autofree char *path = g_canonicalize_filename(name, folder);
    return json_object_get(setup->users, path);
}

json_t *
setup_users(const Setup *setup, const char *name)
{
    return json_object_get(find_users_file(setup, name), "values");
}

GPtrArray *
setup_list_providers(const Setup *setup)
{
    GPtrArray *names = g_ptr_array_new();
    const Provider *provider;
    for (unsigned i = 0; (provider = provider_at(setup, i)) != NULL; i++)
        g_ptr_array_add(names, (void *)setup_name_provider(setup, provider->name));
    if (has_gateway(setup->identity))
        g_ptr_array_add(names, (void *)setup->identity->support->provider);
    return names;
}

typedef struct {
    const char *const *rules;
    GPtrArray *keys;
} Removal;

/* A list is judged as a whole, and by the tables in it. */
static Visit
remove_forbidden(const Spot *spot, void *data)
{
    const Removal *removal = data;
    bool is_table = json_is_object(spot->value);
    g_autofree char *text = is_table ? g_strdup("{}") : rules_spell(spot->value);
    g_autofree char *whole = g_strconcat(spot->key, "={}", NULL);
    if (is_table ? !g_strv_contains(removal->rules, whole)
                 : !rules_forbid(removal->rules, spot->key, text))
        return is_table || json_is_object(json_array_get(spot->value, 0)) ? VISIT_ENTER
                                                                          : VISIT_PASS;
    g_ptr_array_add(removal->keys, g_strdup(spot->key));
    return VISIT_REMOVE;
}

bool
setup_leave_out(const Setup *setup, const char *name, const char *const *rules, const char *why)
{
    json_t *file = find_users_file(setup, name);
    if (file == NULL)
        return false;
    g_autoptr(GPtrArray) keys = g_ptr_array_new_with_free_func(g_free);
    format_visit(json_object_get(file, "values"), remove_forbidden, &(Removal){rules, keys});
    g_autofree char *path = g_uri_unescape_string(format_text(file, "path"), NULL);
    for (unsigned i = 0; i < keys->len; i++) {
        g_autofree char *what = g_strdup_printf("%.100s in %s", (const char *)keys->pdata[i], path);
        link_list_add(setup->lacks, what, why);
    }
    return keys->len > 0;
}

void
setup_keep_providers(const Setup *setup, const char *name, const char *key)
{
    g_autoptr(GPtrArray) usable = setup_list_providers(setup);
    g_autoptr(GPtrArray) rules = rules_new();
    const char *provider;
    json_t *unused;
    json_object_foreach(json_object_get(setup_users(setup, name), key), provider, unused) {
        if (!g_ptr_array_find_with_equal_func(usable, provider, g_str_equal, NULL))
            rules_add(rules, "%s.%s={}", key, provider);
    }
    setup_leave_out(setup, name, (const char *const *)rules->pdata, WHY_UNUSED);
}

json_t *
setup_check(const Setup *setup, Owner owner, const char *name, const GPtrArray *rules)
{
    g_autofree char *path =
        owner == OWNER_STATE ? g_canonicalize_filename(name, setup->state) : g_strdup(name);
    if (owner == OWNER_STATE)
        setup_leave_out(setup, path, (const char *const *)rules->pdata, WHY_ACCOUNT);
    if (setup->agent->is_offline
            ? owner != OWNER_ADMINISTRATOR
            : setup->identity == NULL || (owner != OWNER_PROJECT && setup->account == NULL))
        return NULL;

    g_autofree char *verdict = setup_verdict(setup, owner);
    json_t *source = json_pack("{so si ss}", "file", setup_json_path(path), "rules",
                               add_rules(setup, rules), "verdict", verdict);
    json_array_append_new(json_object_get(setup->preflight, "sources"), source);
    return source;
}

void
setup_preset(const Setup *setup, const char *name, json_t *values)
{
    g_autofree char *text = json_dumps(values, JSON_COMPACT);
    g_autofree char *file = g_build_filename(setup->state, name, NULL);
    link_list_add(setup->policy->presets, file, text);
    json_decref(values);
}

bool
setup_refuse_managed(const char *path, const char *why, GError **error)
{
    return fail_with(
        error,
        "the administrator's policy %s cannot be given to the Jail: %s. Ask them to mend it.", path,
        why);
}

const char *
setup_read_managed(const Setup *setup, const char *path, GError **error)
{
    for (unsigned i = 0; i < setup->managed->len; i++) {
        const Link *file = setup->managed->pdata[i];
        if (g_str_equal(file->path, path) && file->text != NULL)
            return file->text;
    }

    /* Only a file that is plainly absent is no policy. */
    g_autofree char *source = g_strconcat(setup->places->policy_root, path, NULL);
    if (access(source, F_OK) < 0 && errno == ENOENT)
        return "";
    setup_refuse_managed(path, "it is not a readable file of UTF-8 text and at most 4 MiB", error);
    return NULL;
}

static char *
find_in_settings(const void *data, GError **error)
{
    const DroppedFile *file = data;
    g_autofree char *rules = g_strjoinv("\n", (char **)file->rules->pdata);
    json_auto_t *source = json_pack("{so}", "rules", json_string_nocheck(rules));
    return rules_find(source, file->path, file->text, error);
}

/* The Jail writes @path, so a link there is not followed. */
static bool
is_kept(const char *path, const char *key, ConfinedWork *find)
{
    g_autoptr(GString) text = host_read(path, FILE_SIZE_MAX);
    if (text == NULL)
        return false;
    g_autoptr(GPtrArray) same = rules_new();
    rules_add(same, "%s=*", key);
    g_autofree char *found = confined_call(find, &(DroppedFile){same, path, text->str}, path, NULL);
    return found != NULL && *found != '\0';
}

static bool
check_keys(const Setup *setup, const DroppedFile *file, const char *name, ConfinedWork *find,
           GError **error)
{
    g_autofree char *state = agent_settings_inside(setup->agent, setup->state);
    g_autofree char *inside = g_build_filename(state, name, NULL);
    bool is_tainted = outside_is_tainted(setup->exposure, file->path);
    for (int count = 0;; count++) {
        g_autofree char *key =
            is_tainted ? confined_call(find, file, file->path, error) : find(file, error);
        if (key == NULL || *key == '\0')
            return key != NULL;
        if (count == KEYS_MAX || !is_kept(inside, key, find))
            return fail_with(
                error,
                "%.100s in %s does not reach the Jail, and without it %s would send your work to another provider. To keep it, set it in %s too (a plain file; make its folder if need be), and allow its host with --allow. To drop it, remove it, or select an Account.",
                key, file->path, setup->agent->name, inside);
        rules_add(file->rules, "!%s=*", key);
    }
}

bool
setup_check_dropped(const Setup *setup, const char *name, const GPtrArray *rules,
                    ConfinedWork *find, GError **error)
{
    if (setup->account != NULL || setup->login == NULL)
        return true;
    find = find != NULL ? find : find_in_settings;

    g_autofree char *folder = agent_settings_folder(setup->agent, setup->places->real_home);
    g_autofree char *path = g_build_filename(folder, name, NULL);
    if (!g_file_test(path, G_FILE_TEST_IS_REGULAR))
        return true;

    g_autoptr(GPtrArray) unmet = rules_new();
    rules_add_all(unmet, (const char *const *)rules->pdata);
    for (char **variable = setup->policy->environment; *variable != NULL; variable++)
        rules_add(unmet, "!%s%.*s=*", g_str_equal(name, ".env") ? "" : "env.",
                  (int)strcspn(*variable, "="), *variable);

    g_autofree char *real = path_real(path);
    g_autoptr(GString) text = host_read(real, FILE_SIZE_MAX);
    if (text == NULL)
        return fail_with(
            error, "cannot tell which provider %s names: %m. Correct that, or select an Account.",
            path);
    return check_keys(setup, &(DroppedFile){unmet, path, text->str}, name, find, error);
}

void
setup_share_mcp_locks(const Setup *setup, const char *name, unsigned milliseconds)
{
    setup->policy->guard.lock_name = setup->mcp != NULL ? g_strdup(name) : NULL;
    setup->policy->guard.lock_delay = milliseconds;
}
