/* The vault: the registry's records, and their key. Secrets go in to be encrypted, and come out in
 * guarded memory.
 *
 * The broker reads a key file itself. A key from a keyring or a passphrase is fetched by a
 * launcher, so that the broker never waits for either, and is kept until the vault is locked.
 * Without it, or before any source is chosen, what needs the key fails with VAULT_LOCKED. */
#pragma once

#include <sys/stat.h>

#include "accounts/generation.h"
#include "accounts/owner.h"
#include "vault/secret.h"

/* An API key serves every agent. No agent can have this name. */
#define VAULT_API_KEY "@key"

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
} Vault;

/* What the registry records of the key. All NULL until a source is chosen. */
typedef struct {
    char *source;
    char *id;
    char *recipe; /* see vault/key.h */
} KeyFacts;

void key_facts_clear(KeyFacts *facts);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(KeyFacts, key_facts_clear)

bool vault_key_facts(Vault *vault, KeyFacts *facts, GError **error);

/* Whether the key is at hand, as @vault->key. A key file is read if need be. */
bool vault_check_key(Vault *vault, GError **error);
bool vault_unlock(Vault *vault, const Secret *key, GError **error);
void vault_lock(Vault *vault);

/* The vault's public key, which stays the vault's; NULL if the key has never been at hand since a
 * release without one. The second has the registry keep it, if the disk allows. */
const char *vault_public_key(Vault *vault);
void vault_keep_public_key(Vault *vault);

/* Encrypts everything anew, all or nothing. @key is NULL for SOURCE_FILE, which makes its own. */
bool vault_rekey(Vault *vault, const char *source, const char *recipe, const Secret *key,
                 GError **error);

/* Sets @secret, which the caller owns, to the current generation's, or to NULL. */
bool vault_get(Vault *vault, const char *account, const char *agent, Secret **secret,
               GError **error);
Secret *vault_decrypt(Vault *vault, const Generation *generation, GError **error);

/* Whether @content holds a login, as one of generation.h's verdicts. The broker never looks inside:
 * the confined slop-inspect does, and exits 10 for good, 11 for blank and 12 for malformed. */
const char *vault_judge(const Vault *vault, const char *agent, const Secret *content);

/* The owner that slop-inspect prints for @content; empty if there is none. The caller owns it. */
char *vault_find_owner(const Vault *vault, const char *agent, const Secret *content);

/* As owners_get. A login that was stored before owners were is looked at, if the key is at hand. */
bool vault_get_owners(Vault *vault, const char *account, const char *agent, Owners *owners,
                      GError **error);

/* Makes @secret, or a logout if it is NULL, the newest generation, unless it is already. It is on
 * the disk when this returns. Sets @is_current to false if an earlier one counts in its place. */
bool vault_put(Vault *vault, const char *account, const char *agent, const Secret *secret,
               gint64 written_at, bool *is_current, GError **error);
