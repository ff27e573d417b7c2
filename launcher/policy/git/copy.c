#include "launcher/policy/git/copy.h"

#include <string.h>

#include "jail/policy/git/keys.h"
#include "launcher/policy/git/conditions.h"
#include "launcher/policy/git/credentials.h"

/* One file that is being copied. */
typedef struct {
    Copying *copying;
    const GitFile *file;
    const char *top;    /* where relative paths start */
    GString *overrides; /* for a repository's file, or one that it includes; otherwise NULL */
    bool *names_signer;
} Source;

static void append_file(const Source *source, GString *text);

/* A repository's config cannot be rewritten, so what it includes stays where it is. */
static const char *
place_included(const Source *source, const GitFile *file)
{
    Copying *copying = source->copying;
    char *place = g_hash_table_lookup(copying->places, file);
    if (place != NULL && (source->overrides == NULL || g_str_equal(place, file->path)))
        return place;

    /* It may be one that the user's own config keeps for other repositories. */
    GitFile chosen = *file;
    chosen.is_tainted |= place == NULL && source->file->is_tainted;

    place = source->overrides != NULL
                ? g_strdup(file->path)
                : g_strdup_printf(GIT_COPIES_PATH "/%u", g_hash_table_size(copying->places));
    g_hash_table_insert(copying->places, (void *)file, place);
    Source included = *source;
    included.file = &chosen;
    g_autoptr(GString) text = g_string_new(NULL);
    append_file(&included, text);
    if (text->len > 0)
        link_list_add(copying->named.texts, place, text->str);
    return place;
}

static void
append_include(const Source *source, const GitEntry *entry, GString *text)
{
    Copying *copying = source->copying;
    const GitSettings *settings = copying->named.settings;
    const GitFile *file = git_settings_follow(settings, source->file, entry);
    g_autofree char *condition =
        entry->subsection != NULL
            ? git_condition_translate(settings, source->file, entry->subsection)
            : NULL;
    ConditionOutlook outlook =
        condition != NULL
            ? git_condition_judge(settings, copying->named.toolchain.policy, condition)
            : CONDITION_MAY_HOLD;
    GitEntry copy = {entry->section, condition, entry->name, GIT_WITHHELD_PATH "/config"};
    if (file == NULL)
        policy_warn(source->copying->named.toolchain.policy,
                    "git in the Jail does without %s, since there are too many includes.",
                    entry->value);
    else if (outlook == CONDITION_NOT_YET && (file->entries->len > 0 || file->fault != NULL))
        git_config_append(copying->withheld, &copy);
    if (file == NULL || outlook != CONDITION_MAY_HOLD ||
        !git_named_may_choose(&copying->named, source->file, file->path))
        return;
    copy.value = (char *)place_included(source, file);
    git_config_append(text, &copy);
}

/* Folders of the user's that the Jail does not have. */
static bool
lists_another_project(const Policy *policy, const GitEntry *entry)
{
    if (git_entry_is(entry, "maintenance", "repo"))
        return true;
    if (!git_entry_is(entry, "safe", "directory") || entry->value == NULL ||
        *entry->value == '\0' || g_str_has_suffix(entry->value, "*"))
        return false;
    for (unsigned i = 0; i < policy->grants->len; i++)
        if (path_is_within(entry->value, ((const Grant *)policy->grants->pdata[i])->target))
            return false;
    return true;
}

static bool
asks_for_signatures(const GitEntry *entry)
{
    return git_entry_is(entry, "user", "signingkey") ||
           ((g_str_equal(entry->name, "gpgsign") ||
             g_str_equal(entry->name, "forcesignannotated")) &&
            g_strcmp0(entry->value, "false") != 0);
}

static void
add_filter_keys(GHashTable *keys, const GitFile *file)
{
    for (unsigned i = 0; i < file->entries->len; i++) {
        const GitEntry *entry = file->entries->pdata[i];
        if (g_str_equal(entry->section, "filter") && g_strcmp0(entry->value, "false") != 0)
            g_hash_table_add(keys, git_entry_key(entry));
    }
}

static bool
has_filter_key(GHashTable *keys, char *filter, char *name)
{
    g_autofree char *key = git_entry_key(&(GitEntry){"filter", filter, name});
    return g_hash_table_contains(keys, key);
}

/* git does without a filter that fails, unless it is required. Then it must have both ways. */
static void
require_filters(const Source *source, GString *text)
{
    static char *const ways[] = {"clean", "smudge"};
    const GPtrArray *users = source->copying->named.settings->users;
    g_autoptr(GHashTable) own = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    g_autoptr(GHashTable) all = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    add_filter_keys(own, source->file);
    add_filter_keys(all, source->file);
    for (unsigned i = 0; g_hash_table_size(own) > 0 && i < users->len; i++)
        add_filter_keys(all, users->pdata[i]);

    g_autoptr(GHashTable) seen = g_hash_table_new(g_str_hash, g_str_equal);
    for (unsigned i = 0; i < source->file->entries->len; i++) {
        const GitEntry *entry = source->file->entries->pdata[i];
        char *filter = entry->subsection;
        if (!g_str_equal(entry->section, "filter") || !git_key_is_command(entry) ||
            entry->value == NULL || *entry->value == '\0' || !g_hash_table_add(seen, filter) ||
            has_filter_key(own, filter, "required"))
            continue;
        git_config_append(text, &(GitEntry){"filter", filter, "required", "true"});
        for (size_t j = 0; j < G_N_ELEMENTS(ways); j++)
            if (!has_filter_key(all, filter, ways[j]))
                git_config_append(text, &(GitEntry){"filter", filter, ways[j], "cat"});
    }
}

/* The Jail knows few users, and has HOME as its own one's home. The caller owns the result, which
 * is NULL if git there takes @value as it does outside. */
static char *
respell(const GitSettings *settings, const char *value)
{
    if (value == NULL || *value != '~' || value[1] == '/')
        return NULL;
    g_autofree char *whole = git_path_expand(&settings->places, value);
    g_autofree char *user = g_strndup(value + 1, strcspn(value + 1, "/"));
    g_autofree char *there = g_strconcat(settings->places.home, value + 1 + strlen(user), NULL);
    bool is_same = g_strcmp0(user, g_getenv("USER")) == 0 && g_str_equal(whole, there);
    return *user != '\0' && *whole == '/' && !is_same ? g_steal_pointer(&whole) : NULL;
}

static void
append_entry(const Source *source, const GitEntry *entry, GString *text)
{
    Copying *copying = source->copying;
    const Policy *policy = copying->named.toolchain.policy;
    GitEntry copy = *entry;
    copying->signs |= asks_for_signatures(entry);
    copying->names_missing |=
        entry->value != NULL && strstr(entry->value, GIT_MISSING_PATH) != NULL;
    if (git_entry_is(entry, "gpg", "defaultkeycommand") && policy->ssh_agent == NULL)
        copy.value = "echo key::none";
    g_autofree char *respelled = respell(copying->named.settings, entry->value);
    copy.value = respelled != NULL ? respelled : copy.value;
    if (respelled != NULL && source->overrides != NULL)
        git_config_append(source->overrides, &copy);

    if (git_key_is_include(entry)) {
        append_include(source, entry, text);
    } else if (git_entry_is(entry, "gpg", "program")) {
        *source->names_signer = true;
    } else if (!lists_another_project(policy, entry)) {
        git_named_bring(&copying->named, source->file, entry, source->top);
        git_config_append(text, &copy);
    }
}

static void
append_file(const Source *source, GString *text)
{
    const GitFile *file = source->file;
    if (file->fault != NULL)
        policy_warn(
            source->copying->named.toolchain.policy,
            "git in the Jail does without %s, since %s. See: git config --list --show-origin",
            file->path, file->fault);
    for (unsigned i = 0; i < file->entries->len; i++)
        append_entry(source, file->entries->pdata[i], text);
    require_filters(source, source->overrides != NULL ? source->overrides : text);
}

void
git_copy_append(Copying *copying, const GitFile *file, GString *text)
{
    if (file != NULL)
        append_file(
            &(Source){copying, file, copying->named.toolchain.project, NULL, &(bool){false}}, text);
}

bool
git_copy_repository(Copying *copying, const GitRepository *repository, GString *overrides)
{
    bool names_signer = false;
    g_autoptr(GString) unused = g_string_new(NULL);
    g_ptr_array_add(copying->named.hooks, g_build_filename(repository->directory, "hooks", NULL));
    if (repository->config != NULL && repository->config->fault == NULL)
        append_file(
            &(Source){copying, repository->config, repository->top, overrides, &names_signer},
            unused);
    return names_signer;
}
