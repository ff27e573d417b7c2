/* The vault's key: 32 random bytes, in a file that only its owner can read or in the keyring; or
 * derived from a passphrase, by Argon2id.
 *
 * A secret at rest is a record:
 *
 *     "slv" | format version, 1 byte | nonce, 24 bytes | ciphertext | tag, 16 bytes
 *
 * under XChaCha20-Poly1305. The associated data is the first four bytes, the Account's name, a
 * NUL, the agent's name and a NUL: a record that is moved to another Account or agent does not
 * open. Records are not trusted; where they are kept is the caller's business.
 *
 * For when the vault's key is not at hand, an X25519 key pair is derived from it. Whoever knows the
 * public half can make a record of the form
 *
 *     "slp" | format version, 1 byte | a new key, by crypto_box_seal | a record under that key
 *
 * The caller owns every result. */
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

/* @plain, encrypted under @key for this Account and agent. */
GBytes *record_encrypt(const Secret *key, const char *account, const char *agent,
                       const Secret *plain);

/* What @record holds, or NULL with @error set if it was changed, encrypted for someone else or
 * under another key, or has a later format. */
Secret *record_decrypt(const Secret *key, const char *account, const char *agent, GBytes *record,
                       GError **error);

/* The public half, in hexadecimal. */
char *public_key_of(const Secret *key);

/* As record_encrypt; NULL if @public_key is none. */
GBytes *public_key_encrypt(const char *public_key, const char *account, const char *agent,
                           const Secret *plain);

/* As record_decrypt; NULL if it does not open. */
Secret *public_key_decrypt(const Secret *key, const char *account, const char *agent,
                           GBytes *record);
