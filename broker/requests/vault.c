/* Requests about the vault's key. */
#include "broker/requests/handlers.h"

#include "broker/pending.h"
#include "vault/record.h"

bool
handle_vault(Broker *broker, const Message *request, Message *reply, GError **error)
{
    g_auto(KeyFacts) facts = {0};
    gint64 records = 0;
    leases_settle(broker->leases);
    if (!vault_key_facts(&broker->vault, &facts, error) ||
        !generations_count(broker->vault.registry, &records, error))
        return false;

    json_object_update_new(reply->body, json_pack("{ss? ss? ss? sb sI}", "source", facts.source,
                                                  "id", facts.id, "recipe", facts.recipe, "locked",
                                                  !vault_check_key(&broker->vault, NULL), "records",
                                                  (json_int_t)records));
    json_object_update_new(reply->body,
                           json_pack("{so so}", "pending", pending_list(&broker->vault, NULL),
                                     "unsaved", logins_list_unsaved(broker->logins)));
    return true;
}

bool
handle_unlock(Broker *broker, const Message *request, Message *reply, GError **error)
{
    if (request->secret == NULL)
        return request_refuse("key", error);
    return vault_unlock(&broker->vault, request->secret, error) &&
           handle_settle(broker, request, reply, error);
}

bool
handle_lock(Broker *broker, const Message *request, Message *reply, GError **error)
{
    leases_settle(broker->leases);
    vault_lock(&broker->vault);
    return true;
}

bool
handle_rekey(Broker *broker, const Message *request, Message *reply, GError **error)
{
    static const char *const sources[] = {SOURCE_FILE, SOURCE_KEYRING, SOURCE_PASSPHRASE, NULL};
    const char *source = message_text(request, "source");
    const Secret *key = request->secret;
    if (source == NULL || !g_strv_contains(sources, source) ||
        g_str_equal(source, SOURCE_FILE) != (key == NULL) ||
        (key != NULL && key->length != VAULT_KEY_SIZE))
        return request_refuse("source", error);

    g_auto(KeyFacts) facts = {0};
    if (!vault_key_facts(&broker->vault, &facts, error))
        return false;
    if (g_strcmp0(facts.id, message_text(request, "from")) != 0)
        return fail_with(error, "the vault's key has just changed. See: slop vault status");
    return (facts.id == NULL || pending_take_in(&broker->vault, NULL, NULL, error)) &&
           vault_rekey(&broker->vault, source, message_text(request, "recipe"), key, error) &&
           handle_settle(broker, request, reply, error);
}
