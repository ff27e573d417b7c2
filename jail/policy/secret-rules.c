#include "jail/policy/secret-rules.h"

#include <errno.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <glib/gstdio.h>
#include <string.h>
#include <unistd.h>

#include "jail/policy/conf-keys.h"
#include "jail/sys/conf.h"

#define REVISION "2" /* raised with every change to what content is taken for a secret */
#define BINARY_SAMPLE 1024
#define FIRST_READ_SIZE (64 << 10) /* a binary file is left after this */

static const char *const whole_names[] = {
    ".credentials.json",
    ".dev.vars",
    ".dockercfg",
    ".env",
    ".git-credentials",
    ".my.cnf",
    ".netrc",
    ".pgpass",
    ".pypirc",
    ".s3cfg",
    ".secrets",
    ".vault-token",
    "_netrc",
    "application_default_credentials.json",
    "credentials.json",
    "credentials.tfrc.json",
    "credentials.toml",
    "id_dsa",
    "id_ecdsa",
    "id_ecdsa_sk",
    "id_ed25519",
    "id_ed25519_sk",
    "id_rsa",
    "oauth_creds.json",
    "secrets.toml",
    NULL,
};

static const char *const endings[] = {
    ".env", ".jks", ".kdbx", ".key",     ".keystore", ".keytab",
    ".p12", ".pfx", ".ppk",  ".tfstate", NULL,
};

/* What editors and people add to the name of a copy; also a number, and "~". */
static const char *const copy_endings[] = {".backup", ".bak", ".old", ".orig", ".save", NULL};

/* Such a file of the .env family is meant to be shared. */
static const char *const example_endings[] = {".example", ".sample", ".template", NULL};

/* A value that is written out, and is not the name of a variable. */
#define LITERAL "[ \\t]*[\"']?[^\\s\"'$<{]"
#define LOGIN_IN_JSON                                                                              \
    "\"(refresh|access|id)(_token|Token)?\"\\s*:\\s*\"[^\\s\"]{16,}\"|"                            \
    "\"(key|\\w+_API_KEY|auth|identitytoken)\"\\s*:\\s*\"[\\w+/=.-]{16,}\""

/* Files whose tokens have no form of their own, and that are often there without any. */
static const struct {
    const char *name;
    const char *pattern;
    const char *reason;
} credential_files[] = {
    {"auth.json",
     LOGIN_IN_JSON
     "|\"(refresh_token|access_token)\"\\s*:\\s*\"[^\\s\"]+\"|\"(http-basic|bearer|(github|gitlab|bitbucket)-(oauth|token))\"\\s*:\\s*{",
     "a login"},
    {"token.json", LOGIN_IN_JSON, "a login"},
    {"config.json", "(?s)\"auths\"\\s*:.*\"(auth|identitytoken)\"\\s*:\\s*\"[^\"]",
     "a registry token"},
    {".npmrc", "(^|:)[ \\t]*_(authToken|auth|password)[ \\t]*=" LITERAL, "a registry token"},
    {".yarnrc", "_(authToken|auth|password)\"?[ \\t]" LITERAL, "a registry token"},
    {".yarnrc.yml", "npmAuth(Token|Ident):" LITERAL, "a registry token"},
    {"bunfig.toml", "\\b(token|password)[ \\t]*=" LITERAL, "a registry token"},
    {"nuget.config", "Password\"\\s+value=\"[^\"%]", "a registry token"},
    {"credentials", "aws_secret_access_key[ \\t]*=" LITERAL, "an AWS access key"},
    {"kubeconfig", "^\\s*(token|client-key-data|password):" LITERAL, "a Kubernetes login"},
};

static const char *const skipped_folders[] = {
    ".direnv",      ".gradle",       ".mypy_cache",
    ".next",        ".terraform",    ".tox",
    ".venv",        "__pycache__",   "bower_components",
    "node_modules", "site-packages", "target",
    "vendor",       "venv",          NULL,
};

static GSList *own_names;
static GSList *own_patterns;

const char *
rules_init(const GString *conf)
{
    static char *fingerprint;
    GString *text = g_string_new(REVISION);
    for (const char *rule = NULL; (rule = conf_next(conf, GUARD_CONF_NAME_RULE, rule)) != NULL;)
        own_names = g_slist_prepend(own_names, (void *)rule);
    for (const char *rule = NULL;
         (rule = conf_next(conf, GUARD_CONF_CONTENT_RULE, rule)) != NULL;) {
        GRegex *pattern =
            g_regex_new(rule, G_REGEX_RAW | G_REGEX_MULTILINE | G_REGEX_OPTIMIZE, 0, NULL);
        own_patterns = pattern != NULL ? g_slist_prepend(own_patterns, pattern) : own_patterns;
        g_string_append_printf(text, "\n%s", rule);
    }
    fingerprint = g_string_free(text, FALSE);
    return fingerprint;
}

/* This runs for every file, and most names differ at once. */
static bool
is_among(const char *const *names, const char *name)
{
    for (; *names != NULL; names++)
        if ((*names)[0] == name[0] && (*names)[1] == name[1] && g_str_equal(*names, name))
            return true;
    return false;
}

static bool
is_secret_name(const char *name)
{
    const char *ending = strrchr(name, '.');
    if (is_among(whole_names, name) ||
        (*name == '.' &&
         (g_str_has_prefix(name, ".env.") || g_str_has_prefix(name, ".dev.vars.")) &&
         !is_among(example_endings, ending)) ||
        (ending != NULL && is_among(endings, ending)))
        return true;

    size_t length = strlen(name);
    if (length > 0 && name[length - 1] == '~')
        length--;
    else if (ending != NULL &&
             (is_among(copy_endings, ending) ||
              (g_ascii_isdigit(ending[1]) && ending[1 + strspn(ending + 1, "0123456789")] == '\0')))
        length = (size_t)(ending - name);
    else
        return false;
    g_autofree char *original = g_strndup(name, length);
    return is_secret_name(original);
}

const char *
rules_judge_name(const char *name)
{
    if (is_secret_name(name))
        return "its name";
    for (const GSList *item = own_names; item != NULL; item = item->next)
        if (fnmatch(item->data, name, 0) == 0)
            return "your rule for names";
    return NULL;
}

bool
rules_skip_folder(const char *name)
{
    return is_among(skipped_folders, name);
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

/* As Windows PowerShell writes text. */
static bool
is_utf16(const char *bytes, size_t length)
{
    return length >= 2 && (memcmp(bytes, "\xff\xfe", 2) == 0 || memcmp(bytes, "\xfe\xff", 2) == 0);
}

static bool
is_binary(const char *bytes, size_t length)
{
    return !is_utf16(bytes, length) && memchr(bytes, '\0', MIN(length, BINARY_SAMPLE)) != NULL;
}

/* Only a file's owner may ask for O_NOATIME. */
ssize_t
rules_read(int folder, const char *name, int flags, char *buffer)
{
    flags |= O_RDONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC;
    g_autofd int fd = openat(folder, name, flags | O_NOATIME);
    if (fd < 0 && errno == EPERM)
        fd = openat(folder, name, flags);
    ssize_t length = fd >= 0 ? pread(fd, buffer, FIRST_READ_SIZE, 0) : -1;
    if (length < FIRST_READ_SIZE || is_binary(buffer, FIRST_READ_SIZE))
        return length;
    ssize_t more = pread(fd, buffer + length, RULES_CONTENT_MAX - FIRST_READ_SIZE, length);
    return more < 0 ? -1 : length + more;
}

static const char *
judge_credential_file(const char *name, const char *bytes, size_t length)
{
    for (size_t i = 0; i < G_N_ELEMENTS(credential_files); i++) {
        if ((*name | 0x20) != *credential_files[i].name ||
            g_ascii_strcasecmp(name, credential_files[i].name) != 0)
            continue;
        g_autoptr(GRegex) pattern =
            g_regex_new(credential_files[i].pattern, G_REGEX_RAW | G_REGEX_MULTILINE, 0, NULL);
        if (g_regex_match_full(pattern, bytes, (gssize)length, 0, 0, NULL, NULL))
            return credential_files[i].reason;
    }
    return NULL;
}

static const char *
judge_text(const char *name, const char *bytes, size_t length)
{
    const char *reason =
        has_private_key(bytes, length) ? "a private key" : tokens_find(bytes, length);
    if (reason == NULL)
        reason = judge_credential_file(name, bytes, length);
    for (const GSList *item = own_patterns; reason == NULL && item != NULL; item = item->next)
        if (g_regex_match_full(item->data, bytes, (gssize)length, 0, 0, NULL, NULL))
            reason = "your rule for content";
    return reason;
}

const char *
rules_judge_content(const char *name, const char *bytes, size_t length)
{
    if (g_str_has_suffix(name, ".pem") && memmem(bytes, length, "CERTIFICATE", 11) == NULL &&
        memmem(bytes, length, "PUBLIC KEY", 10) == NULL && length > 0)
        return "a private key";
    if (is_binary(bytes, length))
        return NULL;
    if (!is_utf16(bytes, length)) {
        size_t mark = length >= 3 && memcmp(bytes, "\xef\xbb\xbf", 3) == 0 ? 3 : 0;
        return judge_text(name, bytes + mark, length - mark);
    }

    /* Only ASCII is looked for. */
    g_autoptr(GString) text = g_string_sized_new(length / 2);
    for (size_t i = 2; i < length; i++)
        if (bytes[i] != '\0')
            g_string_append_c(text, bytes[i]);
    return judge_text(name, text->str, text->len);
}
