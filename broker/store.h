/* The registry and the vault, joined: secrets go in sealed and come out in guarded memory.
 *
 * The broker reads a key file itself. A key from a keyring or a passphrase is fetched by a
 * launcher, so that the broker never waits for either, and is kept until the vault is locked.
 * Without it, or before any source is chosen, what needs the key fails with VAULT_LOCKED. */
#pragma once

#include <sys/stat.h>

#include "accounts/generation.h"
#include "vault/secret.h"

/* An API key serves every agent. No agent can have this name. */
#define STORE_API_KEY "@key"

/* Where the key comes from. These words are stored. */
#define SOURCE_FILE "file"
#define SOURCE_KEYRING "keyring"
#define SOURCE_PASSPHRASE "passphrase"

typedef struct {
    Registry *registry;
    const char *key_path;
    const char *inspector;
    const char *state;
    char *public_key; /* once known; it outlasts the key */
    Secret *key;      /* once unlocked */
    char *key_source; /* the file that it was read from, or NULL */
    struct stat key_file;
    bool is_typed; /* it came from a passphrase, which the user would have to type again */
} Store;

/* What the registry records of the key. All NULL until a source is chosen. */
typedef struct {
    char *source;
    char *id;
    char *recipe; /* see vault/passphrase.h */
} KeyFacts;

void key_facts_clear(KeyFacts *facts);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(KeyFacts, key_facts_clear)

bool store_key_facts(Store *store, KeyFacts *facts, GError **error);

/* Whether the key is at hand. */
bool store_check_key(Store *store, GError **error);
bool store_unlock(Store *store, const Secret *key, GError **error);
void store_lock(Store *store);

/* The vault's public key, which stays the store's; NULL if the key has never been at hand since a
 * release without one. The second has the registry keep it, if the disk allows. */
const char *store_public_key(Store *store);
void store_keep_public_key(Store *store);

/* Seals everything anew, all or nothing. @key is NULL for SOURCE_FILE, which makes its own. */
bool store_rekey(Store *store, const char *source, const char *recipe, const Secret *key,
                 GError **error);

/* Sets @secret, which the caller owns, to the current generation's, or to NULL. */
bool store_get(Store *store, const char *account, const char *agent, Secret **secret,
               GError **error);
Secret *store_open(Store *store, const Generation *generation, GError **error);

/* When the newest generation was written, or 0. */
bool store_written_at(Store *store, const char *account, const char *agent, gint64 *written_at,
                      GError **error);

/* Makes @secret, or a logout if it is NULL, the newest generation, unless it is already. It is on
 * the disk when this returns. Sets @is_current to false if an earlier one counts in its place. */
bool store_put(Store *store, const char *account, const char *agent, const Secret *secret,
               gint64 written_at, bool *is_current, GError **error);
