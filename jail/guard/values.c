#include "jail/guard/values.h"

#include <string.h>

#include "jail/guard/rules.h"

/* The end of a name that is followed by a secret. */
#define SECRET_WORD                                                                                \
    "(pass(word|wd|phrase)|[_.-](pass|pwd|auth|pat)|secret|token|credentials?|authorization|"      \
    "cookie|(api|access|secret|private|license|account)[_.-]?key)"

/* The start of a value that is written out, and is no variable, placeholder or switch. */
#define LITERAL "[\"']?(?!(true|false|yes|no|none|null|on|off)\\b)[^\\s\"'$%<{`]"

// clang-format off
static const char secret_name[] =
    "pass(?!ive|port|enger|thr)|secret|token|credential|key|private|salt|cookie|signature|"
    "auth(?!or(s|ity)?(\\b|_))|(\\b|_)(pwd|pw|pin|pat|otp|cvv|dsn|seed)(\\b|_)";

static const char secret_text[] =
    "://[^\\s/@:]*:[^\\s/]+@|(?<!ssh)://[^\\s/@$]+@|"
    "[?&](key|sig|signature|code|auth)=[^\\s&$]|"
    SECRET_WORD "[\"']?[ \\t]*[=:>][ \\t]*" LITERAL "|"
    "(^|\\s)--[\\w-]*" SECRET_WORD "[ \\t]+(?!-)" LITERAL "|"
    "\\b(bearer|basic)[ \\t]+(?=\\S*[\\d=])[\\w+/=.-]{12}|"
    "\\beyJ[\\w-]{10,}\\.eyJ";
// clang-format on

static bool
matches(GRegex **compiled, const char *pattern, const char *text, size_t length)
{
    if (g_once_init_enter(compiled))
        g_once_init_leave(compiled, g_regex_new(pattern, G_REGEX_RAW | G_REGEX_CASELESS, 0, NULL));

    /* A search that gives up has shown nothing. */
    g_autoptr(GError) error = NULL;
    return g_regex_match_full(*compiled, text, (gssize)length, 0, 0, NULL, &error) || error != NULL;
}

bool
values_name_sounds_secret(const char *name)
{
    static GRegex *compiled;
    return matches(&compiled, secret_name, name, strlen(name));
}

bool
values_hold_secret(const char *text, size_t length)
{
    static GRegex *compiled;
    return rules_judge_content("", text, length) != NULL ||
           matches(&compiled, secret_text, text, length);
}
