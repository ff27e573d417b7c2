#include "broker/login.h"

#include <errno.h>
#include <fcntl.h>
#include <glib-unix.h>
#include <sodium.h>
#include <string.h>
#include <sys/inotify.h>
#include <sys/stat.h>
#include <unistd.h>

#include "accounts/tree.h"
#include "broker/pending.h"
#include "broker/runtime.h"
#include "broker/verdict.h"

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
    char *unfilled;
    char *live;
    int folder;  /* @live, which its Jails still write once it has lost that path */
    char *file;  /* in it */
    char *saved; /* the digest of its last content that is known to be on the disk, or NULL */
    bool is_unsaved;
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
    login->unfilled = g_build_filename(login->directory, "unfilled", NULL);
    login->folder = -1;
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
    g_free(login->unfilled);
    g_free(login->live);
    g_clear_fd(&login->folder, NULL);
    g_free(login->saved);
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

static bool
login_is_in_place(const Login *login)
{
    struct stat named, held;
    return lstat(login->live, &named) == 0 && fstat(login->folder, &held) == 0 &&
           named.st_dev == held.st_dev && named.st_ino == held.st_ino;
}

/* Sets @content to the login's file in @folder, or leaves it NULL if the agent has deleted that;
 * and when that happened. */
static bool
login_read(const Login *login, int folder, Secret **content, gint64 *written_at, GError **error)
{
    struct stat status;
    g_autofd int fd =
        openat(folder, login->file, O_RDONLY | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK | O_NOCTTY);
    if (fd < 0 && errno == ENOENT && lstat(login->marker, &status) == 0 &&
        login_is_in_place(login) && fstat(folder, &status) == 0) {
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

static char *
digest_of(const Secret *content)
{
    unsigned char digest[crypto_generichash_BYTES] = {0};
    if (content != NULL)
        crypto_generichash(digest, sizeof digest, content->bytes, content->length, NULL, 0);
    return g_base64_encode(digest, sizeof digest);
}

static void
login_note_saved(Login *login, const Secret *content)
{
    g_free(login->saved);
    login->saved = digest_of(content);
    login->is_unsaved = false;
}

/* As store_put. A change that is pending only for the key counts as stored. After any other fault
 * the live file stays as well, since the next launch could not get at the pending one. */
static bool
login_store(Login *login, const Secret *content, gint64 written_at, bool *is_current,
            GError **error)
{
    Store *store = login->logins->store;
    g_autoptr(GError) failure = NULL;
    g_autofree char *digest = digest_of(content);
    login->is_unsaved = !(pending_take_in(store, login->account, login->agent, &failure) &&
                          store_put(store, login->account, login->agent, content, written_at,
                                    is_current, &failure)) &&
                        g_strcmp0(digest, login->saved) != 0 &&
                        !pending_put(store, login->account, login->agent, content, written_at);
    if (!login->is_unsaved)
        login_note_saved(login, content);
    if (failure == NULL ||
        (!login->is_unsaved && g_error_matches(failure, VAULT_ERROR, VAULT_LOCKED)))
        return true;

    g_propagate_prefixed_error(
        error, g_steal_pointer(&failure),
        "the %s login of Account %s is not sealed, and stays in %s, %s: ", login->agent,
        login->account, login->live,
        login->is_unsaved ? "where a reboot would lose it" : "with an encrypted copy on the disk");
    return false;
}

/* A missing file counts as a logout only if @final. Earlier, it may be the first to go of a runtime
 * directory that is being wiped. */
static SealResult
login_seal(Login *login, bool final, GError **error)
{
    g_autoptr(Secret) content = NULL;
    gint64 written_at = 0;
    bool fit = login_read(login, login->folder, &content, &written_at, error);
    if (fit && (content != NULL || final) && !login_store(login, content, written_at, &fit, error))
        return SEAL_FAILED;
    if (fit)
        return SEAL_DONE;

    if (content != NULL)
        g_set_error(error, BROKER_ERROR, 0, "it is cut short or malformed");
    g_prefix_error(error, "the last good %s login of Account %s is kept, and not the new %s: ",
                   login->agent, login->account, login->file);
    return SEAL_UNFIT;
}

static bool login_catch_up(Login *login, GError **error);

static gboolean
seal_if_changed(void *data)
{
    Login *login = data;
    login->pause = 0;
    if (login->changed) {
        /* Whatever is wrong is told when the Lease ends. */
        login->changed =
            !login_catch_up(login, NULL) || login_seal(login, false, NULL) == SEAL_FAILED;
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
    if (login->folder < 0)
        login->folder = open(login->live, O_PATH | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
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

/* Sets @content, which the caller owns, to the newest login, or to NULL. */
static bool
login_fetch(const Login *login, Secret **content, GError **error)
{
    Store *store = login->logins->store;
    return pending_take_in(store, login->account, login->agent, error) &&
           store_get(store, login->account, login->agent, content, error);
}

static bool
login_saved_at(const Login *login, gint64 *saved_at, GError **error)
{
    Store *store = login->logins->store;
    *saved_at = pending_written_at(store, login->account, login->agent);
    return *saved_at != 0 || store_written_at(store, login->account, login->agent, saved_at, error);
}

static bool
login_write_files(const Login *login, const Secret *content, GError **error)
{
    login_remove_files(login);
    return (mkdir(login->directory, 0700) == 0 && mkdir(login->live, 0700) == 0 &&
            (login->adopted ? mknodat(AT_FDCWD, login->unfilled, S_IFREG | 0600, 0) == 0
                            : login_write(login, content)) &&
            symlink(login->file, login->marker) == 0) ||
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
    Login *login = logins_find(logins, account, agent);
    g_autoptr(GError) flaw = NULL;
    if (login != NULL && login_seal(login, false, &flaw) == SEAL_FAILED) {
        g_propagate_error(error, g_steal_pointer(&flaw));
        return false;
    }

    bool fit;
    if (!pending_take_in(logins->store, account, agent, error) ||
        !store_put(logins->store, account, agent, content, g_get_real_time(), &fit, error))
        return false;
    if (login == NULL)
        return true;
    login_note_saved(login, content);
    return login_write(login, content) || refuse_unwritten(login, error);
}

/* A live file is older than the vault if a broker died while replacing it, or if it was left in a
 * runtime directory that later brokers did not use. It is kept as an earlier generation. */
static bool
login_catch_up(Login *login, GError **error)
{
    if (!login->adopted)
        return true;

    gint64 sealed_at = 0;
    if (!login_saved_at(login, &sealed_at, error))
        return false;

    g_autoptr(Secret) live = NULL;
    g_autoptr(Secret) sealed = NULL;
    gint64 live_at = 0;
    bool is_stale = login_read(login, login->folder, &live, &live_at, NULL) &&
                    (live_at < sealed_at || (live == NULL && access(login->unfilled, F_OK) == 0));
    if (is_stale && (!login_fetch(login, &sealed, error) ||
                     !logins_replace(login->logins, login->account, login->agent, sealed, error)))
        return false;
    unlink(login->unfilled);
    login->adopted = false;
    return true;
}

/* Takes @login. One that is marked as adopted is left to be filled later. */
static Login *
logins_add(Logins *logins, Login *login, const char *file, const Secret *content, GError **error)
{
    login->file = g_strdup(file);
    if (!login_write_files(login, content, error) || !login_watch(login, error)) {
        login_remove_files(login);
        login_free(login);
        return NULL;
    }
    if (!login->adopted)
        login_note_saved(login, content);
    g_hash_table_replace(logins->by_name, login->name, login);
    return login;
}

/* One that has lost its path can be given to no further Jail. */
static Login *
logins_find_in_place(Logins *logins, const char *account, const char *agent)
{
    Login *login = logins_find(logins, account, agent);
    if (login == NULL || login_is_in_place(login))
        return login;
    if (!login->adopted)
        login_seal(login, false, NULL);
    return NULL;
}

/* The key is needed even for a first login, so that its public half is known. */
const char *
logins_open(Logins *logins, const char *account, const char *agent, const char *file,
            bool *was_cut_off, GError **error)
{
    Login *live = logins_find_in_place(logins, account, agent);
    if (live != NULL) {
        bool ready = login_catch_up(live, error) && store_check_key(logins->store, error) &&
                     (live->watch >= 0 || login_watch(live, error));
        return ready ? live->live : NULL;
    }

    g_autoptr(Login) login = login_new(logins, account, agent);
    g_autoptr(Secret) content = NULL;
    if (!store_check_key(logins->store, error) || !login_fetch(login, &content, error) ||
        (live = logins_add(logins, g_steal_pointer(&login), file, content, error)) == NULL)
        return NULL;
    *was_cut_off = !pending_open(logins->store, account, agent);
    return live->live;
}

/* What is in @lost counts only if it is usable, and no later change is known. */
static bool
login_take_over(Login *login, int lost, GError **error)
{
    g_autoptr(Secret) content = NULL;
    gint64 written_at = 0;
    gint64 saved_at = 0;
    if (!login_read(login, lost, &content, &written_at, NULL) || content == NULL)
        return true;
    if (!login->adopted)
        login_seal(login, false, NULL);

    g_autofree char *digest = digest_of(content);
    if (login->is_unsaved || g_strcmp0(digest, login->saved) == 0 ||
        (login_saved_at(login, &saved_at, NULL) && written_at < saved_at) ||
        !verdict_is_usable(verdict_on(login->logins->store->inspector, login->agent, content)))
        return true;
    if (!login_write(login, content))
        return refuse_unwritten(login, error);

    unlink(login->unfilled);
    login->adopted = false;
    login_store(login, content, written_at, &(bool){false}, NULL);
    return true;
}

const char *
logins_reopen(Logins *logins, const char *account, const char *agent, const char *file, int lost,
              GError **error)
{
    Login *login = logins_find_in_place(logins, account, agent);
    if (login == NULL) {
        g_autoptr(Secret) content = NULL;
        login = login_new(logins, account, agent);
        login->adopted = !login_fetch(login, &content, NULL);
        if ((login = logins_add(logins, login, file, content, error)) == NULL)
            return NULL;
        pending_open(logins->store, account, agent);
    }
    return login_take_over(login, lost, error) ? login->live : NULL;
}

static void
login_close(Login *login)
{
    pending_close(login->logins->store, login->account, login->agent);
    login_remove_files(login);
    g_hash_table_remove(login->logins->by_name, login->name);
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
        login_close(login);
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
    pending_take_in(logins->store, NULL, NULL, NULL); /* a launch is told what is in the way */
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

json_t *
logins_list_unsaved(Logins *logins)
{
    json_t *list = json_array();
    g_autoptr(GList) names =
        g_list_sort(g_hash_table_get_keys(logins->by_name), (GCompareFunc)strcmp);
    for (const GList *name = names; name != NULL; name = name->next)
        if (((const Login *)g_hash_table_lookup(logins->by_name, name->data))->is_unsaved)
            json_array_append_new(list, json_string(name->data));
    return list;
}

void
logins_discard(Logins *logins, const char *account)
{
    pending_discard(logins->store, account);
    for (Login *login;
         (login = g_hash_table_find(logins->by_name, is_owned, (void *)account)) != NULL;)
        login_close(login);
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

/* Its launches will ask the next broker for another, and nothing was missed so far. */
static void
forget_if_lost(void *name, void *value, void *store)
{
    const Login *login = value;
    if (!login->is_unsaved && !login_is_in_place(login))
        pending_close(store, login->account, login->agent);
}

void
logins_free(Logins *logins)
{
    g_hash_table_foreach(logins->by_name, forget_if_lost, logins->store);
    g_hash_table_unref(logins->by_name);
    g_source_remove(logins->source);
    close(logins->inotify);
    g_free(logins->directory);
    g_free(logins);
}
