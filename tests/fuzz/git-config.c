/* The input is a config file of git's. */
#include "jail/policy/git/config.h"

#include <string.h>

#include "jail/guard/git/layer.h"
#include "jail/policy/git/keys.h"
#include "jail/policy/git/tokens.h"
#include "tests/fuzz/fuzz.h"

static bool
everywhere(const char *path)
{
    return true;
}

static char *
find_home(const char *user)
{
    return *user == 'k' ? g_strdup("/") : NULL;
}

/* Each of these would have git run a program. */
static void
check_harmless(const GitEntry *entry)
{
    static const char *const names[] = {"command", "fsmonitor",  "helper", "hookspath",
                                        "path",    "sshcommand", NULL};
    g_assert_true(!g_strv_contains(names, entry->name) || g_str_equal(entry->section, "advice"));
    if (git_entry_is(entry, "submodule", "update"))
        g_assert_true(entry->value != NULL && entry->value[0] != '!');
    if (git_entry_is(entry, "remote", "url") || git_entry_is(entry, "submodule", "url")) {
        g_assert_nonnull(entry->value);
        g_assert_false(g_pattern_match_simple("ext::*", entry->value));
        g_assert_null(
            strchr("-./", entry->value[0])); /* an option, or a folder that a Jail writes */
    }
}

static void
check_same(const GPtrArray *entries, const GPtrArray *again)
{
    g_assert_true(again != NULL && again->len == entries->len);
    for (unsigned i = 0; i < entries->len; i++) {
        const GitEntry *one = entries->pdata[i], *other = again->pdata[i];
        g_assert_true(git_entry_is(other, one->section, one->name));
        g_assert_cmpstr(other->subsection, ==, one->subsection);
        g_assert_cmpstr(other->value, ==, one->value);
    }
}

/* A config that comes back as the Jail was shown it has lost nothing. */
static void
check_tokens(const GString *real, const GPtrArray *entries)
{
    g_autoptr(GString) shown = git_tokens_hide(real);
    g_autoptr(GString) restored = shown != NULL ? git_tokens_restore(shown, real) : NULL;
    if (restored == NULL)
        return;
    g_autoptr(GPtrArray) again = git_config_parse(restored->str, restored->len);
    check_same(entries, again);
}

/* The second half is what a Jail makes of the first. What it is then shown comes back unchanged. */
static void
check_layer(const char *data, size_t size)
{
    const char *middle = memchr(data + size / 2, '[', size - size / 2);
    size_t length = middle != NULL ? (size_t)(middle - data) : size;
    g_autoptr(GString) real = g_string_new_len(data, (gssize)length);
    g_autoptr(GString) changed = g_string_new_len(data + length, (gssize)(size - length));
    g_auto(GitSplit) first = {0}, second = {0}, hostile = {0};
    git_layer_split(NULL, real, changed, real, &hostile);
    if (!git_layer_split(NULL, real, &(GString){""}, changed, &first))
        return;

    g_autoptr(GString) shown = git_layer_apply(real, first.layer);
    if (shown == NULL || strcasestr(real->str, "slop-") || strcasestr(changed->str, "slop-"))
        return;
    g_assert_true(git_layer_split(NULL, real, first.layer, shown, &second));
    g_assert_true(!second.has_changed && second.real == NULL);
}

int
LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    if (size > 0)
        check_layer((const char *)data, size);
    g_autoptr(GPtrArray) entries = git_config_parse((const char *)data, size);
    if (entries == NULL)
        return 0;

    g_autoptr(GString) written = g_string_new(NULL);
    for (unsigned i = 0; i < entries->len; i++) {
        const char *value = ((const GitEntry *)entries->pdata[i])->value;
        g_free(
            git_path_expand(&(GitPlaces){"/home", "/usr", find_home}, value != NULL ? value : ""));
        git_config_append(written, entries->pdata[i]);
        if (git_key_is_harmless(entries->pdata[i], "/project", everywhere) &&
            !git_key_dangles(entries->pdata[i], entries))
            check_harmless(entries->pdata[i]);
    }

    /* The guard writes back the entries that it has judged. No value may turn into another entry.
     */
    g_autoptr(GPtrArray) again = git_config_parse(written->str, written->len);
    check_same(entries, again);

    g_autoptr(GString) real = g_string_new_len((const char *)data, (gssize)size);
    check_tokens(real, entries);
    return 0;
}
