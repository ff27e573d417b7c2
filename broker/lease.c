#include "broker/lease.h"

#include <errno.h>
#include <fcntl.h>
#include <glib-unix.h>
#include <poll.h>
#include <sys/stat.h>
#include <unistd.h>

#include "broker/runtime.h"

struct Leases {
    Logins *logins;
    char *directory;
    GHashTable *by_id;
};

typedef struct {
    Leases *leases;
    char *id;
    GStrv parts; /* of @id */
    int fifo;
    guint source;
} Lease;

enum {
    PART_ACCOUNT,
    PART_AGENT,
    PART_RANDOM,
    PART_COUNT
};

static void
lease_free(Lease *lease)
{
    g_source_remove(lease->source);
    close(lease->fifo);
    g_strfreev(lease->parts);
    g_free(lease->id);
    g_free(lease);
}

G_DEFINE_AUTOPTR_CLEANUP_FUNC(Lease, lease_free)

/* A NULL @account or @agent stands for any. */
static unsigned
count_matching(Leases *leases, const char *account, const char *agent)
{
    unsigned count = 0;
    GHashTableIter iter;
    void *value;
    for (g_hash_table_iter_init(&iter, leases->by_id);
         g_hash_table_iter_next(&iter, NULL, &value);) {
        const Lease *lease = value;
        count += (account == NULL || g_str_equal(lease->parts[PART_ACCOUNT], account)) &&
                 (agent == NULL || g_str_equal(lease->parts[PART_AGENT], agent));
    }
    return count;
}

static bool
in_use(void *leases, const char *account, const char *agent)
{
    return count_matching(leases, account, agent) > 0;
}

bool
leases_end(Leases *leases, const char *id, GError **error)
{
    g_autoptr(Lease) lease = g_hash_table_lookup(leases->by_id, id);
    if (lease == NULL)
        return true;
    g_hash_table_steal(leases->by_id, id);

    g_autofree char *path = g_build_filename(leases->directory, id, NULL);
    unlink(path);

    const char *account = lease->parts[PART_ACCOUNT];
    const char *agent = lease->parts[PART_AGENT];
    return logins_settle(leases->logins, account, agent, !in_use(leases, account, agent), error);
}

static void
end_abandoned(const Lease *lease)
{
    g_autoptr(GError) error = NULL;
    if (!leases_end(lease->leases, lease->id, &error))
        g_message("%s", error->message);
}

static gboolean
on_hangup(int fd, GIOCondition condition, void *lease)
{
    end_abandoned(lease);
    return G_SOURCE_REMOVE;
}

/* Takes @fifo. */
static void
track(Leases *leases, const char *id, int fifo)
{
    Lease *lease = g_new(Lease, 1);
    *lease = (Lease){
        .leases = leases,
        .id = g_strdup(id),
        .parts = g_strsplit(id, "@", PART_COUNT),
        .fifo = fifo,
        .source = g_unix_fd_add(fifo, G_IO_HUP, on_hangup, lease),
    };
    g_hash_table_insert(leases->by_id, lease->id, lease);
}

/* Both ends of a FIFO. A reader hears of a hangup only after a writer has come since it opened. */
static bool
open_ends(const char *path, int *reader, int *writer)
{
    *reader = open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC | O_NOFOLLOW);
    *writer = *reader < 0 ? -1 : open(path, O_WRONLY | O_NONBLOCK | O_CLOEXEC | O_NOFOLLOW);
    return *writer >= 0;
}

int
leases_start(Leases *leases, const char *account, const char *agent, char **id, GError **error)
{
    if (g_hash_table_size(leases->by_id) >= LEASES_MAX) {
        g_set_error(error, BROKER_ERROR, 0, "%d launches are running already. End one first.",
                    LEASES_MAX);
        return -1;
    }

    g_autofree char *name =
        g_strdup_printf("%s@%s@%08x%08x", account, agent, g_random_int(), g_random_int());
    g_autofree char *path = g_build_filename(leases->directory, name, NULL);
    g_autofd int reader = -1;
    int writer = -1;
    if (mkfifo(path, 0600) < 0 || !open_ends(path, &reader, &writer)) {
        g_set_error(error, BROKER_ERROR, 0, "cannot create the Lease %s: %m", path);
        unlink(path);
        return -1;
    }
    track(leases, name, g_steal_fd(&reader));
    *id = g_steal_pointer(&name);
    return writer;
}

static void
end_all_abandoned(Leases *leases)
{
    g_autoptr(GList) all = g_hash_table_get_values(leases->by_id);
    for (const GList *item = all; item != NULL; item = item->next) {
        const Lease *lease = item->data;
        if (poll(&(struct pollfd){.fd = lease->fifo}, 1, 0) > 0)
            end_abandoned(lease);
    }
}

unsigned
leases_count(Leases *leases, const char *account)
{
    end_all_abandoned(leases);
    return count_matching(leases, account, NULL);
}

static bool
adopt(Leases *leases, const char *id, GError **error)
{
    g_auto(GStrv) parts = g_strsplit(id, "@", -1);
    if (g_strv_length(parts) != PART_COUNT)
        return true;

    g_autofree char *path = g_build_filename(leases->directory, id, NULL);
    g_autofd int reader = -1;
    g_autofd int writer = -1;
    if (!open_ends(path, &reader, &writer)) {
        g_set_error(error, BROKER_ERROR, 0, "cannot open the Lease %s: %m", path);
        return false;
    }
    track(leases, id, g_steal_fd(&reader));
    return true;
}

static void
forget(Leases *leases)
{
    g_hash_table_unref(leases->by_id);
    g_free(leases->directory);
    g_free(leases);
}

static void
settle(Leases *leases)
{
    end_all_abandoned(leases);
    logins_settle_all(leases->logins, in_use, leases);
}

Leases *
leases_new(Logins *logins, const char *runtime, GError **error)
{
    Leases *leases = g_new(Leases, 1);
    *leases = (Leases){
        .logins = logins,
        .directory = g_build_filename(runtime, RUNTIME_LEASES, NULL),
        .by_id = g_hash_table_new_full(g_str_hash, g_str_equal, NULL, (GDestroyNotify)lease_free),
    };

    /* With a Lease unaccounted for, no login may be closed. */
    g_autoptr(GDir) left = g_dir_open(leases->directory, 0, error);
    bool whole = left != NULL;
    for (const char *id; whole && (id = g_dir_read_name(left)) != NULL;)
        whole = adopt(leases, id, error);
    if (!whole) {
        forget(leases);
        return NULL;
    }
    settle(leases);
    return leases;
}

void
leases_free(Leases *leases)
{
    settle(leases);
    forget(leases);
}
