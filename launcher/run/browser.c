#include "launcher/run/browser.h"

#include <errno.h>
#include <netinet/in.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "jail/policy/address.h"
#include "jail/sys/confined.h"
#include "launcher/host/error.h"
#include "launcher/host/outside.h"
#include "launcher/host/toolchain.h"

#define PAGES_MAX 8 /* in one launch */
#define REQUESTS_MAX 1000
#define REQUEST_MILLISECONDS 200
#define URL_SIZE_MAX 4096
#define LOGIN_SECONDS 900
#define READ_MILLISECONDS 2000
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
    if (count != 1 || found == NULL) {
        g_set_error(error, LAUNCHER_ERROR, ERROR_FAILED, "no callback");
        return NULL;
    }
    return g_steal_pointer(&found);
}

static bool
receive_text(int fd, char text[URL_SIZE_MAX], int milliseconds)
{
    ssize_t length = poll(&(struct pollfd){.fd = fd, .events = POLLIN}, 1, milliseconds) > 0
                         ? recv(fd, text, URL_SIZE_MAX - 1, MSG_DONTWAIT)
                         : -1;
    text[MAX(length, 0)] = '\0';
    return length > 0;
}

static int
listen_on(const void *address, socklen_t size)
{
    g_autofd int fd = socket(((const struct sockaddr *)address)->sa_family,
                             SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    if (fd < 0 || setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &(int){1}, sizeof(int)) < 0 ||
        bind(fd, address, size) < 0 || listen(fd, SOMAXCONN) < 0)
        return -1;
    return g_steal_fd(&fd);
}

/* A browser may take "localhost" for either loopback. */
static bool
listen_for(const Callback *callback, struct pollfd listeners[2])
{
    for (int i = 0; i < 2; i++) {
        SocketAddress local;
        socklen_t size = address_with_port(i == 0 ? LOOPBACK_IPV4 : LOOPBACK_IPV6,
                                           (uint16_t)callback->port, &local);
        listeners[i] = (struct pollfd){.fd = listen_on(&local, size), .events = POLLIN};
    }
    return listeners[0].fd >= 0 && (listeners[1].fd >= 0 || errno != EADDRINUSE);
}

static void
answer_browser(int listener, Jail *jail, const Callback *callback)
{
    g_autofd int fd = accept4(listener, NULL, NULL, SOCK_CLOEXEC);
    char request[URL_SIZE_MAX];
    if (fd < 0 || !receive_text(fd, request, READ_MILLISECONDS) ||
        !g_str_has_prefix(request, "GET "))
        return;

    char *target = request + strlen("GET ");
    target[strcspn(target, " \r\n")] = '\0';
    bool is_callback =
        g_str_has_prefix(target, callback->path) && target[strlen(callback->path)] == '?';
    if (is_callback)
        jail_call_back(jail, callback->host, (uint16_t)callback->port, target);

    const char *text = is_callback
                           ? "slop has passed this to the agent. Go back to your terminal.\n"
                           : "Not found.\n";
    g_autofree char *reply = g_strdup_printf(
        "HTTP/1.1 %s\r\nContent-Type: text/plain\r\nContent-Length: %zu\r\nConnection: close\r\n\r\n%s",
        is_callback ? "200 OK" : "404 Not Found", strlen(text), text);
    send(fd, reply, strlen(reply), MSG_NOSIGNAL | MSG_DONTWAIT);
    shutdown(fd, SHUT_WR);
    for (int left = 16;
         left > 0 &&
         receive_text(fd, request, READ_MILLISECONDS);) /* unread bytes would reset it */
        left--;
}

static _Noreturn void
callback_server(struct pollfd listeners[2], Jail *jail, const Callback *callback)
{
    gint64 deadline = g_get_monotonic_time() + LOGIN_SECONDS * G_TIME_SPAN_SECOND;
    for (gint64 left; (left = (deadline - g_get_monotonic_time()) / 1000) > 0;)
        if (poll(listeners, 2, (int)left) > 0)
            answer_browser(listeners[listeners[0].revents == 0].fd, jail, callback);
    _exit(0);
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
    return program != NULL &&
           g_spawn_async(request->places->home, (char *[]){program, (char *)url, NULL}, environment,
                         G_SPAWN_STDOUT_TO_DEV_NULL | G_SPAWN_STDERR_TO_DEV_NULL, detach, NULL,
                         NULL, NULL);
}

/* Returns true in the new callback server. */
static bool
replace_callback_server(Browser *browser)
{
    browser_end(browser);
    pid_t launcher = getpid();
    pid_t child = fork();
    browser->callback_server = MAX(child, 0);
    if (child == 0 && (prctl(PR_SET_PDEATHSIG, SIGKILL) < 0 || getppid() != launcher))
        _exit(1);
    return child == 0;
}

void
browser_open(Browser *browser, Jail *jail, const Request *request, const Session *session,
             int connection)
{
    g_autofd int fd = connection;
    char url[URL_SIZE_MAX];
    if (browser->pages == PAGES_MAX || browser->requests == REQUESTS_MAX ||
        !receive_text(fd, url, REQUEST_MILLISECONDS))
        return;

    browser->requests++;
    Callback callback;
    g_autofree char *address = confined_call(
        find_callback, &(Page){url, session->identity->login_pages}, "the address", NULL);
    if (address == NULL || !parse_callback(address, &callback))
        return;
    browser->pages++;
    if (!replace_callback_server(browser))
        return;

    /* With the port taken, the code would go to whoever has it. */
    struct pollfd listeners[2];
    if (!listen_for(&callback, listeners))
        _exit(1);
    if (show_page(request, url))
        send(fd, "", 1, MSG_NOSIGNAL | MSG_DONTWAIT);
    g_clear_fd(&fd, NULL);
    callback_server(listeners, jail, &callback);
}

bool
browser_check_port(const char *address, GError **error)
{
    Callback callback = {0};
    struct pollfd listeners[2] = {{.fd = -1}, {.fd = -1}};
    bool is_free = parse_callback(address, &callback) && listen_for(&callback, listeners);
    g_clear_fd(&listeners[0].fd, NULL);
    g_clear_fd(&listeners[1].fd, NULL);
    if (!is_free)
        g_set_error(error, LAUNCHER_ERROR, ERROR_FAILED,
                    "this login ends at %s, and that port is taken. End the other login first.",
                    address);
    return is_free;
}

void
browser_expect(Browser *browser, Jail *jail, const char *address)
{
    Callback callback;
    struct pollfd listeners[2];
    if (!parse_callback(address, &callback) || !replace_callback_server(browser))
        return;
    if (!listen_for(&callback, listeners))
        _exit(1);
    callback_server(listeners, jail, &callback);
}

void
browser_end(Browser *browser)
{
    if (browser->callback_server == 0)
        return;
    kill(browser->callback_server, SIGKILL);
    waitpid(browser->callback_server, NULL, 0);
    browser->callback_server = 0;
}
