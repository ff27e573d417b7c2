/* The input is a file's name, and then its content. */
#include "jail/policy/secret-rules.h"

#include <string.h>

#include "jail/guard/secrets/masks.h"
#include "tests/fuzz/fuzz.h"

#define BLOCK_SIZE 64 /* in which tokens are looked for */

/* A copy hides nothing more when it is copied again, and a secret that is added never shows. */
static void
check_env_file(const char *bytes, size_t size)
{
    unsigned line;
    g_autoptr(GString) text = g_string_new_len(bytes, (gssize)size);
    g_autoptr(GString) copy = env_file_mask(text, false, &line);
    if (copy == NULL || strstr(copy->str, "hunter2") != NULL)
        return;
    g_autoptr(GString) again = env_file_mask(copy, false, &line);
    g_assert_true(again == NULL || g_string_equal(again, copy));

    g_autoptr(GString) longer = env_file_mask(g_string_append(text, "\nA=hunter2\n"), false, &line);
    g_assert_true(longer == NULL || strstr(longer->str, "hunter2") == NULL);
}

int
LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    g_autoptr(GString) name = fuzz_take_part(&data, &size);
    const char *bytes = size > 0 ? (const char *)data : "";
    g_string_truncate(name, NAME_MAX);
    rules_judge_name(name->str);
    rules_judge_content(name->str, bytes, size);
    check_env_file(bytes, size);

    /* A token is found wherever it lies in a block, and whatever comes before it. */
    const char *reason = tokens_find(bytes, size);
    g_autoptr(GString) text = g_string_new_len(bytes, (gssize)size);
    for (int i = 0; i < BLOCK_SIZE; i++) {
        g_string_prepend_c(text, ' ');
        g_assert_cmpstr(tokens_find(text->str, text->len), ==, reason);
    }
    g_string_append(text, " AKIA"
                          "MADEUP0123456789");
    g_assert_nonnull(tokens_find(text->str, text->len));
    return 0;
}
