#include "launcher/agents/preflight/rules.h"

#include <glib.h>
#include <string.h>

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
