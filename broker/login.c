#include "broker/login.h"

#include <errno.h>
#include <fcntl.h>
#include <glib-unix.h>
#include <sys/inotify.h>
#include <sys/stat.h>
#include <unistd.h>

#include "accounts/tree.h"
#include "broker/runtime.h"

/* A change is sealed at once; further ones wait this long, so that no Jail keeps the disk busy. */
#define SEAL_PAUSE_MILLISECONDS 50
#define SEAL_RETRY_MILLISECONDS 1000
#define READ_SECONDS 2

struct Logins {
    Store *store;
    char *directory;
    GHashTable *by_name; /* "ACCOUNT@AGENT" to Login */
    int inotify;
    guint source;
};

typedef struct {
    Logins *logins;
    char *account;
    char *agent;
    char *name; /* its key in by_name, and its directory's name */
    char *directory;
    char *marker;
    char *live;
    char *file; /* in @live */
    int watch;
    guint pause;
    bool changed;
    bool adopted; /* and not yet compared with the vault, which takes the key */
} Login;

typedef enum {
    SEAL_DONE,
    SEAL_UNFIT,  /* the file is no login; the vault keeps the last one */
    SEAL_FAILED, /* the file may be the only copy */
} SealResult;

static char *
login_name(const char *account, const char *agent)
{
    return g_strconcat(account, "@", agent, NULL);
}

static Login *
login_new(Logins *logins, const char *account, const char *agent)
{
    Login *login = g_new0(Login, 1);
    login->logins = logins;
    login->account = g_strdup(account);
    login->agent = g_strdup(agent);
    login->name = login_name(account, agent);
    login->directory = g_build_filename(logins->directory, login->name, NULL);
    login->marker = g_build_filename(login->directory, "file", NULL);
    login->live = g_build_filename(login->directory, "live", NULL);
    login->watch = -1;
    return login;
}

static void
login_free(Login *login)
{
    if (login->watch >= 0)
        inotify_rm_watch(login->logins->inotify, login->watch);
    if (login->pause != 0)
        g_source_remove(login->pause);
    g_free(login->account);
    g_free(login->agent);
    g_free(login->name);
    g_free(login->directory);
    g_free(login->marker);
    g_free(login->live);
    g_free(login->file);
    g_free(login);
}

G_DEFINE_AUTOPTR_CLEANUP_FUNC(Login, login_free)

static void
login_remove_files(const Login *login)
{
    unlink(login->marker);
    if (!tree_remove(login->directory)) {
        g_autofree char *aside = g_strdup_printf("%s@%08x", login->directory, g_random_int());
        g_rename(login->directory, aside);
    }
}

static gint64
changed_at(const struct stat *status)
{
    return status->st_mtim.tv_sec * G_TIME_SPAN_SECOND + status->st_mtim.tv_nsec / 1000;
}

/* Sets @content, or leaves it NULL if the agent has deleted the file; and when that happened. */
static bool
login_read(const Login *login, Secret **content, gint64 *written_at, GError **error)
{
    struct stat status;
    g_autofree char *path = g_build_filename(login->live, login->file, NULL);
    g_autofd int fd = open(path, O_RDONLY | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK | O_NOCTTY);
    if (fd < 0 && errno == ENOENT && lstat(login->marker, &status) == 0 &&
        lstat(login->live, &status) == 0) {
        *written_at = changed_at(&status);
        return true;
    }
    if (fd < 0 || fstat(fd, &status) < 0 || !S_ISREG(status.st_mode)) {
        g_set_error(error, BROKER_ERROR, 0, "it is not a plain, readable file");
        return false;
    }

    *written_at = changed_at(&status);
    g_autoptr(Secret) bytes = secret_read(fd, LOGIN_SIZE_MAX, READ_SECONDS, false, error);
    if (bytes != NULL && bytes->length == 0)
        g_set_error(error, BROKER_ERROR, 0, "it is empty");
    else
        *content = g_steal_pointer(&bytes);
    return *content != NULL;
}

/* A missing file counts as a logout only if @final. Earlier, it may be the first to go of a runtime
 * directory that is being wiped. */
static SealResult
login_seal(const Login *login, bool final, GError **error)
{
    g_autoptr(Secret) content = NULL;
    gint64 written_at = 0;
    bool fit = login_read(login, &content, &written_at, error);
    if (fit && (content != NULL || final) &&
        !store_put(login->logins->store, login->account, login->agent, content, written_at, &fit,
                   error)) {
        g_prefix_error(error,
                       "the %s login of Account %s is not sealed, and stays in %s: ", login->agent,
                       login->account, login->live);
        return SEAL_FAILED;
    }
    if (fit)
        return SEAL_DONE;

    if (content != NULL)
        g_set_error(error, BROKER_ERROR, 0, "it is cut short or malformed");
    g_prefix_error(error, "the last good %s login of Account %s is kept, and not the new %s: ",
                   login->agent, login->account, login->file);
    return SEAL_UNFIT;
}

static gboolean
seal_if_changed(void *data)
{
    Login *login = data;
    login->pause = 0;
    if (login->changed && !login->adopted) {
        /* Whatever is wrong is told when the Lease ends. */
        login->changed = login_seal(login, false, NULL) == SEAL_FAILED;
        login->pause =
            g_timeout_add(login->changed ? SEAL_RETRY_MILLISECONDS : SEAL_PAUSE_MILLISECONDS,
                          seal_if_changed, login);
    }
    return G_SOURCE_REMOVE;
}

static void
note_event(Logins *logins, const struct inotify_event *event)
{
    GHashTableIter iter;
    void *value;
    for (g_hash_table_iter_init(&iter, logins->by_name);
         g_hash_table_iter_next(&iter, NULL, &value);) {
        Login *login = value;
        if ((event->mask & IN_Q_OVERFLOW) ||
            (event->wd == login->watch && event->len > 0 && g_str_equal(event->name, login->file)))
            login->changed = true;
        if (login->pause == 0)
            seal_if_changed(login);
    }
}

static gboolean
on_events(int fd, GIOCondition condition, void *data)
{
    _Alignas(struct inotify_event) char buffer[4096];
    ssize_t length = read(fd, buffer, sizeof buffer);

    for (ssize_t at = 0; at < length;) {
        const struct inotify_event *event = (const void *)(buffer + at);
        note_event(data, event);
        at += (ssize_t)(sizeof *event + event->len);
    }
    return G_SOURCE_CONTINUE;
}

static bool
login_watch(Login *login, GError **error)
{
    chmod(login->live, 0700); /* a Jail may have closed it */
    login->watch = inotify_add_watch(login->logins->inotify, login->live,
                                     IN_CLOSE_WRITE | IN_MOVED_TO | IN_DONT_FOLLOW | IN_ONLYDIR);
    if (login->watch < 0)
        g_set_error(error, BROKER_ERROR, 0,
                    "cannot watch %s: %m. Raise fs.inotify.max_user_watches.", login->live);
    return login->watch >= 0;
}

/* By way of a name that no Jail can reach, so that none sees half a file or plants a link. A NULL
 * @content removes the file. Returns false with errno set. */
static bool
login_write(const Login *login, const Secret *content)
{
    g_autofree char *path = g_build_filename(login->live, login->file, NULL);
    g_autofree char *draft = g_build_filename(login->directory, "draft", NULL);
    if (content == NULL)
        return tree_remove(path);

    g_autofd int fd = open(draft, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600);
    return fd >= 0 && secret_write(content, fd) && g_rename(draft, path) == 0;
}

static bool
refuse_unwritten(const Login *login, GError **error)
{
    g_set_error(error, BROKER_ERROR, 0, "cannot write the live login in %s: %m", login->live);
    return false;
}

/* The key is needed even for a first login: without it, that could not be sealed. */
static bool
login_write_files(const Login *login, GError **error)
{
    g_autoptr(Secret) content = NULL;
    if (!store_get(login->logins->store, login->account, login->agent, &content, error) ||
        (content == NULL && !store_check_key(login->logins->store, error)))
        return false;

    login_remove_files(login);
    return (mkdir(login->directory, 0700) == 0 && mkdir(login->live, 0700) == 0 &&
            login_write(login, content) && symlink(login->file, login->marker) == 0) ||
           refuse_unwritten(login, error);
}

static Login *
logins_find(Logins *logins, const char *account, const char *agent)
{
    g_autofree char *name = login_name(account, agent);
    return g_hash_table_lookup(logins->by_name, name);
}

bool
logins_replace(Logins *logins, const char *account, const char *agent, const Secret *content,
               GError **error)
{
    const Login *login = logins_find(logins, account, agent);
    g_autoptr(GError) flaw = NULL;
    if (login != NULL && login_seal(login, false, &flaw) == SEAL_FAILED) {
        g_propagate_error(error, g_steal_pointer(&flaw));
        return false;
    }

    bool fit;
    if (!store_put(logins->store, account, agent, content, g_get_real_time(), &fit, error))
        return false;
    return login == NULL || login_write(login, content) || refuse_unwritten(login, error);
}

/* A live file is older than the vault if a broker died while replacing it, or if it was left in a
 * runtime directory that later brokers did not use. It is kept as an earlier generation. */
static bool
login_catch_up(Login *login, GError **error)
{
    if (!login->adopted)
        return true;

    Store *store = login->logins->store;
    gint64 sealed_at = 0;
    if (!store_written_at(store, login->account, login->agent, &sealed_at, error))
        return false;

    g_autoptr(Secret) live = NULL;
    g_autoptr(Secret) sealed = NULL;
    gint64 live_at = 0;
    bool is_stale = login_read(login, &live, &live_at, NULL) && live_at < sealed_at;
    if (is_stale && (!store_get(store, login->account, login->agent, &sealed, error) ||
                     !logins_replace(login->logins, login->account, login->agent, sealed, error)))
        return false;
    login->adopted = false;
    return true;
}

const char *
logins_open(Logins *logins, const char *account, const char *agent, const char *file,
            GError **error)
{
    Login *live = logins_find(logins, account, agent);
    if (live != NULL) {
        bool ready = login_catch_up(live, error) && store_check_key(logins->store, error) &&
                     (live->watch >= 0 || login_watch(live, error));
        return ready ? live->live : NULL;
    }

    g_autoptr(Login) login = login_new(logins, account, agent);
    login->file = g_strdup(file);
    if (!login_write_files(login, error) || !login_watch(login, error)) {
        login_remove_files(login);
        return NULL;
    }
    live = g_steal_pointer(&login);
    g_hash_table_insert(logins->by_name, live->name, live);
    return live->live;
}

static bool
login_settle(Login *login, bool final, bool close, GError **error)
{
    chmod(login->live, 0700);
    if (!login_catch_up(login, error))
        return false;
    SealResult result = login_seal(login, final, error);
    if (result == SEAL_FAILED) {
        login->changed = true;
        if (login->pause == 0)
            login->pause = g_timeout_add(SEAL_RETRY_MILLISECONDS, seal_if_changed, login);
    } else if (close) {
        login_remove_files(login);
        g_hash_table_remove(login->logins->by_name, login->name);
    }
    return result == SEAL_DONE;
}

bool
logins_settle(Logins *logins, const char *account, const char *agent, bool close, GError **error)
{
    Login *login = logins_find(logins, account, agent);
    return login == NULL || login_settle(login, true, close, error);
}

void
logins_settle_all(Logins *logins, LoginInUse *in_use, void *data)
{
    g_autoptr(GList) all = g_hash_table_get_values(logins->by_name);
    for (const GList *item = all; item != NULL; item = item->next) {
        Login *login = item->data;
        g_autoptr(GError) error = NULL;
        bool is_over = !in_use(data, login->account, login->agent);
        if (!login_settle(login, is_over, is_over, &error))
            g_message("%s", error->message);
    }
}

static gboolean
is_owned(void *name, void *login, void *account)
{
    return account == NULL || g_str_equal(((const Login *)login)->account, account);
}

bool
logins_are_live(Logins *logins, const char *account)
{
    return g_hash_table_find(logins->by_name, is_owned, (void *)account) != NULL;
}

void
logins_discard(Logins *logins, const char *account)
{
    for (const Login *login;
         (login = g_hash_table_find(logins->by_name, is_owned, (void *)account)) != NULL;) {
        login_remove_files(login);
        g_hash_table_remove(logins->by_name, login->name);
    }
}

static void
adopt(Logins *logins, const char *name)
{
    g_auto(GStrv) owner = g_strsplit(name, "@", -1);
    if (g_strv_length(owner) != 2)
        return;

    g_autoptr(Login) login = login_new(logins, owner[0], owner[1]);
    login->adopted = true;
    login->file = g_file_read_link(login->marker, NULL);
    if (login->file == NULL) {
        login_remove_files(login);
        return;
    }
    g_autoptr(GError) error = NULL;
    if (!login_watch(login, &error))
        g_message("%s", error->message);
    char *key = login->name;
    g_hash_table_insert(logins->by_name, key, g_steal_pointer(&login));
}

Logins *
logins_new(Store *store, const char *runtime, GError **error)
{
    g_autofree char *directory = g_build_filename(runtime, RUNTIME_LOGINS, NULL);
    g_autoptr(GDir) left = g_dir_open(directory, 0, error);
    if (left == NULL)
        return NULL;

    int inotify = inotify_init1(IN_CLOEXEC | IN_NONBLOCK);
    if (inotify < 0) {
        g_set_error(error, BROKER_ERROR, 0,
                    "cannot watch logins: %m. Raise fs.inotify.max_user_instances.");
        return NULL;
    }

    Logins *logins = g_new(Logins, 1);
    *logins = (Logins){
        .store = store,
        .directory = g_steal_pointer(&directory),
        .by_name = g_hash_table_new_full(g_str_hash, g_str_equal, NULL, (GDestroyNotify)login_free),
        .inotify = inotify,
        .source = g_unix_fd_add(inotify, G_IO_IN, on_events, logins),
    };
    for (const char *name; (name = g_dir_read_name(left)) != NULL;)
        adopt(logins, name);
    return logins;
}

void
logins_free(Logins *logins)
{
    g_hash_table_unref(logins->by_name);
    g_source_remove(logins->source);
    close(logins->inotify);
    g_free(logins->directory);
    g_free(logins);
}
