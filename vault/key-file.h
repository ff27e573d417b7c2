/* The vault's key, kept as a file of 32 random bytes that only its owner can read. */
#pragma once

#include "vault/secret.h"

/* The key in @path. Refuses a file that others can read. The caller owns the key. */
Secret *vault_key_from_file(const char *path, GError **error);

/* Makes a new file, which is on the disk before this returns. */
bool vault_key_save(const Secret *key, const char *path, GError **error);

/* A new random key. The caller owns it. */
Secret *vault_key_new(void);

/* A public name for @key, by which a wrong key is told from a damaged record. */
char *vault_key_id(const Secret *key);
