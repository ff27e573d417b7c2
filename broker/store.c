#include "broker/store.h"

#include "vault/key-file.h"
#include "vault/record.h"

#define SETTING_KEY_SOURCE "vault.keySource"
#define SETTING_KEY_ID "vault.keyId"

/* Only an empty vault takes a new key. */
static Secret *
load_key(Store *store, GError **error)
{
    bool in_use = false;
    g_autofree char *recorded = NULL;
    if (!registry_has_records(store->registry, &in_use, error) ||
        !registry_get_setting(store->registry, SETTING_KEY_ID, &recorded, error))
        return NULL;

    g_autoptr(Secret) key = vault_key_from_file(store->key_path, !in_use, error);
    if (key == NULL)
        return NULL;

    g_autofree char *id = vault_key_id(key);
    if (g_strcmp0(id, recorded) == 0)
        return g_steal_pointer(&key);
    if (in_use) {
        g_set_error(error, VAULT_ERROR, 0,
                    "%s is not the key that this vault was sealed with. Restore the right one "
                    "from a backup.",
                    store->key_path);
        return NULL;
    }
    if (!registry_set_setting(store->registry, SETTING_KEY_SOURCE, "file", error) ||
        !registry_set_setting(store->registry, SETTING_KEY_ID, id, error))
        return NULL;
    return g_steal_pointer(&key);
}

bool
store_get(Store *store, const char *account, const char *agent, Secret **secret, GError **error)
{
    g_autoptr(GBytes) record = NULL;
    *secret = NULL;
    if (!registry_get_record(store->registry, account, agent, &record, error))
        return false;
    if (record == NULL)
        return true;

    g_autoptr(Secret) key = load_key(store, error);
    *secret = key != NULL ? record_open(key, account, agent, record, error) : NULL;
    return *secret != NULL;
}

bool
store_put(Store *store, const char *account, const char *agent, const Secret *secret,
          GError **error)
{
    g_autoptr(GBytes) current = NULL;
    if (!registry_get_record(store->registry, account, agent, &current, error))
        return false;
    if (secret == NULL)
        return current == NULL || registry_put_record(store->registry, account, agent, NULL, error);

    g_autoptr(Secret) key = load_key(store, error);
    if (key == NULL)
        return false;

    g_autoptr(Secret) old =
        current != NULL ? record_open(key, account, agent, current, NULL) : NULL;
    if (old != NULL && secret_equal(old, secret))
        return true;

    g_autoptr(GBytes) record = record_seal(key, account, agent, secret);
    return registry_put_record(store->registry, account, agent, record, error);
}
