/* The vault's key, kept as a file of 32 random bytes that only its owner can read. */
#pragma once

#include "vault/secret.h"

/* The key in @path. If there is no such file and @may_create, a new key, which is on the disk
 * before this returns. Refuses a file that others can read. The caller owns the key. */
Secret *vault_key_from_file(const char *path, bool may_create, GError **error);

/* A public name for @key, by which a wrong key is told from a damaged record. */
char *vault_key_id(const Secret *key);
