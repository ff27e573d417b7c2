#include "launcher/policy/git/settings.h"

#include <fnmatch.h>
#include <string.h>

#define WILD "*?[\\"
#define REMOTES "hasconfig:remote.*.url:"

static bool
is_about_place(const char *condition)
{
    return g_str_has_prefix(condition, "gitdir:") || g_str_has_prefix(condition, "gitdir/i:");
}

char *
git_condition_for(const char *directory, bool is_below)
{
    g_autofree char *literal = path_escape_glob(directory);
    return g_strconcat("gitdir:", literal, is_below ? "/worktrees/" : "", NULL);
}

/* The folder with which the absolute @pattern starts. The caller owns it. */
static char *
find_start(const char *pattern)
{
    const char *slash = memrchr(pattern, '/', strcspn(pattern, WILD));
    return g_strndup(pattern, (size_t)(slash - pattern));
}

/* git also tries the path by which the user came, and a Jail starts at the real one. */
char *
git_condition_translate(const GitSettings *settings, const GitFile *file, const char *condition)
{
    const char *typed = is_about_place(condition) ? strchr(condition, ':') + 1 : "";
    g_autofree char *given =
        g_str_has_prefix(typed, "~/") ? g_strdup(typed) : git_path_expand(&settings->places, typed);
    bool is_near = g_str_has_prefix(given, "./") && g_path_is_absolute(file->path);
    bool is_at_home = g_str_has_prefix(given, "~/");
    if (!is_near && !is_at_home && *given != '/')
        return g_strdup(condition);

    g_autofree char *base = is_near ? path_real(file->path) : NULL;
    g_autofree char *folder = is_near      ? g_path_get_dirname(base)
                              : is_at_home ? g_strdup(settings->places.home)
                                           : g_strdup("");
    const char *rest = given + (*given != '/');
    g_autofree char *start = find_start(rest);
    g_autofree char *spelled = g_strconcat(folder, start, NULL);
    const char *came = g_getenv("PWD");
    g_autofree char *real_folder = *folder != '\0' ? path_real(folder) : g_strdup("");
    g_autofree char *real = *spelled != '\0' && came != NULL && path_is_within(came, spelled)
                                ? path_real(spelled)
                                : g_strconcat(real_folder, start, NULL);

    g_autofree char *literal = path_escape_glob(real);
    return g_strdup_printf("%.*s%s%s", (int)(typed - condition), condition, literal,
                           rest + strlen(start));
}

static bool
matches_place(const char *pattern, const char *directory, const Policy *policy, int flags)
{
    g_autofree char *whole = g_strconcat(*pattern == '/' || *pattern == '*' ? "" : "*/", pattern,
                                         g_str_has_suffix(pattern, "/") ? "*" : "", NULL);
    g_autofree char *name = g_path_get_basename(policy->directory);
    g_autofree char *linked = g_build_filename(directory, "worktrees", name, NULL);
    return git_pattern_may_match(whole, directory, flags) ||
           git_pattern_may_match(whole, linked, flags);
}

static ConditionOutlook
judge_place(const GitSettings *settings, const Policy *policy, const char *condition)
{
    const char *pattern = strchr(condition, ':') + 1;
    int flags = g_str_has_prefix(condition, "gitdir/i:") ? FNM_CASEFOLD : 0;
    for (unsigned i = 0; i < settings->repositories->len; i++) {
        const char *directory = g_array_index(settings->repositories, GitRepository, i).directory;
        if (matches_place(pattern, directory, policy, flags) &&
            !policy_is_masked(policy, directory))
            return CONDITION_MAY_HOLD;
    }

    g_autofree char *start = *pattern == '/' ? find_start(pattern) : g_strdup("");
    if (policy_is_masked(policy, start))
        return CONDITION_NEVER;
    ConditionOutlook outlook = CONDITION_NEVER;
    for (unsigned i = 0; i < policy->grants->len; i++) {
        const Grant *grant = policy->grants->pdata[i];
        g_autofree char *directory = g_build_filename(grant->target, ".git", NULL);
        if (grant->kind == GRANT_READ || grant->kind == GRANT_OVER || grant->kind == GRANT_COPY)
            continue;
        g_autofree char *folded = g_ascii_strdown(start, -1);
        g_autofree char *top = g_ascii_strdown(grant->target, -1);
        if (matches_place(pattern, directory, policy, flags) ||
            (*start != '\0' &&
             (flags != 0 ? path_is_within(folded, top) : path_is_within(start, grant->target))))
            return CONDITION_MAY_HOLD;
        if (*start == '\0' || path_is_within(top, folded))
            outlook = CONDITION_NOT_YET;
    }
    return outlook;
}

/* A submodule's address is a remote's in its own config. */
static ConditionOutlook
judge_remotes(const GitSettings *settings, const Policy *policy, const char *given)
{
    g_autoptr(GString) pattern = g_string_new(given);
    git_tokens_drop_logins(pattern, false);
    GHashTableIter iter;
    void *file;
    for (g_hash_table_iter_init(&iter, settings->files);
         g_hash_table_iter_next(&iter, NULL, &file);) {
        const GPtrArray *entries = ((const GitFile *)file)->entries;
        for (unsigned i = 0; i < entries->len; i++) {
            const GitEntry *entry = entries->pdata[i];
            if ((git_entry_is(entry, "remote", "url") || git_entry_is(entry, "submodule", "url")) &&
                entry->value != NULL && git_pattern_may_match(pattern->str, entry->value, 0) &&
                !policy_is_masked(policy, ((const GitFile *)file)->path))
                return CONDITION_MAY_HOLD;
        }
    }
    return CONDITION_NOT_YET;
}

ConditionOutlook
git_condition_judge(const GitSettings *settings, const Policy *policy, const char *condition)
{
    if (is_about_place(condition))
        return judge_place(settings, policy, condition);
    return g_str_has_prefix(condition, REMOTES)
               ? judge_remotes(settings, policy, condition + strlen(REMOTES))
               : CONDITION_MAY_HOLD;
}
