#include "broker/lease.h"

#include <errno.h>
#include <fcntl.h>
#include <glib-unix.h>
#include <string.h>
#include <sys/epoll.h>
#include <unistd.h>

#include "broker/runtime.h"

struct Leases {
    Logins *logins;
    char *directory;
    GHashTable *by_id;
    int epoll; /* for all FIFOs, since the main loop polls each of its own descriptors every time */
    guint source;
};

typedef struct {
    Leases *leases;
    char *id;
    GStrv parts; /* of @id */
    int fifo;
    json_t *ports; /* of the Endpoints that it uses, or NULL */
} Lease;

enum {
    PART_ACCOUNT,
    PART_AGENT,
    PART_PID,
    PART_STARTED,
    PART_PROJECT,
    PART_COUNT = LEASE_PARTS
};

static void
lease_free(Lease *lease)
{
    epoll_ctl(lease->leases->epoll, EPOLL_CTL_DEL, lease->fifo, NULL);
    close(lease->fifo);
    g_strfreev(lease->parts);
    json_decref(lease->ports);
    g_free(lease->id);
    g_free(lease);
}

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

char *
leases_launch_dir(const Leases *leases, const char *id)
{
    g_auto(GStrv) parts = g_strsplit(id != NULL ? id : "@@PID@TIME@", "@", PART_COUNT);
    g_autofree char *runtime = g_path_get_dirname(leases->directory);
    g_autofree char *name =
        g_strdelimit(g_strconcat(parts[PART_STARTED], "-", parts[PART_PID], NULL), "/", '-');
    return g_build_filename(runtime, RUNTIME_LAUNCH_DIRS, name, NULL);
}

/* The launch does this itself, unless it was killed. */
static void
remove_launch_dir(const Leases *leases, const char *id)
{
    g_autofree char *launch_dir = leases_launch_dir(leases, id);
    g_autofree char *socket = g_strconcat(launch_dir, ".sock", NULL);
    g_autoptr(GDir) entries = g_dir_open(launch_dir, 0, NULL);
    for (const char *name; entries != NULL && (name = g_dir_read_name(entries)) != NULL;) {
        g_autofree char *path = g_build_filename(launch_dir, name, NULL);
        unlink(path);
    }
    rmdir(launch_dir);
    unlink(socket);
}

bool
leases_end(Leases *leases, const char *id, GError **error)
{
    g_auto(GStrv) parts = g_strsplit(id, "@", PART_COUNT);
    g_autofree char *path = g_build_filename(leases->directory, id, NULL);
    bool is_whole = g_strv_length(parts) == PART_COUNT;
    if (is_whole)
        remove_launch_dir(leases, id);
    if (g_hash_table_remove(leases->by_id, id)) /* which may free @id */
        unlink(path);
    if (!is_whole)
        return true;

    const char *account = parts[PART_ACCOUNT];
    const char *agent = parts[PART_AGENT];
    return logins_settle(leases->logins, account, agent, !in_use(leases, account, agent), error);
}

static void
end_all_abandoned(Leases *leases)
{
    for (struct epoll_event event; epoll_wait(leases->epoll, &event, 1, 0) == 1;) {
        g_autoptr(GError) error = NULL;
        if (!leases_end(leases, ((const Lease *)event.data.ptr)->id, &error))
            g_message("%s", error->message);
    }
}

static gboolean
on_hangup(int fd, GIOCondition condition, void *leases)
{
    end_all_abandoned(leases);
    return G_SOURCE_CONTINUE;
}

/* Watches the FIFO at @path as the Lease @id, and returns its writing end; or -1 with errno set. A
 * reader hears of a hangup only after a writer has come since it opened. */
static int
track(Leases *leases, const char *id, const char *path)
{
    g_autofd int fifo = open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC | O_NOFOLLOW);
    int writer = fifo < 0 ? -1 : open(path, O_WRONLY | O_NONBLOCK | O_CLOEXEC | O_NOFOLLOW);
    if (writer < 0)
        return -1;

    Lease *lease = g_new(Lease, 1);
    *lease = (Lease){leases, g_strdup(id), g_strsplit(id, "@", PART_COUNT), g_steal_fd(&fifo)};
    g_hash_table_replace(leases->by_id, lease->id, lease);
    if (epoll_ctl(leases->epoll, EPOLL_CTL_ADD, lease->fifo, &(struct epoll_event){0, {lease}}) < 0)
        g_message("cannot watch the Lease %s: %m", id);
    return writer;
}

int
leases_resume(Leases *leases, const char *id, GError **error)
{
    g_autofree char *path = g_build_filename(leases->directory, id, NULL);
    int writer = mkfifo(path, 0600) == 0 || errno == EEXIST ? track(leases, id, path) : -1;
    if (writer < 0) {
        fail_with(error, "cannot create the Lease %s: %m", path);
        unlink(path);
    }
    return writer;
}

int
leases_start(Leases *leases, const char *account, const char *agent, int pid, const char *project,
             char **id, GError **error)
{
    if (g_hash_table_size(leases->by_id) >= LEASES_MAX)
        return fail_negative(error, "%d launches are running already. End one first.", LEASES_MAX);
    *id = g_strdup_printf("%s@%s@%d@%" G_GINT64_FORMAT "@%s", account, agent, pid,
                          g_get_real_time(), project);
    return leases_resume(leases, *id, error);
}

unsigned
leases_count(Leases *leases, const char *account)
{
    end_all_abandoned(leases);
    return count_matching(leases, account, NULL);
}

void
leases_note_ports(Leases *leases, const char *id, json_t *ports)
{
    Lease *lease = g_hash_table_lookup(leases->by_id, id);
    if (lease != NULL && lease->ports == NULL)
        lease->ports = json_incref(ports);
}

static bool
uses_port(const Lease *lease, const json_t *port)
{
    for (size_t i = 0; i < json_array_size(lease->ports); i++)
        if (json_equal(json_array_get(lease->ports, i), port))
            return true;
    return false;
}

json_t *
leases_list(Leases *leases, const json_t *port)
{
    end_all_abandoned(leases);
    json_t *list = json_array();
    g_autoptr(GList) ids = g_list_sort(g_hash_table_get_keys(leases->by_id), (GCompareFunc)strcmp);
    for (const GList *item = ids; item != NULL; item = item->next) {
        const Lease *lease = g_hash_table_lookup(leases->by_id, item->data);
        if (port != NULL && !uses_port(lease, port))
            continue;
        GStrv parts = lease->parts;
        json_array_append_new(
            list,
            json_pack(
                "{sI ss? ss ss sI}", "pid", (json_int_t)g_ascii_strtoll(parts[PART_PID], NULL, 10),
                "account", *parts[PART_ACCOUNT] != '\0' ? parts[PART_ACCOUNT] : NULL, "agent",
                parts[PART_AGENT], "project", parts[PART_PROJECT], "started",
                (json_int_t)(g_ascii_strtoll(parts[PART_STARTED], NULL, 10) / G_TIME_SPAN_SECOND)));
    }
    return list;
}

static bool
adopt(Leases *leases, const char *id, GError **error)
{
    g_auto(GStrv) parts = g_strsplit(id, "@", PART_COUNT);
    if (g_strv_length(parts) != PART_COUNT)
        return true;

    g_autofree char *path = g_build_filename(leases->directory, id, NULL);
    g_autofd int writer = track(leases, id, path);
    return writer >= 0 || fail_with(error, "cannot open the Lease %s: %m", path);
}

static void
forget(Leases *leases)
{
    g_hash_table_unref(leases->by_id);
    g_source_remove(leases->source);
    close(leases->epoll);
    g_free(leases->directory);
    g_free(leases);
}

void
leases_settle(Leases *leases)
{
    end_all_abandoned(leases);
    if (leases->logins != NULL)
        logins_settle_all(leases->logins, in_use, leases);
}

Leases *
leases_new(Logins *logins, const char *runtime, GError **error)
{
    int epoll = epoll_create1(EPOLL_CLOEXEC);
    if (epoll < 0)
        return fail_null(error, "cannot watch Leases: %m");

    Leases *leases = g_new(Leases, 1);
    *leases = (Leases){
        .epoll = epoll,
        .source = g_unix_fd_add(epoll, G_IO_IN, on_hangup, leases),
        .logins = logins,
        .directory = g_build_filename(runtime, RUNTIME_LEASES, NULL),
        .by_id = g_hash_table_new_full(g_str_hash, g_str_equal, NULL, (GDestroyNotify)lease_free),
    };

    if (logins == NULL)
        return leases;

    /* With a Lease unaccounted for, no login may be closed. */
    g_autoptr(GDir) left = g_dir_open(leases->directory, 0, error);
    bool whole = left != NULL;
    for (const char *id; whole && (id = g_dir_read_name(left)) != NULL;)
        whole = adopt(leases, id, error);
    if (!whole) {
        forget(leases);
        return NULL;
    }
    leases_settle(leases);
    return leases;
}

void
leases_free(Leases *leases)
{
    leases_settle(leases);
    forget(leases);
}
