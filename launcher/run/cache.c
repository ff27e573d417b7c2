#include "launcher/run/cache.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "accounts/tree.h"
#include "jail/control.h"
#include "launcher/host/say.h"
#include "launcher/policy/files/files.h"
#include "launcher/policy/files/installed.h"

#define RECORD ".slop-downloads" /* in the cache: its mount points, each with a NUL */
#define RECORD_SIZE_MAX (1 << 20)
#define DATABASE "db.db"
#define DATABASE_SIZE_MAX (16 << 20)
#define MERGE_MILLISECONDS 5000

bool
cache_create_folders(const Policy *policy, const State *state, GError **error)
{
    g_autofd int cache = tree_make_folder(state->directory, ".cache", 0700);
    for (unsigned i = 0; i < policy->caches->len; i++) {
        const char *name = ((const Link *)policy->caches->pdata[i])->text + strlen(state->cache);
        if (cache < 0 || (*name == '/' && mkdirat(cache, name + 1, 0700) < 0 && errno != EEXIST))
            return fail_with(error, "cannot create a folder in %s: %m. Remove it.", state->cache);
    }
    return true;
}

/* A missing or oversized one counts as empty. */
static int
copy_to_memfd(int folder)
{
    g_autoptr(GString) bytes = host_read_below(folder, DATABASE, DATABASE_SIZE_MAX);
    return helper_memory_file(bytes != NULL ? bytes->str : "", bytes != NULL ? bytes->len : 0,
                              NULL);
}

static GString *
merge(const char *const *argv, int hosts_folder, int own_folder)
{
    g_autofd int hosts = copy_to_memfd(hosts_folder);
    g_autofd int own = copy_to_memfd(own_folder);
    g_autofd int merged = memfd_create("pre-commit", MFD_CLOEXEC);
    Helper helper = HELPER_NONE;
    bool done =
        helper_start(&helper, &(HelperStart){argv, -1, merged, -1, (int[]){hosts, own}, 2}, NULL) &&
        channel_receive(helper.channel, &(Packet){0}, MERGE_MILLISECONDS);
    helper_end(&helper, 0);
    return done ? host_read_fd(merged, DATABASE_SIZE_MAX) : NULL;
}

/* pre-commit finds an environment only by a row in its database, which it also writes. So the
 * Jail's own database gets the rows of the host's environments, from slop-pre-commit. */
static bool
pre_commit_update(const Request *request, const Session *session, const GPtrArray *downloads,
                  int cache)
{
    g_autofree char *program = g_build_filename(request->places->libexec, "slop-pre-commit", NULL);
    g_autoptr(GStrvBuilder) words = g_strv_builder_new();
    g_strv_builder_add(words, program);
    for (unsigned i = 0; i < downloads->len; i++)
        if (path_is_within(((const Link *)downloads->pdata[i])->text, PRE_COMMIT))
            g_strv_builder_add(words, ((const Link *)downloads->pdata[i])->path);
    g_auto(GStrv) argv = g_strv_builder_end(words);
    if (argv[1] == NULL && faccessat(cache, PRE_COMMIT, F_OK, AT_SYMLINK_NOFOLLOW) < 0)
        return true;

    g_autofree char *folder = argv[1] != NULL ? g_path_get_dirname(argv[1]) : NULL;
    g_autofd int hosts = folder != NULL ? path_open_real(folder, O_PATH) : -1;
    g_autofd int own = tree_make_folder(session->state->directory, ".cache/" PRE_COMMIT, 0700);
    g_autoptr(GString) merged = merge((const char *const *)argv, hosts, own);
    if (merged != NULL && host_put(own, DATABASE, merged, NULL))
        return true;
    say("warning: pre-commit will not find your environments, since its database in %s cannot be written. Try: slop gc --yes",
        session->state->cache);
    return false;
}

/* A tool would take an empty folder for a broken download. The Jail can have written @point. */
static void
remove_mount_point(int cache, const char *point)
{
    g_autofree char *above = g_path_get_dirname(point);
    g_autofree char *name = g_path_get_basename(point);
    g_autofd int parent = *point != '/' && strstr(point, "..") == NULL
                              ? path_open_below(cache, above, O_PATH | O_DIRECTORY)
                              : -1;
    if (parent >= 0 && unlinkat(parent, name, AT_REMOVEDIR) < 0 && errno == ENOTDIR)
        unlinkat(parent, name, 0);
}

static bool
has_point(const GPtrArray *downloads, const char *point)
{
    for (unsigned i = 0; i < downloads->len; i++)
        if (g_str_equal(((const Link *)downloads->pdata[i])->text, point))
            return true;
    return false;
}

/* It ends with the time of pre-commit's database, from which a Jail may have cleaned the rows. */
static GString *
record_new(const GPtrArray *downloads, int cache)
{
    GString *record = g_string_new(NULL);
    for (unsigned i = 0; i < downloads->len; i++)
        g_string_append_c(g_string_append(record, ((const Link *)downloads->pdata[i])->text), '\0');

    g_autofd int database =
        record->len > 0 ? path_open_below(cache, PRE_COMMIT "/" DATABASE, O_PATH) : -1;
    struct stat status;
    if (database >= 0 && fstat(database, &status) == 0)
        g_string_append_printf(record, "/%jd.%ld", (intmax_t)status.st_mtime,
                               status.st_mtim.tv_nsec);
    return record;
}

void
cache_update_downloads(const Policy *policy, const Request *request, const Session *session)
{
    /* It has the host's own, and another launch may need the mount points. */
    if (home_is_writable(request))
        return;
    g_autofd int cache = path_open_real(session->state->cache, O_PATH | O_DIRECTORY);
    g_autoptr(GString) now = record_new(policy->downloads, cache);
    g_autoptr(GString) before = host_read_below(cache, RECORD, RECORD_SIZE_MAX);
    if (before != NULL ? g_string_equal(before, now) : now->len == 0)
        return;

    for (size_t at = 0; before != NULL && at < before->len; at += strlen(before->str + at) + 1)
        if (!has_point(policy->downloads, before->str + at))
            remove_mount_point(cache, before->str + at);

    /* Otherwise the next launch tries again. */
    if (!pre_commit_update(request, session, policy->downloads, cache))
        return;
    g_autoptr(GString) after = record_new(policy->downloads, cache);
    host_put(cache, RECORD, after, NULL);
}
