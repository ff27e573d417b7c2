#include "jail/guard/git/writes.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "jail/guard/git/files.h"
#include "jail/guard/git/location.h"
#include "jail/guard/git/own.h"
#include "jail/guard/git/repositories.h"
#include "jail/guard/git/sources.h"
#include "jail/guard/protected.h"
#include "jail/guard/report.h"
#include "jail/guard/view-mounts.h"
#include "jail/policy/git/inside.h"
#include "jail/sys/host.h"
#include "jail/sys/path.h"

/* git holds a lock for a moment. One that is older has been left behind. */
#define LOCK_STALE_SECONDS 60

#define OPEN_FLAGS (O_ACCMODE | O_APPEND | O_CREAT | O_EXCL | O_TRUNC | O_SYNC)

#define RUNS_PROGRAMS "git outside the Jail might run a program for it"
#define RELIED_ON "git outside the Jail relies on it"

/* A new worktree's config, which git copies without a lock. It writes to a memfd, and that is
 * checked at the next call. */
static struct {
    int folder; /* as the caller sees it */
    int text;
} awaited = {-1, -1};

/* Were the Jail to put its own file in the place of a lock of the user's git, that git would go on
 * to make it the config. */
static bool
is_anothers_lock(const GitLocation *where, bool may_be_stale)
{
    gint64 age = g_get_real_time() - host_nanoseconds(where->status.stx_ctime) / 1000;
    return where->kind == NAME_LOCK && where->exists && where->guarded->origin != GIT_NEW &&
           !git_location_is_own(&where->status) &&
           (!may_be_stale || where->is_foreign || age < LOCK_STALE_SECONDS * G_TIME_SPAN_SECOND);
}

/* `git gc` locks every worktree's HEAD, and shortens its log. */
static const char *
find_objection(const GitLocation *where, bool removes)
{
    const char *below = where->path + strlen(where->directory);
    bool is_log = g_str_equal(below, "/logs") || g_str_equal(below, "/reftable");
    if (where->is_foreign && !g_str_has_suffix(where->name, ".lock") && (removes || !is_log))
        return "it belongs to a checkout outside the Jail";
    if (is_anothers_lock(where, removes))
        return "a git outside the Jail holds it";

    bool is_relied_on = where->kind != NAME_PLAIN && where->kind != NAME_LOCK &&
                        where->kind != NAME_INDEX && !where->is_inert && !where->is_removable &&
                        !(removes && where->is_submodule);
    if (removes || (where->kind == NAME_VITAL && where->exists))
        return is_relied_on ? RELIED_ON : NULL;
    return where->kind == NAME_FORBIDDEN ? RUNS_PROGRAMS : NULL;
}

static CallResult
refusal(const GitLocation *where, const char *reason)
{
    return git_files_refuse(where->is_foreign ? where->directory : where->file, reason,
                            "Ask the user");
}

/* At the top, a name that ends so may also be another tool's file. */
static bool
is_gits_lock(const GitLocation *where)
{
    return where->kind == NAME_LOCK ||
           (where->is_inert && g_str_has_suffix(where->name, ".lock")) ||
           g_str_has_suffix(where->name, "HEAD.lock") ||
           g_str_equal(where->name, "packed-refs.lock");
}

/* What the caller writes to a worktree's commondir is dropped: there is one right text. */
static CallResult
open_commondir(const GitLocation *where)
{
    g_autoptr(GString) text = g_string_new(GIT_COMMON);
    if (!where->is_removable)
        return refusal(where, RUNS_PROGRAMS);
    return call_opened(
        host_put(where->folder, where->name, text, NULL) ? memfd_create("slop", MFD_CLOEXEC) : -1);
}

static CallResult
await_config(const JailCall *call)
{
    g_clear_fd(&awaited.folder, NULL);
    g_clear_fd(&awaited.text, NULL);
    awaited.folder = fcntl(call->target.folder, F_DUPFD_CLOEXEC, 0);
    awaited.text = memfd_create("slop", MFD_CLOEXEC);
    return call_opened(fcntl(awaited.text, F_DUPFD_CLOEXEC, 0));
}

static void
put_awaited_config(void)
{
    g_autoptr(GString) text = host_read_fd(awaited.text, GIT_CONFIG_SIZE_MAX);
    if (text != NULL && text->len == 0)
        return;

    g_auto(GitLocation) where = GIT_LOCATION_NONE;
    if (text != NULL &&
        git_location_find(&where, &(CallTarget){awaited.folder, "config.worktree"}) &&
        where.kind == NAME_CONFIG && !where.exists && find_objection(&where, false) == NULL) {
        CallResult result = git_files_put_config(&where, text, NULL);
        if (result.error != 0)
            report_warning(
                "the worktree of %s did not get the settings of the one that it was made from.",
                where.path);
        g_free(result.message);
    }
    g_clear_fd(&awaited.folder, NULL);
    g_clear_fd(&awaited.text, NULL);
}

/* git reads a config once it has the lock, and runs hooks once it has the index's. */
static void
update_for_lock(const GitLocation *where)
{
    g_autofree char *path = g_strndup(where->file, strlen(where->file) - strlen(".lock"));
    g_autofree char *common =
        g_canonicalize_filename(where->is_worktree ? "../.." : ".", where->path);
    if (g_str_equal(where->name, "config.lock") || g_str_equal(where->name, "config.worktree.lock"))
        git_sources_cover(path);
    else if (g_str_equal(where->name, "index.lock"))
        git_hooks_update(common);
}

/* An object may be a hard link into another repository. */
static CallResult
open_file(const GitLocation *where, const JailCall *call)
{
    if (where->kind == NAME_COMMONDIR)
        return open_commondir(where);
    if (where->kind == NAME_CONFIG && where->is_worktree && where->depth == 0 && !where->exists &&
        g_str_equal(where->name, "config.worktree"))
        return await_config(call);
    if (where->kind == NAME_CONFIG || where->kind == NAME_INDEX || where->kind == NAME_HEAD)
        return git_files_refuse(where->name,
                                "it has to be checked, and so cannot be written in place",
                                "Use git, or write a new file beside it and rename that");
    if ((call->flags & (O_DIRECTORY | O_PATH)) ||
        (where->exists && (!S_ISREG(where->status.stx_mode) || where->status.stx_nlink > 1)))
        return CALL_GOES_ON;

    bool is_new_lock = is_gits_lock(where) && !where->exists;
    int flags = (call->flags & OPEN_FLAGS) | (is_new_lock ? O_EXCL : 0);
    int fd = openat(where->folder, where->name, flags | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC,
                    call->mode & ACCESSPERMS);
    CallResult result = call_opened(fd);
    if (fd >= 0 && !where->exists)
        fchmod(fd, call->mode & ACCESSPERMS); /* the guard has a umask too */
    if (fd >= 0 && is_new_lock)
        git_location_note_own(where);
    if (fd >= 0 && is_new_lock && where->depth == 0)
        update_for_lock(where);
    return result;
}

static CallResult
make_folder(const GitLocation *where, const JailCall *call)
{
    if (where->depth == 0 && where->kind != NAME_PLAIN && where->kind != NAME_VITAL)
        return refusal(where, "git needs that name for a file");
    if (mkdirat(where->folder, where->name, (call->mode & ACCESSPERMS) | S_IRWXU) < 0)
        return call_made(false);

    struct stat made; /* the guard has a umask too */
    g_autofd int fd = host_open_below(where->folder, where->name, O_RDONLY | O_DIRECTORY);
    if (fstat(fd, &made) == 0 && (call->mode & ACCESSPERMS & ~made.st_mode) != 0)
        fchmod(fd, (made.st_mode & ALLPERMS) | (call->mode & ACCESSPERMS));
    if (!where->is_inert)
        git_location_note_own(where);
    if (g_str_equal(where->path, where->guarded->path) &&
        g_str_equal(where->name, GUARD_WORKTREES)) {
        g_autofree char *open_part = g_build_filename(where->path, GIT_OPEN_PART, NULL);
        return call_made(views_thaw(where->file, open_part));
    }
    return call_made(true);
}

/* Takes away what the guard has mounted there, since it is about to be removed. */
static bool
release(const GitLocation *where, const JailCall *call)
{
    const char *below = where->file + strlen(where->guarded->path);
    if (call->kind != CALL_RMDIR)
        return where->kind == NAME_CONFIG && git_cover_remove(where->file);
    return where->guarded->origin != GIT_FIXED &&
           (g_str_equal(below, "/" GIT_OPEN_PART) || g_str_equal(below, "/" GUARD_WORKTREES)) &&
           views_release(call->target.folder, where->name);
}

static CallResult
remove_name(const GitLocation *where, const JailCall *call)
{
    bool is_open_part = g_str_equal(where->file + strlen(where->guarded->path), "/" GIT_OPEN_PART);
    if (where->is_mounted && !release(where, call))
        return call_failed(EBUSY);

    where->guarded->is_half_removed |= is_open_part && where->is_mounted;
    if (call->kind == CALL_RMDIR && !where->is_inert)
        git_hooks_remove_last(where->file, &call->target);
    if (unlinkat(where->folder, where->name, call->kind == CALL_RMDIR ? AT_REMOVEDIR : 0) < 0)
        return call_made(false);
    git_location_set_own(&where->status, false, NULL);
    return call_made(true);
}

/* A caller whose working directory is the real folder stays there. */
static CallResult
refuse_or_take_hooks(const GitLocation *where, const char *objection)
{
    g_autofree char *hooks = g_build_filename(where->directory, "hooks", NULL);
    if (!path_is_within(where->path, hooks) || !where->may_have_own || where->is_foreign ||
        where->is_worktree || protected_is_locked(hooks) || guard_conf.may_nest)
        return refusal(where, objection);

    g_autofree char *own = git_own_path(where->directory, "hooks");
    if (own != NULL && views_shows(hooks, own, MOUNT_KIND_COVERED))
        return git_files_refuse(hooks, "the Jail has just got its own in that place",
                                "Run `cd \"$PWD\"`, and try again");
    if (!git_hooks_take(where->directory))
        return refusal(where, objection);

    return call_with_message(
        (CallResult){.fd = -1, .must_repeat = true},
        "Hooks that are changed here hold in the Jail only. For git outside it, the user has to install them there.");
}

/* The git directory whose hooks @where is, or lies in; or NULL. The caller owns it. */
static char *
find_hooks(const GitLocation *where)
{
    bool may_be = !where->is_foreign && strstr(where->file, "/hooks") != NULL;
    g_autofree char *path = may_be ? views_trace(where->folder, where->name) : NULL;
    return path != NULL ? git_hooks_find(where->file, path) : NULL;
}

static bool
is_directly_in(const GitLocation *where, const char *directory)
{
    struct statx here, there;
    return host_stat_below(where->folder, "", &here) && host_stat(directory, &there) &&
           host_is_same_file(&here, &there);
}

/* Nothing tells yet whether the whole @directory is going. So this succeeds, and touches only the
 * Jail's own hooks. */
static CallResult
remove_hook(const GitLocation *where, const JailCall *call, const char *directory)
{
    int flags = call->kind == CALL_RMDIR ? AT_REMOVEDIR : 0;
    if (S_ISDIR(where->status.stx_mode) != (flags != 0))
        return call_failed(flags != 0 ? ENOTDIR : EISDIR);

    g_autofree char *path = views_trace(where->folder, where->name);
    if (path == NULL || !path_is_within(path, directory))
        return call_failed(ESTALE);

    const char *objection = find_objection(where, true);
    bool is_whole = is_directly_in(where, directory);
    if (objection != NULL && (is_whole || guard_conf.may_nest))
        return refusal(where, objection);

    bool is_link = is_whole && flags == 0;
    if (!is_link && (protected_is_locked(path) || !git_hooks_take(directory)))
        return refusal(where, RELIED_ON);
    if (is_whole && !is_link && !git_hooks_are_emptied(directory))
        return call_failed(ENOTEMPTY);
    if (is_whole)
        git_hooks_remove_last(where->path, &(CallTarget){call->target.folder, ""});

    return call_with_message(
        call_made(is_whole || git_hooks_remove_own(directory, path, flags)),
        "The hooks in %.300s stay for git outside the Jail, and their folder stays here, until their whole repository is removed. Otherwise the user has to remove them.",
        directory);
}

/* For a folder, mv then copies it, file by file. */
static CallResult
rename_file(const GitLocation *where, const JailCall *call)
{
    g_auto(GitLocation) source = GIT_LOCATION_NONE;
    if (g_str_equal(call->source.name, ".git"))
        return git_files_refuse("A repository's place", "a git directory is a mount there",
                                "Ask the user to run this command outside");
    if (!host_is_read_only(call->source.folder) || !git_location_find(&source, &call->source) ||
        source.guarded != where->guarded)
        return CALL_GOES_ON;
    if (!source.exists || source.is_mounted || !S_ISREG(source.status.stx_mode))
        return call_failed(!source.exists ? ENOENT : source.is_mounted ? EBUSY : EXDEV);
    if (call->flags & ~RENAME_NOREPLACE)
        return call_failed(EINVAL);

    g_autofree char *hooked = find_hooks(&source);
    const char *objection = hooked != NULL ? RELIED_ON : find_objection(&source, true);
    if (objection != NULL)
        return refuse_or_take_hooks(&source, objection);

    /* A lock that is not there yet may be another's by the time of the rename. */
    bool is_lock = where->kind == NAME_LOCK;
    if (is_lock && (!where->exists || !git_location_is_hooks_index(where)))
        return refusal(where, "it is a lock");

    bool is_plain = where->kind == NAME_PLAIN || where->kind == NAME_VITAL;
    CallResult result = where->kind == NAME_COMMONDIR ? open_commondir(where)
                        : is_plain ? call_made(renameat2(source.folder, source.name, where->folder,
                                                         where->name, (unsigned)call->flags) == 0)
                                   : git_files_put(where, &source);
    g_clear_fd(&result.fd, NULL);
    if (result.error == 0 && !is_plain && !host_is_same_file(&source.status, &where->status))
        unlinkat(source.folder, source.name, 0);
    if (result.error == 0)
        git_location_set_own(&source.status, false, NULL);
    if (result.error == 0 && is_lock) {
        git_location_set_own(&where->status, false, NULL);
        git_location_note_own(where);
    }
    return result;
}

/* git and libgit2 try whether links work, in a new repository. */
static CallResult
make_link(const GitLocation *where, const JailCall *call)
{
    if (!g_str_equal(call->text, "testing") || strchr("t_", *where->name) == NULL)
        return refusal(where, "a link would lead the writes of git outside the Jail elsewhere");
    return call_made(symlinkat(call->text, where->folder, where->name) == 0);
}

/* git would pass over a repository that it cannot read, and take the next one that it finds. */
static CallResult
change_status(const GitLocation *where, const JailCall *call)
{
    struct statx status;
    g_autofd int fd = host_open_below(where->folder, where->name, O_PATH);
    g_autofree char *name = g_strdup_printf("%d", fd);
    if (!host_stat_below(fd, "", &status) || S_ISLNK(status.stx_mode))
        return CALL_GOES_ON;

    unsigned kept = S_ISDIR(status.stx_mode) ? S_IRWXU | (call->mode & S_ISGID) : S_IRUSR;
    return call_made(call->kind == CALL_TOUCH
                         ? utimensat(AT_FDCWD, name, call->times, 0) == 0
                         : fchmodat(AT_FDCWD, name, (call->mode & ACCESSPERMS) | kept, 0) == 0);
}

/* Only the kernel says no. By its answer for a git directory itself, an inner slop knows that it is
 * guarded. */
static CallResult
answer_access(const GitLocation *where, const JailCall *call)
{
    g_autofd int fd = host_open_below(where->folder, where->name, O_PATH);
    bool may = (where->kind == NAME_PLAIN || where->kind == NAME_LOCK) &&
               find_objection(where, true) == NULL && !git_directory_is_one(fd, NULL) &&
               !S_ISLNK(where->status.stx_mode) &&
               faccessat(where->folder, where->name, (int)call->mode, 0) == 0;
    return may ? call_made(true) : CALL_GOES_ON;
}

/* What the kernel would say before it looked at any permission. */
static int
find_plain_error(const GitLocation *where, const JailCall *call)
{
    bool creates = call->kind == CALL_MKDIR || call->kind == CALL_SYMLINK;
    bool may_create =
        call->kind == CALL_RENAME || (call->kind == CALL_OPEN && (call->flags & O_CREAT));
    bool is_exclusive =
        may_create && (call->flags & (call->kind == CALL_OPEN ? O_EXCL : RENAME_NOREPLACE));
    if (where->exists)
        return creates || is_exclusive ? EEXIST : 0;
    return creates || may_create ? 0 : ENOENT;
}

void
git_writes_finish(void)
{
    G_GNUC_UNUSED g_autoptr(GRecMutexLocker) locker = repositories_lock();
    git_location_remove_own_locks();
    git_own_report();
    g_autofd int mark = path_open_real(GIT_UNSIGNED_PATH, O_PATH);
    if (mark >= 0)
        report_warning(
            "commits or tags that were made in the Jail are NOT SIGNED, since your key stays outside. " GIT_UNSIGNED_ADVICE);
}

static CallResult
make(const JailCall *call)
{
    g_auto(GitLocation) where = GIT_LOCATION_NONE;
    if (!git_location_find(&where, &call->target))
        return CALL_GOES_ON;

    int error = find_plain_error(&where, call);
    bool removes = call->kind == CALL_UNLINK || call->kind == CALL_RMDIR;
    g_autofree char *hooked = removes || call->kind == CALL_MKDIR ? find_hooks(&where) : NULL;
    if (!removes && hooked != NULL && is_directly_in(&where, hooked) &&
        git_hooks_are_emptied(hooked))
        return call_made(true); /* the caller may think that it has removed the folder */
    if (error != 0 || g_str_equal(where.name, "."))
        return error != 0 ? call_failed(error) : CALL_GOES_ON;
    if (where.is_mounted && !removes && (call->kind != CALL_RENAME || where.kind != NAME_CONFIG))
        return CALL_GOES_ON;
    if (call->kind == CALL_ACCESS)
        return answer_access(&where, call);
    if (removes && hooked != NULL)
        return remove_hook(&where, call, hooked);

    const char *objection = find_objection(&where, removes);
    if (objection != NULL)
        return refuse_or_take_hooks(&where, objection);

    switch (call->kind) {
    case CALL_OPEN:
        return open_file(&where, call);
    case CALL_MKDIR:
        return make_folder(&where, call);
    case CALL_RENAME:
        return rename_file(&where, call);
    case CALL_SYMLINK:
        return make_link(&where, call);
    case CALL_CHMOD:
    case CALL_TOUCH:
        return change_status(&where, call);
    default:
        return remove_name(&where, call);
    }
}

CallResult
git_writes_make(const JailCall *call, bool is_read_only)
{
    bool is_global = git_own_may_be_global(call);
    if (!is_read_only && !is_global && awaited.text < 0)
        return CALL_GOES_ON;

    G_GNUC_UNUSED g_autoptr(GRecMutexLocker) locker = repositories_lock();
    if (awaited.text >= 0)
        put_awaited_config();
    return is_read_only ? make(call) : is_global ? git_own_note_global(call) : CALL_GOES_ON;
}
