#include "launcher/agents/preflight/mirror.h"

#include <errno.h>
#include <fcntl.h>
#include <glib/gstdio.h>
#include <jansson.h>
#include <stdbool.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "vault/lock.h"

#define FILE_SIZE_MAX (1 << 20)
#define LOCK_SECONDS 1

/* Beside the credential file: {"logins": what both files had after the last step, "rest": a digest
 * of all else that was in the credential file}. */
#define BASE_ENDING ".mirrored"

typedef struct {
    const char *path;
    struct stat status; /* zeros if there is no file */
    json_t *content;    /* an object, or NULL if the file is unreadable */
} MirroredFile;

static void
mirrored_file_clear(MirroredFile *file)
{
    json_decref(file->content);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(MirroredFile, mirrored_file_clear)

static MirroredFile
load(const char *path)
{
    MirroredFile file = {path};
    g_autofd int fd = open(path, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
    if (fd < 0 && errno == ENOENT)
        file.content = json_object();
    if (fd >= 0 && fstat(fd, &file.status) == 0 && S_ISREG(file.status.st_mode) &&
        file.status.st_size <= FILE_SIZE_MAX) {
        g_autofree char *text = g_malloc((size_t)file.status.st_size + 1);
        ssize_t length = read(fd, text, (size_t)file.status.st_size);
        file.content = json_loadb(text, (size_t)MAX(length, 0), JSON_ALLOW_NUL, NULL);
    }
    if (!json_is_object(file.content))
        g_clear_pointer(&file.content, json_decref);
    return file;
}

static bool
is_as_before(const char *path, const struct stat *before)
{
    struct stat now = {0};
    lstat(path, &now);
    return now.st_ino == before->st_ino && now.st_size == before->st_size &&
           now.st_mtim.tv_sec == before->st_mtim.tv_sec &&
           now.st_mtim.tv_nsec == before->st_mtim.tv_nsec;
}

/* The agent takes no lock of ours, and may have saved a new model login since the file was read. So
 * the file that is displaced is looked at, and put back if it is another. */
static bool
save(const MirroredFile *file, const json_t *content)
{
    if (json_equal(file->content, content))
        return true;
    g_autofree char *draft = g_strconcat(file->path, ".XXXXXX", NULL);
    g_autofree char *text = json_dumps(content, JSON_COMPACT);
    g_autofd int fd = g_mkstemp_full(draft, O_WRONLY | O_CLOEXEC, 0600);
    bool is_new = file->status.st_ino == 0;
    bool is_saved = fd >= 0 && text != NULL && dprintf(fd, "%s", text) > 0 &&
                    renameat2(AT_FDCWD, draft, AT_FDCWD, file->path,
                              is_new ? RENAME_NOREPLACE : RENAME_EXCHANGE) == 0;
    if (is_saved && !is_new && !is_as_before(draft, &file->status))
        is_saved = rename(draft, file->path) < 0;
    unlink(draft);
    return is_saved;
}

/* The members that hold an entry for each server or plugin, or all others. The caller owns it. */
static json_t *
select_members(json_t *content, bool mirrored)
{
    json_t *found = json_object();
    const char *key;
    json_t *value;
    json_object_foreach(content, key, value)
        if ((g_str_has_prefix(key, "mcp") || g_str_equal(key, "pluginSecrets")) == mirrored)
            json_object_set(found, key, value);
    return found;
}

static bool
is_same(const json_t *one, const json_t *other)
{
    return one == other || json_equal(one, other);
}

/* The side that has changed wins. If both have, the later token does, and a removal does not. */
static json_t *
choose_entry(const json_t *base, json_t *own, json_t *shared)
{
    if (is_same(own, base) || is_same(shared, base))
        return is_same(own, base) ? shared : own;
    return shared == NULL || json_number_value(json_object_get(own, "expiresAt")) >
                                 json_number_value(json_object_get(shared, "expiresAt"))
               ? own
               : shared;
}

/* Entries lie @depth objects down. The caller owns the result. */
static json_t *
merge(const json_t *base, json_t *own, json_t *shared, int depth)
{
    if (depth == 0 || !(json_is_object(own) || json_is_object(shared)))
        return json_incref(choose_entry(base, own, shared));

    json_t *merged = json_object();
    json_t *const sides[] = {own, shared};
    for (size_t i = 0; i < G_N_ELEMENTS(sides); i++) {
        const char *key;
        json_t *unused;
        json_object_foreach(sides[i], key, unused)
            json_object_set_new(merged, key,
                                merge(json_object_get(base, key), json_object_get(own, key),
                                      json_object_get(shared, key), depth - 1));
    }
    return merged;
}

/* A credential file that is gone, or has another model login, has not logged out of any server. */
static bool
reconcile(const MirroredFile *own, const MirroredFile *shared)
{
    g_autofree char *base_path = g_strconcat(own->path, BASE_ENDING, NULL);
    g_auto(MirroredFile) base = load(base_path);
    json_auto_t *rest = select_members(own->content, false);
    g_autofree char *text = json_dumps(rest, JSON_SORT_KEYS);
    g_autofree char *digest = g_compute_checksum_for_string(G_CHECKSUM_SHA256, text, -1);
    bool has_base =
        own->status.st_ino != 0 && shared->status.st_ino != 0 && shared->content != NULL &&
        g_strcmp0(json_string_value(json_object_get(base.content, "rest")), digest) == 0;

    json_auto_t *ours = select_members(own->content, true);
    json_auto_t *theirs = select_members(shared->content, true);
    json_auto_t *logins =
        merge(has_base ? json_object_get(base.content, "logins") : NULL, ours, theirs, 2);
    if (json_object_size(logins) == 0)
        return true;

    json_auto_t *next = json_pack("{sO ss}", "logins", logins, "rest", digest);
    json_object_update(rest, logins);
    return save(shared, logins) && save(own, rest) && save(&base, next);
}

/* Among the mirrors of all Jails. Returns a descriptor that holds the lock, or -1. */
static int
lock_folder_of(const char *path)
{
    g_autofree char *name = g_path_get_dirname(path);
    g_autofd int folder = open(name, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    return lock_within(folder, LOCK_EX, LOCK_SECONDS) ? g_steal_fd(&folder) : -1;
}

void
mirror_step(const char *credentials, const char *shared)
{
    static struct stat seen[2];
    if (is_as_before(credentials, &seen[0]) && is_as_before(shared, &seen[1]))
        return;

    g_autofree char *folder = g_path_get_dirname(credentials);
    g_mkdir_with_parents(folder, 0700);
    /* Without the lock, a lost race is only tried again. */
    G_GNUC_UNUSED g_autofd int lock = lock_folder_of(shared);
    g_auto(MirroredFile) own = load(credentials);
    g_auto(MirroredFile) other = load(shared);
    if (own.content == NULL || reconcile(&own, &other)) {
        seen[0] = own.status;
        seen[1] = other.status;
    }
}
