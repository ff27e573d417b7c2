#include "jail/policy/git/keys.h"

#include <string.h>

/* "*" stands for a subsection, or at the end for the rest of any name. */
const char *const git_preferences[] = {
    "user.name",
    "user.email",
    "author.name",
    "author.email",
    "committer.name",
    "committer.email",
    "advice.*",
    "color.ui",
    "branch.autosetupmerge",
    "branch.autosetuprebase",
    "branch.sort",
    "core.abbrev",
    "core.autocrlf",
    "core.eol",
    "core.quotepath",
    "core.safecrlf",
    "core.whitespace",
    "diff.algorithm",
    "diff.renames",
    "fetch.prune",
    "init.defaultbranch",
    "merge.conflictstyle",
    "merge.ff",
    "pull.ff",
    "pull.rebase",
    "push.autosetupremote",
    "push.followtags",
    "rebase.autosquash",
    "rebase.autostash",
    "rebase.updaterefs",
    "rerere.enabled",
    "tag.sort",
    NULL,
};

static const char *const upstreams[] = {
    "branch.*.merge",
    "branch.*.rebase",
    "branch.*.description",
    "branch.*.gh-merge-base",
    "branch.*.github-pr-*",
    "branch.*.gk-*",
    "branch.*.vscode-merge-base",
    "remote.*.fetch",
    "remote.*.tagopt",
    "remote.*.prune",
    "remote.*.gh-resolved",
    "gc.auto",
    "maintenance.auto",
    "push.default",
    "core.filemode",
    "core.sparsecheckout",
    "core.sparsecheckoutcone",
    "index.sparse",
    "submodule.active",
    "submodule.*.active",
    "lfs.repositoryformatversion",
    "lfs.*.access",
    "lfs.*.locksverify",
    "worktrunk.default-branch",
    "worktrunk.history",
    NULL,
};

/* A remote's name, or else an address. */
static const char *const places[] = {
    "branch.*.remote",
    "branch.*.pushremote",
    "remote.pushdefault",
    "remote.*.url",
    "remote.*.pushurl",
    "submodule.*.url",
    NULL,
};

const char *const git_initial_keys[] = {
    "core.repositoryformatversion",
    "core.bare",
    "core.logallrefupdates",
    "core.symlinks",
    "core.sharedrepository",
    "receive.denynonfastforwards",
    "core.ignorecase",
    "core.precomposeunicode",
    "extensions.objectformat",
    "extensions.refstorage",
    "extensions.worktreeconfig",
    "remote.*.mirror",
    "commit.gpgsign",
    "tag.gpgsign",
    "extensions.relativeworktrees",
    NULL,
};

const char *const git_layout_keys[] = {
    "core.repositoryformatversion",
    "core.bare",
    "core.worktree",
    "core.symlinks",
    "core.ignorecase",
    "core.precomposeunicode",
    "extensions.*",
    "remote.*.promisor",
    "remote.*.partialclonefilter",
    NULL,
};

/* They may be scripts of the project's. */
const char *const git_commands[] = {
    "core.hookspath",
    "core.fsmonitor",
    "core.editor",
    "core.pager",
    "core.sshcommand",
    "core.askpass",
    "hook.*.command",
    "filter.*.clean",
    "filter.*.smudge",
    "filter.*.process",
    "diff.external",
    "diff.*.command",
    "diff.*.textconv",
    "merge.*.driver",
    "sequence.editor",
    "gpg.program",
    "gpg.*.program",
    "secrets.providers",
    NULL,
};

/* Files that git reads. */
static const struct {
    const char *section, *name, *word;
} readables[] = {
    {"core", "excludesfile", "ignore"},
    {"core", "attributesfile", "attributes"},
    {"commit", "template", "gitmessage"},
    {"mailmap", "file", "mailmap"},
    {"blame", "ignorerevsfile", "ignore"},
    {"diff", "orderfile", "gitorder"},
    {"gpg", "allowedsignersfile", "signers"},
    {"gpg", "revocationfile", "revoked_"},
    {"fsck", "skiplist", "skip"},
    {"fetch", "skiplist", "skip"},
    {"http", "sslcainfo", ".crt"},
    {"format", "signaturefile", "gitsignature"},
};

bool
git_key_is_in(const char *const *list, const GitEntry *entry)
{
    g_autofree char *key =
        g_strconcat(entry->section, entry->subsection != NULL ? ".*." : ".", entry->name, NULL);
    for (; *list != NULL; list++) {
        size_t length = strlen(*list) - g_str_has_suffix(*list, "*");
        if (strncmp(*list, key, length) == 0 &&
            ((*list)[length] == '*' ? strchr(key + length, '.') == NULL : key[length] == '\0'))
            return true;
    }
    return false;
}

bool
git_key_is_upgrade(const GitEntry *entry)
{
    static const char *const switches[] = {"extensions.worktreeconfig",
                                           "extensions.relativeworktrees", NULL};
    if (entry->subsection == NULL && git_entry_is(entry, "core", "repositoryformatversion"))
        return g_strcmp0(entry->value, "0") == 0 || g_strcmp0(entry->value, "1") == 0;
    return git_key_is_in(switches, entry) && g_strcmp0(entry->value, "true") == 0;
}

GStrv
git_key_list_scripts(const GitEntry *entry)
{
    if (entry->value == NULL || !git_key_is_in(git_commands, entry))
        return g_new0(char *, 1);
    if (git_entry_is(entry, "core", "hookspath"))
        return g_memdup2((char *[]){g_strconcat(entry->value, "/", NULL), NULL},
                         2 * sizeof(char *));

    /* After "$(git rev-parse --show-toplevel)" comes a path from the checkout's top. */
    GStrv words = g_strsplit_set(entry->value, " \t\n\"';&|<>(){}`=", -1);
    g_autoptr(GStrvBuilder) paths = g_strv_builder_new();
    for (char **word = words; *word != NULL; word++) {
        if (**word == '\0' || g_str_has_suffix(*word, "/"))
            continue;
        g_strv_builder_add(paths, *word);
        if (**word == '/' || (**word == '$' && strchr(*word, '/') != NULL))
            g_strv_builder_add(paths, strchr(*word, '/') + 1);
    }
    g_strfreev(words);
    return g_strv_builder_end(paths);
}

const char *
git_key_names_file(const GitEntry *entry)
{
    for (size_t i = 0; i < G_N_ELEMENTS(readables); i++)
        if (git_entry_is(entry, readables[i].section, readables[i].name))
            return readables[i].word;
    return NULL;
}

bool
git_key_is_include(const GitEntry *entry)
{
    return entry->value != NULL &&
           (git_entry_is(entry, "include", "path") || git_entry_is(entry, "includeif", "path"));
}

static bool
is_plain(const char *text)
{
    for (const char *at = text; *at != '\0'; at++)
        if (g_ascii_iscntrl(*at))
            return false;
    return text[0] != '-';
}

/* Any other scheme, and "NAME::", runs a helper. */
static bool
is_network_address(const char *url)
{
    static const char *const schemes[] = {"https://", "http://", "ssh://", "git://", ""};
    for (size_t i = 0; i < G_N_ELEMENTS(schemes); i++) {
        if (!g_str_has_prefix(url, schemes[i]))
            continue;
        const char *host = url + strlen(schemes[i]);
        size_t length = strspn(host, G_CSET_A_2_Z G_CSET_a_2_z G_CSET_DIGITS "._-@");
        const char *at = memrchr(host, '@', length);
        if (!g_ascii_isalnum(*host) || (at != NULL && !g_ascii_isalnum(at[1])) ||
            strchr(url, '`') != NULL || strchr(url, '$') != NULL)
            return false;
        if (*schemes[i] != '\0')
            return host[length] == '\0' || strchr(":/", host[length]) != NULL;
        return host[length] == ':' && host[length + 1] != ':' && host[length + 1] != '-' &&
               strstr(url, "://") == NULL;
    }
    return false;
}

static bool
is_safe_place(const GitEntry *entry, const char *top, bool (*is_writable)(const char *))
{
    const char *value = entry->value;
    if (value == NULL || !is_plain(value))
        return false;
    if (is_network_address(value))
        return true;
    if (!g_str_has_suffix(entry->name, "url") && strpbrk(value, "/:~") == NULL)
        return !g_str_equal(value, "..");

    const char *local = g_str_has_prefix(value, "file:///") ? value + strlen("file://") : value;
    const char *rest = local;
    while (g_str_has_prefix(rest, "../"))
        rest += strlen("../");
    g_autofree char *path = g_canonicalize_filename(local, top);
    return strpbrk(local, ":~%") == NULL && strstr(rest, "..") == NULL &&
           !g_str_has_prefix(path, "/proc/") && !g_str_has_prefix(path, "/dev/") &&
           !is_writable(path);
}

bool
git_key_is_harmless(const GitEntry *entry, const char *top, bool (*is_writable)(const char *))
{
    if (entry->subsection != NULL && !is_plain(entry->subsection))
        return false;
    if (git_key_is_in(places, entry))
        return is_safe_place(entry, top, is_writable);
    if (git_entry_is(entry, "submodule", "update"))
        return entry->value != NULL && g_ascii_isalpha(*entry->value); /* a command has a "!" */
    return git_key_is_in(git_preferences, entry) || git_key_is_in(upstreams, entry);
}

bool
git_key_dangles(const GitEntry *entry, const GPtrArray *all)
{
    if (entry->value == NULL || g_str_has_suffix(entry->name, "url") ||
        !git_key_is_in(places, entry) || strpbrk(entry->value, "/:") != NULL ||
        g_str_equal(entry->value, "."))
        return false;
    for (unsigned i = 0; i < all->len; i++) {
        const GitEntry *other = all->pdata[i];
        if (git_entry_is(other, "remote", "url") && g_strcmp0(other->subsection, entry->value) == 0)
            return false;
    }
    return true;
}
