#include "launcher/run/login-page.h"

#include <string.h>

#include "vault/error.h"

#define FIRST_UNPRIVILEGED_PORT 1024
#define HOST_LETTERS G_CSET_a_2_z G_CSET_DIGITS "._-"
#define PATH_LETTERS G_CSET_A_2_Z G_CSET_a_2_z G_CSET_DIGITS "/_-"
#define URL_LETTERS G_CSET_A_2_Z G_CSET_a_2_z G_CSET_DIGITS "-._~:/?&=%+*,"

/* The lines that an address is taken apart into. The port may be empty. */
enum {
    LINE_SCHEME,
    LINE_HOST,
    LINE_PORT,
    LINE_PATH,
    LINE_COUNT
};

static char *
split(const char *address)
{
    g_autoptr(GRegex) pattern =
        g_regex_new("(?s)^([a-z]+)://([^:/]+)(?::([0-9]+))?(/.*)", G_REGEX_RAW, 0, NULL);
    return g_regex_replace(pattern, address, -1, 0, "\\1\n\\2\n\\3\n\\4", 0, NULL);
}

/* The lines of the @url, and then those of its callback. Runs confined. */
static char *
split_both(const void *url, GError **error)
{
    const char *query = strchr(url, '?') != NULL ? strchr(url, '?') + 1 : "";
    g_auto(GStrv) parameters = g_strsplit(query, "&", -1);
    g_autofree char *callback = NULL;
    int count = 0;

    for (char **parameter = parameters; *parameter != NULL; parameter++) {
        g_autofree char *plain = g_uri_unescape_string(*parameter, NULL);
        if (plain == NULL)
            count += 2;
        else if ((g_str_has_prefix(plain, "redirect_uri") ||
                  g_str_has_prefix(plain, "callback_url")) &&
                 count++ == 0 && strchr(plain, '=') != NULL && strchr(plain, '\n') == NULL)
            callback = split(strchr(plain, '=') + 1);
    }
    if (count != 1 || callback == NULL)
        return fail_null(error, "no callback");
    g_autofree char *page = split(url);
    return g_strconcat(page, "\n", callback, NULL);
}

static bool
has_only(const char *text, const char *letters)
{
    return *text != '\0' && text[strspn(text, letters)] == '\0';
}

bool
login_page_is_loopback(const char *host)
{
    return g_str_equal(host, "localhost") || g_str_equal(host, "127.0.0.1");
}

static bool
take_callback(char **lines, Callback *callback)
{
    const char *path = lines[LINE_PATH];
    g_strlcpy(callback->host, lines[LINE_HOST], sizeof callback->host);
    return g_str_equal(lines[LINE_SCHEME], "http") && login_page_is_loopback(lines[LINE_HOST]) &&
           g_ascii_string_to_unsigned(lines[LINE_PORT], 10, FIRST_UNPRIVILEGED_PORT, UINT16_MAX,
                                      &callback->port, NULL) &&
           *path == '/' && has_only(path, PATH_LETTERS) &&
           g_strlcpy(callback->path, path, sizeof callback->path) < sizeof callback->path;
}

static bool
take_origin(char **lines, const char *url, Origin *origin)
{
    const char *scheme = lines[LINE_SCHEME], *host = lines[LINE_HOST], *port = lines[LINE_PORT];
    const char *usual = g_str_equal(scheme, "https") ? "443" : "80";
    g_autofree char *start =
        g_strconcat(scheme, "://", host, *port != '\0' ? ":" : "", port, "/", NULL);
    return g_str_has_prefix(url, start) && has_only(url, URL_LETTERS) &&
           (g_str_equal(scheme, "https") || g_str_equal(scheme, "http")) &&
           has_only(host, HOST_LETTERS) &&
           g_strlcpy(origin->host, host, sizeof origin->host) < sizeof origin->host &&
           g_ascii_string_to_unsigned(*port != '\0' ? port : usual, 10, 1, UINT16_MAX,
                                      &origin->port, NULL);
}

bool
login_page_read(const char *url, Origin *origin, Callback *callback)
{
    g_autofree char *text = confined_call(split_both, url, "the address", NULL);
    g_auto(GStrv) lines = g_strsplit(text != NULL ? text : "", "\n", 2 * LINE_COUNT);
    return g_strv_length(lines) == 2 * LINE_COUNT && take_origin(lines, url, origin) &&
           take_callback(lines + LINE_COUNT, callback);
}

bool
login_page_read_callback(const char *address, Callback *callback)
{
    g_autofree char *text = split(address);
    g_auto(GStrv) lines = g_strsplit(text, "\n", LINE_COUNT);
    return g_strv_length(lines) == LINE_COUNT && take_callback(lines, callback);
}
