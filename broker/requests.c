#include "broker/requests.h"

#include <string.h>
#include <unistd.h>

#include "accounts/project.h"
#include "accounts/selection.h"

typedef bool Handler(Broker *broker, const Message *request, Message *reply, GError **error);

static bool
refuse_malformed(const char *key, GError **error)
{
    g_set_error(error, BROKER_ERROR, 0, "the broker got a request with a bad \"%s\".", key);
    return false;
}

/* Agents' and files' names become parts of paths, as Accounts' names do. */
static const char *
safe_name(const Message *request, const char *key, GError **error)
{
    const char *name = message_text(request, key);
    return account_check_name(name != NULL ? name : "", error) ? name : NULL;
}

static Account *
find_named(Broker *broker, const Message *request, GError **error)
{
    const char *name = safe_name(request, "name", error);
    Account *account = NULL;
    if (name != NULL && registry_find(broker->store.registry, name, &account, error) &&
        account == NULL)
        g_set_error(error, BROKER_ERROR, 0, "there is no Account %s. See: slop accounts list",
                    name);
    return account;
}

static bool
handle_declare(Broker *broker, const Message *request, Message *reply, GError **error)
{
    g_autoptr(GPtrArray) declared = account_list_new();
    const json_t *list = json_object_get(request->body, "declared");
    for (size_t i = 0; i < json_array_size(list); i++) {
        Account *account = account_from_json(json_array_get(list, i), error);
        if (account == NULL)
            return false;
        g_ptr_array_add(declared, account);
    }
    return declared->len == 0 || accounts_declare(broker->store.registry, declared, error);
}

static bool
select_account(Broker *broker, const Message *request, Account **account, GError **error)
{
    const json_t *names = json_object_get(request->body, "permitted");
    g_autoptr(GHashTable) permitted =
        names != NULL ? g_hash_table_new(g_str_hash, g_str_equal) : NULL;
    for (size_t i = 0; i < json_array_size(names); i++) {
        const char *name = json_string_value(json_array_get(names, i));
        if (name == NULL)
            return refuse_malformed("permitted", error);
        g_hash_table_add(permitted, (void *)name);
    }

    Selection wanted = {.named = message_text(request, "named"), .permitted = permitted};
    return handle_declare(broker, request, NULL, error) &&
           account_select(broker->store.registry, &wanted, account, error);
}

static bool
tell_key_files(Broker *broker, const Message *request, Message *reply, GError **error)
{
    json_t *paths = json_array();
    json_object_set_new(reply->body, "keyFiles", paths);
    const json_t *folders = json_object_get(request->body, "visible");
    for (size_t i = 0; i < json_array_size(folders); i++) {
        g_autofree char *folder = wire_path_get(json_array_get(folders, i));
        if (!registry_find_key_files(broker->store.registry, folder, paths, error))
            return false;
    }
    return true;
}

/* The part of a launch that a dry run shares. */
static bool
decide_launch(Broker *broker, const Message *request, Message *reply, Account **account,
              GError **error)
{
    const char *repository = NULL;
    const char *wanted = NULL;
    if (json_unpack(request->body, "{s{ss ss}}", "project", "repository", &repository, "name",
                    &wanted) < 0)
        return refuse_malformed("project", error);
    if (!project_check_name(wanted, error))
        return false;
    if (message_text(request, "agent") != NULL && !select_account(broker, request, account, error))
        return false;

    g_autofree char *name =
        registry_name_project(broker->store.registry, repository, wanted, error);
    if (name == NULL)
        return false;
    json_object_set_new(reply->body, "project", json_string(name));
    if (*account != NULL)
        json_object_set_new(reply->body, "account", account_to_json(*account));
    return tell_key_files(broker, request, reply, error);
}

static bool
lend_key(Broker *broker, const Account *account, Message *reply, GError **error)
{
    if (!store_get(&broker->store, account->name, STORE_API_KEY, &reply->secret, error))
        return false;
    if (reply->secret == NULL)
        g_set_error(error, BROKER_ERROR, 0,
                    "Account %s has no key in the vault. Run: slop accounts add %s --type apikey "
                    "--key-stdin",
                    account->name, account->name);
    return reply->secret != NULL;
}

/* If this fails half-way, freeing @reply closes the descriptor, which ends the Lease. */
static bool
lend(Broker *broker, const Message *request, const Account *account, Message *reply, GError **error)
{
    const char *agent = safe_name(request, "agent", error);
    const char *file = agent != NULL ? safe_name(request, "credentialFile", error) : NULL;
    if (file == NULL)
        return false;

    g_autofree char *id = NULL;
    reply->fd = leases_start(broker->leases, account->name, agent, &id, error);
    if (reply->fd < 0)
        return false;
    json_object_set_new(reply->body, "lease", json_string(id));
    if (account->type == ACCOUNT_APIKEY)
        return !account_key_is_in_vault(account) || lend_key(broker, account, reply, error);

    const char *live = logins_open(broker->logins, account->name, agent, file, error);
    if (live != NULL)
        json_object_set_new(reply->body, "liveDirectory", wire_path_new(live));
    return live != NULL;
}

static bool
handle_launch(Broker *broker, const Message *request, Message *reply, GError **error)
{
    Registry *registry = broker->store.registry;
    g_autoptr(Account) account = NULL;
    if (!json_is_true(json_object_get(request->body, "dry")))
        return decide_launch(broker, request, reply, &account, error) &&
               (account == NULL || lend(broker, request, account, reply, error));

    if (!registry_begin(registry, error))
        return false;
    bool decided = decide_launch(broker, request, reply, &account, error);
    registry_end(registry, false, NULL);
    return decided;
}

static bool
handle_release(Broker *broker, const Message *request, Message *reply, GError **error)
{
    const char *id = message_text(request, "lease");
    return id != NULL ? leases_end(broker->leases, id, error) : refuse_malformed("lease", error);
}

static bool
refuse_redefinition(const Account *registered, GError **error)
{
    g_autofree char *description = account_describe(registered);
    g_set_error(error, BROKER_ERROR, 0,
                "Account %s exists already, with another definition (%s). To replace it, first "
                "run: slop accounts remove %s",
                registered->name, description, registered->name);
    return false;
}

static bool
add_account(Broker *broker, const Account *account, const Secret *key, Message *reply,
            GError **error)
{
    g_autoptr(Account) registered = NULL;
    if (!registry_find(broker->store.registry, account->name, &registered, error))
        return false;
    if (registered != NULL && !account_equal(account, registered))
        return refuse_redefinition(registered, error);
    if (registered == NULL && !registry_insert(broker->store.registry, account, error))
        return false;
    json_object_set_new(reply->body, "created", json_boolean(registered == NULL));
    if (key == NULL)
        return true;

    g_autoptr(Secret) old = NULL;
    if (!store_get(&broker->store, account->name, STORE_API_KEY, &old, error))
        return false;
    if (old != NULL && !secret_equal(old, key)) {
        g_set_error(error, BROKER_ERROR, 0,
                    "Account %s exists already, with another key. To replace it, first run: slop "
                    "accounts remove %s",
                    account->name, account->name);
        return false;
    }
    return store_put(&broker->store, account->name, STORE_API_KEY, key, error);
}

static bool
handle_add(Broker *broker, const Message *request, Message *reply, GError **error)
{
    g_autoptr(Account) account =
        account_from_json(json_object_get(request->body, "account"), error);
    if (account == NULL)
        return false;
    if (account_key_is_in_vault(account) != (request->secret != NULL))
        return refuse_malformed("account", error);

    if (!registry_begin(broker->store.registry, error))
        return false;
    bool added = add_account(broker, account, request->secret, reply, error);
    return registry_end(broker->store.registry, added, error);
}

static bool
tell_default(Broker *broker, Message *reply, GError **error)
{
    g_autofree char *name = NULL;
    if (!registry_get_default(broker->store.registry, &name, error))
        return false;
    if (name != NULL)
        json_object_set_new(reply->body, "default", json_string(name));
    return true;
}

static bool
handle_list(Broker *broker, const Message *request, Message *reply, GError **error)
{
    g_autoptr(GPtrArray) accounts = registry_list(broker->store.registry, error);
    if (accounts == NULL)
        return false;

    json_t *list = json_array();
    for (unsigned i = 0; i < accounts->len; i++)
        json_array_append_new(list, account_to_json(accounts->pdata[i]));
    json_object_set_new(reply->body, "accounts", list);
    return tell_default(broker, reply, error);
}

static bool
handle_show(Broker *broker, const Message *request, Message *reply, GError **error)
{
    g_autoptr(Account) account = find_named(broker, request, error);
    if (account == NULL)
        return false;
    json_object_set_new(reply->body, "accounts", json_pack("[o]", account_to_json(account)));
    return tell_default(broker, reply, error);
}

static bool
handle_default(Broker *broker, const Message *request, Message *reply, GError **error)
{
    if (json_is_null(json_object_get(request->body, "name")))
        return registry_set_default(broker->store.registry, NULL, error);

    g_autoptr(Account) account = find_named(broker, request, error);
    return account != NULL && registry_set_default(broker->store.registry, account->name, error);
}

static bool
handle_remove(Broker *broker, const Message *request, Message *reply, GError **error)
{
    g_autoptr(Account) account = find_named(broker, request, error);
    if (account == NULL)
        return false;

    unsigned running = leases_count(broker->leases, account->name);
    if (running > 0) {
        g_set_error(error, BROKER_ERROR, 0, "Account %s is in use by %u running %s. End %s first.",
                    account->name, running, running == 1 ? "launch" : "launches",
                    running == 1 ? "it" : "them");
        return false;
    }
    if (!registry_remove(broker->store.registry, account->name, error))
        return false;
    logins_discard(broker->logins, account->name);
    return true;
}

static bool
handle_status(Broker *broker, const Message *request, Message *reply, GError **error)
{
    json_object_update_new(reply->body, json_pack("{si ss si si so}", "pid", (int)getpid(),
                                                  "version", SLOP_VERSION, "protocol", WIRE_VERSION,
                                                  "leases", (int)leases_count(broker->leases, NULL),
                                                  "runtime", wire_path_new(broker->runtime)));
    return true;
}

static bool
handle_stop(Broker *broker, const Message *request, Message *reply, GError **error)
{
    g_main_loop_quit(broker->loop);
    return true;
}

static const struct {
    const char *op;
    Handler *handle;
} handlers[] = {
    {"launch", handle_launch},   {"release", handle_release}, {"add", handle_add},
    {"declare", handle_declare}, {"list", handle_list},       {"show", handle_show},
    {"default", handle_default}, {"remove", handle_remove},   {"status", handle_status},
    {"stop", handle_stop},
};

static bool
dispatch(Broker *broker, const Message *request, Message *reply, GError **error)
{
    const char *op = message_text(request, "op");
    if (request->version != WIRE_VERSION && g_strcmp0(op, "stop") != 0) {
        g_set_error(error, BROKER_ERROR, 0,
                    "the running broker (slop " SLOP_VERSION ") speaks protocol %d, and this slop "
                    "speaks %u. Running launches carry on if you run: slop broker stop",
                    WIRE_VERSION, request->version);
        return false;
    }
    for (size_t i = 0; i < G_N_ELEMENTS(handlers); i++)
        if (g_strcmp0(op, handlers[i].op) == 0)
            return handlers[i].handle(broker, request, reply, error);
    return refuse_malformed("op", error);
}

Message *
broker_refusal(const char *text)
{
    g_autofree char *valid = g_utf8_make_valid(text, -1);
    return message_new(json_pack("{ss}", "error", valid));
}

Message *
broker_answer(Broker *broker, const Message *request)
{
    g_autoptr(GError) error = NULL;
    g_autoptr(Message) reply = message_new(json_object());
    if (!dispatch(broker, request, reply, &error))
        return broker_refusal(error->message);
    return g_steal_pointer(&reply);
}
