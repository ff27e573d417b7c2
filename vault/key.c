#include "vault/key.h"

#include <errno.h>
#include <fcntl.h>
#include <sodium.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#define READ_SECONDS 5
#define KEY_ID_SIZE 16
#define PASSES_MAX 64
#define MEMORY_MAX ((guint64)4 << 30)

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
    if (write_key(key, path))
        return true;
    return fail_with(error, "cannot create the vault's key %s: %m", path);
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
