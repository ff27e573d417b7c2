#include "jail/guard/git/files.h"

#include <errno.h>
#include <string.h>

#include "jail/guard/git/index.h"
#include "jail/guard/git/own.h"
#include "jail/guard/git/repositories.h"
#include "jail/guard/git/sources.h"
#include "jail/guard/protected.h"
#include "jail/guard/secrets/masks.h"
#include "jail/policy/git/tokens.h"
#include "jail/sys/host.h"
#include "jail/sys/path.h"

#define HEAD_SIZE_MAX 4096
#define HASH_DIGITS 40 /* at least */

CallResult
git_files_refuse(const char *what, const char *reason, const char *advice)
{
    return call_with_message(call_failed(EPERM),
                             "BLOCKED: %.300s cannot be changed from a Jail, since %s. %s.", what,
                             reason, advice);
}

static CallResult
refuse_malformed(const GitLocation *where)
{
    return git_files_refuse(where->name, "its new content cannot be checked", "Ask the user");
}

static CallResult
put(const GitLocation *where, const GitLocation *source, const GString *text)
{
    return call_made(host_put(where->folder, where->name, text, &source->status));
}

static ConfigPlace
place_of(const GitLocation *where, const char *top)
{
    bool belongs_to_worktree = where->is_worktree && where->depth == 0;
    return (ConfigPlace){where->path, top, !where->is_removable || belongs_to_worktree,
                         !belongs_to_worktree && !g_str_equal(where->path, where->guarded->path)};
}

/* Whatever the layer has taken, this decides what the user's git gets. */
static CallResult
put_real_config(const GitLocation *where, const ConfigPlace *place, const GString *old,
                const GString *given, const struct statx *like)
{
    g_autoptr(GString) restored = where->is_mounted ? git_tokens_restore(given, old) : NULL;
    const GString *text = where->is_mounted ? restored : given;
    g_autoptr(GPtrArray) before = git_config_parse(old->str, old->len);
    g_autoptr(GPtrArray) after = text != NULL ? git_config_parse(text->str, text->len) : NULL;
    if (before == NULL || after == NULL || after->len > GIT_SETTINGS_MAX ||
        text->len > GIT_CONFIG_SIZE_MAX)
        return refuse_malformed(where);

    g_autofree char *key = git_settings_find_refused(place, before, after);
    if (key != NULL)
        return git_files_refuse(
            key, "git outside it might run a program for it, or misread the checkout",
            "Ask the user to run this command outside");

    if (place->is_fixed)
        git_settings_report_remotes(where->path, before, after);
    return call_made(where->is_mounted ? git_cover_replace(where->folder, where->file, text, like)
                                       : host_put(where->folder, where->name, text, like));
}

CallResult
git_files_put_config(const GitLocation *where, const GString *given, const GitLocation *source)
{
    g_autoptr(GString) old = !where->exists ? g_string_new(NULL)
                             : where->is_mounted
                                 ? host_read(where->file, GIT_CONFIG_SIZE_MAX)
                                 : host_read_below(where->folder, where->name, GIT_CONFIG_SIZE_MAX);
    g_autoptr(GString) hidden =
        old != NULL && where->is_mounted ? git_cover_hide_tokens(where->file, old) : NULL;
    g_autoptr(GString) layer = git_own_read_layer(where->file);
    g_autofree char *top = g_path_get_dirname(where->guarded->path);
    ConfigPlace place = place_of(where, top);
    g_auto(GitSplit) split = {0};
    if (old == NULL ||
        !git_layer_split(&place, hidden != NULL ? hidden : old, layer, given, &split))
        return refuse_malformed(where);

    /* Only who has taken the lock is sure to have read the copy as it is now. */
    bool is_current = source == NULL || source->kind == NAME_LOCK;
    if (split.has_changed && (!where->may_have_own || !is_current || where->depth > 0 ||
                              protected_is_locked(where->file)))
        return git_files_refuse(split.key != NULL ? split.key : where->name,
                                "git outside it might run a program for it",
                                is_current ? "Pass it with `git -c`, or ask the user"
                                           : "Set it for the Jail with `git config`");

    CallResult result = call_made(true);
    if (split.real != NULL || !where->exists)
        result = put_real_config(where, &place, old, split.real != NULL ? split.real : old,
                                 source != NULL ? &source->status : NULL);
    if (result.error == 0)
        result = git_own_store_layer(where->file, &split);
    git_sources_cover(where->file);
    return result;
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
put_index(const GitLocation *where, const GitLocation *source, const GString *given)
{
    g_auto(IndexReview) review = {0};
    if (!git_index_review(given, masks_may_cover, &review))
        return refuse_malformed(where);

    g_autofree char *top = repositories_enter_submodules(where->path, review.submodules);
    g_autoptr(GPtrArray) masked = top != NULL ? find_masked(review.staged, top) : NULL;
    if (masked == NULL || masked->len == 0)
        return put(where, source, given);

    g_auto(IndexReview) again = {0};
    g_autoptr(GString) text = git_index_unstage(given, top, masked);
    if (!git_index_review(text, NULL, &again))
        return git_files_refuse(where->name, "a masked file would be staged without its content",
                                "Leave it out, or ask the user for `slop unmask`");
    return call_with_message(
        put(where, source, text), "%.300s%s masked, and was not staged. See: slop unmask",
        (const char *)masked->pdata[0], masked->len > 1 ? ", among others, is" : " is");
}

CallResult
git_files_put(const GitLocation *where, const GitLocation *source)
{
    bool is_index = where->kind == NAME_INDEX || where->kind == NAME_LOCK;
    size_t limit = is_index                     ? GIT_INDEX_SIZE_MAX
                   : where->kind == NAME_CONFIG ? GIT_CONFIG_SIZE_MAX
                                                : HEAD_SIZE_MAX;
    g_autoptr(GString) text = host_read_below(source->folder, source->name, limit);
    if (text == NULL)
        return refuse_malformed(where);
    if (is_index && !g_str_has_prefix(where->name, "shared")) /* whose name is its checksum */
        git_index_drop_offsets(text);
    if (where->kind != NAME_HEAD)
        return is_index ? put_index(where, source, text)
                        : git_files_put_config(where, text, source);

    bool is_valid = g_str_has_prefix(text->str, "ref: refs/") ||
                    strspn(text->str, "0123456789abcdef") >= HASH_DIGITS;
    return is_valid ? put(where, source, text) : refuse_malformed(where);
}
