#include "launcher/preflight/rules.h"

#include <glib.h>
#include <string.h>

static bool
matches(const char *pattern, size_t length, const char *text)
{
    g_autofree char *lower = g_ascii_strdown(pattern, (gssize)length);
    g_autofree char *valid = g_utf8_make_valid(text, -1);
    g_autofree char *subject = g_ascii_strdown(valid, -1);
    return g_pattern_match_simple(lower, subject);
}

bool
rules_forbid(const char *const *rules, const char *key, const char *value)
{
    bool is_forbidden = false;
    for (; *rules != NULL; rules++) {
        bool exempts = **rules == '!';
        const char *rule = *rules + exempts;
        const char *wanted = strchr(rule, '=') + 1;
        if (!matches(rule, (size_t)(wanted - 1 - rule), key) ||
            (value != NULL ? !matches(wanted, strlen(wanted), value) : exempts))
            continue;
        if (exempts)
            return false;
        is_forbidden = true;
    }
    return is_forbidden;
}
