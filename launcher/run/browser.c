#include "launcher/run/browser.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#include "launcher/host/outside.h"
#include "launcher/host/toolchain.h"

#define PAGES_MAX 8 /* in one launch */
#define REQUESTS_MAX 1000
#define REQUEST_MILLISECONDS 200
#define URL_SIZE_MAX 4096
#define FIRST_UNPRIVILEGED_PORT 1024
#define URL_LETTERS G_CSET_A_2_Z G_CSET_a_2_z G_CSET_DIGITS "-._~:/?&=%+*,"

typedef struct {
    char host[sizeof "localhost"];
    guint64 port;
    char path[256];
} Callback;

static bool
parse_callback(const char *address, Callback *callback)
{
    char port[6];
    int used = 0;
    return sscanf(address, "http://%9[a-z0-9.]:%5[0-9]%255[A-Za-z0-9/_-]%n", callback->host, port,
                  callback->path, &used) == 3 &&
           address[used] == '\0' && callback->path[0] == '/' &&
           (g_str_equal(callback->host, "localhost") || g_str_equal(callback->host, "127.0.0.1")) &&
           g_ascii_string_to_unsigned(port, 10, FIRST_UNPRIVILEGED_PORT, UINT16_MAX,
                                      &callback->port, NULL);
}

static bool
is_login_page(const char *url, const GPtrArray *pages)
{
    bool known = false;
    for (unsigned i = 0; i < pages->len; i++)
        known |= g_str_has_prefix(url, pages->pdata[i]);
    return known && url[strspn(url, URL_LETTERS)] == '\0';
}

typedef struct {
    const char *url;
    const GPtrArray *pages;
} Page;

/* The address that the login page will call back, if it names just one. Runs confined. */
static char *
find_callback(const void *data, GError **error)
{
    const Page *page = data;
    const char *query = is_login_page(page->url, page->pages) ? strchr(page->url, '?') + 1 : "";
    g_auto(GStrv) parameters = g_strsplit(query, "&", -1);
    g_autofree char *found = NULL;
    int count = 0;

    for (char **parameter = parameters; *parameter != NULL; parameter++) {
        g_autofree char *plain = g_uri_unescape_string(*parameter, NULL);
        if (plain == NULL)
            count += 2;
        else if ((g_str_has_prefix(plain, "redirect_uri") ||
                  g_str_has_prefix(plain, "callback_url")) &&
                 count++ == 0 && strchr(plain, '=') != NULL)
            found = g_strdup(strchr(plain, '=') + 1);
    }
    if (count != 1 || found == NULL)
        return fail_null(error, "no callback");
    return g_steal_pointer(&found);
}

static int
listen_on(Address address, guint64 port)
{
    SocketAddress local;
    socklen_t size = address_with_port(address, (uint16_t)port, &local);
    const struct sockaddr *name = (const void *)&local;
    g_autofd int fd = socket(name->sa_family, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    if (fd < 0 || setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &(int){1}, sizeof(int)) < 0 ||
        bind(fd, name, size) < 0 || listen(fd, SOMAXCONN) < 0)
        return -1;
    return g_steal_fd(&fd);
}

/* A browser may take "localhost" for either loopback. Without IPv6, both listeners are the same. */
static bool
listen_for(const Callback *callback, int *first, int *second)
{
    *first = listen_on(LOOPBACK_IPV4, callback->port);
    *second = listen_on(LOOPBACK_IPV6, callback->port);
    if (*second < 0 && errno != EADDRINUSE)
        *second = fcntl(*first, F_DUPFD_CLOEXEC, 0);
    return *first >= 0 && *second >= 0;
}

/* It takes the place of any earlier one. With the port taken, the code would go to whoever has it.
 */
static bool
start_server(Browser *browser, const Callback *callback)
{
    browser_end(browser);
    g_autofd int first = -1;
    g_autofd int second = -1;
    if (!listen_for(callback, &first, &second))
        return false;

    g_autofree char *program =
        g_build_filename(browser->launch->request->places->libexec, "slop-callback", NULL);
    const char *argv[] = {program, callback->host, callback->path, NULL};
    if (!helper_start(&browser->server, &(HelperStart){argv, -1, -1, -1, (int[]){first, second}, 2},
                      NULL))
        return false;
    jail_carry_callbacks(browser->jail, browser->server.channel, (uint16_t)callback->port);
    return true;
}

static void
detach(void *unused)
{
    sigset_t none;
    sigemptyset(&none);
    sigprocmask(SIG_SETMASK, &none, NULL);
    setsid();
}

/* Over SSH with no display, xdg-open would start a text browser that nobody sees. */
static bool
show_page(const Request *request, const char *url)
{
    const char *chosen = g_getenv("BROWSER");
    if (chosen == NULL && g_getenv("SSH_CONNECTION") != NULL && g_getenv("DISPLAY") == NULL &&
        g_getenv("WAYLAND_DISPLAY") == NULL)
        return false;

    g_autofree char *program =
        chosen != NULL ? toolchain_find_named(request->exposure, chosen) : NULL;
    if (program == NULL)
        program = toolchain_find_named(request->exposure, "xdg-open");

    g_auto(GStrv) environment = outside_environment(request->exposure);
    g_auto(GStrv) words = g_strsplit_set(chosen != NULL ? chosen : "", " :\"'", -1);
    for (char **word = words; *word != NULL; word++)
        if (outside_is_tainted(request->exposure, *word)) /* xdg-open would run it */
            environment = g_environ_unsetenv(environment, "BROWSER");
    return program != NULL &&
           g_spawn_async(request->places->home, (char *[]){program, (char *)url, NULL}, environment,
                         G_SPAWN_STDOUT_TO_DEV_NULL | G_SPAWN_STDERR_TO_DEV_NULL, detach, NULL,
                         NULL, NULL);
}

void
browser_open(Browser *browser, int connection)
{
    const GPtrArray *pages = browser->launch->session->identity->login_pages;
    g_autofd int fd = connection;
    char url[URL_SIZE_MAX] = "";
    if (browser->pages == PAGES_MAX || browser->requests == REQUESTS_MAX ||
        poll(&(struct pollfd){.fd = fd, .events = POLLIN}, 1, REQUEST_MILLISECONDS) <= 0 ||
        recv(fd, url, sizeof url - 1, MSG_DONTWAIT) <= 0)
        return;

    browser->requests++;
    Callback callback;
    g_autofree char *address =
        confined_call(find_callback, &(Page){url, pages}, "the address", NULL);
    if (address == NULL || !parse_callback(address, &callback))
        return;
    browser->pages++;
    if (start_server(browser, &callback) && show_page(browser->launch->request, url))
        send(fd, "", 1, MSG_NOSIGNAL | MSG_DONTWAIT);
}

bool
browser_check_port(const char *address, GError **error)
{
    Callback callback = {0};
    g_autofd int first = -1;
    g_autofd int second = -1;
    if (parse_callback(address, &callback) && listen_for(&callback, &first, &second))
        return true;
    return fail_with(error,
                     "this login ends at %s, and that port is taken. End the other login first.",
                     address);
}

void
browser_expect(Browser *browser, const char *address)
{
    Callback callback;
    if (parse_callback(address, &callback))
        start_server(browser, &callback);
}

void
browser_end(Browser *browser)
{
    jail_carry_callbacks(browser->jail, -1, 0);
    helper_end(&browser->server, 0);
}
