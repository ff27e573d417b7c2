#include "broker/store.h"

#include <fcntl.h>
#include <stdio.h>
#include <unistd.h>

#include "broker/verdict.h"
#include "vault/key-file.h"
#include "vault/public-key.h"
#include "vault/record.h"

#define SETTING_SOURCE "vault.keySource"
#define SETTING_ID "vault.keyId"
#define SETTING_RECIPE "vault.keyRecipe"
#define SETTING_PUBLIC_KEY "vault.publicKey"

void
key_facts_clear(KeyFacts *facts)
{
    g_free(facts->source);
    g_free(facts->id);
    g_free(facts->recipe);
}

bool
store_key_facts(Store *store, KeyFacts *facts, GError **error)
{
    return registry_get_setting(store->registry, SETTING_SOURCE, &facts->source, error) &&
           registry_get_setting(store->registry, SETTING_ID, &facts->id, error) &&
           registry_get_setting(store->registry, SETTING_RECIPE, &facts->recipe, error);
}

static bool
has_id(const Secret *key, const char *id)
{
    g_autofree char *own = key != NULL ? vault_key_id(key) : NULL;
    return own != NULL && g_strcmp0(own, id) == 0;
}

/* A new key file is called PATH.ID, and takes the plain name only when that is free. So it never
 * replaces the key that is still needed if the rekeying fails, nor another registry's. */
static char *
find_key_file(const Store *store, const char *id)
{
    g_autofree char *own = g_strconcat(store->key_path, ".", id, NULL);
    if (access(own, F_OK) < 0 ||
        renameat2(AT_FDCWD, own, AT_FDCWD, store->key_path, RENAME_NOREPLACE) == 0)
        return g_strdup(store->key_path);
    return g_steal_pointer(&own);
}

static Secret *
load_key_file(const char *path, const char *id, GError **error)
{
    g_autoptr(Secret) key = vault_key_from_file(path, error);
    if (key != NULL && !has_id(key, id)) {
        g_set_error(error, VAULT_ERROR, 0,
                    "%s is not the key that this vault was sealed with. Restore the right one "
                    "from a backup.",
                    path);
        return NULL;
    }
    return g_steal_pointer(&key);
}

/* A key file that was removed or changed must be noticed before anything more is sealed. */
static bool
key_is_fresh(const Store *store)
{
    struct stat now;
    const struct stat *then = &store->key_file;
    return store->key_source == NULL ||
           (stat(store->key_source, &now) == 0 && now.st_ino == then->st_ino &&
            now.st_mode == then->st_mode && now.st_ctim.tv_sec == then->st_ctim.tv_sec &&
            now.st_ctim.tv_nsec == then->st_ctim.tv_nsec);
}

/* Takes @key, which may be NULL. */
static void
take_key(Store *store, Secret *key)
{
    store->key = key;
    if (key != NULL) {
        g_free(store->public_key);
        store->public_key = public_key_of(key);
    }
}

const char *
store_public_key(Store *store)
{
    if (store->public_key == NULL)
        registry_get_setting(store->registry, SETTING_PUBLIC_KEY, &store->public_key, NULL);
    return store->public_key;
}

void
store_keep_public_key(Store *store)
{
    g_autofree char *kept = NULL;
    if (store->public_key != NULL &&
        registry_get_setting(store->registry, SETTING_PUBLIC_KEY, &kept, NULL) &&
        g_strcmp0(kept, store->public_key) != 0)
        registry_set_setting(store->registry, SETTING_PUBLIC_KEY, store->public_key, NULL);
}

/* The key stays the store's. */
static const Secret *
load_key(Store *store, GError **error)
{
    if (store->key != NULL && key_is_fresh(store))
        return store->key;
    store_lock(store);

    g_auto(KeyFacts) facts = {0};
    if (!store_key_facts(store, &facts, error))
        return NULL;
    if (g_strcmp0(facts.source, SOURCE_FILE) != 0) {
        g_set_error(error, VAULT_ERROR, VAULT_LOCKED,
                    "the vault is locked. Run: slop vault unlock");
        return NULL;
    }
    store->key_source = find_key_file(store, facts.id);
    stat(store->key_source, &store->key_file);
    take_key(store, load_key_file(store->key_source, facts.id, error));
    return store->key;
}

bool
store_check_key(Store *store, GError **error)
{
    return load_key(store, error) != NULL;
}

void
store_lock(Store *store)
{
    g_clear_pointer(&store->key, secret_free);
    g_clear_pointer(&store->key_source, g_free);
    store->is_typed = false;
}

bool
store_unlock(Store *store, const Secret *key, GError **error)
{
    g_auto(KeyFacts) facts = {0};
    if (!store_key_facts(store, &facts, error))
        return false;

    bool typed = g_strcmp0(facts.source, SOURCE_PASSPHRASE) == 0;
    if (!has_id(key, facts.id)) {
        g_set_error_literal(error, VAULT_ERROR, 0,
                            typed ? "that is not the vault's passphrase. Try again."
                                  : "the keyring holds another key than the vault's. Restore it "
                                    "from a backup.");
        return false;
    }
    store_lock(store);
    take_key(store, secret_copy(key));
    store->is_typed = typed;
    return true;
}

Secret *
store_open(Store *store, const Generation *generation, GError **error)
{
    const Secret *key = load_key(store, error);
    return key != NULL
               ? record_open(key, generation->account, generation->agent, generation->record, error)
               : NULL;
}

static bool
reseal_all(Store *store, const Secret *key, GError **error)
{
    g_autoptr(GPtrArray) generations = generations_list(store->registry, NULL, NULL, error);
    for (unsigned i = 0; generations != NULL && i < generations->len; i++) {
        const Generation *generation = generations->pdata[i];
        if (generation->record == NULL)
            continue;
        g_autoptr(Secret) plain = store_open(store, generation, error);
        if (plain == NULL)
            return false;
        g_autoptr(GBytes) record = record_seal(key, generation->account, generation->agent, plain);
        if (!generations_reseal(store->registry, generation->number, record, error))
            return false;
    }
    return generations != NULL;
}

static bool
commit_key(Store *store, const char *source, const char *recipe, const Secret *key, GError **error)
{
    Registry *registry = store->registry;
    g_autofree char *id = vault_key_id(key);
    g_autofree char *public_key = public_key_of(key);
    if (!registry_begin(registry, error))
        return false;
    bool done = reseal_all(store, key, error) &&
                registry_set_setting(registry, SETTING_SOURCE, source, error) &&
                registry_set_setting(registry, SETTING_ID, id, error) &&
                registry_set_setting(registry, SETTING_PUBLIC_KEY, public_key, error) &&
                registry_set_setting(registry, SETTING_RECIPE, recipe != NULL ? recipe : "", error);
    return registry_end(registry, done, error);
}

/* The old key goes only after the commit, and the new one is on the disk before it. */
bool
store_rekey(Store *store, const char *source, const char *recipe, const Secret *key, GError **error)
{
    gint64 records = 0;
    if (!generations_count(store->registry, &records, error))
        return false;
    bool has_old = store_check_key(store, records > 0 ? error : NULL);
    if (!has_old && records > 0)
        return false;

    g_autoptr(Secret) made = key == NULL ? vault_key_new() : NULL;
    if (made != NULL) {
        g_autofree char *id = vault_key_id(made);
        g_autofree char *path = g_strconcat(store->key_path, ".", id, NULL);
        if (!vault_key_save(made, path, error))
            return false;
    }
    if (!commit_key(store, source, recipe, made != NULL ? made : key, error))
        return false;

    if (has_old && store->key_source != NULL)
        unlink(store->key_source);
    store_lock(store);
    g_clear_pointer(&store->public_key, g_free);
    return made != NULL ? store_check_key(store, error) : store_unlock(store, key, error);
}

bool
store_get(Store *store, const char *account, const char *agent, Secret **secret, GError **error)
{
    *secret = NULL;
    g_autoptr(GPtrArray) generations = generations_list(store->registry, account, agent, error);
    const Generation *current = generations != NULL ? generations_current(generations) : NULL;
    if (current == NULL || current->record == NULL)
        return generations != NULL;

    *secret = store_open(store, current, error);
    return *secret != NULL;
}

bool
store_written_at(Store *store, const char *account, const char *agent, gint64 *written_at,
                 GError **error)
{
    g_autoptr(GPtrArray) generations = generations_list(store->registry, account, agent, error);
    if (generations != NULL && generations->len > 0)
        *written_at = ((const Generation *)generations->pdata[0])->written_at;
    return generations != NULL;
}

static bool
holds(const Generation *generation, const Secret *key, const Secret *secret)
{
    if (generation == NULL || generation->record == NULL || secret == NULL)
        return secret == NULL && (generation == NULL || generation->record == NULL);

    g_autoptr(Secret) plain =
        record_open(key, generation->account, generation->agent, generation->record, NULL);
    return plain != NULL && secret_equal(plain, secret);
}

bool
store_put(Store *store, const char *account, const char *agent, const Secret *secret,
          gint64 written_at, bool *is_current, GError **error)
{
    g_autoptr(GPtrArray) generations = generations_list(store->registry, account, agent, error);
    const Secret *key = generations != NULL && secret != NULL ? load_key(store, error) : NULL;
    if (generations == NULL || (secret != NULL && key == NULL))
        return false;

    const Generation *current = generations_current(generations);
    const Generation *newest = current != NULL ? generations->pdata[0] : NULL;
    *is_current = holds(current, key, secret);
    if (*is_current || (newest != current && holds(newest, key, secret)))
        return true;

    const char *verdict = secret == NULL ? VERDICT_LOGOUT
                          : g_str_equal(agent, STORE_API_KEY)
                              ? VERDICT_GOOD
                              : verdict_on(store->inspector, agent, secret);
    *is_current = !g_str_equal(verdict, VERDICT_MALFORMED) || current == NULL ||
                  !verdict_is_usable(current->verdict);

    /* A Jail can set its file's time, but not into the future. */
    g_autoptr(GBytes) record = secret != NULL ? record_seal(key, account, agent, secret) : NULL;
    Generation added = {0,      (char *)account, (char *)agent,
                        record, (char *)verdict, MIN(written_at, g_get_real_time())};
    return generations_add(store->registry, &added, error);
}
