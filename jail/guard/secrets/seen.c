#include "jail/guard/secrets/seen.h"

#include <errno.h>
#include <fcntl.h>
#include <glib/gstdio.h>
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
struct Seen {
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
home_of(const Seen *seen, guint64 key)
{
    return (size_t)((key >> STATE_BITS) * capacity_of(seen->slots) >> (64 - STATE_BITS));
}

/* The slot that has @key, or is free for it; or NULL. */
static guint64 *
find_slot(const Seen *seen, guint64 key)
{
    size_t capacity = capacity_of(seen->slots), at = home_of(seen, key);
    for (size_t i = 0; i < MIN(capacity, PROBES_MAX); i++, at = at + 1 < capacity ? at + 1 : 0)
        if (keys_of(seen->slots)[at] == key || keys_of(seen->slots)[at] == 0)
            return &keys_of(seen->slots)[at];
    return NULL;
}

static void
insert(Seen *seen, guint64 key, bool is_used)
{
    guint64 *slot = find_slot(seen, key);
    if (slot == NULL)
        return;
    seen->count += *slot == 0;
    *slot = key;
    seen->is_used[slot - keys_of(seen->slots)] = is_used;
}

static void
rebuild(Seen *seen, size_t room, bool keeps_unused)
{
    g_autoptr(GString) before = seen->slots;
    g_autofree guint8 *was_used = seen->is_used;
    size_t capacity = room + room / 2 + 1;
    seen->slots = g_string_set_size(g_string_new(NULL), capacity * sizeof(guint64));
    memset(seen->slots->str, 0, seen->slots->len);
    seen->is_used = g_malloc0(capacity);
    seen->count = 0;
    for (size_t i = 0; i < capacity_of(before); i++)
        if (keys_of(before)[i] != 0 && (was_used[i] || keeps_unused))
            insert(seen, keys_of(before)[i], was_used[i]);
}

Seen *
seen_load(const char *store, const char *tree, const char *rules)
{
    g_autofree char *both = g_strconcat(rules, "\n", tree, NULL);
    g_autofree char *hash = g_compute_checksum_for_string(G_CHECKSUM_SHA256, both, -1);
    Seen *seen = g_new0(Seen, 1);
    seen->file = g_strconcat(store, "/scan-", hash, NULL);

    g_autofd int fd = host_open_own(seen->file, O_RDONLY);
    seen->slots = host_read_fd(fd, FILE_SIZE_MAX);
    seen->is_new = seen->has_news = seen->slots == NULL;
    if (seen->is_new)
        seen->slots = g_string_new(NULL);
    seen->is_used = g_malloc0(capacity_of(seen->slots) + 1);
    for (size_t i = 0; i < capacity_of(seen->slots); i++)
        seen->count += keys_of(seen->slots)[i] != 0;
    return seen;
}

bool
seen_is_new(const Seen *seen)
{
    return seen->is_new;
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

void
seen_expect(const Seen *seen, guint64 inode)
{
    __builtin_prefetch(keys_of(seen->slots) + home_of(seen, mix(0, inode)));
}

guint64
seen_key(const char *name, const struct statx *status, gint64 now)
{
    gint64 changed = host_nanoseconds(status->stx_ctime);
    gint64 lag = status->stx_ctime.tv_nsec == 0 ? COARSE_LAG_NANOSECONDS : FINE_LAG_NANOSECONDS;
    if (changed > now * 1000 - lag)
        return 0;

    const guint64 parts[] = {status->stx_ino, status->stx_size, (guint64)changed,
                             (guint64)host_nanoseconds(status->stx_mtime), g_str_hash(name)};
    guint64 key = 0;
    for (size_t i = 0; i < G_N_ELEMENTS(parts); i++)
        key = mix(key, parts[i]);
    return mix(0, status->stx_ino) >> STATE_BITS << STATE_BITS | key >> (64 - STATE_BITS);
}

bool
seen_has(Seen *seen, guint64 key)
{
    const guint64 *slot = key != 0 ? find_slot(seen, key) : NULL;
    if (slot == NULL || *slot != key)
        return false;
    __atomic_store_n(&seen->is_used[slot - keys_of(seen->slots)], true, __ATOMIC_RELAXED);
    return true;
}

void
seen_add(Seen *seen, const GArray *keys)
{
    size_t count = seen->count + keys->len;
    if (keys->len > 0 && count > capacity_of(seen->slots) / 5 * 4)
        rebuild(seen, count, true);
    for (unsigned i = 0; i < keys->len; i++)
        insert(seen, g_array_index(keys, guint64, i), true);
    seen->has_news |= keys->len > 0;
}

void
seen_save(Seen *seen, bool was_whole)
{
    if (!seen->has_news)
        return;
    seen->has_news = false;

    size_t used = 0;
    for (size_t i = 0; i < capacity_of(seen->slots); i++)
        used += seen->is_used[i];
    if (was_whole && used < seen->count - seen->count / 8)
        rebuild(seen, used, false);

    /* It is only a cache, and not worth waiting for. */
    g_autofree char *name = g_strconcat(seen->file, ".lock", NULL);
    g_autofd int lock = host_open_own(name, O_RDWR | O_CREAT);
    if (flock(lock, LOCK_EX | LOCK_NB) == 0 || errno != EWOULDBLOCK)
        host_replace(seen->file, seen->slots, false);
}
