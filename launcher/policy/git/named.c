#include "launcher/policy/git/named.h"

#include <string.h>
#include <unistd.h>

#include "launcher/host/say.h"
#include "launcher/policy/files/files.h"

#define LINKS_MAX 40 /* as in the kernel */

/* Where the Jail would find nothing, if it looked for @path; NULL if it has the real file. The
 * caller owns it. */
static char *
find_gap(const Policy *policy, const char *given)
{
    g_autofree char *path = g_strdup(given);
    for (int i = 0; i < LINKS_MAX; i++) {
        bool is_granted = grants_find_target(policy, path) != NULL || system_holds(path);
        g_autoptr(Trace) trace = is_granted ? path_trace(path) : NULL;
        char *next = link_list_follow(trace != NULL ? trace->links : policy->links, path);
        if (next == NULL)
            return trace == NULL ? g_steal_pointer(&path) : NULL;
        g_free(path);
        path = next;
    }
    return NULL;
}

static void
warn(const NamedFiles *named, const char *path, const char *reason)
{
    g_autofree char *word = say_as_word(path);
    policy_warn(named->toolchain.policy,
                "git in the Jail does without %s, since %s. To show it, add: --ro %s", path, reason,
                word);
}

bool
git_named_has_room(const NamedFiles *named, const char *path)
{
    g_autofree char *gap = find_gap(named->toolchain.policy, path);
    return gap != NULL;
}

/* Whether there is such a file, which the Jail lacks. */
static bool
is_lacking(const NamedFiles *named, const char *path)
{
    return access(path, R_OK) == 0 && git_named_has_room(named, path) &&
           !g_str_equal(path, "/dev/null");
}

static bool
is_denied(const Policy *policy, const char *real)
{
    return (policy_is_masked(policy, real) && !g_str_has_suffix(real, ".pub")) ||
           policy_find_exposed(policy, real) != NULL;
}

static bool
is_repository(const char *folder)
{
    g_autofree char *dot_git = g_build_filename(folder, ".git", NULL);
    g_autofree char *head = g_build_filename(folder, "HEAD", NULL);
    return access(dot_git, F_OK) == 0 || access(head, F_OK) == 0;
}

/* Whether @path lies in another repository or project than @file. It counts as it is spelled, since
 * a link of the user's may lead into their dotfiles. */
static bool
is_anothers(const NamedFiles *named, const GitFile *file, const char *path)
{
    g_autofree char *own = path_real(file->path);
    g_autofree char *folder = g_path_get_dirname(path);
    while (!path_is_within(own, folder) && !path_is_within(named->settings->places.home, folder)) {
        if (is_repository(folder) || g_str_equal(folder, "/proc"))
            return true;
        g_autofree char *below = folder;
        folder = g_path_get_dirname(below);
    }
    return exposure_covers(named->toolchain.exposure, path) &&
           !exposure_covers(named->toolchain.exposure, folder);
}

bool
git_named_may_choose(const NamedFiles *named, const GitFile *file, const char *path)
{
    if (!file->is_tainted || !is_lacking(named, path))
        return true;
    g_autofree char *real = path_real(path);
    bool may = !is_anothers(named, file, path) && !is_denied(named->toolchain.policy, real);
    if (!may)
        warn(named, path, "a Jail could have named it, and it is denied or another project's");
    return may;
}

void
git_named_copy(NamedFiles *named, const char *path, const char *target)
{
    if (g_str_equal(path, target) ? !is_lacking(named, path) : access(path, R_OK) < 0)
        return;
    g_autoptr(Trace) trace = path_trace(path);
    g_autoptr(GString) text = host_read(trace->real, GIT_CONFIG_SIZE_MAX);
    if (exposure_covers_links(named->toolchain.exposure, trace))
        warn(named, path, "a Jail could have made a link on the way to it");
    else if (text == NULL || strlen(text->str) != text->len)
        warn(named, path, "it is no text of at most 1 MiB");
    else if (is_denied(named->toolchain.policy, trace->real) ||
             values_hold_secret(text->str, text->len))
        warn(named, path, "it is denied, or seems to hold a secret");
    else
        link_list_add(named->texts, target, text->str);
}

/* With that, ssh finds the key in the agent. */
static void
bring_public_half(NamedFiles *named, const char *key)
{
    g_autofree char *path = g_strconcat(key, g_str_has_suffix(key, ".pub") ? "" : ".pub", NULL);
    if (named->toolchain.policy->ssh_agent != NULL)
        git_named_copy(named, path, path);
}

/* One that has a config of the user's in it would show that whole. */
static void
grant_folder(NamedFiles *named, const char *path)
{
    Policy *policy = named->toolchain.policy;
    g_autofree char *real = path_real(path);
    for (unsigned i = 0; i < named->settings->users->len; i++) {
        const GitFile *file = named->settings->users->pdata[i];
        g_autofree char *place = *file->path == '/' ? path_real(file->path) : NULL;
        if (place != NULL && (path_is_within(file->path, path) || path_is_within(place, real)))
            return;
    }

    unsigned count = policy->grants->len;
    toolchain_grant(&named->toolchain, path);
    if (policy->grants->len == count)
        return;
    ((Grant *)policy->grants->pdata[count])->scan_level = SCAN_LEVEL_ALL;
    g_ptr_array_add(policy->guard.git_configs, g_build_filename(real, "config", NULL));
}

/* A program in a folder called bin brings that, and its libraries, with no masks. A script of the
 * user's may lie among others that are not for this Jail. */
static void
grant_program(NamedFiles *named, const char *path)
{
    g_autoptr(Trace) trace = path_trace(path);
    if (exposure_taints(named->toolchain.exposure, trace))
        return;
    g_auto(GStrv) interpreters = toolchain_find_interpreters(named->toolchain.exposure, path);
    if (*interpreters == NULL || strstr(trace->real, "/node_modules/") != NULL) {
        toolchain_grant_program(&named->toolchain, path);
        return;
    }
    toolchain_grant(&named->toolchain, path);
    for (char **interpreter = interpreters; *interpreter != NULL; interpreter++)
        toolchain_grant_program(&named->toolchain, *interpreter);
}

/* The paths of what git might run in @folder. The caller owns them. */
static GStrv
list_hooks(const char *folder)
{
    static const char *const patterns[] = {"pre-*", "post-*", "*-msg", "reference-transaction"};
    g_autoptr(GStrvBuilder) hooks = g_strv_builder_new();
    g_autoptr(GDir) names = g_dir_open(folder, 0, NULL);
    for (const char *name; names != NULL && (name = g_dir_read_name(names)) != NULL;) {
        for (size_t i = 0; strchr(name, '.') == NULL && i < G_N_ELEMENTS(patterns); i++) {
            g_autofree char *path = g_build_filename(folder, name, NULL);
            if (g_pattern_match_simple(patterns[i], name) && access(path, X_OK) == 0)
                g_strv_builder_add(hooks, path);
        }
    }
    return g_strv_builder_end(hooks);
}

static void
bring_hooks(NamedFiles *named, const GitFile *file, const char *folder)
{
    g_ptr_array_add(named->hooks, g_strdup(folder));
    if (file->is_tainted)
        return;
    grant_folder(named, folder);
    g_auto(GStrv) hooks = list_hooks(folder);
    for (char **hook = hooks; *hook != NULL; hook++)
        grant_program(named, *hook);
}

/* A command's other files may be keys. */
static bool
is_script(const NamedFiles *named, const char *path)
{
    static const char *const endings[] = {".sh", ".bash", ".py", ".pl", ".rb", ".js", ".awk", NULL};
    const char *ending = strrchr(path, '.');
    g_auto(GStrv) interpreters = toolchain_find_interpreters(named->toolchain.exposure, path);
    return *interpreters != NULL || (ending != NULL && g_strv_contains(endings, ending));
}

static void
bring_programs(NamedFiles *named, const GitFile *file, const char *command)
{
    g_autoptr(GString) plain = g_string_new(command);
    g_string_replace(plain, "${HOME}", "~", 0);
    g_string_replace(plain, "$HOME", "~", 0);
    g_string_replace(plain, "~\"/", "~/", 0);
    g_auto(GStrv) words = g_strsplit_set(plain->str, " \t\n\"';&|<>(){}`=!", -1);
    bool is_first = true;
    for (char **word = words; *word != NULL; is_first &= **word == '\0', word++) {
        if (**word != '/' && **word != '~')
            continue;
        g_autofree char *path = git_path_resolve(&named->settings->places, *word, "/");
        if (!g_file_test(path, G_FILE_TEST_IS_REGULAR))
            continue;
        bring_public_half(named, path);
        if (file->is_tainted || !(is_first || is_script(named, path)))
            continue;
        if (access(path, X_OK) == 0)
            grant_program(named, path);
        else if (g_str_has_suffix(path, "sh")) /* one that is sourced often sets passwords */
            git_named_copy(named, path, path);
        else
            toolchain_grant(&named->toolchain, path);
    }
}

static bool
is_command(const GitEntry *entry)
{
    return git_key_is_in(git_commands, entry) || g_str_equal(entry->section, "pager") ||
           g_str_equal(entry->name, "cmd") || g_str_equal(entry->name, "command") ||
           git_entry_is(entry, "interactive", "difffilter") ||
           (g_str_equal(entry->section, "alias") && *entry->value == '!');
}

/* One that a Jail could have named must have the @word in its name, which a folder called git may
 * begin. */
static void
bring_readable(NamedFiles *named, const GitFile *file, const char *path, const char *word)
{
    g_autoptr(GString) joined = g_string_new(path);
    g_string_replace(joined, "/git/", "/git", 0);
    if (file->is_tainted && strstr(strrchr(joined->str, '/'), word) == NULL) {
        if (is_lacking(named, path))
            warn(named, path, "a Jail could have named it");
    } else if (git_named_may_choose(named, file, path)) {
        git_named_copy(named, path, path);
    }
}

void
git_named_bring(NamedFiles *named, const GitFile *file, const GitEntry *entry, const char *top)
{
    if (entry->value == NULL || *entry->value == '\0')
        return;
    g_autofree char *path = git_path_resolve(&named->settings->places, entry->value, top);
    if (git_entry_is(entry, "core", "hookspath"))
        bring_hooks(named, file, path);
    else if (is_command(entry))
        bring_programs(named, file, entry->value);
    else if (git_entry_is(entry, "user", "signingkey"))
        bring_public_half(named, path);
    else if (git_entry_is(entry, "init", "templatedir") && !file->is_tainted)
        grant_folder(named, path);
    else if (git_key_names_file(entry) != NULL)
        bring_readable(named, file, path, git_key_names_file(entry));
}

bool
git_named_finish(NamedFiles *named)
{
    Policy *policy = named->toolchain.policy;
    for (unsigned i = 0; i < named->texts->len; i++) {
        const Link *text = named->texts->pdata[i];
        g_autofree char *gap = find_gap(policy, text->path);
        if (gap != NULL)
            link_list_add(policy->texts, gap, text->text);
    }

    bool any = false;
    for (unsigned i = 0; i < named->hooks->len; i++) {
        g_auto(GStrv) hooks = list_hooks(named->hooks->pdata[i]);
        for (char **hook = hooks; *hook != NULL; hook++) {
            g_autofree char *gap = find_gap(policy, *hook);
            if (gap == NULL || g_str_equal(gap, GIT_MISSING_PATH))
                continue;
            link_list_add(policy->links, gap, GIT_MISSING_PATH);
            any = true;
        }
    }
    return any;
}
