#include "jail/guard/git/settings.h"

#include "jail/guard/git/directory.h"
#include "jail/guard/report.h"
#include "jail/guard/view.h"
#include "jail/policy/git/keys.h"

static bool
is_in_reach(const char *path)
{
    return views_may_write(path) || views_find(path) != NULL;
}

/* Elsewhere, a repository's hooks are set aside when the launch ends. */
static bool
keeps_hooks(const char *path)
{
    return views_may_write(path) && !views_is_swept(path);
}

bool
git_settings_may_hold(const ConfigPlace *place, const GitEntry *entry)
{
    if (git_entry_is(entry, "core", "worktree") && entry->subsection == NULL &&
        entry->value != NULL) {
        g_autofree char *checkout = git_directory_follow(entry->value, place->directory, true);
        return checkout != NULL && (!place->is_fixed || place->is_submodule) &&
               views_is_swept(checkout) && !g_str_has_suffix(checkout, "/.git");
    }
    if (place->is_fixed)
        return git_key_is_upgrade(entry) || git_key_is_harmless(entry, place->top, is_in_reach);
    return git_key_is_in(git_initial_keys, entry) ||
           git_key_is_harmless(entry, place->top, keeps_hooks);
}

static bool
holds(const GPtrArray *entries, const GitEntry *wanted, bool with_value)
{
    for (unsigned i = 0; i < entries->len; i++) {
        const GitEntry *entry = entries->pdata[i];
        if (git_entry_is(entry, wanted->section, wanted->name) &&
            g_strcmp0(entry->subsection, wanted->subsection) == 0 &&
            (!with_value || g_strcmp0(entry->value, wanted->value) == 0))
            return true;
    }
    return false;
}

/* From @index on, the next entry that is not fit; or NULL. */
static const GitEntry *
next_unfit(const ConfigPlace *place, const GPtrArray *entries, unsigned *index)
{
    while (*index < entries->len)
        if (!git_settings_may_hold(place, entries->pdata[(*index)++]))
            return entries->pdata[*index - 1];
    return NULL;
}

/* With a config for each worktree, these would hold for all of them. git then moves them, which a
 * Jail may not. */
static bool
has_shared_layout(const GPtrArray *entries)
{
    return holds(entries, &(GitEntry){"core", NULL, "worktree"}, false) ||
           (holds(entries, &(GitEntry){"core", NULL, "bare"}, false) &&
            !holds(entries, &(GitEntry){"core", NULL, "bare", "false"}, true));
}

/* An upgrade is not taken back. */
static char *
find_bad_upgrade(const GPtrArray *before, const GPtrArray *after)
{
    for (unsigned i = 0; i < before->len; i++) {
        const GitEntry *entry = before->pdata[i];
        if (git_key_is_upgrade(entry) && !holds(after, entry, !g_str_equal(entry->value, "0")))
            return git_entry_key(entry);
    }
    for (unsigned i = 0; i < after->len; i++) {
        const GitEntry *entry = after->pdata[i];
        if (git_key_is_upgrade(entry) && !holds(before, entry, true) &&
            (g_str_equal(entry->value, "0")
                 ? holds(before, entry, false)
                 : g_str_equal(entry->name, "worktreeconfig") && has_shared_layout(after)))
            return git_entry_key(entry);
    }
    return NULL;
}

static bool
is_promisor(const GPtrArray *entries, char *remote)
{
    return holds(entries, &(GitEntry){"remote", remote, "promisor"}, false) ||
           holds(entries, &(GitEntry){"remote", remote, "partialclonefilter"}, false) ||
           holds(entries, &(GitEntry){"extensions", NULL, "partialclone", remote}, true);
}

/* A partial clone's git asks its remote by itself, which would carry a Jail's words past the Gate.
 * Returns the key of such an address that @these have and the @others lack. */
static char *
find_promisors_address(const GPtrArray *these, const GPtrArray *others)
{
    for (unsigned i = 0; i < these->len; i++) {
        const GitEntry *entry = these->pdata[i];
        if (git_entry_is(entry, "remote", "url") && entry->subsection != NULL &&
            !holds(others, entry, true) && is_promisor(these, entry->subsection))
            return git_entry_key(entry);
    }
    return NULL;
}

/* Their order counts too: the last of a name wins. */
char *
git_settings_find_refused(const ConfigPlace *place, const GPtrArray *before, const GPtrArray *after)
{
    char *key = place->is_fixed ? find_bad_upgrade(before, after) : NULL;
    if (key != NULL || (key = find_promisors_address(after, before)) != NULL ||
        (key = find_promisors_address(before, after)) != NULL)
        return key;

    for (unsigned i = 0, j = 0; i < before->len || j < after->len;) {
        const GitEntry *old = next_unfit(place, before, &i), *new = next_unfit(place, after, &j);
        if (new != NULL && (old == NULL || !holds(before, new, true)))
            return git_entry_key(new);
        if (old != NULL && (new == NULL || !holds(&(GPtrArray){(void **)&new, 1}, old, true)))
            return git_entry_key(old);
    }

    /* One that is left by renaming a remote is soon put right by git. */
    for (unsigned i = 0; place->is_fixed && i < after->len; i++)
        if (git_key_dangles(after->pdata[i], after) && !holds(before, after->pdata[i], true))
            return git_entry_key(after->pdata[i]);
    return NULL;
}

static bool
is_address(const GitEntry *entry)
{
    return entry->subsection != NULL &&
           (git_entry_is(entry, "remote", "url") || git_entry_is(entry, "remote", "pushurl"));
}

static bool
has_remote(const GPtrArray *entries, const GitEntry *of)
{
    return holds(entries, &(GitEntry){"remote", of->subsection, "url"}, false);
}

void
git_settings_report_remotes(const char *directory, const GPtrArray *before, const GPtrArray *after)
{
    static GHashTable *added; /* the remotes that the Jail has made */
    if (added == NULL)
        added = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);

    for (unsigned i = 0; i < after->len; i++) {
        const GitEntry *entry = after->pdata[i];
        if (!is_address(entry) || holds(before, entry, true))
            continue;
        if (has_remote(before, entry))
            report_warning(
                "the agent gave the git remote %.100s another address. See: git remote -v",
                entry->subsection);
        else if (g_hash_table_size(added) < GIT_SETTINGS_MAX)
            g_hash_table_add(added, g_strconcat(directory, "\n", entry->subsection, NULL));
    }

    /* It may come back with another address; or git takes the name for a folder's. */
    for (unsigned i = 0; i < before->len; i++) {
        const GitEntry *entry = before->pdata[i];
        g_autofree char *key = g_strconcat(directory, "\n", entry->subsection, NULL);
        if (is_address(entry) && !has_remote(after, entry) && !g_hash_table_contains(added, key))
            report_warning("the agent removed or renamed the git remote %.100s. See: git remote -v",
                           entry->subsection);
    }
}

GString *
git_settings_clean(const ConfigPlace *place, const GPtrArray *entries)
{
    g_autoptr(GString) fit = g_string_new(NULL);
    bool is_whole = true;
    for (unsigned i = 0; i < entries->len; i++) {
        if (git_settings_may_hold(place, entries->pdata[i]))
            git_config_append(fit, entries->pdata[i]);
        else
            is_whole = false;
    }
    return is_whole ? NULL : g_steal_pointer(&fit);
}
