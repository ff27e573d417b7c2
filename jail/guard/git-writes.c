#include "jail/guard/git-writes.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "jail/guard/git-files.h"
#include "jail/guard/git-spot.h"
#include "jail/guard/host.h"
#include "jail/guard/repositories.h"
#include "jail/guard/view.h"

/* git holds a lock for a moment. One that is older has been left behind. */
#define LOCK_STALE_SECONDS 60

#define OPEN_FLAGS (O_ACCMODE | O_APPEND | O_CREAT | O_EXCL | O_TRUNC | O_SYNC)

#define RUNS_PROGRAMS "git outside the Jail might run a program for it"

static const CallResult not_made = {.fd = -1};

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
        return is_relied_on ? "git outside the Jail relies on it" : NULL;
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

/* An object may be a hard link into another repository. */
static CallResult
open_file(const Spot *spot, const Call *call)
{
    if (spot->kind == NAME_COMMONDIR)
        return open_commondir(spot);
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
    if (fd >= 0 && is_new_lock)
        git_spot_note_own(spot);
    return result;
}

static CallResult
make_folder(const Spot *spot, const Call *call)
{
    if (spot->depth == 0 && spot->kind != NAME_PLAIN && spot->kind != NAME_VITAL)
        return refusal(spot, "git needs that name for a file");
    if (mkdirat(spot->folder, spot->name, (call->mode & ACCESSPERMS) | S_IRWXU) < 0)
        return result_of(false);

    if (!spot->is_inert)
        git_spot_note_own(spot);
    if (g_str_equal(spot->path, spot->guarded->path) && g_str_equal(spot->name, GUARD_WORKTREES)) {
        g_autofree char *path = g_build_filename(spot->path, spot->name, NULL);
        g_autofree char *proof = g_build_filename(spot->path, GIT_PROOF, NULL);
        return result_of(views_thaw(path, proof));
    }
    return result_of(true);
}

static CallResult
remove_name(const Spot *spot, const Call *call)
{
    g_autofree char *path = g_build_filename(spot->path, spot->name, NULL);
    const char *below = path + strlen(spot->guarded->path);
    bool is_proof = g_str_equal(below, "/" GIT_PROOF);
    bool may_release = call->kind == CALL_RMDIR && spot->guarded->origin != GIT_FIXED &&
                       (is_proof || g_str_equal(below, "/" GUARD_WORKTREES));
    if (spot->is_mounted && !(may_release && views_release(call->target.folder, spot->name)))
        return failure(EBUSY);

    spot->guarded->is_going |= is_proof && spot->is_mounted;
    if (unlinkat(spot->folder, spot->name, call->kind == CALL_RMDIR ? AT_REMOVEDIR : 0) < 0)
        return result_of(false);
    git_spot_set_own(&spot->status, false);
    return result_of(true);
}

/* For a folder, mv then copies it, file by file. */
static CallResult
rename_file(const Spot *spot, const Call *call)
{
    g_auto(Spot) source = SPOT_NONE;
    if (!git_spot_find(&source, &call->source) || source.guarded != spot->guarded)
        return not_made;
    if (!source.exists || source.is_mounted || !S_ISREG(source.status.stx_mode))
        return failure(!source.exists ? ENOENT : source.is_mounted ? EBUSY : EXDEV);
    if (call->flags & ~RENAME_NOREPLACE)
        return failure(EINVAL);

    const char *objection = find_objection(&source, true);
    if (objection != NULL)
        return refusal(&source, objection);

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
}

CallResult
git_writes_make(const Call *call)
{
    G_GNUC_UNUSED g_autoptr(GRecMutexLocker) locker = repositories_lock();
    g_auto(Spot) spot = SPOT_NONE;
    if (!git_spot_find(&spot, &call->target))
        return not_made;

    int error = find_plain_error(&spot, call);
    bool removes = call->kind == CALL_UNLINK || call->kind == CALL_RMDIR;
    if (error != 0 || g_str_equal(spot.name, "."))
        return error != 0 ? failure(error) : not_made;
    if (spot.is_mounted && !removes && (call->kind != CALL_RENAME || spot.kind != NAME_CONFIG))
        return not_made;
    if (call->kind == CALL_ACCESS)
        return answer_access(&spot, call);

    const char *objection = find_objection(&spot, removes);
    if (objection != NULL)
        return refusal(&spot, objection);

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
