/* The types of the keys whose items have keys of their own: mounts, variables, Accounts, Endpoints
 * and providers. Each table of fields here also goes into the schema and the man page. */
#include "launcher/config/types.h"

#include <string.h>

#include "launcher/host/template.h"

#define PROSE_LENGTH_MAX 2000
#define TOKENS_MAX 100000000
#define HTTPS_PORT 443

/* Mounts. */

static void
mount_entry_free(void *data)
{
    MountEntry *entry = data;
    g_free(entry->path);
    g_free(entry->target);
    g_free(entry);
}

static const ValueType type_mount_mode = {VALUE_OTHER, NULL, value_read_bool,
                                          .words = TYPE_WORDS("ro", "rw")};

static const RecordField mount_fields[] = {
    {"path", offsetof(MountEntry, path), &text_path, "What to mount."},
    {"target", offsetof(MountEntry, target), &text_path,
     "Where it appears. Default: its own path."},
    {"mode", offsetof(MountEntry, is_writable), &type_mount_mode, "Default: `ro`."},
    {"secrets", offsetof(MountEntry, masks), &type_secrets, "Default: `mask`."},
    {0},
};

static bool
read_mount(Node node, const ValueType *type, void *value, GError **error)
{
    MountEntry *entry = *(void **)value = g_new0(MountEntry, 1);
    if (node_is_scalar(node))
        return value_read(node, &text_path, &entry->path, error);
    return record_read_fields(node, mount_fields, entry, error) &&
           (entry->path != NULL || node_refuse(node, error, "needs a path for each"));
}

const ValueType type_mount = {VALUE_OTHER, "mount", read_mount, .fields = mount_fields,
                              .free = mount_entry_free};

/* Variables. */

static void
variable_entry_free(void *data)
{
    VariableEntry *entry = data;
    g_free(entry->name);
    g_free(entry->value);
    g_free(entry->command);
    g_free(entry);
}

/* The text is not repeated: it may be a key in the wrong place. */
static bool
variable_check_name(const char *name, GError **error)
{
    if (*name != '\0' && !g_ascii_isdigit(*name) &&
        name[strspn(name, G_CSET_A_2_Z G_CSET_a_2_z G_CSET_DIGITS "_")] == '\0')
        return true;
    return fail_with(error, "a variable must be a name such as ACME_API_KEY, and not its value.");
}

static const ValueType text_variable_name = {VALUE_TEXT, "variableName",
                                             .check = variable_check_name};

static const RecordField variable_fields[] = {
    {"command", offsetof(VariableEntry, command), &text_any,
     "Runs outside the Jail at each launch, and prints the value."},
    {0},
};

static bool
read_set_variable(Node node, const ValueType *type, void *value, GError **error)
{
    static const ValueType text_template = {VALUE_TEXT, .check = template_check};
    VariableEntry *entry = *(void **)value = g_new0(VariableEntry, 1);
    entry->name = g_strdup(node.key);
    if (!variable_check_name(node.key, error))
        return node_blame(node, error);
    if (node_is_scalar(node))
        return value_read(node, &text_template, &entry->value, error);
    return record_read_fields(node, variable_fields, entry, error) &&
           (entry->command != NULL || node_refuse(node, error, "needs a value, or {command: ...}"));
}

static bool
read_passed_variable(Node node, const ValueType *type, void *value, GError **error)
{
    VariableEntry *entry = *(void **)value = g_new0(VariableEntry, 1);
    return value_read(node, &text_variable_name, &entry->name, error);
}

static const ValueType set_variable = {VALUE_OTHER, "variable", read_set_variable,
                                       .fields = variable_fields, .free = variable_entry_free};
static const ValueType passed_variable = {VALUE_OTHER, "variableName", read_passed_variable,
                                          .free = variable_entry_free};
const ValueType type_set_variables = {VALUE_ENTRIES, "variables", .item = &set_variable};
const ValueType type_passed_variables = {VALUE_LIST, .item = &passed_variable};

/* Accounts, which account_new checks. */

typedef struct {
    char *type, *provider, *key_file, *key_command;
    char *region;
    char *cloud_project;
    bool is_sealed;
} AccountEntry;

static const RecordField account_fields[] = {
    {"type", offsetof(AccountEntry, type), &text_any,
     "`oauth` for a login, `apikey`, or `none` for no credential."},
    {"provider", offsetof(AccountEntry, provider), &text_any,
     "One of @PROVIDERS@, or of your own. Default: `" PROVIDER_DEFAULT "`."},
    {"keyFile", offsetof(AccountEntry, key_file), &text_absolute_path,
     "The absolute path of the key. With no source, the entry fits any API key of that name."},
    {"keyCommand", offsetof(AccountEntry, key_command), &text_any,
     "Runs outside the Jail at each launch, and prints the key."},
    {"region", offsetof(AccountEntry, region), &text_any,
     "`bedrock` and `vertex` need one. `auto` takes it from the cloud's variable."},
    {"cloudProject", offsetof(AccountEntry, cloud_project), &text_any,
     "For `vertex`: the Google Cloud project that pays."},
    {"sealed", offsetof(AccountEntry, is_sealed), &type_bool, "The key never enters the Jail."},
    {0},
};

static bool
read_account(Node node, const ValueType *type, void *value, GError **error)
{
    AccountEntry entry = {0};
    bool is_read = record_read_fields(node, account_fields, &entry, error);
    if (is_read) {
        Account *account = *(void **)value = account_new(node.key, entry.type, entry.provider,
                                                         entry.key_file, entry.key_command, error);
        is_read =
            (account != NULL && account_place(account, entry.region, entry.cloud_project, error) &&
             (!entry.is_sealed || account_seal(account, error))) ||
            node_blame(node, error);
    }
    for (const RecordField *field = account_fields; field->name != NULL; field++)
        value_clear(field->type, (char *)&entry + field->offset);
    return is_read;
}

static const ValueType type_account = {VALUE_OTHER, "account", read_account,
                                       .fields = account_fields,
                                       .free = (GDestroyNotify)account_free};
const ValueType type_accounts = {VALUE_ENTRIES, "accounts", .item = &type_account,
                                 .is_optional = true};

/* Endpoints. */

static bool
read_prose(Node node, const ValueType *type, void *value, GError **error)
{
    if (!value_read(node, &text_any, value, error))
        return false;
    if (strlen(*(char **)value) > type->most)
        return node_refuse(node, error, "is longer than %u bytes. Shorten it", type->most);
    g_strstrip(*(char **)value);
    return true;
}

static bool
read_port(Node node, const ValueType *type, void *value, GError **error)
{
    unsigned port = 0;
    bool is_read = value_read(node, TYPE_NUMBER(1, UINT16_MAX), &port, error);
    *(uint16_t *)value = (uint16_t)port;
    return is_read;
}

static bool
refuse_host(Node node, const ValueType *type, void *value, GError **error)
{
    return node_fail(
        node, error,
        "an Endpoint has no %s, only a port of the loopback. Bring another machine's there: ssh -N -L PORT:localhost:%d HOST",
        node.key, ENDPOINT_USUAL_PORT);
}

static const ValueType text_prose = {VALUE_TEXT, NULL, read_prose, .most = PROSE_LENGTH_MAX};
static const ValueType text_model_id = {VALUE_TEXT, "modelId", .check = model_check_id};

static const RecordField model_fields[] = {
    {"id", offsetof(Model, id), &text_model_id, "As its server lists it."},
    {"name", offsetof(Model, name), &text_prose, "What the agent shows."},
    {"reasoning", offsetof(Model, reasoning), &type_bool, "Whether it thinks."},
    {"contextWindow", offsetof(Model, context), TYPE_NUMBER(1, TOKENS_MAX), "In tokens."},
    {"maxTokens", offsetof(Model, output), TYPE_NUMBER(1, TOKENS_MAX), "Of one answer."},
    {0},
};

static bool
read_model(Node node, const ValueType *type, void *value, GError **error)
{
    Model *model = *(void **)value = model_new(NULL);
    if (node_is_scalar(node))
        return value_read(node, &text_model_id, &model->id, error);
    return record_read_fields(node, model_fields, model, error) &&
           (model->id != NULL ||
            node_fail(node, error, "a model needs an id, as in {id: \"qwen3:8b\"}."));
}

static const ValueType type_model = {VALUE_OTHER, "model", read_model, .fields = model_fields};
static const ValueType text_endpoint_name = {VALUE_TEXT, "endpointName",
                                             .check = endpoint_check_name};

static const RecordField endpoint_fields[] = {
    {"name", offsetof(Endpoint, name), &text_endpoint_name,
     "Needed, and unique. The agent calls it ollama-NAME."},
    {"port", offsetof(Endpoint, port), &(const ValueType){VALUE_OTHER, "port", read_port},
     "Needed, and unique. It is on your loopback."},
    {"role", offsetof(Endpoint, role), &text_prose,
     "What the coordinator is told this worker is for."},
    {"coordinator", offsetof(Endpoint, is_coordinator), &type_bool,
     "On one Endpoint at most. Its first model is the launch model, and the others are workers."},
    {"default", offsetof(Endpoint, is_default), &type_bool,
     "On one Endpoint at most. Without a coordinator, its first model is the launch model."},
    {"models", offsetof(Endpoint, models), TYPE_LIST_OF(type_model, 0),
     "Each is an id, or has the keys below. Default: the local ones that the server lists."},
    {"host", 0, &(const ValueType){VALUE_OTHER, "refused", refuse_host},
     "Refused. Bring another machine's server to your loopback with `ssh -L`."},
    {0},
};

static bool
read_endpoints(Node node, const ValueType *type, void *value, GError **error)
{
    EndpointsSetting *endpoints = value;
    g_autofree Node *items = node_items(node, error);
    for (const Node *item = items; items != NULL && item->file != NULL; item++) {
        g_autoptr(Endpoint) endpoint = endpoint_new();
        if (!record_read_fields(*item, endpoint_fields, endpoint, error))
            return false;
        endpoint->lists_itself = endpoint->models->len == 0;
        if (endpoints->list == NULL)
            endpoints->list = endpoint_list_new();
        if (!endpoint_check(endpoint, endpoints->list, &endpoints->conflict)) {
            node_blame(*item, &endpoints->conflict);
            break;
        }
        g_ptr_array_add(endpoints->list, g_steal_pointer(&endpoint));
    }
    return items != NULL;
}

static void
clear_endpoints(void *value)
{
    EndpointsSetting *endpoints = value;
    g_clear_pointer(&endpoints->list, g_ptr_array_unref);
    g_clear_error(&endpoints->conflict);
}

const ValueType type_endpoints = {VALUE_OTHER, "endpoints", read_endpoints,
                                  .fields = endpoint_fields, .clear = clear_endpoints};

/* Providers. */

typedef struct {
    Provider provider; /* first, so that this can be used as one; it points into the rest */
    GStringChunk *texts;
    char *variable;
    Whitelist *parsed;
    GStrv hosts;
    GPtrArray *routes;
    char *header[2];
} OwnProvider;

static void
own_provider_free(void *data)
{
    OwnProvider *own = data;
    g_string_chunk_free(own->texts);
    g_free(own->variable);
    whitelist_free(own->parsed);
    g_strfreev(own->hosts);
    g_ptr_array_unref(own->routes);
    g_free(own->header[0]);
    g_free(own);
}

static bool
read_base_url(Node node, const ValueType *type, void *value, GError **error)
{
    OwnProvider *own = value;
    ProviderApi *api = &own->provider.api;
    const char *text = node_text(node, error);
    g_autoptr(GUri) url = text != NULL ? g_uri_parse(text, G_URI_FLAGS_ENCODED, NULL) : NULL;
    g_autofree char *host = url != NULL && g_uri_get_host(url) != NULL
                                ? g_ascii_strdown(g_uri_get_host(url), -1)
                                : NULL;
    if (host == NULL || !whitelist_can_list(host) || strchr(host, ':') != NULL ||
        g_uri_get_port(url) == 0 || !g_str_equal(g_uri_get_scheme(url), "https") ||
        g_uri_get_userinfo(url) != NULL || g_uri_get_query(url) != NULL)
        return text != NULL &&
               node_refuse(
                   node, error,
                   "must be like https://llm.example.com/v1: not on this machine, and with no password or query");

    const char *path = g_uri_get_path(url);
    api->host = g_string_chunk_insert(own->texts, host);
    api->port = (uint16_t)(g_uri_get_port(url) > 0 ? g_uri_get_port(url) : HTTPS_PORT);
    api->base_path = api->variable_path = g_string_chunk_insert_len(
        own->texts, path, (gssize)strlen(path) - g_str_has_suffix(path, "/"));
    g_autofree char *entry = g_strdup_printf("%s:%u", host, api->port);
    return whitelist_add(own->parsed, entry, error) || node_blame(node, error);
}

static const ValueType text_header = {VALUE_TEXT, .pattern = "^[A-Za-z0-9-]+$",
                                      .complaint = "must be a header's name, such as x-api-key"};
static const ValueType text_route = {
    VALUE_TEXT, "string", .pattern = "^(GET|POST) /",
    .complaint = "holds entries such as \"POST /v1/generate\", for GET and POST"};

static const RecordField provider_fields[] = {
    {"variable", offsetof(OwnProvider, variable), &text_variable_name,
     "The variable that holds its key."},
    {"hosts", offsetof(OwnProvider, parsed), &type_whitelist,
     "Its hosts. It needs these, or a `baseUrl`."},
    {"baseUrl", 0, &(const ValueType){VALUE_OTHER, "baseUrl", read_base_url},
     "The https URL of its API, as in the agent's settings."},
    {"header", offsetof(OwnProvider, header), &text_header,
     "The header that carries a sealed key."},
    {"routes", offsetof(OwnProvider, routes), TYPE_LIST_OF(text_route, 0),
     "What a sealed key may be used for, such as \"POST /v1/generate\"."},
    {0},
};

/* Some clients add the version to a base URL themselves. */
static void
add_usual_routes(OwnProvider *own)
{
    static const char *const versions[] = {"", "/v1", "/v1beta"};
    for (size_t i = 0; i < G_N_ELEMENTS(versions); i++) {
        for (const char *const *usual = provider_usual_routes; *usual != NULL; usual++) {
            const char *path = strchr(*usual, '/');
            g_ptr_array_add(own->routes,
                            g_strdup_printf("%.*s%s%s%s", (int)(path - *usual), *usual,
                                            own->provider.api.variable_path, versions[i], path));
        }
    }
}

/* What was not said is as for the built-in provider with that variable, or else as is usual. */
static void
complete_provider(OwnProvider *own)
{
    Provider *provider = &own->provider;
    ProviderApi *api = &provider->api;
    const ProviderApi *like = provider_api_like(own->variable);
    provider->key_variable = own->variable;
    provider->is_described = true;
    own->hosts = whitelist_entries(own->parsed);
    provider->hosts = (const char *const *)own->hosts;

    const HostRule *first = &g_array_index(own->parsed->rules, HostRule, 0);
    if (api->host == NULL && first->name != NULL && first->name[0] != '.') {
        api->host = first->name;
        api->port = first->port != 0 ? first->port : HTTPS_PORT;
    }
    api->base_path = api->base_path != NULL ? api->base_path : like->base_path;
    api->variable_path = api->variable_path != NULL ? api->variable_path : like->variable_path;
    for (char *letter = own->header[0]; letter != NULL && *letter != '\0'; letter++)
        *letter = g_ascii_tolower(*letter);
    api->headers = own->header[0] != NULL ? (const char *const *)own->header : like->headers;
    if (own->routes->len == 0)
        add_usual_routes(own);
    api->routes = (const char *const *)own->routes->pdata;
    api->key_start = like->key_start;
    api->key_digits = like->key_digits;
    api->key_end = like->key_end;

    const char *ending = g_str_has_suffix(own->variable, "_API_KEY") ? "_API_KEY"
                         : g_str_has_suffix(own->variable, "_KEY")   ? "_KEY"
                                                                     : "";
    g_autofree char *usual = g_strdup_printf(
        "%.*s_BASE_URL", (int)(strlen(own->variable) - strlen(ending)), own->variable);
    api->url_variable =
        like->url_variable != NULL ? like->url_variable : g_string_chunk_insert(own->texts, usual);
}

static bool
read_provider(Node node, const ValueType *type, void *value, GError **error)
{
    OwnProvider *own = *(void **)value = g_new(OwnProvider, 1);
    *own = (OwnProvider){.texts = g_string_chunk_new(256),
                         .parsed = whitelist_new(),
                         .routes = g_ptr_array_new_null_terminated(1, g_free, TRUE)};
    own->provider.name = g_string_chunk_insert(own->texts, node.key);
    if (!record_read_fields(node, provider_fields, own, error))
        return false;

    const Provider *built_in = provider_find(node.key);
    if ((built_in != NULL && !built_in->needs_account) || own->variable == NULL ||
        own->parsed->rules->len == 0)
        return node_fail(
            node, error,
            "the provider %.100s needs a variable, hosts or a baseUrl, and a name that is not built in.",
            node.key);
    complete_provider(own);
    return true;
}

static const ValueType type_provider = {VALUE_OTHER, "provider", read_provider,
                                        .fields = provider_fields, .free = own_provider_free};
const ValueType type_providers = {VALUE_TABLE, "providers", .item = &type_provider};
