/* The input is a key, and then what a provider says. */
#include "jail/proxy/credential/scrub.h"

#include <string.h>

#include "tests/fuzz/fuzz.h"

#define KEY_LENGTH_MAX 200

/* As the launcher takes them, but for stars: those could spell such a key anew. */
static bool
is_key(const GString *text)
{
    for (size_t i = 0; i < text->len; i++)
        if (!g_ascii_isgraph(text->str[i]) || text->str[i] == '*')
            return false;
    return text->len > 0 && text->len <= KEY_LENGTH_MAX;
}

/* Whether @text has @key as it is, or as a URL or JSON would have it. */
static bool
reveals(const GString *text, const char *key)
{
    g_autofree char *in_url = g_uri_escape_string(key, NULL, FALSE);
    g_autofree char *in_json = g_strescape(key, NULL);
    g_autoptr(GString) cautious = g_string_new(in_json);
    g_string_replace(cautious, "/", "\\/", 0);
    return fuzz_contains(text, key) || fuzz_contains(text, in_url) ||
           fuzz_contains(text, in_json) || fuzz_contains(text, cautious->str);
}

static void
check(const GPtrArray *spellings, const char *key, const GString *said, size_t step)
{
    g_autoptr(GString) passed = g_string_new(NULL);
    g_autoptr(GString) unsent = g_string_new(NULL);
    for (size_t at = 0; at < said->len; at += step) {
        g_string_append_len(unsent, said->str + at, (gssize)MIN(step, said->len - at));
        size_t clear = scrub(spellings, unsent);
        g_string_append_len(passed, unsent->str, (gssize)clear);
        g_string_erase(unsent, 0, (gssize)clear);
        g_assert_cmpuint(unsent->len, <, strlen(key) * strlen("%00"));
    }
    g_string_append_len(passed, unsent->str, (gssize)unsent->len);

    g_assert_false(reveals(passed, key));
    g_assert_cmpuint(passed->len, ==, said->len);
    for (size_t i = 0; i < said->len; i++)
        g_assert_true(passed->str[i] == said->str[i] || passed->str[i] == '*');

    /* A star for less than the whole key would tell a Jail that it has guessed a part. */
    g_assert_true(reveals(said, key) || g_string_equal(passed, said));
}

int
LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    g_autoptr(GString) key = fuzz_take_part(&data, &size);
    g_autoptr(GString) said = fuzz_take_part(&data, &size);
    if (!is_key(key))
        return 0;

    g_autoptr(GPtrArray) spellings =
        scrub_list_spellings(&(Secret){(unsigned char *)key->str, key->len});
    check(spellings, key->str, said, said->len);
    check(spellings, key->str, said, 1 + said->len / 256);
    check(spellings, key->str, said, 2 + said->len % 29);
    return 0;
}
