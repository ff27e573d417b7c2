#include "launcher/run/prepare.h"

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
#include "launcher/policy/nesting.h"
#include "launcher/policy/packages/notes.h"

#define RECORD ".slop-downloads" /* in the cache: its mount points, each with a NUL */
#define RECORD_SIZE_MAX (1 << 20)
#define DATABASE "db.db"
#define DATABASE_SIZE_MAX (16 << 20)
#define MERGE_MILLISECONDS 5000

bool
prepare_protected(const Request *request, const Session *session, GError **error)
{
    const char *git_dir = request->project->git_dir;
    if (!session->has_broker && inner_locks_git(request->project)) {
        /* Empty, as git init would have left them. */
        g_autofd int directory = path_open_real(git_dir, O_PATH | O_DIRECTORY);
        if (directory < 0 || (mkdirat(directory, "hooks", 0777) < 0 && errno != EEXIST) ||
            (mknodat(directory, "config", S_IFREG | 0666, 0) < 0 && errno != EEXIST))
            return fail_with(error, "cannot protect the hooks and config in %s: %m. Create them.",
                             git_dir);
    }

    g_autofree char *config = g_path_get_dirname(request->places->config_file);
    g_autofree char *data = g_path_get_dirname(request->places->vault_key);
    const char *const folders[] = {config, data, request->places->state};
    for (size_t i = 0; home_is_writable(request) && i < G_N_ELEMENTS(folders); i++)
        if (g_mkdir_with_parents(folders[i], 0700) < 0)
            return fail_with(error, "cannot create %s: %m", folders[i]);
    return true;
}

bool
prepare_home(const Policy *policy, const Mirrors *mirrors, GError **error)
{
    const char *path;
    json_t *kind;
    json_object_foreach(mirrors->mount_points, path, kind) {
        if (access(path, F_OK) == 0)
            continue;
        const Known *known = &known_files[json_integer_value(kind)];
        g_autofree char *parent = g_path_get_dirname(path + strlen(policy->home) + 1);
        g_autofd int folder = tree_make_folder(policy->home, parent, 0700);
        const char *name = strrchr(path, '/') + 1;
        bool is_folder = strchr(known->inside.below, '/') != NULL;
        if (folder >= 0 && (is_folder ? mkdirat(folder, name, 0700)
                                      : mknodat(folder, name, S_IFREG | 0600, 0)) == 0)
            continue;
        int cause = errno;
        if (access(path, F_OK) < 0) { /* or another launch has made it */
            return fail_with(
                error,
                "cannot create %s, on which %s's settings are mounted: %s. Create it, empty.", path,
                known->name, g_strerror(cause));
        }
    }
    return true;
}

static void
remove_link(const char *path)
{
    g_autofd int folder = host_open_parent(path);
    if (host_type(path) == S_IFLNK)
        unlinkat(folder, strrchr(path, '/') + 1, 0);
}

static bool
make_mount_point(const State *state, const char *target, bool is_folder, GError **error)
{
    if (is_folder) /* the user's skill of that name may be linked there */
        remove_link(target);
    g_autofree char *below = is_folder ? g_strdup(target + strlen(state->directory) + 1)
                                       : g_path_get_dirname(target + strlen(state->directory) + 1);
    const char *name = strrchr(target, '/') + 1;
    g_autofd int folder = tree_make_folder(state->directory, below, 0700);
    struct stat status;
    if (folder >= 0 &&
        (is_folder ||
         ((mknodat(folder, name, S_IFREG | 0600, 0) == 0 || errno == EEXIST) &&
          fstatat(folder, name, &status, AT_SYMLINK_NOFOLLOW) == 0 && S_ISREG(status.st_mode))))
        return true;
    return fail_with(error,
                     "%s should be a plain %s, and a link or the like is in the way. Remove that.",
                     target, is_folder ? "folder" : "file");
}

bool
prepare_state(const Policy *policy, const Request *request, const Session *session, GError **error)
{
    const State *state = session->state;
    const char *shared_login = session->account == NULL ? session->login_directory : NULL;
    if (shared_login != NULL && g_mkdir_with_parents(shared_login, 0700) < 0)
        return fail_with(error, "cannot create %s: %m", shared_login);
    if (!state_create(session->state, error))
        return false;

    g_autofd int cache = tree_make_folder(state->directory, ".cache", 0700);
    for (unsigned i = 0; i < policy->caches->len; i++) {
        const char *name = ((const Link *)policy->caches->pdata[i])->text + strlen(state->cache);
        if (cache < 0 || (*name == '/' && mkdirat(cache, name + 1, 0700) < 0 && errno != EEXIST))
            return fail_with(error, "cannot create a folder in %s: %m. Remove it.", state->cache);
    }

    for (unsigned i = 0; i < policy->overlays->len; i++)
        if (!make_mount_point(state, ((const Link *)policy->overlays->pdata[i])->path, false,
                              error))
            return false;
    for (unsigned i = 0; i < policy->grants->len; i++) {
        const Grant *grant = policy->grants->pdata[i];
        if (grant->kind == GRANT_OVER && !make_mount_point(state, grant->target, true, error))
            return false;
    }
    return exposure_record(request->exposure, request->project, error);
}

/* A missing or oversized one counts as empty. */
static int
copy_to_memfd(int folder)
{
    g_autoptr(GString) bytes = host_read_below(folder, DATABASE, DATABASE_SIZE_MAX);
    return helper_memfd(bytes != NULL ? bytes->str : "", bytes != NULL ? bytes->len : 0, NULL);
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

/* For those that the host has gained or lost. */
static void
update_downloads(const Policy *policy, const Request *request, const Session *session)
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

void
prepare_cache(const Policy *policy, const Request *request, const Session *session,
              const Mirrors *mirrors)
{
    update_downloads(policy, request, session);

    const char *state = session->state->directory;
    if (json_object_get(mirrors->trees[FILE_PNPM], "storeDir") != NULL)
        g_clear_fd(&(int){tree_make_folder(state, ".cache/" PACKAGES_PNPM_STORE, 0700)}, NULL);
    if (!supply_chain_is_on(request))
        return;

    /* npx runs install scripts with the first sh on a PATH that has each node_modules/.bin above
     * the package. Without this link, only the wrapper's PATH would give it slop's. */
    g_autofd int folder = tree_make_folder(state, ".cache/npm/node_modules/.bin", 0700);
    if (folder < 0 || (symlinkat(PACKAGES_PROGRAM, folder, "sh") < 0 && errno != EEXIST))
        say_debug("cannot make a link for npx in %s: %s", state, g_strerror(errno));
}
