#include "jail/guard/seen.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>

#include "jail/guard/host.h"

#define FILE_SIZE_MAX (256U << 20)

/* Timestamps lag the clock by a tick, and on some filesystems are cut to whole seconds. */
#define LAG_NANOSECONDS 1100000000

struct Seen {
    char *file;
    gint64 began;
    GString *before; /* a time and then sorted keys, all of 64 bits */
    GMutex lock;
    GArray *now;
};

static guint64
key_of(const struct stat *folder)
{
    return (guint64)folder->st_dev * 0x9e3779b97f4a7c15U + folder->st_ino;
}

static int
compare_keys(const void *a, const void *b)
{
    guint64 one = *(const guint64 *)a, other = *(const guint64 *)b;
    return (one > other) - (one < other);
}

static gint64
time_before(const Seen *seen)
{
    return *(const gint64 *)(const void *)seen->before->str;
}

Seen *
seen_load(const char *folder, const char *tree, const char *rules)
{
    g_autofree char *both = g_strconcat(rules, "\n", tree, NULL);
    g_autofree char *hash = g_compute_checksum_for_string(G_CHECKSUM_SHA256, both, -1);
    Seen *seen = g_new0(Seen, 1);
    seen->file = g_strconcat(folder, "/scan-", hash, NULL);
    seen->began = g_get_real_time() * 1000;
    seen->now = g_array_new(FALSE, FALSE, sizeof(guint64));

    g_autofd int fd = host_open_own(seen->file, O_RDONLY);
    seen->before = host_read_fd(fd, FILE_SIZE_MAX);
    if (seen->before != NULL &&
        (seen->before->len < sizeof(gint64) || time_before(seen) > seen->began))
        g_string_free(g_steal_pointer(&seen->before), TRUE); /* the clock was put back */
    return seen;
}

gint64
seen_until(const Seen *seen, const struct stat *folder)
{
    if (seen->before == NULL ||
        bsearch(&(guint64){key_of(folder)}, seen->before->str + sizeof(gint64),
                seen->before->len / sizeof(guint64) - 1, sizeof(guint64), compare_keys) == NULL)
        return 0;
    return time_before(seen) - LAG_NANOSECONDS;
}

void
seen_add(Seen *seen, const struct stat *folder)
{
    g_mutex_lock(&seen->lock);
    if (seen->now != NULL)
        g_array_append_vals(seen->now, &(guint64){key_of(folder)}, 1);
    g_mutex_unlock(&seen->lock);
}

void
seen_save(Seen *seen)
{
    g_autoptr(GArray) keys = g_steal_pointer(&seen->now);
    g_array_sort(keys, compare_keys);
    g_autoptr(GString) text = g_string_new_len((const char *)&seen->began, sizeof seen->began);
    g_string_append_len(text, keys->data, (gssize)(keys->len * sizeof(guint64)));

    /* It is only a cache, and not worth waiting for. */
    g_autofree char *name = g_strconcat(seen->file, ".lock", NULL);
    g_autofd int lock = host_open_own(name, O_RDWR | O_CREAT);
    if (flock(lock, LOCK_EX | LOCK_NB) == 0 || errno != EWOULDBLOCK)
        host_replace(seen->file, text, false);
}
