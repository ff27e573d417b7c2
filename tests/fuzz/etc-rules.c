/* The input is a file of /etc. */
#include "jail/policy/etc-rules.h"

#include <string.h>

#include "jail/policy/secret-rules.h"
#include "tests/fuzz/fuzz.h"

int
LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    for (int is_known = 0; is_known <= 1; is_known++) {
        g_autoptr(GString) text = g_string_new_len((const char *)data, (gssize)size);
        if (etc_rules_filter("a.conf", is_known, text) != NULL)
            continue;
        if (strlen(text->str) == text->len)
            g_assert_null(rules_judge_content("a.conf", text->str, text->len));
        g_assert(is_known || text->len <= size);
    }
    return 0;
}
