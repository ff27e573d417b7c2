/* The vault's key: 32 random bytes, in a file that only its owner can read or in the keyring; or
 * derived from a passphrase, by Argon2id. The caller owns every result. */
#pragma once

#include "vault/secret.h"

#define VAULT_KEY_SIZE 32

/* The key in @path. Refuses a file that others can read. */
Secret *vault_key_from_file(const char *path, GError **error);

/* Makes a new file, which is on the disk before this returns. */
bool vault_key_save(const Secret *key, const char *path, GError **error);

Secret *vault_key_new(void);

/* A public name for @key, by which a wrong key is told from a damaged record. */
char *vault_key_id(const Secret *key);

/* A recipe, with a new salt, is what it takes beside a passphrase, and is no secret:
 *
 *     argon2id:PASSES:MEMORY IN BYTES:SALT IN BASE64
 */
char *passphrase_new_recipe(void);

/* Takes most of a second. */
Secret *passphrase_to_key(const Secret *passphrase, const char *recipe, GError **error);
