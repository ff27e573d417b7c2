#include "jail/guard/secrets/scan-cache.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/file.h>

#include "jail/sys/host.h"

#define FILE_SIZE_MAX (256U << 20)

/* Timestamps lag the clock by a tick, and on some filesystems are cut to one or two seconds. */
#define FINE_LAG_NANOSECONDS 100000000
#define COARSE_LAG_NANOSECONDS 2100000000

/* A key's other bits choose its slot, and come from the inode alone, which a listing has. */
#define STATE_BITS 40
#define PROBES_MAX 256 /* a key that finds no room is left out */

/* A hash table with open addressing, which is also the file: it needs no loading. */
struct ScanCache {
    char *file;
    GString *slots; /* keys, or 0 */
    guint8 *is_used;
    size_t count;
    bool is_new;
    bool has_news;
};

static size_t
capacity_of(const GString *slots)
{
    return slots->len / sizeof(guint64);
}

static guint64 *
keys_of(const GString *slots)
{
    return (guint64 *)(void *)slots->str;
}

static size_t
home_of(const ScanCache *cache, guint64 key)
{
    return (size_t)((key >> STATE_BITS) * capacity_of(cache->slots) >> (64 - STATE_BITS));
}

/* The slot that has @key, or is free for it; or NULL. */
static guint64 *
find_slot(const ScanCache *cache, guint64 key)
{
    size_t capacity = capacity_of(cache->slots), at = home_of(cache, key);
    for (size_t i = 0; i < MIN(capacity, PROBES_MAX); i++, at = at + 1 < capacity ? at + 1 : 0)
        if (keys_of(cache->slots)[at] == key || keys_of(cache->slots)[at] == 0)
            return &keys_of(cache->slots)[at];
    return NULL;
}

static void
insert(ScanCache *cache, guint64 key, bool is_used)
{
    guint64 *slot = find_slot(cache, key);
    if (slot == NULL)
        return;
    cache->count += *slot == 0;
    *slot = key;
    cache->is_used[slot - keys_of(cache->slots)] = is_used;
}

static void
rebuild(ScanCache *cache, size_t room, bool keeps_unused)
{
    g_autoptr(GString) before = cache->slots;
    g_autofree guint8 *was_used = cache->is_used;
    size_t capacity = room + room / 2 + 1;
    cache->slots = g_string_set_size(g_string_new(NULL), capacity * sizeof(guint64));
    memset(cache->slots->str, 0, cache->slots->len);
    cache->is_used = g_malloc0(capacity);
    cache->count = 0;
    for (size_t i = 0; i < capacity_of(before); i++)
        if (keys_of(before)[i] != 0 && (was_used[i] || keeps_unused))
            insert(cache, keys_of(before)[i], was_used[i]);
}

ScanCache *
scan_cache_load(const char *store, const char *tree, const char *rules)
{
    g_autofree char *both = g_strconcat(rules, "\n", tree, NULL);
    g_autofree char *hash = g_compute_checksum_for_string(G_CHECKSUM_SHA256, both, -1);
    ScanCache *cache = g_new0(ScanCache, 1);
    cache->file = g_strconcat(store, "/scan-", hash, NULL);

    g_autofd int fd = host_open_own(cache->file, O_RDONLY);
    cache->slots = host_read_fd(fd, FILE_SIZE_MAX);
    cache->is_new = cache->has_news = cache->slots == NULL;
    if (cache->is_new)
        cache->slots = g_string_new(NULL);
    cache->is_used = g_malloc0(capacity_of(cache->slots) + 1);
    for (size_t i = 0; i < capacity_of(cache->slots); i++)
        cache->count += keys_of(cache->slots)[i] != 0;
    return cache;
}

bool
scan_cache_is_new(const ScanCache *cache)
{
    return cache->is_new;
}

/* SplitMix64's last step. */
static guint64
mix(guint64 hash, guint64 value)
{
    hash ^= value;
    hash = (hash ^ hash >> 30) * 0xbf58476d1ce4e5b9U;
    hash = (hash ^ hash >> 27) * 0x94d049bb133111ebU;
    return hash ^ hash >> 31;
}

/* The processor fetches the file's slot while its status is asked for. */
guint64
scan_cache_key(const ScanCache *cache, int folder, const char *name, guint64 inode, gint64 now)
{
    struct statx status;
    __builtin_prefetch(keys_of(cache->slots) + home_of(cache, mix(0, inode)));
    if (statx(folder, name, AT_SYMLINK_NOFOLLOW, STATX_INO | STATX_SIZE | STATX_MTIME | STATX_CTIME,
              &status) < 0)
        return 0;

    gint64 changed = host_nanoseconds(status.stx_ctime);
    gint64 lag = status.stx_ctime.tv_nsec == 0 ? COARSE_LAG_NANOSECONDS : FINE_LAG_NANOSECONDS;
    if (changed > now * 1000 - lag)
        return 0;

    const guint64 parts[] = {status.stx_ino, status.stx_size, (guint64)changed,
                             (guint64)host_nanoseconds(status.stx_mtime), g_str_hash(name)};
    guint64 key = 0;
    for (size_t i = 0; i < G_N_ELEMENTS(parts); i++)
        key = mix(key, parts[i]);
    return mix(0, status.stx_ino) >> STATE_BITS << STATE_BITS | key >> (64 - STATE_BITS);
}

bool
scan_cache_has(ScanCache *cache, guint64 key)
{
    const guint64 *slot = key != 0 ? find_slot(cache, key) : NULL;
    if (slot == NULL || *slot != key)
        return false;
    __atomic_store_n(&cache->is_used[slot - keys_of(cache->slots)], true, __ATOMIC_RELAXED);
    return true;
}

void
scan_cache_add(ScanCache *cache, const GArray *keys)
{
    size_t count = cache->count + keys->len;
    if (keys->len > 0 && count > capacity_of(cache->slots) / 5 * 4)
        rebuild(cache, count, true);
    for (unsigned i = 0; i < keys->len; i++)
        insert(cache, g_array_index(keys, guint64, i), true);
    cache->has_news |= keys->len > 0;
}

void
scan_cache_save(ScanCache *cache, bool was_whole)
{
    if (!cache->has_news)
        return;
    cache->has_news = false;

    size_t used = 0;
    for (size_t i = 0; i < capacity_of(cache->slots); i++)
        used += cache->is_used[i];
    if (was_whole && used < cache->count - cache->count / 8)
        rebuild(cache, used, false);

    /* It is only a cache, and not worth waiting for. */
    g_autofree char *name = g_strconcat(cache->file, ".lock", NULL);
    g_autofd int lock = host_open_own(name, O_RDWR | O_CREAT);
    if (flock(lock, LOCK_EX | LOCK_NB) == 0 || errno != EWOULDBLOCK)
        host_replace(cache->file, cache->slots, false);
}
