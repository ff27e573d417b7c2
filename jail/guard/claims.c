#include "jail/guard/claims.h"

#include <fcntl.h>
#include <glib.h>
#include <string.h>
#include <sys/sysmacros.h>
#include <unistd.h>

#include "jail/guard/host.h"

/* A file that was born this long after a claim is not the one that was claimed. */
#define CLAIM_NANOSECONDS 2000000000

typedef struct {
    gint64 time;
    unsigned open;   /* how many times, as far as is known */
    gint64 modified; /* these three as it was last closed */
    guint64 size;
    guint64 inode;
} Claim;

static GRecMutex lock;
static GHashTable *claims[2]; /* the newer and the older */

static char *
key_new(guint64 device, guint64 folder, const char *name)
{
    return g_strdup_printf("%" G_GUINT64_FORMAT " %" G_GUINT64_FORMAT " %s", device, folder, name);
}

static char *
key_of(const char *path)
{
    struct statx status;
    g_autofree char *folder = g_path_get_dirname(path);
    host_stat(folder, &status);
    return key_new(makedev(status.stx_dev_major, status.stx_dev_minor), status.stx_ino,
                   strrchr(path, '/') + 1);
}

static Claim *
find(const char *key)
{
    for (size_t i = 0; i < G_N_ELEMENTS(claims); i++)
        if (claims[i] != NULL && g_hash_table_contains(claims[i], key))
            return g_hash_table_lookup(claims[i], key);
    return NULL;
}

static void
put(const char *key, Claim claim)
{
    if (claims[0] == NULL || g_hash_table_size(claims[0]) >= CLAIMS_MAX / 2) {
        g_clear_pointer(&claims[1], g_hash_table_unref);
        claims[1] = claims[0];
        claims[0] = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
    }
    g_hash_table_insert(claims[0], g_strdup(key), g_memdup2(&claim, sizeof claim));
}

void
claims_note_open(int folder, const char *name, int flags, pid_t thread)
{
    struct stat status;
    if (!(flags & O_CREAT) || fstat(folder, &status) < 0)
        return;

    g_autoptr(GRecMutexLocker) locker = g_rec_mutex_locker_new(&lock);
    g_autofree char *key = key_new(status.st_dev, status.st_ino, name);
    const Claim *before = find(key);
    put(key, (Claim){g_get_real_time() * 1000, before != NULL ? before->open + 1 : 1});
}

void
claims_note_close(const char *path)
{
    g_autoptr(GRecMutexLocker) locker = g_rec_mutex_locker_new(&lock);
    struct statx status;
    g_autofree char *key = key_of(path);
    Claim *claim = find(key);
    if (claim == NULL || claim->open == 0 || !host_stat(path, &status))
        return; /* if it has been moved, that is still to be heard of */
    *claim = (Claim){claim->time, claim->open - 1, host_nanoseconds(status.stx_mtime),
                     status.stx_size, status.stx_ino};
}

void
claims_note_move(const char *path, const char *former_path)
{
    g_autoptr(GRecMutexLocker) locker = g_rec_mutex_locker_new(&lock);
    g_autofree char *former_key = former_path != NULL ? key_of(former_path) : NULL;
    g_autofree char *key = key_of(path);
    const Claim *moved = former_key != NULL ? find(former_key) : NULL;
    if (moved == NULL && find(key) == NULL)
        return;

    put(key, moved != NULL ? *moved : (Claim){0});
    claims_note_close(path);
}

bool
claims_cover(const char *path, const struct statx *status)
{
    g_autoptr(GRecMutexLocker) locker = g_rec_mutex_locker_new(&lock);
    g_autofree char *key = key_of(path);
    const Claim *claim = find(key);
    if (claim == NULL)
        return false;
    if (claim->open > 0)
        return !(status->stx_mask & STATX_BTIME) ||
               host_nanoseconds(status->stx_btime) < claim->time + CLAIM_NANOSECONDS;
    return claim->inode == status->stx_ino && claim->size == status->stx_size &&
           claim->modified == host_nanoseconds(status->stx_mtime);
}
