#include "jail/guard/drops.h"

#include <errno.h>
#include <string.h>

#include "jail/guard/grants.h"
#include "jail/guard/jail-files.h"
#include "jail/guard/secrets/verdict.h"
#include "jail/guard/view.h"
#include "jail/policy/gesture.h"
#include "jail/policy/secret-rules.h"
#include "jail/sys/conf.h"
#include "jail/sys/host.h"
#include "jail/sys/mount.h"
#include "jail/sys/path.h"
#include "vault/error.h"

#define COPIES "/.slop/drops"

static GHashTable *copies; /* a dropped file's path to its copy's */
static size_t megabytes;

static bool
is_dropped(const char *path, const struct statx *status)
{
    struct statx own;
    const char *copy = copies != NULL ? g_hash_table_lookup(copies, path) : NULL;
    g_autofd int fd = copy != NULL ? path_open_real(copy, O_PATH) : -1;
    return host_stat_below(fd, "", &own) && host_is_same_file(&own, status);
}

bool
drops_are_needless(const char *path)
{
    struct statx status;
    g_autofd int fd = path_open_resolving(AT_FDCWD, path, O_PATH, RESOLVE_NO_MAGICLINKS);
    g_autofree char *real = fd >= 0 ? views_name(fd) : NULL;
    return real != NULL && host_stat_below(fd, "", &status) && !is_dropped(real, &status);
}

static bool
check_secrets(const char *path, int file, const GString *content, GError **error)
{
    struct statx status;
    g_autoptr(Records) records = records_load_for(conf_get(guard_conf.text, GUARD_CONF_RECORDS),
                                                  NULL, NULL, LIST(path), NULL);
    if (records == NULL || !host_stat_below(file, "", &status))
        return fail_with(error, "the records of masks cannot be read");

    return verdict_on_copy(records, path, &status, content).reason == NULL ||
           fail_with(error, "it looks like a secret. The user can allow it with slop unmask");
}

static char *
make_copy(const GString *content, const char *ending, GError **error)
{
    static unsigned serial;
    size_t size = (content->len >> 20) + 1;
    if (megabytes + size > DROPS_MEGABYTES_MAX)
        return fail_null(error, "one launch takes %d MiB in all. The user can use slop grant --ro",
                         DROPS_MEGABYTES_MAX);

    g_autofree char *copy = g_strdup_printf(COPIES "/%u%s", ++serial, ending);
    g_autofd int made = jail_files_make(COPIES, S_IFDIR, NULL);
    g_autofd int folder = made >= 0 ? jail_files_open_writable(COPIES) : -1;
    if (folder < 0 || !host_put(folder, basename(copy), content, NULL))
        return fail_null(error, "it cannot be copied: %m");
    megabytes += size;
    return g_steal_pointer(&copy);
}

/* Whether the Jail's @path would be a file of the host's, as in its caches. */
static bool
lies_in_view(const char *path)
{
    g_autofree char *above = g_path_get_dirname(path);
    g_autofd int folder = path_open_real(above, O_PATH);
    g_autofree char *on_host = folder >= 0 ? views_trace(folder, NULL) : NULL;
    return folder >= 0 || errno != ENOENT ? on_host != NULL : lies_in_view(above);
}

/* An earlier copy gives way. */
static bool
mount_copy(const char *copy, const char *path)
{
    struct statx status;
    g_autofd int earlier = path_open_real(path, O_PATH);
    g_autofree char *number = g_strdup_printf("%d", earlier);
    if (host_stat_below(earlier, "", &status) && is_dropped(path, &status))
        mount_detach(number);

    g_autofd int point = lies_in_view(path) ? -1 : jail_files_make(path, S_IFREG, NULL);
    g_autofree char *on_host = point >= 0 ? views_trace(point, NULL) : NULL;
    g_autofd int source = path_open_real(copy, O_PATH);
    g_autofd int mount =
        mount_clone_as(source, MOUNT_ALONE, (struct mount_attr){.attr_set = MOUNT_ATTR_NOEXEC});
    if (on_host != NULL || !mount_attach(mount, point, ""))
        return false;
    if (copies == NULL)
        copies = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
    g_hash_table_insert(copies, g_strdup(path), g_strdup(copy));
    return true;
}

/* An agent knows an image by it. */
static const char *
find_ending(const char *path)
{
    const char *dot = strrchr(path, '.');
    return dot != NULL && g_regex_match_simple("^\\.\\w{1,8}$", dot,
                                               G_REGEX_RAW | G_REGEX_DOLLAR_ENDONLY, 0)
               ? dot
               : "";
}

char *
drops_take(const GString *conf, int file, GError **error)
{
    const char *path = conf_get(conf, GUARD_CONF_FILE);
    g_autoptr(GString) content = host_read_fd(file, GESTURE_MEGABYTES_MAX << 20);
    if (content == NULL && errno == EFBIG)
        return fail_null(error, "it is larger than %d MiB. The user can use slop grant --ro",
                         GESTURE_MEGABYTES_MAX);
    if (content == NULL)
        return fail_null(error, "it cannot be read: %m");
    if (path == NULL)
        return make_copy(content, ".png", error);

    g_autofree char *copy = check_secrets(path, file, content, error)
                                ? make_copy(content, find_ending(path), error)
                                : NULL;
    if (copy == NULL || !mount_copy(copy, path))
        return g_steal_pointer(&copy);
    grants_make_links(conf);
    return g_strdup("");
}
