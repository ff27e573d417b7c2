#include "jail/policy/secret-values.h"

#include <string.h>

#include "jail/policy/secret-rules.h"

/* The end of a name that is followed by a secret. */
#define SECRET_WORD                                                                                \
    "(pass(word|wd|phrase)|[_.-](pass|pwd?|auth|pat)|secret|token|credentials?|authorization|"     \
    "cookie|(api|access|secret|private|license|account)[_.-]?key)"

/* The start of a value that is written out, and is no variable, placeholder or switch. */
#define LITERAL "[\"']?(?!(true|false|yes|no|none|null|on|off)\\b)[^\\s\"'$%<{`]"

// clang-format off
static const char secret_name[] =
    "pass(?!ive|port|enger|thr)|secret|token|credential|key(?!board|cloak|map|space|word)|"
    "private|salt|cookie|signature|webhook|(bind|root)pw|"
    "auth(?!or(s|ity)?(\\b|_))|(\\b|_)(pwd|pw|psk|pin|pat|otp|cvv|dsn|seed)(\\b|_)";

static const char secret_text[] =
    "://[^\\s/@:]*:[^\\s/]+@|(?<!ssh)://[^\\s/@$]+@|"
    "[?&](key|sig|signature|code|auth)=[^\\s&$]|"
    SECRET_WORD "[\"']?([ \\t]+value)?[ \\t]*[=:>][ \\t]*" LITERAL "|"
    "(^|\\s)--[\\w-]*" SECRET_WORD "[ \\t]+(?!-)" LITERAL "|"
    "\\bcurl\\b.{0,200}(\\s-u|--user)[ =]*[\"']?[^\\s:]+:" LITERAL "|"
    "\\bsshpass\\s+-p\\s*" LITERAL "|"
    "\\b(bearer|basic)[ \\t]+(?=\\S*[\\d=])[\\w+/=.-]{12}|"
    "\\beyJ[\\w-]{10,}\\.eyJ";

/* A word of a host or a path, as "eu", "db01", "k8s" or "5432". */
#define WORD "(?:(?![a-z]*[b-df-hj-np-tv-xz]{6})[a-z]{1,15}\\d{0,3}|[a-z]\\d{1,2}[a-z]|\\d{1,9})"
#define HOST "(?:" WORD "(?:[._-]+" WORD "){0,11}|\\[[\\d:]{2,5}\\])(?::\\d{1,5})?"
#define PATH "(?:[./_-]+" WORD "){0,11}/?"

static const char url[] = "^(?:(?:jdbc:)?[a-z][a-z0-9+]{0,19}://(?:" HOST ")?|file:)" PATH "$";
static const char secret_path[] = "key|pass|secret|token";
static const char host[] = "^" HOST "$";

/* Words with dots between may be a password, unless they end so or the name says otherwise. */
static const char plain_host[] =
    "^(localhost|\\d+(\\.\\d+){3}|\\[.*\\]|"
    ".*\\.([a-z]{2}|com|org|net|edu|gov|app|dev|cloud|local(host)?|internal|test|example|invalid))"
    "(:\\d+)?$";
static const char name_of_host[] = "(host(name)?|domain|server|addr(ess)?|endpoint|origin|ur[il])$";

static const char simple[] =
    "^(|-?(?=[\\d.]{1,6}$)(\\d{1,5}|\\d+\\.\\d+)|true|false|yes|no|on|off|(en|dis)abled|null|none|"
    "auto|always|never|strict|dev(elopment)?|prod(uction)?|test(ing)?|stag(e|ing)|local|preview|"
    "sandbox|release|ci|qa|trace|debug|verbose|info|notice|warn(ing)?|error|critical|fatal|silent|"
    "json|text|https?|utc)$";
// clang-format on

static const char *const published[] = {
    "EXPO_PUBLIC_", "GATSBY_", "NEXT_PUBLIC_", "NUXT_PUBLIC_", "REACT_APP_", "VITE_", "VUE_APP_",
};

#define RANDOM_LENGTH_LEAST 7
#define RANDOM_CHANGES_LEAST 3

typedef enum {
    SEARCH_MISSED,
    SEARCH_FOUND,
    SEARCH_GAVE_UP,
} SearchResult;

static GHashTable *compiled;
static GRegexCompileFlags flags = G_REGEX_RAW | G_REGEX_CASELESS | G_REGEX_DOLLAR_ENDONLY;

void
values_expect_bulk(void)
{
    flags |= G_REGEX_OPTIMIZE;
    g_clear_pointer(&compiled, g_hash_table_unref);
}

/* A pattern is compiled when it is first needed. */
static SearchResult
match(const char *pattern, const char *text, size_t length)
{
    static GMutex lock;
    g_mutex_lock(&lock);
    if (compiled == NULL)
        compiled = g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)g_regex_unref);
    GRegex *regex = g_hash_table_lookup(compiled, pattern);
    if (regex == NULL) {
        regex = g_regex_new(pattern, flags, 0, NULL);
        g_hash_table_insert(compiled, (void *)pattern, regex);
    }
    g_mutex_unlock(&lock);

    g_autoptr(GError) error = NULL;
    return g_regex_match_full(regex, text, (gssize)length, 0, 0, NULL, &error) ? SEARCH_FOUND
           : error != NULL                                                     ? SEARCH_GAVE_UP
                                                                               : SEARCH_MISSED;
}

static bool
fits(const char *pattern, const char *text)
{
    return match(pattern, text, strlen(text)) == SEARCH_FOUND;
}

bool
values_name_sounds_secret(const char *name)
{
    return match(secret_name, name, strlen(name)) != SEARCH_MISSED;
}

bool
values_hold_secret(const char *text, size_t length)
{
    return rules_judge_content("", text, length) != NULL ||
           match(secret_text, text, length) != SEARCH_MISSED;
}

/* Whether a word of @text, of @length_least letters and digits or more, changes between the two
 * @changes_least times. @is_dense also counts a capital after a small letter, and wants a change in
 * every few bytes. */
static bool
has_changing_word(const char *text, size_t length_least, size_t changes_least, bool is_dense)
{
    for (size_t length; *text != '\0'; text += MAX(length, 1)) {
        size_t changes = 0;
        for (length = 0; g_ascii_isalnum(text[length]); length++) {
            char here = text[length], before = text[length - (length > 0)];
            changes += g_ascii_isdigit(here) != g_ascii_isdigit(before) ||
                       (is_dense && g_ascii_isupper(here) && g_ascii_islower(before));
        }
        if (length >= length_least && changes >= MAX(changes_least, is_dense ? length / 4 : 0))
            return true;
    }
    return false;
}

bool
values_look_random(const char *text)
{
    return has_changing_word(text, RANDOM_LENGTH_LEAST, RANDOM_CHANGES_LEAST, true);
}

bool
values_mix_digits(const char *text, size_t length_least, size_t changes_least)
{
    return has_changing_word(text, length_least, changes_least, false);
}

bool
values_is_simple(const char *value)
{
    return fits(simple, value);
}

bool
values_is_address(const char *name, const char *value)
{
    const char *start = strstr(value, "://");
    const char *path = strchr(start != NULL ? start + strlen("://") : value, '/');
    if (values_look_random(value) || (path != NULL && fits(secret_path, path)))
        return false;
    return path != NULL || start != NULL
               ? fits(url, value)
               : (fits(plain_host, value) || fits(name_of_host, name)) && fits(host, value);
}

bool
values_name_is_published(const char *name)
{
    for (size_t i = 0; i < G_N_ELEMENTS(published); i++)
        if (g_str_has_prefix(name, published[i]))
            return true;
    return false;
}
