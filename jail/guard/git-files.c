#include "jail/guard/git-files.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>

#include "jail/fs/path.h"
#include "jail/guard/git-index.h"
#include "jail/guard/git-settings.h"
#include "jail/guard/git-tokens.h"
#include "jail/guard/host.h"
#include "jail/guard/kept.h"
#include "jail/guard/masks.h"
#include "jail/guard/repositories.h"

#define HEAD_SIZE_MAX 4096
#define HASH_DIGITS 40 /* at least */

CallResult
git_files_refuse(const char *what, const char *reason, const char *advice)
{
    return (CallResult){
        true, EPERM, -1,
        g_strdup_printf("[slop] BLOCKED: %.300s cannot be changed from a Jail, since %s. %s.\n",
                        what, reason, advice)};
}

static CallResult
refuse_malformed(const Spot *spot)
{
    return git_files_refuse(spot->name, "its new content cannot be checked", "Ask the user");
}

static CallResult
put(const Spot *spot, const Spot *source, const GString *text)
{
    return (CallResult){true, host_put(spot->folder, spot->name, text, &source->status) ? 0 : errno,
                        -1};
}

/* A new file would lie open to the Jail until it was covered. */
static CallResult
put_covered(const Spot *spot, const GString *text)
{
    g_autofree char *path = g_build_filename(spot->path, spot->name, NULL);
    g_autofd int fd = host_open(path, O_WRONLY);
    struct statx status;
    errno = EBUSY;
    if (kept_is_locked(path) || !host_stat_below(fd, "", &status) ||
        !git_tokens_are_covered(status.stx_ino) || !host_overwrite(fd, text))
        return (CallResult){true, errno, -1};

    git_tokens_cover(path);
    return (CallResult){true, 0, -1};
}

static CallResult
put_config(const Spot *spot, const Spot *source, const GString *given)
{
    g_autofree char *path = g_build_filename(spot->path, spot->name, NULL);
    g_autoptr(GString) old = !spot->exists ? g_string_new(NULL)
                             : spot->is_mounted
                                 ? host_read(path, GIT_CONFIG_SIZE_MAX)
                                 : host_read_below(spot->folder, spot->name, GIT_CONFIG_SIZE_MAX);
    g_autoptr(GString) restored =
        old != NULL && spot->is_mounted ? git_tokens_restore(given, old) : NULL;
    const GString *text = spot->is_mounted ? restored : given;
    g_autoptr(GPtrArray) before = old != NULL ? git_config_parse(old->str, old->len) : NULL;
    g_autoptr(GPtrArray) after = text != NULL ? git_config_parse(text->str, text->len) : NULL;
    if (before == NULL || after == NULL || after->len > GIT_SETTINGS_MAX)
        return refuse_malformed(spot);

    g_autofree char *top = g_path_get_dirname(spot->guarded->path);
    bool is_worktrees = spot->is_worktree && spot->depth == 0;
    ConfigPlace place = {spot->path, top, !spot->is_removable || is_worktrees,
                         !is_worktrees && !g_str_equal(spot->path, spot->guarded->path)};
    g_autofree char *key = git_settings_find_refused(&place, before, after);
    if (key != NULL)
        return git_files_refuse(key, "git outside it might run a program for it",
                                "Pass it with `git -c`, or ask the user");

    if (place.is_fixed)
        git_settings_report_remotes(spot->path, before, after);
    return spot->is_mounted ? put_covered(spot, text) : put(spot, source, text);
}

/* The names of the @staged files that are masked in the checkout @top, and have changed. */
static GPtrArray *
find_masked(const GPtrArray *staged, const char *top)
{
    GPtrArray *masked = g_ptr_array_new();
    for (unsigned i = 0; i < staged->len; i++) {
        const Link *file = staged->pdata[i];
        g_autofree char *path = g_build_filename(top, file->path, NULL);
        if (masks_cover(path) && !git_index_holds_blob(path, file->text))
            g_ptr_array_add(masked, file->path);
    }
    return masked;
}

/* git goes into a submodule as soon as the index has it, so that is made safe first. */
static CallResult
put_index(const Spot *spot, const Spot *source, const GString *given)
{
    g_auto(IndexReview) review = {0};
    if (!git_index_review(given, masks_may_cover, &review))
        return refuse_malformed(spot);

    g_autofree char *top = repositories_enter_submodules(spot->path, review.submodules);
    g_autoptr(GPtrArray) masked = top != NULL ? find_masked(review.staged, top) : NULL;
    if (masked == NULL || masked->len == 0)
        return put(spot, source, given);

    g_auto(IndexReview) again = {0};
    g_autoptr(GString) text = git_index_unstage(given, top, masked);
    if (!git_index_review(text, NULL, &again))
        return git_files_refuse(spot->name, "a masked file would be staged without its content",
                                "Leave it out, or ask the user for `slop unmask`");
    CallResult result = put(spot, source, text);
    result.message = g_strdup_printf(
        "[slop] %.300s%s masked, and was not staged. See: slop unmask\n",
        (const char *)masked->pdata[0], masked->len > 1 ? ", among others, is" : " is");
    return result;
}

CallResult
git_files_put(const Spot *spot, const Spot *source)
{
    bool is_index = spot->kind == NAME_INDEX || spot->kind == NAME_LOCK;
    size_t limit = is_index                    ? GIT_INDEX_SIZE_MAX
                   : spot->kind == NAME_CONFIG ? GIT_CONFIG_SIZE_MAX
                                               : HEAD_SIZE_MAX;
    g_autoptr(GString) text = host_read_below(source->folder, source->name, limit);
    if (text == NULL)
        return refuse_malformed(spot);
    if (is_index && !g_str_has_prefix(spot->name, "shared")) /* whose name is its checksum */
        git_index_drop_offsets(text);
    if (spot->kind != NAME_HEAD)
        return (is_index ? put_index : put_config)(spot, source, text);

    bool is_valid = g_str_has_prefix(text->str, "ref: refs/") ||
                    strspn(text->str, "0123456789abcdef") >= HASH_DIGITS;
    return is_valid ? put(spot, source, text) : refuse_malformed(spot);
}
