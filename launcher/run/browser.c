#include "launcher/run/browser.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#include "launcher/config/ports.h"
#include "launcher/host/outside.h"
#include "launcher/host/toolchain.h"
#include "launcher/policy/network.h"
#include "launcher/run/login-page.h"
#include "launcher/session/unlock.h"

#define PAGES_MAX 8 /* in one launch */
#define REQUESTS_MAX 1000
#define REQUEST_MILLISECONDS 200
#define URL_SIZE_MAX 4096
#define URL_SHOWN_MAX 120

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
start_server(Browser *browser, const Callback *callback, const char *page)
{
    browser_end(browser);
    g_autofd int first = -1;
    g_autofd int second = -1;
    if (!listen_for(callback, &first, &second))
        return false;

    g_autofree char *program =
        g_build_filename(browser->launch->request->places->libexec, "slop-callback", NULL);
    const char *argv[] = {program, callback->host, callback->path, page, NULL};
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

static bool
is_providers_page(const Launch *launch, const char *url)
{
    const GPtrArray *pages = launch->session->identity->login_pages;
    for (unsigned i = 0; i < pages->len; i++)
        if (g_str_has_prefix(url, pages->pdata[i]))
            return true;
    return false;
}

/* Refuses a host that the Jail cannot reach itself, since the address would carry data there. */
static bool
check_reach(const Policy *policy, const Origin *origin, GError **error)
{
    uint16_t port = (uint16_t)origin->port;
    if (login_page_is_loopback(origin->host)) {
        const PortPair *pair = ports_find(policy->forward, port);
        return (pair != NULL && pair->target == port) ||
               fail_with(error, "it is on your loopback. To allow it, launch with --forward %u",
                         port);
    }

    g_autoptr(Whitelist) hosts = network_hosts_in_force(policy, error);
    if (hosts == NULL)
        return false;
    HostMatch match = whitelist_match(hosts, origin->host, port);
    if (match == MATCH_DENIED || !whitelist_can_list(origin->host))
        return fail_with(error, "%s is denied. See: slop hosts list", origin->host);
    if (match != MATCH_NONE || policy->mode == NETWORK_UNRESTRICTED)
        return true;
    g_autofree char *entry = whitelist_entry_for(origin->host, port);
    return fail_with(
        error, "%s is not an allowed host. To allow it, %s: slop hosts add --project %s",
        origin->host,
        policy->mode == NETWORK_BLOCKED ? "launch in another network mode than blocked, and run"
                                        : "run",
        entry);
}

/* The HTML of slop's own page. It has a link to @url, or else the @refusal. The caller owns it. */
static char *
write_page(const Launch *launch, const char *url, const Origin *origin, const GError *refusal)
{
    g_autofree char *start = g_markup_printf_escaped(
        "<!doctype html><meta charset=utf-8><title>slop</title>\n"
        "<body style='font:1.2em sans-serif;max-width:36em;margin:4em auto'>\n"
        "<h1>Log in at %s?</h1>\n<p>%s asks for this from its Jail, in project %s.\n",
        origin->host, launch->request->agent->name, launch->session->project_name);
    g_autofree char *rest =
        refusal != NULL
            ? g_markup_printf_escaped("<p>slop does not open it: %s\n<p>Then log in again.\n",
                                      refusal->message)
            : g_markup_printf_escaped(
                  "<p>It may get access to your account there, with no further question. Go on only "
                  "if you have just started this login. Otherwise close this page.\n"
                  "<p><a href=\"%s\">Go on to %s</a>\n",
                  url, origin->host);
    return g_strconcat(start, rest, NULL);
}

/* An inner launch leaves the question to the outer one, whose xdg-open is its browser. */
static bool
open_page(Browser *browser, const char *url, GError **error)
{
    const Launch *launch = browser->launch;
    Origin origin;
    Callback callback;
    if (!login_page_read(url, &origin, &callback))
        return fail_with(error, "it opens only login pages that call back to the loopback. If you "
                                "trust this one, open it yourself.");
    if (browser->pages++ >= PAGES_MAX)
        return fail_with(error, "it opens only %d pages in a launch. Launch again.", PAGES_MAX);

    /* An API key's vault may have no key yet. The user may log in whether or not a page opens. */
    if (session_has_live_login(launch->session))
        unlock_vault(launch->request->places, UNLOCK_SILENTLY, NULL);

    bool is_direct = is_providers_page(launch, url) || launch->policy->is_nested;
    g_autoptr(GError) refusal = NULL;
    if (!is_direct)
        check_reach(launch->policy, &origin, &refusal);
    g_autofree char *page = is_direct ? NULL : write_page(launch, url, &origin, refusal);
    g_autofree char *own = g_strdup_printf("http://127.0.0.1:%u/", (unsigned)callback.port);
    if (!start_server(browser, &callback, page))
        return fail_with(error, "another program has port %u, where the login would end. End that.",
                         (unsigned)callback.port);

    bool is_shown = show_page(launch->request, is_direct ? url : own);
    if (refusal != NULL)
        return fail_with(error, "%s", refusal->message);
    return is_shown ||
           fail_with(error, "there is no browser here. Set BROWSER, or open it yourself.");
}

/* Agents do not show what xdg-open says, and the terminal is theirs until the launch ends. */
static void
note_unopened(Session *session, const char *url, const char *reason)
{
    if (session->unopened == NULL)
        session->unopened = g_ptr_array_new_with_free_func(g_free);
    g_autofree char *line =
        g_strdup_printf("%.*s: %s", (int)MIN(strcspn(url, "?"), URL_SHOWN_MAX), url, reason);
    if (session->unopened->len < PAGES_MAX &&
        !g_ptr_array_find_with_equal_func(session->unopened, line, g_str_equal, NULL))
        g_ptr_array_add(session->unopened, g_steal_pointer(&line));
}

void
browser_open(Browser *browser, int connection)
{
    Session *session = browser->launch->session;
    g_autofd int fd = connection;
    char url[URL_SIZE_MAX] = "";
    if (browser->requests == REQUESTS_MAX ||
        poll(&(struct pollfd){.fd = fd, .events = POLLIN}, 1, REQUEST_MILLISECONDS) <= 0 ||
        recv(fd, url, sizeof url - 1, MSG_DONTWAIT) <= 0)
        return;

    browser->requests++;
    g_autoptr(GError) refusal = NULL;
    const char *answer = open_page(browser, url, &refusal) ? "" : refusal->message;
    send(fd, answer, strlen(answer) + 1, MSG_NOSIGNAL | MSG_DONTWAIT);
    if (refusal != NULL)
        note_unopened(session, url, answer);
}

bool
browser_check_port(const char *address, GError **error)
{
    Callback callback = {0};
    g_autofd int first = -1;
    g_autofd int second = -1;
    if (login_page_read_callback(address, &callback) && listen_for(&callback, &first, &second))
        return true;
    return fail_with(error,
                     "this login ends at %s, and that port is taken. End the other login first.",
                     address);
}

void
browser_expect(Browser *browser, const char *address)
{
    Callback callback;
    if (login_page_read_callback(address, &callback))
        start_server(browser, &callback, NULL);
}

void
browser_end(Browser *browser)
{
    jail_carry_callbacks(browser->jail, -1, 0);
    helper_end(&browser->server, 0);
}
