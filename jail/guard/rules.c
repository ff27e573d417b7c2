#include "jail/guard/rules.h"

#include <fnmatch.h>
#include <stdint.h>
#include <string.h>

#include "jail/gate/brief.h"
#include "jail/guard/orders.h"

#define REVISION "1" /* raised with every change to what content is taken for a secret */
#define BINARY_SAMPLE 1024
#define TOKEN_LENGTH_LEAST 20

static const char *const whole_names[] = {
    ".env",         ".git-credentials",  ".netrc",           ".pgpass",          ".pypirc",
    ".vault-token", ".credentials.json", "credentials.json", "credentials.toml", "id_dsa",
    "id_ecdsa",     "id_ecdsa_sk",       "id_ed25519",       "id_ed25519_sk",    "id_rsa",
    NULL,
};

static const char *const endings[] = {
    ".env", ".jks", ".kdbx", ".key", ".keystore", ".p12", ".pfx", ".ppk", ".tfstate", NULL,
};

static const char *const skipped_folders[] = {
    ".direnv",      ".gradle",       ".mypy_cache",
    ".next",        ".terraform",    ".tox",
    ".venv",        "__pycache__",   "bower_components",
    "node_modules", "site-packages", "target",
    "vendor",       "venv",          NULL,
};

/* A token is a word of letters, digits, "_" and "-". The prefixes and lengths are those that each
 * provider documents or issues; where the length varies, the least. */
static const struct {
    const char *prefix;
    size_t least; /* in all */
    const char *reason;
    bool is_exact; /* just that long, in capitals and digits */
} tokens[] = {
    {"sk-ant-", 32, "an Anthropic key"},
    {"sk-or-v1-", 41, "an OpenRouter key"},
    {"sk-proj-", 40, "an OpenAI key"},
    {"sk-svcacct-", 40, "an OpenAI key"},
    {"sk-admin-", 40, "an OpenAI key"},
    {"AIza", 39, "a Google API key"},
    {"GOCSPX-", 35, "a Google client secret"},
    {"AKIA", 20, "an AWS access key", true},
    {"ASIA", 20, "an AWS access key", true},
    {"ghp_", 40, "a GitHub token"},
    {"gho_", 40, "a GitHub token"},
    {"ghu_", 40, "a GitHub token"},
    {"ghs_", 40, "a GitHub token"},
    {"ghr_", 40, "a GitHub token"},
    {"github_pat_", 60, "a GitHub token"},
    {"glpat-", 26, "a GitLab token"},
    {"gldt-", 25, "a GitLab token"},
    {"glrt-", 25, "a GitLab token"},
    {"npm_", 40, "an npm token"},
    {"pypi-AgE", 60, "a PyPI token"},
    {"hf_", 37, "a Hugging Face token"},
    {"xoxb-", 30, "a Slack token"},
    {"xoxp-", 30, "a Slack token"},
    {"xapp-", 30, "a Slack token"},
    {"sk_live_", 32, "a Stripe key"},
    {"rk_live_", 32, "a Stripe key"},
    {"dop_v1_", 71, "a DigitalOcean token"},
    {"tskey-", 30, "a Tailscale key"},
    {"AGE-SECRET-KEY-1", 74, "an age key"},
};

static GSList *own_names;
static GSList *own_patterns;

const char *
rules_init(const GString *orders)
{
    static char *fingerprint;
    GString *text = g_string_new(REVISION);
    for (const char *rule = NULL; (rule = brief_next(orders, ORDER_NAME_RULE, rule)) != NULL;)
        own_names = g_slist_prepend(own_names, (void *)rule);
    for (const char *rule = NULL; (rule = brief_next(orders, ORDER_CONTENT_RULE, rule)) != NULL;) {
        GRegex *pattern =
            g_regex_new(rule, G_REGEX_RAW | G_REGEX_MULTILINE | G_REGEX_OPTIMIZE, 0, NULL);
        own_patterns = pattern != NULL ? g_slist_prepend(own_patterns, pattern) : own_patterns;
        g_string_append_printf(text, "\n%s", rule);
    }
    fingerprint = g_string_free(text, FALSE);
    return fingerprint;
}

const char *
rules_judge_name(const char *name)
{
    const char *ending = strrchr(name, '.');
    if (g_strv_contains(whole_names, name) || g_str_has_prefix(name, ".env.") ||
        (ending != NULL && g_strv_contains(endings, ending)))
        return "its name";
    for (const GSList *item = own_names; item != NULL; item = item->next)
        if (fnmatch(item->data, name, 0) == 0)
            return "your rule for names";
    return NULL;
}

bool
rules_skip_folder(const char *name)
{
    return g_strv_contains(skipped_folders, name);
}

static bool
is_token_byte(char byte)
{
    return g_ascii_isalnum(byte) || byte == '_' || byte == '-';
}

/* An identifier such as npm_config_something_rather_long has the prefix too. */
static bool
is_random(const char *tail, size_t length, bool is_exact)
{
    size_t capitals = 0, digits = 0, separators = 0;
    for (size_t i = 0; i < length; i++) {
        capitals += g_ascii_isupper(tail[i]);
        digits += g_ascii_isdigit(tail[i]);
        separators += tail[i] == '_';
    }
    return is_exact ? capitals + digits == length : capitals + digits > 0 || separators == 0;
}

static const char *
judge_word(const char *word, size_t length)
{
    for (size_t i = 0; i < G_N_ELEMENTS(tokens); i++) {
        if (word[0] != tokens[i].prefix[0] || length < tokens[i].least ||
            (tokens[i].is_exact && length > tokens[i].least))
            continue;
        size_t size = strlen(tokens[i].prefix);
        if (memcmp(word, tokens[i].prefix, size) == 0 &&
            is_random(word + size, length - size, tokens[i].is_exact))
            return tokens[i].reason;
    }
    /* OpenAI's older keys have no prefix but "sk-", and its name in base64 in the middle. */
    return memcmp(word, "sk-", 3) == 0 && memmem(word, length, "T3BlbkFJ", 8) != NULL
               ? "an OpenAI key"
               : NULL;
}

typedef uint8_t Bytes __attribute__((vector_size(16)));
typedef int32_t Quads __attribute__((vector_size(16)));

/* The first place from @at on, in steps of four, where 16 bytes are all of a token; or @length.
 * Every token has one. This is where a first scan spends its time. */
static size_t
find_long_word(const char *bytes, size_t at, size_t length)
{
    unsigned recent = 0; /* a bit for each of the last fours */
    for (; at < length; at += sizeof(Bytes)) {
        Bytes block = {0};
        if (length - at >= sizeof block)
            memcpy(&block, bytes + at, sizeof block);
        else
            memcpy(&block, bytes + at, length - at);

        Quads fits = (Quads)(((Bytes)((block | 0x20) - 'a') < 26) | ((Bytes)(block - '0') < 10) |
                             (block == '_') | (block == '-'));
        Quads bits = (fits == -1) & (Quads){16, 32, 64, 128};
        recent = recent >> 4 | (unsigned)(bits[0] | bits[1] | bits[2] | bits[3]);
        unsigned runs = recent & recent >> 1 & recent >> 2 & recent >> 3;
        if (runs != 0)
            return at + 4 * (size_t)__builtin_ctz(runs) - sizeof block;
    }
    return length;
}

static const char *
find_token(const char *bytes, size_t length)
{
    for (size_t end = 0; (end = find_long_word(bytes, end, length)) < length;) {
        size_t start = end;
        while (start > 0 && is_token_byte(bytes[start - 1]))
            start--;
        while (end < length && is_token_byte(bytes[end]))
            end++;

        start += start > 0 && bytes[start - 1] == '\\'; /* after a "\n" in a string */
        const char *reason =
            end - start >= TOKEN_LENGTH_LEAST ? judge_word(bytes + start, end - start) : NULL;
        if (reason != NULL)
            return reason;
    }
    return NULL;
}

/* By its rarest letter, which memchr finds fastest. A line break after it tells a key from code
 * that only knows of keys. */
static bool
has_private_key(const char *bytes, size_t length)
{
    static const char *const marks[] = {"PRIVATE KEY-----", "PRIVATE KEY BLOCK-----"};
    const size_t before = strlen("PRI");
    const char *end = bytes + length;
    for (const char *at = bytes + MIN(before, length);
         (at = memchr(at, 'V', (size_t)(end - at))) != NULL; at++) {
        for (size_t i = 0; at[-1] == 'I' && i < G_N_ELEMENTS(marks); i++) {
            size_t size = strlen(marks[i]);
            const char *mark = at - before;
            if (size < (size_t)(end - mark) && memcmp(mark, marks[i], size) == 0 &&
                (mark[size] == '\r' || mark[size] == '\n' || mark[size] == '\\'))
                return true;
        }
    }
    return false;
}

bool
rules_is_binary(const char *bytes, size_t length)
{
    return memchr(bytes, '\0', MIN(length, BINARY_SAMPLE)) != NULL;
}

const char *
rules_judge_content(const char *name, const char *bytes, size_t length)
{
    if (g_str_has_suffix(name, ".pem") && memmem(bytes, length, "CERTIFICATE", 11) == NULL &&
        memmem(bytes, length, "PUBLIC KEY", 10) == NULL && length > 0)
        return "a private key";
    if (rules_is_binary(bytes, length))
        return NULL;

    const char *reason =
        has_private_key(bytes, length) ? "a private key" : find_token(bytes, length);
    for (const GSList *item = own_patterns; reason == NULL && item != NULL; item = item->next)
        if (g_regex_match_full(item->data, bytes, (gssize)length, 0, 0, NULL, NULL))
            reason = "your rule for content";
    return reason;
}
