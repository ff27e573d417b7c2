#include "jail/guard/git/writes.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "jail/guard/git/cover.h"
#include "jail/guard/git/files.h"
#include "jail/guard/git/hooks.h"
#include "jail/guard/git/own.h"
#include "jail/guard/git/repositories.h"
#include "jail/guard/git/sources.h"
#include "jail/guard/git/spot.h"
#include "jail/guard/kept.h"
#include "jail/guard/report.h"
#include "jail/guard/view.h"
#include "jail/policy/git/inside.h"
#include "jail/sys/host.h"
#include "jail/sys/path.h"

/* git holds a lock for a moment. One that is older has been left behind. */
#define LOCK_STALE_SECONDS 60

#define OPEN_FLAGS (O_ACCMODE | O_APPEND | O_CREAT | O_EXCL | O_TRUNC | O_SYNC)

#define RUNS_PROGRAMS "git outside the Jail might run a program for it"
#define RELIED_ON "git outside the Jail relies on it"

static const CallResult not_made = {.fd = -1};

/* A new worktree's config, which git copies without a lock. It writes to a memfd, and that is
 * checked at the next call. */
static struct {
    int folder; /* as the caller sees it */
    int text;
} awaited = {-1, -1};

static CallResult
result_of(bool is_done)
{
    return (CallResult){true, is_done ? 0 : errno, -1};
}

static CallResult
failure(int error)
{
    return (CallResult){true, error, -1};
}

/* Were the Jail to put its own file in the place of a lock of the user's git, that git would go on
 * to make it the config. */
static bool
is_anothers_lock(const Spot *spot, bool may_be_stale)
{
    gint64 age = g_get_real_time() - host_nanoseconds(spot->status.stx_ctime) / 1000;
    return spot->kind == NAME_LOCK && spot->exists && spot->guarded->origin != GIT_NEW &&
           !git_spot_is_own(&spot->status) &&
           (!may_be_stale || spot->is_foreign || age < LOCK_STALE_SECONDS * G_TIME_SPAN_SECOND);
}

/* `git gc` locks every worktree's HEAD, and shortens its log. */
static const char *
find_objection(const Spot *spot, bool removes)
{
    const char *below = spot->path + strlen(spot->directory);
    bool is_log = g_str_equal(below, "/logs") || g_str_equal(below, "/reftable");
    if (spot->is_foreign && !g_str_has_suffix(spot->name, ".lock") && (removes || !is_log))
        return "it belongs to a checkout outside the Jail";
    if (is_anothers_lock(spot, removes))
        return "a git outside the Jail holds it";

    bool is_relied_on = spot->kind != NAME_PLAIN && spot->kind != NAME_LOCK &&
                        spot->kind != NAME_INDEX && !spot->is_inert && !spot->is_removable &&
                        !(removes && spot->is_submodule);
    if (removes || (spot->kind == NAME_VITAL && spot->exists))
        return is_relied_on ? RELIED_ON : NULL;
    return spot->kind == NAME_FORBIDDEN ? RUNS_PROGRAMS : NULL;
}

static CallResult
refusal(const Spot *spot, const char *reason)
{
    g_autofree char *path = g_build_filename(spot->is_foreign ? spot->directory : spot->path,
                                             spot->is_foreign ? NULL : spot->name, NULL);
    return git_files_refuse(path, reason, "Ask the user");
}

/* At the top, a name that ends so may also be another tool's file. */
static bool
is_gits_lock(const Spot *spot)
{
    return spot->kind == NAME_LOCK || (spot->is_inert && g_str_has_suffix(spot->name, ".lock")) ||
           g_str_has_suffix(spot->name, "HEAD.lock") || g_str_equal(spot->name, "packed-refs.lock");
}

/* What the caller writes to a worktree's commondir is dropped: there is one right text. */
static CallResult
open_commondir(const Spot *spot)
{
    g_autoptr(GString) text = g_string_new(GIT_COMMON);
    if (!spot->is_removable)
        return refusal(spot, RUNS_PROGRAMS);
    int fd =
        host_put(spot->folder, spot->name, text, NULL) ? memfd_create("slop", MFD_CLOEXEC) : -1;
    return (CallResult){true, fd >= 0 ? 0 : errno, fd};
}

static CallResult
await_config(const Call *call)
{
    g_clear_fd(&awaited.folder, NULL);
    g_clear_fd(&awaited.text, NULL);
    awaited.folder = fcntl(call->target.folder, F_DUPFD_CLOEXEC, 0);
    awaited.text = memfd_create("slop", MFD_CLOEXEC);
    int fd = fcntl(awaited.text, F_DUPFD_CLOEXEC, 0);
    return (CallResult){true, fd >= 0 ? 0 : errno, fd};
}

static void
put_awaited_config(void)
{
    g_autoptr(GString) text = host_read_fd(awaited.text, GIT_CONFIG_SIZE_MAX);
    if (text != NULL && text->len == 0)
        return;

    g_auto(Spot) spot = SPOT_NONE;
    if (text != NULL && git_spot_find(&spot, &(CallTarget){awaited.folder, "config.worktree"}) &&
        spot.kind == NAME_CONFIG && !spot.exists && find_objection(&spot, false) == NULL) {
        CallResult result = git_files_put_config(&spot, text, NULL);
        if (result.error != 0)
            report_warning(
                "the worktree of %s did not get the settings of the one that it was made from.",
                spot.path);
        g_free(result.message);
    }
    g_clear_fd(&awaited.folder, NULL);
    g_clear_fd(&awaited.text, NULL);
}

/* git reads a config once it has the lock, and runs hooks once it has the index's. */
static void
update_for_lock(const Spot *spot)
{
    g_autofree char *path = g_build_filename(spot->path, spot->name, NULL);
    g_autofree char *common =
        g_canonicalize_filename(spot->is_worktree ? "../.." : ".", spot->path);
    path[strlen(path) - strlen(".lock")] = '\0';
    if (g_str_equal(spot->name, "config.lock") || g_str_equal(spot->name, "config.worktree.lock"))
        git_sources_cover(path);
    else if (g_str_equal(spot->name, "index.lock"))
        git_hooks_update(common);
}

/* An object may be a hard link into another repository. */
static CallResult
open_file(const Spot *spot, const Call *call)
{
    if (spot->kind == NAME_COMMONDIR)
        return open_commondir(spot);
    if (spot->kind == NAME_CONFIG && spot->is_worktree && spot->depth == 0 && !spot->exists &&
        g_str_equal(spot->name, "config.worktree"))
        return await_config(call);
    if (spot->kind == NAME_CONFIG || spot->kind == NAME_INDEX || spot->kind == NAME_HEAD)
        return git_files_refuse(spot->name,
                                "it has to be checked, and so cannot be written in place",
                                "Use git, or write a new file beside it and rename that");
    if ((call->flags & (O_DIRECTORY | O_PATH)) ||
        (spot->exists && (!S_ISREG(spot->status.stx_mode) || spot->status.stx_nlink > 1)))
        return not_made;

    bool is_new_lock = is_gits_lock(spot) && !spot->exists;
    int flags = (call->flags & OPEN_FLAGS) | (is_new_lock ? O_EXCL : 0);
    int fd = openat(spot->folder, spot->name, flags | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC,
                    call->mode & ACCESSPERMS);
    CallResult result = {true, fd >= 0 ? 0 : errno, fd};
    if (fd >= 0 && !spot->exists)
        fchmod(fd, call->mode & ACCESSPERMS); /* the guard has a umask too */
    if (fd >= 0 && is_new_lock)
        git_spot_note_own(spot);
    if (fd >= 0 && is_new_lock && spot->depth == 0)
        update_for_lock(spot);
    return result;
}

static CallResult
make_folder(const Spot *spot, const Call *call)
{
    if (spot->depth == 0 && spot->kind != NAME_PLAIN && spot->kind != NAME_VITAL)
        return refusal(spot, "git needs that name for a file");
    if (mkdirat(spot->folder, spot->name, (call->mode & ACCESSPERMS) | S_IRWXU) < 0)
        return result_of(false);

    struct stat made; /* the guard has a umask too */
    g_autofd int fd = host_open_below(spot->folder, spot->name, O_RDONLY | O_DIRECTORY);
    if (fstat(fd, &made) == 0 && (call->mode & ACCESSPERMS & ~made.st_mode) != 0)
        fchmod(fd, (made.st_mode & ALLPERMS) | (call->mode & ACCESSPERMS));
    if (!spot->is_inert)
        git_spot_note_own(spot);
    if (g_str_equal(spot->path, spot->guarded->path) && g_str_equal(spot->name, GUARD_WORKTREES)) {
        g_autofree char *path = g_build_filename(spot->path, spot->name, NULL);
        g_autofree char *proof = g_build_filename(spot->path, GIT_PROOF, NULL);
        return result_of(views_thaw(path, proof));
    }
    return result_of(true);
}

/* Takes away what the guard has mounted on @path, which is about to be removed. */
static bool
release(const Spot *spot, const Call *call, const char *path)
{
    const char *below = path + strlen(spot->guarded->path);
    if (call->kind != CALL_RMDIR)
        return spot->kind == NAME_CONFIG && git_cover_remove(path);
    return spot->guarded->origin != GIT_FIXED &&
           (g_str_equal(below, "/" GIT_PROOF) || g_str_equal(below, "/" GUARD_WORKTREES)) &&
           views_release(call->target.folder, spot->name);
}

static CallResult
remove_name(const Spot *spot, const Call *call)
{
    g_autofree char *path = g_build_filename(spot->path, spot->name, NULL);
    bool is_proof = g_str_equal(path + strlen(spot->guarded->path), "/" GIT_PROOF);
    if (spot->is_mounted && !release(spot, call, path))
        return failure(EBUSY);

    spot->guarded->is_going |= is_proof && spot->is_mounted;
    if (call->kind == CALL_RMDIR && !spot->is_inert)
        git_hooks_remove_last(path, &call->target);
    if (unlinkat(spot->folder, spot->name, call->kind == CALL_RMDIR ? AT_REMOVEDIR : 0) < 0)
        return result_of(false);
    git_spot_set_own(&spot->status, false);
    return result_of(true);
}

/* A caller whose working directory is the real folder stays there. */
static CallResult
refuse_or_take_hooks(const Spot *spot, const char *objection)
{
    g_autofree char *hooks = g_build_filename(spot->directory, "hooks", NULL);
    if (!path_is_within(spot->path, hooks) || !spot->may_have_own || spot->is_foreign ||
        spot->is_worktree || kept_is_locked(hooks) || git_own_is_shared_with_inner_jails())
        return refusal(spot, objection);

    g_autofree char *own = git_own_path(spot->directory, "hooks");
    if (own != NULL && views_shows(hooks, own))
        return git_files_refuse(hooks, "the Jail has just got its own in that place",
                                "Run `cd \"$PWD\"`, and try again");
    if (!git_hooks_take(spot->directory))
        return refusal(spot, objection);

    return (CallResult){
        .fd = -1,
        .must_repeat = true,
        .message = g_strdup(
            "[slop] Hooks that are changed here hold in the Jail only. For git outside it, the user has to install them there.\n")};
}

/* The git directory whose hooks @spot is, or lies in; or NULL. The caller owns it. */
static char *
find_hooks(const Spot *spot)
{
    g_autofree char *former = g_build_filename(spot->path, spot->name, NULL);
    bool may_be = !spot->is_foreign && strstr(former, "/hooks") != NULL;
    g_autofree char *path = may_be ? views_trace(spot->folder, spot->name) : NULL;
    return path != NULL ? git_hooks_find(former, path) : NULL;
}

static bool
is_directly_in(const Spot *spot, const char *directory)
{
    struct statx here, there;
    return host_stat_below(spot->folder, "", &here) && host_stat(directory, &there) &&
           host_is_same_file(&here, &there);
}

/* Nothing tells yet whether the whole @directory is going. So this succeeds, and touches only the
 * Jail's own hooks. */
static CallResult
remove_hook(const Spot *spot, const Call *call, const char *directory)
{
    int flags = call->kind == CALL_RMDIR ? AT_REMOVEDIR : 0;
    if (S_ISDIR(spot->status.stx_mode) != (flags != 0))
        return failure(flags != 0 ? ENOTDIR : EISDIR);

    g_autofree char *path = views_trace(spot->folder, spot->name);
    if (path == NULL || !path_is_within(path, directory))
        return failure(ESTALE);

    const char *objection = find_objection(spot, true);
    bool is_whole = is_directly_in(spot, directory);
    if (objection != NULL && (is_whole || git_own_is_shared_with_inner_jails()))
        return refusal(spot, objection);

    bool is_link = is_whole && flags == 0;
    if (!is_link && (kept_is_locked(path) || !git_hooks_take(directory)))
        return refusal(spot, RELIED_ON);
    if (is_whole && !is_link && !git_hooks_are_emptied(directory))
        return failure(ENOTEMPTY);
    if (is_whole)
        git_hooks_remove_last(spot->path, &(CallTarget){call->target.folder, ""});

    CallResult result = result_of(is_whole || git_hooks_remove_own(directory, path, flags));
    result.message = g_strdup_printf(
        "[slop] The hooks in %.300s stay for git outside the Jail, and their folder stays here, until their whole repository is removed. Otherwise the user has to remove them.\n",
        directory);
    return result;
}

/* For a folder, mv then copies it, file by file. */
static CallResult
rename_file(const Spot *spot, const Call *call)
{
    g_auto(Spot) source = SPOT_NONE;
    if (g_str_equal(call->source.name, ".git"))
        return git_files_refuse("A repository's place", "a git directory is a mount there",
                                "Ask the user to run this command outside");
    if (!host_is_read_only(call->source.folder) || !git_spot_find(&source, &call->source) ||
        source.guarded != spot->guarded)
        return not_made;
    if (!source.exists || source.is_mounted || !S_ISREG(source.status.stx_mode))
        return failure(!source.exists ? ENOENT : source.is_mounted ? EBUSY : EXDEV);
    if (call->flags & ~RENAME_NOREPLACE)
        return failure(EINVAL);

    g_autofree char *hooked = find_hooks(&source);
    const char *objection = hooked != NULL ? RELIED_ON : find_objection(&source, true);
    if (objection != NULL)
        return refuse_or_take_hooks(&source, objection);

    /* A lock that is not there yet may be another's by the time of the rename. */
    bool is_lock = spot->kind == NAME_LOCK;
    if (is_lock && (!spot->exists || !git_spot_is_hooks_index(spot)))
        return refusal(spot, "it is a lock");

    bool is_plain = spot->kind == NAME_PLAIN || spot->kind == NAME_VITAL;
    CallResult result = spot->kind == NAME_COMMONDIR ? open_commondir(spot)
                        : is_plain ? result_of(renameat2(source.folder, source.name, spot->folder,
                                                         spot->name, (unsigned)call->flags) == 0)
                                   : git_files_put(spot, &source);
    g_clear_fd(&result.fd, NULL);
    if (result.error == 0 && !is_plain && !host_is_same_file(&source.status, &spot->status))
        unlinkat(source.folder, source.name, 0);
    if (result.error == 0)
        git_spot_set_own(&source.status, false);
    if (result.error == 0 && is_lock) {
        git_spot_set_own(&spot->status, false);
        git_spot_note_own(spot);
    }
    return result;
}

/* git and libgit2 try whether links work, in a new repository. */
static CallResult
make_link(const Spot *spot, const Call *call)
{
    if (!g_str_equal(call->text, "testing") || strchr("t_", *spot->name) == NULL)
        return refusal(spot, "a link would lead the writes of git outside the Jail elsewhere");
    return result_of(symlinkat(call->text, spot->folder, spot->name) == 0);
}

/* git would pass over a repository that it cannot read, and take the next one that it finds. */
static CallResult
change_status(const Spot *spot, const Call *call)
{
    struct statx status;
    g_autofd int fd = host_open_below(spot->folder, spot->name, O_PATH);
    g_autofree char *name = g_strdup_printf("%d", fd);
    if (!host_stat_below(fd, "", &status) || S_ISLNK(status.stx_mode))
        return not_made;

    unsigned kept = S_ISDIR(status.stx_mode) ? S_IRWXU | (call->mode & S_ISGID) : S_IRUSR;
    return result_of(call->kind == CALL_TOUCH
                         ? utimensat(AT_FDCWD, name, call->times, 0) == 0
                         : fchmodat(AT_FDCWD, name, (call->mode & ACCESSPERMS) | kept, 0) == 0);
}

/* Only the kernel says no. By its answer for a git directory itself, an inner slop knows that it is
 * guarded. */
static CallResult
answer_access(const Spot *spot, const Call *call)
{
    g_autofd int fd = host_open_below(spot->folder, spot->name, O_PATH);
    bool may = (spot->kind == NAME_PLAIN || spot->kind == NAME_LOCK) &&
               find_objection(spot, true) == NULL && !git_directory_is_one(fd, NULL) &&
               !S_ISLNK(spot->status.stx_mode) &&
               faccessat(spot->folder, spot->name, (int)call->mode, 0) == 0;
    return may ? result_of(true) : not_made;
}

/* What the kernel would say before it looked at any permission. */
static int
find_plain_error(const Spot *spot, const Call *call)
{
    bool creates = call->kind == CALL_MKDIR || call->kind == CALL_SYMLINK;
    bool may_create =
        call->kind == CALL_RENAME || (call->kind == CALL_OPEN && (call->flags & O_CREAT));
    bool is_exclusive =
        may_create && (call->flags & (call->kind == CALL_OPEN ? O_EXCL : RENAME_NOREPLACE));
    if (spot->exists)
        return creates || is_exclusive ? EEXIST : 0;
    return creates || may_create ? 0 : ENOENT;
}

void
git_writes_finish(void)
{
    G_GNUC_UNUSED g_autoptr(GRecMutexLocker) locker = repositories_lock();
    git_spot_remove_own_locks();
    git_own_report();
    git_hooks_report();
    g_autofd int mark = path_open_real(GIT_UNSIGNED_PATH, O_PATH);
    if (mark >= 0)
        report_warning(
            "commits or tags that were made in the Jail are NOT SIGNED, since your key stays outside. " GIT_UNSIGNED_ADVICE);
}

static CallResult
make(const Call *call)
{
    g_auto(Spot) spot = SPOT_NONE;
    if (!git_spot_find(&spot, &call->target))
        return not_made;

    int error = find_plain_error(&spot, call);
    bool removes = call->kind == CALL_UNLINK || call->kind == CALL_RMDIR;
    g_autofree char *hooked = removes || call->kind == CALL_MKDIR ? find_hooks(&spot) : NULL;
    if (!removes && hooked != NULL && is_directly_in(&spot, hooked) &&
        git_hooks_are_emptied(hooked))
        return result_of(true); /* the caller may think that it has removed the folder */
    if (error != 0 || g_str_equal(spot.name, "."))
        return error != 0 ? failure(error) : not_made;
    if (spot.is_mounted && !removes && (call->kind != CALL_RENAME || spot.kind != NAME_CONFIG))
        return not_made;
    if (call->kind == CALL_ACCESS)
        return answer_access(&spot, call);
    if (removes && hooked != NULL)
        return remove_hook(&spot, call, hooked);

    const char *objection = find_objection(&spot, removes);
    if (objection != NULL)
        return refuse_or_take_hooks(&spot, objection);

    switch (call->kind) {
    case CALL_OPEN:
        return open_file(&spot, call);
    case CALL_MKDIR:
        return make_folder(&spot, call);
    case CALL_RENAME:
        return rename_file(&spot, call);
    case CALL_SYMLINK:
        return make_link(&spot, call);
    case CALL_CHMOD:
    case CALL_TOUCH:
        return change_status(&spot, call);
    default:
        return remove_name(&spot, call);
    }
}

CallResult
git_writes_make(const Call *call, bool is_read_only)
{
    bool is_global = git_own_may_be_global(call);
    if (!is_read_only && !is_global && awaited.text < 0)
        return not_made;

    G_GNUC_UNUSED g_autoptr(GRecMutexLocker) locker = repositories_lock();
    if (awaited.text >= 0)
        put_awaited_config();
    return is_read_only ? make(call) : is_global ? git_own_note_global(call) : not_made;
}
