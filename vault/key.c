#include "vault/key.h"

#include <errno.h>
#include <fcntl.h>
#include <sodium.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define READ_SECONDS 5
#define KEY_ID_SIZE 16
#define PASSES_MAX 64
#define MEMORY_MAX ((guint64)4 << 30)

#define FORMAT_VERSION 1
#define MAGIC_SIZE 3
#define HEADER_SIZE (MAGIC_SIZE + 1)
#define NONCE_SIZE crypto_aead_xchacha20poly1305_ietf_NPUBBYTES
#define OVERHEAD (HEADER_SIZE + NONCE_SIZE + crypto_aead_xchacha20poly1305_ietf_ABYTES)

#define BOX_HEADER "slp\1"
#define BOX_HEADER_SIZE (sizeof BOX_HEADER - 1)
#define BOX_SIZE (crypto_box_SEALBYTES + VAULT_KEY_SIZE)

G_STATIC_ASSERT(VAULT_KEY_SIZE == crypto_aead_xchacha20poly1305_ietf_KEYBYTES);

static const guint8 header[HEADER_SIZE] = {'s', 'l', 'v', FORMAT_VERSION};

/* The key gets its name only when it is whole, and never takes the place of another. */
static bool
write_key(const Secret *key, const char *path)
{
    g_autofree char *folder = g_path_get_dirname(path);
    g_autofree char *draft = g_strconcat(path, ".XXXXXX", NULL);
    if (g_mkdir_with_parents(folder, 0700) < 0)
        return false;

    g_autofd int fd = g_mkstemp_full(draft, O_WRONLY | O_CLOEXEC, 0600);
    if (fd < 0)
        return false;

    bool named = secret_write(key, fd) && fsync(fd) == 0 && link(draft, path) == 0;
    int cause = errno;
    unlink(draft);
    errno = cause;
    if (!named)
        return false;

    g_autofd int folder_fd = open(folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    return folder_fd >= 0 && fsync(folder_fd) == 0;
}

bool
vault_key_save(const Secret *key, const char *path, GError **error)
{
    return write_key(key, path) || fail_with(error, "cannot create the vault's key %s: %m", path);
}

Secret *
vault_key_from_file(const char *path, GError **error)
{
    struct stat status;
    g_autofd int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (fd < 0 || fstat(fd, &status) < 0)
        return fail_null(error,
                         "cannot open the vault's key %s: %m. Restore it from a backup; the vault "
                         "cannot be opened without it.",
                         path);
    if (status.st_uid != getuid() || (status.st_mode & 077) != 0)
        return fail_null(error,
                         "the vault's key %s is open to other users. Make it yours, with mode 600.",
                         path);

    g_autoptr(Secret) key = secret_read(fd, VAULT_KEY_SIZE, READ_SECONDS, false, NULL);
    if (key == NULL || key->length != VAULT_KEY_SIZE)
        return fail_null(error, "the vault's key %s is damaged. Restore it from a backup.", path);
    return g_steal_pointer(&key);
}

char *
vault_key_id(const Secret *key)
{
    static const unsigned char purpose[] = "slop vault key id";
    unsigned char id[KEY_ID_SIZE];
    char hex[2 * KEY_ID_SIZE + 1];

    crypto_generichash(id, sizeof id, purpose, sizeof purpose - 1, key->bytes, key->length);
    return g_strdup(sodium_bin2hex(hex, sizeof hex, id, sizeof id));
}

Secret *
vault_key_new(void)
{
    Secret *key = secret_new(VAULT_KEY_SIZE);
    randombytes_buf(key->bytes, key->length);
    return key;
}

char *
passphrase_new_recipe(void)
{
    unsigned char salt[crypto_pwhash_argon2id_SALTBYTES];
    randombytes_buf(salt, sizeof salt);
    g_autofree char *text = g_base64_encode(salt, sizeof salt);
    return g_strdup_printf("argon2id:%u:%u:%s", crypto_pwhash_argon2id_OPSLIMIT_MODERATE,
                           crypto_pwhash_argon2id_MEMLIMIT_MODERATE, text);
}

Secret *
passphrase_to_key(const Secret *passphrase, const char *recipe, GError **error)
{
    g_auto(GStrv) parts = g_strsplit(recipe, ":", -1);
    guint64 passes = 0;
    guint64 memory = 0;
    size_t salt_size = 0;
    bool whole = g_strv_length(parts) == 4 && g_str_equal(parts[0], "argon2id") &&
                 g_ascii_string_to_unsigned(parts[1], 10, 1, PASSES_MAX, &passes, NULL) &&
                 g_ascii_string_to_unsigned(parts[2], 10, 1, MEMORY_MAX, &memory, NULL);
    g_autofree unsigned char *salt = whole ? g_base64_decode(parts[3], &salt_size) : NULL;
    if (salt == NULL || salt_size != crypto_pwhash_argon2id_SALTBYTES)
        return fail_null(
            error, "the registry's note on the passphrase is damaged. Restore it from a backup.");

    g_autoptr(Secret) key = secret_new(VAULT_KEY_SIZE);
    if (crypto_pwhash_argon2id(key->bytes, key->length, (const char *)passphrase->bytes,
                               passphrase->length, salt, passes, memory,
                               crypto_pwhash_argon2id_ALG_ARGON2ID13) != 0)
        return fail_null(error, "a passphrase takes %u MiB of memory. Free some.",
                         (unsigned)(memory >> 20));
    return g_steal_pointer(&key);
}

static GByteArray *
associated_data(const char *account, const char *agent)
{
    GByteArray *data = g_byte_array_new();
    g_byte_array_append(data, header, HEADER_SIZE);
    g_byte_array_append(data, (const guint8 *)account, strlen(account) + 1);
    g_byte_array_append(data, (const guint8 *)agent, strlen(agent) + 1);
    return data;
}

GBytes *
record_encrypt(const Secret *key, const char *account, const char *agent, const Secret *plain)
{
    g_assert(key->length == VAULT_KEY_SIZE);
    g_autoptr(GByteArray) bound = associated_data(account, agent);
    guint8 *record = g_malloc(OVERHEAD + plain->length);
    guint8 *nonce = record + HEADER_SIZE;

    memcpy(record, header, HEADER_SIZE);
    randombytes_buf(nonce, NONCE_SIZE);
    crypto_aead_xchacha20poly1305_ietf_encrypt(nonce + NONCE_SIZE, NULL, plain->bytes,
                                               plain->length, bound->data, bound->len, NULL, nonce,
                                               key->bytes);
    return g_bytes_new_take(record, OVERHEAD + plain->length);
}

Secret *
record_decrypt(const Secret *key, const char *account, const char *agent, GBytes *record,
               GError **error)
{
    g_assert(key->length == VAULT_KEY_SIZE);
    size_t size = 0;
    const guint8 *bytes = g_bytes_get_data(record, &size);

    if (size < OVERHEAD || memcmp(bytes, header, MAGIC_SIZE) != 0)
        return fail_null(
            error,
            "the vault's record for Account %s is damaged. Restore the registry from a "
            "backup, or remove the Account and add it again.",
            account);
    if (bytes[MAGIC_SIZE] != FORMAT_VERSION)
        return fail_null(error,
                         "the vault's record for Account %s has format %d, which this slop cannot "
                         "read. Upgrade slop.",
                         account, bytes[MAGIC_SIZE]);

    g_autoptr(GByteArray) bound = associated_data(account, agent);
    g_autoptr(Secret) plain = secret_new(size - OVERHEAD);
    const guint8 *nonce = bytes + HEADER_SIZE;
    if (crypto_aead_xchacha20poly1305_ietf_decrypt(plain->bytes, NULL, NULL, nonce + NONCE_SIZE,
                                                   size - HEADER_SIZE - NONCE_SIZE, bound->data,
                                                   bound->len, nonce, key->bytes) != 0)
        return fail_null(
            error,
            "the vault's record for Account %s was changed, or belongs to another Account "
            "or key. Restore the registry from a backup, or remove the Account and add it "
            "again.",
            account);
    return g_steal_pointer(&plain);
}

/* Returns the secret half. */
static Secret *
derive_pair(const Secret *key, unsigned char public_half[crypto_box_PUBLICKEYBYTES])
{
    static const unsigned char purpose[] = "slop vault key pair";
    g_autoptr(Secret) seed = secret_new(crypto_box_SEEDBYTES);
    Secret *secret_half = secret_new(crypto_box_SECRETKEYBYTES);
    crypto_generichash(seed->bytes, seed->length, purpose, sizeof purpose - 1, key->bytes,
                       key->length);
    crypto_box_seed_keypair(public_half, secret_half->bytes, seed->bytes);
    return secret_half;
}

char *
public_key_of(const Secret *key)
{
    unsigned char public_half[crypto_box_PUBLICKEYBYTES];
    char hex[2 * sizeof public_half + 1];
    secret_free(derive_pair(key, public_half));
    return g_strdup(sodium_bin2hex(hex, sizeof hex, public_half, sizeof public_half));
}

GBytes *
public_key_encrypt(const char *public_key, const char *account, const char *agent,
                   const Secret *plain)
{
    unsigned char public_half[crypto_box_PUBLICKEYBYTES];
    unsigned char start[BOX_HEADER_SIZE + BOX_SIZE] = BOX_HEADER;
    size_t length = 0;
    g_autoptr(Secret) key = vault_key_new();
    if (sodium_hex2bin(public_half, sizeof public_half, public_key, strlen(public_key), NULL,
                       &length, NULL) != 0 ||
        length != sizeof public_half ||
        crypto_box_seal(start + BOX_HEADER_SIZE, key->bytes, key->length, public_half) != 0)
        return NULL;

    GByteArray *record = g_bytes_unref_to_array(record_encrypt(key, account, agent, plain));
    return g_byte_array_free_to_bytes(g_byte_array_prepend(record, start, sizeof start));
}

Secret *
public_key_decrypt(const Secret *key, const char *account, const char *agent, GBytes *record)
{
    size_t size = 0;
    const unsigned char *bytes = g_bytes_get_data(record, &size);
    unsigned char public_half[crypto_box_PUBLICKEYBYTES];
    g_autoptr(Secret) secret_half = derive_pair(key, public_half);
    g_autoptr(Secret) own = secret_new(VAULT_KEY_SIZE);
    if (size < BOX_HEADER_SIZE + BOX_SIZE || memcmp(bytes, BOX_HEADER, BOX_HEADER_SIZE) != 0 ||
        crypto_box_seal_open(own->bytes, bytes + BOX_HEADER_SIZE, BOX_SIZE, public_half,
                             secret_half->bytes) != 0)
        return NULL;

    g_autoptr(GBytes) rest = g_bytes_new_from_bytes(record, BOX_HEADER_SIZE + BOX_SIZE,
                                                    size - BOX_HEADER_SIZE - BOX_SIZE);
    return record_decrypt(own, account, agent, rest, NULL);
}
