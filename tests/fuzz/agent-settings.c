/* The input is a file of an agent's settings, or its login. What comes before a form feed is the
 * one inside. */
#include "accounts/owner.h"
#include "launcher/agents/lay/merge.h"
#include "launcher/agents/owner.h"
#include "launcher/personal/values.h"
#include "tests/fuzz/fuzz.h"

static void
check_path(const Spot *spot, const char *path, bool is_whole, void *data)
{
    g_assert_true(*path == '/');
}

/* Whatever was changed inside, the restrictions are there afterwards. */
static void
check_merge(json_t *laid, json_t *values, const Part *part)
{
    json_auto_t *tree = merge_layers(NULL, laid, values);
    json_auto_t *restrictions = format_pick(values, part->restrictions);
    merge_frozen(tree, values, part->frozen);
    merge_restrictions(tree, restrictions);
    json_auto_t *again = json_deep_copy(tree);
    merge_restrictions(again, restrictions);
    g_assert_true(json_equal(tree, again));
}

int
LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    g_autofree char *text = g_strndup(size > 0 ? (const char *)data : "", size);
    g_auto(GStrv) halves = g_strsplit(text, "\f", 2);
    json_auto_t *login = json_loads(text, 0, NULL);
    g_autofree char *owner = owner_find(login);
    g_assert_true(*owner == '\0' || owner_is_valid(owner));
    g_strfreev(personal_list_paths(text, "/no/home"));
    for (const Agent *const *agent = agents; *halves != NULL && *agent != NULL; agent++) {
        const Part *part = (*agent)->parts;
        const Format *format = format_of_settings(part->name);
        json_auto_t *laid = format_parse(format, halves[0]);
        json_auto_t *values = format_parse(format, halves[halves[1] != NULL]);
        if (laid == NULL || values == NULL)
            continue;
        personal_mask_secrets(values, part);
        personal_find_paths(values, part, "/no/folder", "/no/home", check_path, NULL);
        check_merge(laid, values, part);
        g_free(format_write(format, values));
    }
    return 0;
}
