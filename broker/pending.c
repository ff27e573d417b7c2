#include "broker/pending.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <unistd.h>

#include "vault/key.h"

#define FOLDER "pending"
#define RESERVE "reserve"
#define RESERVE_SIZE (64 << 10) /* real logins take a few KiB */
#define RESERVE_STEP 4096       /* so that it gets what room there is */
#define KEY_DIGITS 16

/* They sort in the order in which they were written. */
#define GOOD "good"
#define LAST "last"

enum {
    PART_KEY,
    PART_ACCOUNT,
    PART_AGENT,
    PART_KIND,
    PART_COUNT
};

static char *
path_of(const Vault *vault, const char *name)
{
    return g_build_filename(vault->state, FOLDER, name, NULL);
}

static bool
sync_folder(const Vault *vault)
{
    g_autofree char *path = path_of(vault, NULL);
    g_autofd int folder = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    return folder >= 0 && fsync(folder) == 0;
}

static int
open_reserve(const Vault *vault)
{
    g_autofree char *folder = path_of(vault, NULL);
    g_autofree char *path = path_of(vault, RESERVE);
    mkdir(folder, 0700);
    return open(path, O_WRONLY | O_CREAT | O_NOFOLLOW | O_CLOEXEC, 0600);
}

static void
fill_reserve(const Vault *vault)
{
    struct stat status;
    g_autofd int fd = open_reserve(vault);
    off_t size = fd >= 0 && fstat(fd, &status) == 0 ? status.st_size : RESERVE_SIZE;
    while (size < RESERVE_SIZE && posix_fallocate(fd, size, RESERVE_STEP) == 0)
        size += RESERVE_STEP;
}

/* The reserve is the draft, so this takes neither a new block nor a new inode. */
static bool
write_whole(const Vault *vault, const char *path, GBytes *record, gint64 written_at)
{
    size_t size = 0;
    const void *bytes = g_bytes_get_data(record, &size);
    struct timespec time = {written_at / G_USEC_PER_SEC, written_at % G_USEC_PER_SEC * 1000};
    g_autofree char *draft = path_of(vault, RESERVE);
    g_autofd int fd = open_reserve(vault);
    return fd >= 0 && write(fd, bytes, size) == (ssize_t)size && ftruncate(fd, (off_t)size) == 0 &&
           futimens(fd, (struct timespec[]){time, time}) == 0 && fsync(fd) == 0 &&
           g_rename(draft, path) == 0;
}

bool
pending_put(Vault *vault, const char *account, const char *agent, const Secret *secret,
            gint64 written_at)
{
    const char *key = vault_public_key(vault);
    g_autoptr(GBytes) record = key == NULL      ? NULL
                               : secret == NULL ? g_bytes_new_static("", 0)
                                                : public_key_encrypt(key, account, agent, secret);
    if (record == NULL)
        return false;

    g_autofree char *name = g_strdup_printf("%.*s@%s@%s@", KEY_DIGITS, key, account, agent);
    g_autofree char *start = path_of(vault, name);
    g_autofree char *good = g_strconcat(start, GOOD, NULL);
    g_autofree char *last = g_strconcat(start, LAST, NULL);
    bool is_good = secret != NULL && verdict_is_usable(vault_judge(vault, agent, secret));
    if (is_good)
        unlink(last);
    bool done = write_whole(vault, is_good ? good : last, record,
                            CLAMP(written_at, 0, g_get_real_time())) &&
                sync_folder(vault);
    fill_reserve(vault);
    return done;
}

static int
compare_names(const void *a, const void *b)
{
    return strcmp(*(const char *const *)a, *(const char *const *)b);
}

/* After a backup is restored, an Account may be missing for a while. Its files wait for it. */
static bool
is_missing(Vault *vault, const char *name)
{
    g_autoptr(Account) account = NULL;
    return registry_find(vault->registry, name, &account, NULL) && account == NULL;
}

/* The names of the files, in order. */
static GPtrArray *
find(Vault *vault, const char *account, const char *agent)
{
    GPtrArray *names = g_ptr_array_new_with_free_func(g_free);
    g_autofree char *path = path_of(vault, NULL);
    g_autoptr(GDir) folder = g_dir_open(path, 0, NULL);
    for (const char *name; folder != NULL && (name = g_dir_read_name(folder)) != NULL;) {
        g_auto(GStrv) parts = g_strsplit(name, "@", -1);
        if (g_strv_length(parts) != PART_COUNT ||
            (account != NULL && !g_str_equal(parts[PART_ACCOUNT], account)) ||
            (agent != NULL && !g_str_equal(parts[PART_AGENT], agent)))
            continue;
        const char *key = vault_public_key(vault);
        if ((key == NULL || g_str_has_prefix(key, parts[PART_KEY])) &&
            (account != NULL || !is_missing(vault, parts[PART_ACCOUNT])))
            g_ptr_array_add(names, g_strdup(name));
    }
    g_ptr_array_sort(names, compare_names);
    return names;
}

static gint64
time_of(const char *path)
{
    struct stat status = {0};
    lstat(path, &status);
    return status.st_mtim.tv_sec * G_USEC_PER_SEC + status.st_mtim.tv_nsec / 1000;
}

/* The removal is on the disk before any later change, which the file would otherwise undo. */
static bool
take_in(Vault *vault, const char *name, GError **error)
{
    g_auto(GStrv) parts = g_strsplit(name, "@", -1);
    const char *account = parts[PART_ACCOUNT];
    const char *agent = parts[PART_AGENT];
    g_autofree char *path = path_of(vault, name);
    char *bytes = NULL;
    size_t size = 0;
    if (!vault_check_key(vault, error) || !g_file_get_contents(path, &bytes, &size, error))
        return false;

    g_autoptr(GBytes) record = g_bytes_new_take(bytes, size);
    g_autoptr(Secret) secret = public_key_decrypt(vault->key, account, agent, record);
    if (secret == NULL && (size > 0 || !g_str_equal(parts[PART_KIND], LAST)))
        return fail_with(
            error,
            "the newest %s login of Account %s is damaged. To go back to the one before it, "
            "which the provider may refuse, remove %s",
            agent, account, path);
    if (!vault_put(vault, account, agent, secret, time_of(path), &(bool){false}, error))
        return false;
    if (unlink(path) < 0 || !sync_folder(vault))
        return fail_with(error, "cannot remove %s: %m", path);
    return true;
}

/* One that fails holds up only what came after it for the same login. */
bool
pending_take_in(Vault *vault, const char *account, const char *agent, GError **error)
{
    g_autoptr(GPtrArray) names = find(vault, account, agent);
    g_autofree char *failed = NULL;
    for (unsigned i = 0; i < names->len; i++) {
        const char *name = names->pdata[i];
        if ((failed == NULL || !g_str_has_prefix(name, failed)) &&
            !take_in(vault, name, failed == NULL ? error : NULL)) {
            g_free(failed);
            failed = g_strndup(name, (size_t)(strrchr(name, '@') - name) + 1);
        }
    }
    return failed == NULL;
}

gint64
pending_written_at(Vault *vault, const char *account, const char *agent)
{
    g_autoptr(GPtrArray) names = find(vault, account, agent);
    g_autofree char *path = names->len > 0 ? path_of(vault, names->pdata[names->len - 1]) : NULL;
    return path != NULL ? time_of(path) : 0;
}

json_t *
pending_list(Vault *vault, const char *account)
{
    json_t *list = json_array();
    g_autoptr(GPtrArray) names = find(vault, account, NULL);
    for (unsigned i = 0; i < names->len; i++) {
        g_auto(GStrv) parts = g_strsplit(names->pdata[i], "@", -1);
        g_autoptr(json_t) login = json_sprintf("%s@%s", parts[PART_ACCOUNT], parts[PART_AGENT]);
        if (!json_equal(login, json_array_get(list, json_array_size(list) - 1)))
            json_array_append(list, login);
    }
    return list;
}

void
pending_discard(Vault *vault, const char *account)
{
    g_autoptr(GPtrArray) names = find(vault, account, NULL);
    for (unsigned i = 0; i < names->len; i++) {
        g_autofree char *path = path_of(vault, names->pdata[i]);
        unlink(path);
    }
}

bool
pending_open(Vault *vault, const char *name)
{
    vault_keep_public_key(vault);
    fill_reserve(vault);
    g_autofree char *path = path_of(vault, name);
    return mknodat(AT_FDCWD, path, S_IFREG | 0600, 0) == 0 || errno != EEXIST;
}

void
pending_close(Vault *vault, const char *name)
{
    g_autofree char *path = path_of(vault, name);
    unlink(path);
}
