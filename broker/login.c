#include "broker/login.h"

#include <fcntl.h>
#include <glib-unix.h>
#include <sodium.h>
#include <string.h>
#include <sys/inotify.h>
#include <unistd.h>

#include "broker/pending.h"
#include "broker/runtime.h"

/* A change is saved at once; further ones wait this long, so that no Jail keeps the disk busy. */
#define SAVE_PAUSE_MILLISECONDS 50
#define SAVE_RETRY_MILLISECONDS 1000

struct Logins {
    Vault *vault;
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
    Live live;
    char *saved; /* the digest of its last content that is known to be on the disk, or NULL */
    bool is_unsaved;
    int watch;
    guint pause;
    bool changed;
    bool adopted; /* and not yet compared with the vault, which takes the key */
} Login;

typedef enum {
    SAVE_DONE,
    SAVE_UNFIT,  /* the file is no login; the vault keeps the last one */
    SAVE_FAILED, /* the file may be the only copy */
} SaveResult;

static Login *
login_new(Logins *logins, const char *account, const char *agent, const char *file)
{
    Login *login = g_new0(Login, 1);
    login->logins = logins;
    login->account = g_strdup(account);
    login->agent = g_strdup(agent);
    login->name = g_strconcat(account, "@", agent, NULL);
    login->live = live_make(logins->directory, login->name, file);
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
    live_clear(&login->live);
    g_free(login->saved);
    g_free(login);
}

G_DEFINE_AUTOPTR_CLEANUP_FUNC(Login, login_free)

static bool
login_is_mcp(const Login *login)
{
    return g_str_has_suffix(login->agent, MCP_ENDING);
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

/* As vault_put. A change that is pending only for the key counts as stored. After any other fault
 * the live file stays as well, since the next launch could not get at the pending one. */
static bool
login_store(Login *login, const Secret *content, gint64 written_at, bool *is_current,
            GError **error)
{
    Vault *vault = login->logins->vault;
    g_autoptr(GError) failure = NULL;
    g_autofree char *digest = digest_of(content);
    login->is_unsaved = !(pending_take_in(vault, login->account, login->agent, &failure) &&
                          vault_put(vault, login->account, login->agent, content, written_at,
                                    is_current, &failure)) &&
                        g_strcmp0(digest, login->saved) != 0 &&
                        !pending_put(vault, login->account, login->agent, content, written_at);
    if (!login->is_unsaved)
        login_note_saved(login, content);
    if (failure == NULL ||
        (!login->is_unsaved && g_error_matches(failure, VAULT_ERROR, VAULT_LOCKED)))
        return true;

    g_propagate_prefixed_error(
        error, g_steal_pointer(&failure),
        "the %s login of Account %s is not in the vault, and stays in %s, %s: ", login->agent,
        login->account, login->live.shared,
        login->is_unsaved ? "where a reboot would lose it" : "with an encrypted copy on the disk");
    return false;
}

/* Agents write such a file before they have a login. That counts as no file, and so takes no key.
 * Returns whether @content is fit to be stored. */
static bool
judge_mcp(const Login *login, Secret **content)
{
    const char *verdict = vault_judge(login->logins->vault, login->agent, *content);
    if (g_str_equal(verdict, VERDICT_BLANK))
        g_clear_pointer(content, secret_free);
    return !g_str_equal(verdict, VERDICT_MALFORMED);
}

/* A missing file counts as a logout only if @final. Earlier, it may be the first to go of a runtime
 * directory that is being wiped. */
static SaveResult
login_save(Login *login, bool final, GError **error)
{
    g_autoptr(Secret) content = NULL;
    gint64 written_at = 0;
    bool fit = live_read(&login->live, login->live.folder, &content, &written_at, error);
    bool counts = content != NULL || final;
    if (content != NULL && login_is_mcp(login))
        fit = judge_mcp(login, &content);
    if (fit && counts && !login_store(login, content, written_at, &fit, error))
        return SAVE_FAILED;
    if (fit)
        return SAVE_DONE;

    if (content != NULL)
        fail_with(error, "it is cut short or malformed");
    g_prefix_error(error, "the last good %s login of Account %s is kept, and not the new %s: ",
                   login->agent, login->account, login->live.file);
    return SAVE_UNFIT;
}

static bool login_catch_up(Login *login, GError **error);

static gboolean
save_if_changed(void *data)
{
    Login *login = data;
    login->pause = 0;
    if (login->changed) {
        /* Whatever is wrong is told when the Lease ends. */
        login->changed =
            !login_catch_up(login, NULL) || login_save(login, false, NULL) == SAVE_FAILED;
        login->pause =
            g_timeout_add(login->changed ? SAVE_RETRY_MILLISECONDS : SAVE_PAUSE_MILLISECONDS,
                          save_if_changed, login);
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
        if ((event->mask & IN_Q_OVERFLOW) || (event->wd == login->watch && event->len > 0 &&
                                              g_str_equal(event->name, login->live.file)))
            login->changed = true;
        if (login->pause == 0)
            save_if_changed(login);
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
    chmod(login->live.shared, 0700); /* a Jail may have closed it */
    if (login->live.folder < 0)
        login->live.folder =
            open(login->live.shared, O_PATH | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    login->watch = inotify_add_watch(login->logins->inotify, login->live.shared,
                                     IN_CLOSE_WRITE | IN_MOVED_TO | IN_DONT_FOLLOW | IN_ONLYDIR);
    return login->watch >= 0 ||
           fail_with(error, "cannot watch %s: %m. Raise fs.inotify.max_user_watches.",
                     login->live.shared);
}

/* Sets @content, which the caller owns, to the newest login, or to NULL. */
static bool
login_fetch(const Login *login, Secret **content, GError **error)
{
    Vault *vault = login->logins->vault;
    return pending_take_in(vault, login->account, login->agent, error) &&
           vault_get(vault, login->account, login->agent, content, error);
}

/* Sets @saved_at to the time of the newest change that is on the disk, or to 0. */
static bool
login_saved_at(const Login *login, gint64 *saved_at, GError **error)
{
    Vault *vault = login->logins->vault;
    *saved_at = pending_written_at(vault, login->account, login->agent);
    if (*saved_at != 0)
        return true;

    g_autoptr(GPtrArray) all =
        generations_list(vault->registry, login->account, login->agent, error);
    if (all != NULL && all->len > 0)
        *saved_at = ((const Generation *)all->pdata[0])->written_at;
    return all != NULL;
}

static Login *
logins_find(Logins *logins, const char *account, const char *agent)
{
    g_autofree char *name = g_strconcat(account, "@", agent, NULL);
    return g_hash_table_lookup(logins->by_name, name);
}

bool
logins_replace(Logins *logins, const char *account, const char *agent, const Secret *content,
               GError **error)
{
    Login *login = logins_find(logins, account, agent);
    g_autoptr(GError) flaw = NULL;
    if (login != NULL && login_save(login, false, &flaw) == SAVE_FAILED) {
        g_propagate_error(error, g_steal_pointer(&flaw));
        return false;
    }

    if (!pending_take_in(logins->vault, account, agent, error) ||
        !vault_put(logins->vault, account, agent, content, g_get_real_time(), &(bool){false},
                   error))
        return false;
    if (login == NULL)
        return true;
    login_note_saved(login, content);
    return live_write(&login->live, content, error);
}

/* A live file is older than the vault if a broker died while replacing it, or if it was left in a
 * runtime directory that later brokers did not use. It is kept as an earlier generation. */
static bool
login_catch_up(Login *login, GError **error)
{
    if (!login->adopted)
        return true;

    gint64 saved_at = 0;
    if (!login_saved_at(login, &saved_at, error))
        return false;

    g_autoptr(Secret) live = NULL;
    g_autoptr(Secret) stored = NULL;
    gint64 live_at = 0;
    bool is_stale =
        live_read(&login->live, login->live.folder, &live, &live_at, NULL) &&
        (live_at < saved_at || (live == NULL && access(login->live.unfilled, F_OK) == 0));
    if (is_stale && (!login_fetch(login, &stored, error) ||
                     !logins_replace(login->logins, login->account, login->agent, stored, error)))
        return false;
    unlink(login->live.unfilled);
    login->adopted = false;
    return true;
}

/* Takes @login. One that is marked as adopted is left to be filled later. */
static Login *
logins_add(Logins *logins, Login *login, const Secret *content, GError **error)
{
    if (!live_create(&login->live, content, login->adopted, error) || !login_watch(login, error)) {
        live_remove(&login->live);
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
    if (login == NULL || live_is_in_place(&login->live))
        return login;
    if (!login->adopted)
        login_save(login, false, NULL);
    return NULL;
}

/* The key is needed even for a first login, so that its public half is known. An API key that is
 * not in the vault must go on working without it. */
static bool
login_check_key(const Login *login, GError **error)
{
    g_autoptr(Secret) stored = NULL;
    return login_is_mcp(login) ? login_fetch(login, &stored, error)
                               : vault_check_key(login->logins->vault, error);
}

const char *
logins_open(Logins *logins, const char *account, const char *agent, const char *file,
            bool *was_cut_off, GError **error)
{
    Login *known = logins_find_in_place(logins, account, agent);
    if (known != NULL) {
        bool ready = login_catch_up(known, error) && login_check_key(known, error) &&
                     (known->watch >= 0 || login_watch(known, error));
        return ready ? known->live.shared : NULL;
    }

    g_autoptr(Login) login = login_new(logins, account, agent, file);
    g_autoptr(Secret) content = NULL;
    if (!login_check_key(login, error) || !login_fetch(login, &content, error) ||
        (known = logins_add(logins, g_steal_pointer(&login), content, error)) == NULL)
        return NULL;
    *was_cut_off = !pending_open(logins->vault, known->name);
    return known->live.shared;
}

/* What is in @lost counts only if it is usable, and no later change is known. */
static bool
login_take_over(Login *login, int lost, GError **error)
{
    g_autoptr(Secret) content = NULL;
    gint64 written_at = 0;
    gint64 saved_at = 0;
    if (!live_read(&login->live, lost, &content, &written_at, NULL) || content == NULL)
        return true;
    if (!login->adopted)
        login_save(login, false, NULL);

    g_autofree char *digest = digest_of(content);
    if (login->is_unsaved || g_strcmp0(digest, login->saved) == 0 ||
        (login_saved_at(login, &saved_at, NULL) && written_at < saved_at) ||
        !verdict_is_usable(vault_judge(login->logins->vault, login->agent, content)))
        return true;
    if (!live_write(&login->live, content, error))
        return false;

    unlink(login->live.unfilled);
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
        login = login_new(logins, account, agent, file);
        login->adopted = !login_fetch(login, &content, NULL);
        if ((login = logins_add(logins, login, content, error)) == NULL)
            return NULL;
        pending_open(logins->vault, login->name);
    }
    return login_take_over(login, lost, error) ? login->live.shared : NULL;
}

static void
login_close(Login *login)
{
    pending_close(login->logins->vault, login->name);
    live_remove(&login->live);
    g_hash_table_remove(login->logins->by_name, login->name);
}

static bool
login_settle(Login *login, bool final, bool close, GError **error)
{
    chmod(login->live.shared, 0700);
    if (!login_catch_up(login, error))
        return false;
    SaveResult result = login_save(login, final, error);
    if (result == SAVE_FAILED) {
        login->changed = true;
        if (login->pause == 0)
            login->pause = g_timeout_add(SAVE_RETRY_MILLISECONDS, save_if_changed, login);
    } else if (close) {
        login_close(login);
    }
    return result == SAVE_DONE;
}

bool
logins_settle(Logins *logins, const char *account, const char *agent, bool close, GError **error)
{
    g_autofree char *name = g_strconcat(agent, MCP_ENDING, NULL);
    Login *login = logins_find(logins, account, agent);
    Login *mcp = logins_find(logins, account, name);
    bool done = login == NULL || login_settle(login, true, close, error);
    return (mcp == NULL || login_settle(mcp, true, close, done ? error : NULL)) && done;
}

void
logins_settle_all(Logins *logins, LoginInUse *in_use, void *data)
{
    pending_take_in(logins->vault, NULL, NULL, NULL); /* a launch is told what is in the way */
    g_autoptr(GList) all = g_hash_table_get_values(logins->by_name);
    for (const GList *item = all; item != NULL; item = item->next) {
        Login *login = item->data;
        g_autoptr(GError) error = NULL;
        g_autofree char *agent = g_strndup(login->agent, strcspn(login->agent, "+"));
        bool is_over = !in_use(data, login->account, agent);
        if (!login_settle(login, is_over, is_over, &error))
            g_message("%s", error->message);
    }
}

char *
logins_find_new_owner(Logins *logins, const char *account, const char *agent)
{
    const Login *login = logins != NULL ? logins_find(logins, account, agent) : NULL;
    g_autoptr(Secret) content = NULL;
    if (login != NULL && login->changed)
        live_read(&login->live, login->live.folder, &content, &(gint64){0}, NULL);
    return content != NULL ? vault_find_owner(logins->vault, agent, content) : NULL;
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
    pending_discard(logins->vault, account);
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

    g_autoptr(Login) login = login_new(logins, owner[0], owner[1], NULL);
    login->adopted = true;
    if (login->live.file == NULL) {
        live_remove(&login->live);
        return;
    }
    g_autoptr(GError) error = NULL;
    if (!login_watch(login, &error))
        g_message("%s", error->message);
    char *key = login->name;
    g_hash_table_insert(logins->by_name, key, g_steal_pointer(&login));
}

Logins *
logins_new(Vault *vault, const char *runtime, GError **error)
{
    g_autofree char *directory = g_build_filename(runtime, RUNTIME_LOGINS, NULL);
    g_autoptr(GDir) left = g_dir_open(directory, 0, error);
    if (left == NULL)
        return NULL;

    int inotify = inotify_init1(IN_CLOEXEC | IN_NONBLOCK);
    if (inotify < 0)
        return fail_null(error, "cannot watch logins: %m. Raise fs.inotify.max_user_instances.");

    Logins *logins = g_new(Logins, 1);
    *logins = (Logins){
        .vault = vault,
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
forget_if_lost(void *name, void *value, void *vault)
{
    const Login *login = value;
    if (!login->is_unsaved && !live_is_in_place(&login->live))
        pending_close(vault, name);
}

void
logins_free(Logins *logins)
{
    g_hash_table_foreach(logins->by_name, forget_if_lost, logins->vault);
    g_hash_table_unref(logins->by_name);
    g_source_remove(logins->source);
    close(logins->inotify);
    g_free(logins->directory);
    g_free(logins);
}
