/* The input is a file of any package manager's, and the notes of a launch. */
#include "launcher/policy/packages/known.h"

#include <string.h>

#include "launcher/policy/packages/notes.h"
#include "launcher/policy/packages/uv-age.h"
#include "tests/fuzz/fuzz.h"

static char *
copy_nothing(const char *path, void *data)
{
    return NULL;
}

/* No address keeps a user. */
static void
check_value(json_t *value)
{
    const char *key, *text = json_string_value(value);
    const char *start = text != NULL ? strstr(text, "://") : NULL;
    if (start != NULL && g_str_has_prefix(text, "http") && start - text <= 5) {
        g_autofree char *authority = g_strndup(start + 3, strcspn(start + 3, "/ ,"));
        g_assert_false(g_regex_match_simple("^\\w+:\\w+@\\w", authority, 0, 0));
    }

    json_t *member;
    json_object_foreach(value, key, member)
        check_value(member);
    for (size_t i = 0; i < json_array_size(value); i++)
        check_value(json_array_get(value, i));
}

int
LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    g_autofree char *bytes = g_strndup(size > 0 ? (const char *)data : "", size);
    g_strfreev(notes_explain(bytes, "/project", "/project", true));
    json_decref(uv_find_young(bytes));

    g_autofree char *text = g_utf8_make_valid(bytes, -1);
    g_free(clean_properties(text));
    g_free(clean_bundler(text));
    for (const Known *known = known_files; known < known_files + FILE_COUNT; known++) {
        json_auto_t *tree = format_parse(known->format, text);
        g_autoptr(GString) lost = g_string_new(NULL);
        Cleaning cleaning = {&known->keys, false, copy_nothing, NULL, lost};
        json_auto_t *kept = clean_value(&cleaning, "", tree);
        kept = kept != NULL ? kept : json_object();
        check_value(kept);

        g_autofree char *written = format_write(known->format, kept);
        json_auto_t *again =
            known->format == &format_toml ? format_parse(&format_toml, written) : NULL;
        g_assert_true(again == NULL || json_equal(again, kept));
    }
    return 0;
}
