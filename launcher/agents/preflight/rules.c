#include "launcher/agents/preflight/rules.h"

#include <string.h>

GPtrArray *
rules_new(void)
{
    return g_ptr_array_new_null_terminated(1, g_free, TRUE);
}

void
rules_add(GPtrArray *rules, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    g_ptr_array_add(rules, g_strdup_vprintf(format, arguments));
    va_end(arguments);
}

void
rules_add_all(GPtrArray *rules, const char *const *more)
{
    for (; *more != NULL; more++)
        g_ptr_array_add(rules, g_strdup(*more));
}

/* GLib's patterns are compiled at each use, and a file may have many thousands of keys. */
static bool
matches(const char *pattern, const char *end, const char *text)
{
    const char *after_star = NULL;
    const char *tried = NULL;
    while (*text != '\0') {
        if (pattern < end && *pattern == '*') {
            after_star = ++pattern;
            tried = text;
        } else if (pattern < end &&
                   (*pattern == '?' || g_ascii_tolower(*pattern) == g_ascii_tolower(*text))) {
            pattern++;
            text++;
        } else if (after_star != NULL) {
            pattern = after_star;
            text = ++tried;
        } else {
            return false;
        }
    }
    return pattern + strspn(pattern, "*") == end;
}

bool
rules_forbid(const char *const *rules, const char *key, const char *value)
{
    bool is_forbidden = false;
    for (; *rules != NULL; rules++) {
        bool exempts = **rules == '!';
        const char *rule = *rules + exempts;
        const char *wanted = strchr(rule, '=') + 1;
        if (!matches(rule, wanted - 1, key) ||
            (value != NULL ? !matches(wanted, wanted + strlen(wanted), value)
                           : exempts && strcmp(wanted, "*") != 0))
            continue;
        if (exempts)
            return false;
        is_forbidden = true;
    }
    return is_forbidden;
}
