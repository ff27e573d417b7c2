#include "jail/mounts/builder.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <sys/sendfile.h>
#include <sys/stat.h>
#include <unistd.h>

#include "jail/policy/plan.h"
#include "jail/policy/steps.h"
#include "jail/policy/system.h"
#include "jail/sys/channel.h"
#include "jail/sys/host.h"
#include "jail/sys/loader.h"
#include "jail/sys/mount.h"
#include "jail/sys/namespace.h"
#include "jail/sys/seccomp/seccomp.h"

#define SEARCH_SECONDS 25 /* the launcher waits a little longer */
#define SEARCH_DEPTH_MAX 64
#define STEPS_MAX 20000 /* each is a mount, of which the kernel allows 100,000 */

typedef struct {
    GPtrArray *plan;
    GHashTable *targets; /* of the Steps that it came with */
    gint64 deadline;
} TreeSearch;

#define MOUNTS_FD (CHANNEL_FD + 1)
#define DRAFT_PATH "/.slop/draft" /* a file that is about to be mounted */
#define COPY_CHUNK_SIZE (1 << 20)

/* Private, or a mount on it would appear on the host, and one of the host's here with its owners.
 */
static int
clone_unmapped(int tree, int mapping)
{
    struct mount_attr how = {
        .attr_set = MOUNT_NO_PRIVILEGES | MOUNT_ATTR_RDONLY | MOUNT_ATTR_IDMAP,
        .propagation = MS_PRIVATE,
        .userns_fd = (unsigned)mapping,
    };
    return mapping >= 0 ? mount_clone_as(tree, MOUNT_RECURSIVE, how) : -1;
}

/* Masks what is not for every user in the @folder at @path, and in those up to @depth below it;
 * whatever cannot be looked at too. What another Step mounts over is passed by: a mask beneath it
 * would keep the file from being renamed. Returns false if a limit is reached. */
static bool
search_folder(TreeSearch *search, DIR *folder, const char *path, int depth)
{
    for (const struct dirent *entry; (entry = host_next(folder)) != NULL;) {
        struct stat status = {0};
        if (entry->d_type == DT_LNK ||
            (fstatat(dirfd(folder), entry->d_name, &status, AT_SYMLINK_NOFOLLOW) < 0 &&
             errno == ENOENT))
            continue;
        bool is_public = system_mode_is_public(status.st_mode);
        bool is_folder = entry->d_type == DT_DIR;
        if (is_public && (!is_folder || depth == 0))
            continue;

        g_autofree char *below = g_build_filename(path, entry->d_name, NULL);
        if (g_hash_table_contains(search->targets, below))
            continue;
        g_autoptr(DIR) inner =
            is_public && depth > 1 ? host_list_below(dirfd(folder), entry->d_name) : NULL;
        if (inner == NULL)
            steps_add(search->plan, is_folder ? STEP_COVER : STEP_MASK, below, NULL);
        else if (!search_folder(search, inner, below, depth - 1))
            return false;
    }
    return search->plan->len <= STEPS_MAX && g_get_monotonic_time() < search->deadline;
}

/* Nix and Guix make all that they have finished readable, and may have millions of files. */
static bool
search_tree(TreeSearch *search, int tree, const char *path, GError **error)
{
    g_autoptr(DIR) folder = host_list_below(tree, "");
    int depth = g_str_has_suffix(path, "/store") ? 0 : SEARCH_DEPTH_MAX;
    if (folder != NULL && search_folder(search, folder, path, depth))
        return true;
    return fail_with(
        error, "cannot hide what only root may read in %s: %s. Launch as an ordinary user", path,
        folder == NULL ? "it cannot be listed" : "there is too much to search or to mask");
}

/* In a launch by root, keeps the Jail from what not every user may read in the system's trees.
 * Without capabilities it is still uid 0, and so the owner of a file with mode 0600.
 *
 * Each tree is mounted again with its owners unmapped. The kernel then takes the Jail for any other
 * user there, at each access and at no cost. That needs CAP_SYS_ADMIN on the host and filesystems
 * that support it; a container has neither. There the whole tree is searched at each launch, and
 * what is found is masked. No cache would do: a chmod changes no folder's time.
 *
 * So this gives each Step of @plan that is_roots its mount, or adds masks below it. It runs while
 * the builder is still in the host's namespaces. */
static bool
hide_root_only(GPtrArray *plan, GError **error)
{
    g_autoptr(GHashTable) targets = g_hash_table_new(g_str_hash, g_str_equal);
    g_autoptr(GPtrArray) trees = g_ptr_array_new();
    for (unsigned i = 0; i < plan->len; i++) {
        Step *step = plan->pdata[i];
        g_hash_table_add(targets, step->target);
        if (step->is_roots)
            g_ptr_array_add(trees, step);
    }

    g_autofd int mapping = trees->len > 0 ? namespace_new_without_owners() : -1;
    TreeSearch search = {plan, targets, g_get_monotonic_time() + SEARCH_SECONDS * G_USEC_PER_SEC};
    for (unsigned i = 0; i < trees->len; i++) {
        Step *step = trees->pdata[i];
        g_autofd int tree = open(step->source, O_PATH | O_DIRECTORY | O_CLOEXEC);
        if ((step->fd = clone_unmapped(tree, mapping)) >= 0)
            step->is_base = false; /* it goes on top of bubblewrap's */
        else if (!search_tree(&search, tree, step->target, error))
            return false;
    }
    steps_sort(plan);
    return true;
}

static bool
check(bool done, const char *verb, const char *object, GError **error)
{
    return done || fail_with(error, "cannot %s %s: %m", verb, object);
}

static bool
restrict_mount(const char *target, MountReach reach, uint64_t attribute, GError **error)
{
    struct mount_attr attributes = {.attr_set = attribute};
    return check(mount_change(AT_FDCWD, target, reach, attributes), "restrict", target, error);
}

static bool
refuse(const GPtrArray *plan, const Step *step, GError **error)
{
    const char *advice = "";
    for (unsigned i = 0; i < plan->len; i++) {
        const Step *cache = plan->pdata[i];
        if (cache->is_cache && path_is_within(step->target, cache->target))
            advice = "; to empty the Jail's caches, run: slop gc --yes";
    }
    return fail_with(error, "cannot put %s in the Jail: %s%s", step->target,
                     errno == ELOOP ? "it was replaced by a link" : strerror(errno), advice);
}

/* The host's file @fd, with all that is mounted below it. Takes @fd. */
static int
clone_mount(int fd, uint64_t attributes)
{
    g_autofd int source = fd;
    struct mount_attr how = {.attr_set = attributes};
    return source >= 0 ? mount_clone_as(source, MOUNT_RECURSIVE, how) : -1;
}

/* Its owner could change its mode on the host. On a read-only mount it can still be written to. */
static int
clone_device(int fd)
{
    struct stat status;
    bool is_anothers = fd >= 0 && fstat(fd, &status) == 0 && status.st_uid != getuid();
    return clone_mount(fd, MOUNT_ATTR_NOSUID | (is_anothers ? 0 : MOUNT_ATTR_RDONLY));
}

static int
open_source(const Step *step)
{
    return step->pinned ? path_open_real(step->source, O_PATH)
                        : open(step->source, O_PATH | O_CLOEXEC);
}

/* Sets the Step's descriptor, if it needs one. */
static bool
gather(Step *step)
{
    switch (step->kind) {
    case STEP_READ:
        return (step->fd =
                    clone_mount(open_source(step), MOUNT_NO_PRIVILEGES | MOUNT_ATTR_RDONLY)) >= 0;
    case STEP_WRITE:
        return (step->fd = clone_mount(open_source(step), MOUNT_NO_PRIVILEGES)) >= 0;
    case STEP_DEVICE:
        return (step->fd = clone_device(open_source(step))) >= 0;
    case STEP_EMPTY:
        return (step->fd = mount_new_tmpfs(g_str_has_suffix(step->target, "/tmp") ? "1777" : "755",
                                           MOUNT_NO_PRIVILEGES)) >= 0;
    case STEP_COVER:
        return (step->fd = mount_new_tmpfs("0", MOUNT_NO_PRIVILEGES | MOUNT_ATTR_RDONLY)) >= 0;
    case STEP_TERMINALS:
        return (step->fd =
                    mount_new("devpts", (const char *[]){"mode", "620", "ptmxmode", "666", NULL},
                              MOUNT_ATTR_NOSUID | MOUNT_ATTR_NOEXEC)) >= 0;
    case STEP_COPY:
        return (step->fd = open(step->source, O_RDONLY | O_CLOEXEC)) >= 0;
    case STEP_LOADER:
        return (step->fd = loader_copy(step->source)) >= 0;
    default:
        return true;
    }
}

/* Opens all that @plan takes from the host. */
static bool
gather_all(GPtrArray *plan, const char *etc, GError **error)
{
    for (unsigned i = 0; i < plan->len; i++) {
        Step *step = plan->pdata[i];
        if (step->is_etc)
            step->source = g_strconcat(etc, step->target, NULL);
        if (!step->is_base && step->fd < 0 && !gather(step))
            return refuse(plan, step, error);
    }
    return true;
}

static int make_and_open(const char *path, mode_t type, mode_t folder_mode);

static int
open_parent(const char *path)
{
    g_autofree char *parent = g_path_get_dirname(path);
    int fd = path_open_real(parent, O_PATH);
    return fd >= 0 || errno != ENOENT ? fd : make_and_open(parent, S_IFDIR, 0755);
}

/* It may be there already. */
static int
make_and_open(const char *path, mode_t type, mode_t folder_mode)
{
    g_autofd int parent = open_parent(path);
    if (parent < 0)
        return -1;
    int made = type == S_IFDIR ? mkdirat(parent, basename(path), folder_mode)
                               : mknodat(parent, basename(path), S_IFREG | 0444, 0);
    return made == 0 || errno == EEXIST ? path_open_below(parent, basename(path), O_PATH) : -1;
}

/* What is written to a mount point of slop's own, while remount.h has the mount off, would be lost
 * beneath the next one. So that fails. */
static bool
attach(int mount, const char *target)
{
    struct stat status;
    if (mount < 0 || fstat(mount, &status) < 0)
        return false;

    g_autofree char *parent = g_path_get_dirname(target);
    g_autofd int point = make_and_open(target, status.st_mode & S_IFMT,
                                       g_str_equal(parent, "/run/slop") ? 0555 : 0755);
    return mount_attach(mount, point, "");
}

/* With the content of @source, or else with @text. */
static bool
write_file(const char *path, mode_t mode, int source, const char *text)
{
    g_autofd int parent = open_parent(path);
    if (parent < 0)
        return false;
    g_autofd int file =
        openat(parent, basename(path), O_WRONLY | O_CREAT | O_TRUNC | O_NOFOLLOW | O_CLOEXEC, mode);
    if (file < 0)
        return false;
    if (source < 0)
        return write(file, text, strlen(text)) == (ssize_t)strlen(text);

    ssize_t count;
    while ((count = sendfile(file, source, NULL, COPY_CHUNK_SIZE)) > 0) {
    }
    return count == 0;
}

static bool
mount_file(const char *target, mode_t mode, int source, const char *text)
{
    if (!write_file(DRAFT_PATH, mode, source, text))
        return false;

    g_autofd int mount =
        clone_mount(path_open_real(DRAFT_PATH, O_PATH), MOUNT_NO_PRIVILEGES | MOUNT_ATTR_RDONLY);
    return attach(mount, target) && unlink(DRAFT_PATH) == 0;
}

/* In a cache, an earlier launch may have made it, or another may be making it now. */
static bool
make_link(const char *path, const char *text)
{
    g_autofd int parent = open_parent(path);
    if (parent < 0)
        return false;
    char old[PATH_MAX] = "";
    if (readlinkat(parent, basename(path), old, sizeof old - 1) > 0 && !g_str_equal(old, text))
        unlinkat(parent, basename(path), 0);
    return symlinkat(text, parent, basename(path)) == 0 || errno == EEXIST;
}

static bool
place(const Step *step)
{
    switch (step->kind) {
    case STEP_TEXT:
    case STEP_COPY:
        return write_file(step->target, plan_mode_of(step), step->fd, step->source);
    case STEP_OVERLAY:
    case STEP_LOADER:
        return mount_file(step->target, plan_mode_of(step), step->fd, step->source);
    case STEP_MASK:
        return mount_file(step->target, 0, -1, "");
    case STEP_LINK:
        return make_link(step->target, step->source);
    case STEP_FOLDER:
        return mkdir(step->target, 0755) == 0;
    default:
        return attach(step->fd, step->target);
    }
}

/* Puts it all in the caller's root, and makes that read-only. */
static bool
place_all(const GPtrArray *plan, GError **error)
{
    umask(0);
    for (unsigned i = 0; i < plan->len; i++) {
        const Step *step = plan->pdata[i];
        if (!step->is_base && !step->is_in_etc && !place(step))
            return refuse(plan, step, error);
    }
    struct mount_attr read_only = {.attr_set = MOUNT_ATTR_RDONLY};
    return check(mount_change(AT_FDCWD, "/", MOUNT_ALONE, read_only), "make",
                 "the Jail's root read-only", error);
}

/* A read-only mount may be another Jail's project, unless an allowed program is in it. */
static bool
may_be_written(const Policy *policy, const Grant *grant)
{
    if (grant->kind != GRANT_SHOW)
        return grant->kind != GRANT_READ;
    for (unsigned i = 0; i < policy->programs.allowed->len; i++)
        if (path_is_within(policy->programs.allowed->pdata[i], grant->source))
            return false;
    return grant->is_asked && !system_holds(grant->source);
}

/* Also where this Jail may only read: another may write there. */
static bool
forbid_execution(const Policy *policy, const GPtrArray *plan, GError **error)
{
    for (unsigned i = 0; i < plan->len; i++) {
        const Step *step = plan->pdata[i];
        bool is_written = step->kind == STEP_WRITE;
        for (unsigned j = 0; step->kind == STEP_READ && j < policy->grants->len; j++) {
            const Grant *grant = policy->grants->pdata[j];
            is_written |=
                may_be_written(policy, grant) && path_is_within(step->source, grant->source);
        }
        MountReach reach = is_written && !step->is_cache ? MOUNT_RECURSIVE : MOUNT_ALONE;
        if ((is_written || step->kind == STEP_EMPTY) &&
            !restrict_mount(step->target, reach, MOUNT_ATTR_NOEXEC, error))
            return false;
    }
    return true;
}

/* The name of @path, if it lies directly in @folder. */
static const char *
name_in(const char *folder, const char *path)
{
    const char *slash = strrchr(path, '/');
    return (size_t)(slash - path) == strlen(folder) && g_str_has_prefix(path, folder) ? slash + 1
                                                                                      : NULL;
}

/* Mounts @name of the folder @whole in @thin. */
static bool
keep(int whole, int thin, const char *name)
{
    struct stat status;
    if (fstatat(whole, name, &status, 0) < 0)
        return true;
    return (S_ISDIR(status.st_mode) ? mkdirat(thin, name, 0755)
                                    : mknodat(thin, name, S_IFREG, 0)) == 0 &&
           mount_bind(whole, name, thin, name);
}

static bool
keep_only_allowed(const Programs *programs, const char *folder, GError **error)
{
    g_autofd int whole = open(folder, O_PATH | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    if (whole < 0 && errno == ENOENT)
        return true;
    g_autofd int thin = whole >= 0 ? mount_new_tmpfs("755", MOUNT_NO_PRIVILEGES) : -1;
    if (!check(mount_attach(thin, whole, ""), "cover", folder, error))
        return false;

    for (unsigned i = 0; i < programs->allowed->len; i++) {
        const char *path = programs->allowed->pdata[i];
        const char *name = name_in(folder, path);
        if (name != NULL && !check(keep(whole, thin, name), "keep", path, error))
            return false;
    }
    for (unsigned i = 0; i < programs->links->len; i++) {
        const Link *link = programs->links->pdata[i];
        const char *name = name_in(folder, link->path);
        if (name != NULL && !check(symlinkat(link->text, thin, name) == 0 || errno == EEXIST,
                                   "keep", link->path, error))
            return false;
    }
    return restrict_mount(folder, MOUNT_ALONE, MOUNT_ATTR_RDONLY, error);
}

/* Leaves only the allowed programs in their folders, hides the blocked ones, and has nothing
 * executed where a Jail can write. */
static bool
limit_programs(const Policy *policy, const GPtrArray *plan, GError **error)
{
    const Programs *programs = &policy->programs;
    if (programs->is_closed && !forbid_execution(policy, plan, error))
        return false;

    for (unsigned i = 0; i < programs->folders->len; i++)
        if (!keep_only_allowed(programs, programs->folders->pdata[i], error))
            return false;

    for (unsigned i = 0; i < programs->hidden->len; i++) {
        const char *path = programs->hidden->pdata[i];
        if (!check(mount_bind(AT_FDCWD, POLICY_BLOCKED_PATH, AT_FDCWD, path) || errno == ENOENT,
                   "hide", path, error))
            return false;
    }
    return true;
}

static bool
place_descriptors(int diagnostics, int channel, int mounts)
{
    int namespace = fcntl(mounts, F_DUPFD, MOUNTS_FD + 1);
    return dup2(diagnostics, STDERR_FILENO) >= 0 && dup2(channel, CHANNEL_FD) >= 0 &&
           dup2(namespace, MOUNTS_FD) >= 0 && close_range(MOUNTS_FD + 1, ~0U, 0) == 0;
}

/* @plan is this process's own copy. */
static bool
build(const Policy *policy, GPtrArray *plan, const char *etc, bool *is_stale, GError **error)
{
    if (getuid() == 0 && !hide_root_only(plan, error))
        return false;

    /* The table also holds the copy open, so that the command does not wait for the kernel to take
     * it down. */
    int table =
        namespace_copy_mounts(MOUNTS_FD) ? open("/proc/self/mountinfo", O_RDONLY | O_CLOEXEC) : -1;
    if (!check(table >= 0 && seccomp_confine(&seccomp_builder), "prepare", "the mounts", error))
        return false;

    bool is_gathered = gather_all(plan, etc, error);
    if (!channel_receive(CHANNEL_FD, &(Packet){0}, -1))
        _exit(0); /* the Jail has failed, and says why */

    if (!is_gathered ||
        !check(namespace_enter(MOUNTS_FD, CLONE_NEWNS), "enter", "the Jail", error) ||
        !place_all(plan, error))
        return false;
    *is_stale = policy->is_nested && mount_table_has_changed(table);

    /* So that what the guard mounts later reaches the Jails within. */
    struct mount_attr shared = {.propagation = MS_SHARED};
    return limit_programs(policy, plan, error) &&
           (!policy->may_nest || check(mount_change(AT_FDCWD, "/", MOUNT_RECURSIVE, shared),
                                       "share", "the mounts", error));
}

bool
builder_start(Helper *builder, const Policy *policy, const GPtrArray *plan, const char *etc,
              int mounts, int diagnostics, GError **error)
{
    int ends[2] = {-1, -1};
    pid_t pid = channel_pair(ends) ? fork() : -1;
    if (pid == 0) {
        GError *failure = NULL;
        bool is_stale = false;
        if (check(place_descriptors(diagnostics, ends[1], mounts), "prepare", "the mounts",
                  &failure) &&
            build(policy, (GPtrArray *)plan, etc, &is_stale, &failure))
            channel_tell(CHANNEL_FD, is_stale ? PACKET_STALE : PACKET_READY, 0);
        else
            dprintf(STDERR_FILENO, "%s\n", failure->message);
        _exit(0);
    }

    g_clear_fd(&ends[1], NULL);
    *builder = (Helper){MAX(pid, 0), ends[0]};
    return check(pid > 0, "start a process for", "the Jail's mounts", error);
}

static bool
clone_step(const void *step, int *tree, GError **error)
{
    Step copy = *(const Step *)step;
    bool is_cloned = gather(&copy);
    *tree = copy.fd;
    return check(is_cloned, "mount", copy.source, error);
}

static bool
clone_step_without_programs(const void *step, int *tree, GError **error)
{
    struct mount_attr how = {.attr_set = MOUNT_ATTR_NOEXEC};
    return clone_step(step, tree, error) && check(mount_change(*tree, "", MOUNT_RECURSIVE, how),
                                                  "restrict", ((const Step *)step)->source, error);
}

int
builder_clone_grant(const Policy *policy, const Grant *grant, int mounts, GError **error)
{
    Step step = {grant->kind == GRANT_WRITE ? STEP_WRITE : STEP_READ, grant->target, grant->source,
                 .pinned = true};
    bool is_inert = policy->programs.is_closed && may_be_written(policy, grant);
    int tree = -1;
    namespace_call_in_copy(mounts, is_inert ? clone_step_without_programs : clone_step, &step,
                           &tree, error);
    return tree;
}
