#include "jail/policy/pasta.h"

#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/prctl.h>
#include <unistd.h>

#include "jail/policy/address.h"
#include "jail/sys/conf.h"
#include "jail/sys/namespace.h"

#define START_MILLISECONDS 10000
#define COMPLAINT_SIZE_MAX 8192

static int tables[2] = {-1, -1};

static bool
host_has_default_route(void)
{
    g_autofree char *routes = NULL;
    if (!g_file_get_contents("/proc/net/route", &routes, NULL, NULL))
        return true;
    return g_regex_match_simple("^\\S+\t00000000\t", routes, G_REGEX_MULTILINE | G_REGEX_RAW, 0);
}

/* It closes what it inherits but for the standard streams, so those are the namespaces. */
static GStrv
arguments_new(const char *program)
{
    g_autoptr(GStrvBuilder) words = g_strv_builder_new();
    g_strv_builder_add_many(words, program, "--foreground", "--quiet", "--config-net", "--pid",
                            "/proc/self/fd/2", "--netns", "/proc/self/fd/0", "--userns",
                            "/proc/self/fd/1", "--no-netns-quit", "--ns-ifname", PASTA_DEVICE,
                            NULL);
    g_strv_builder_add_many(words, "--no-map-gw", "-t", "none", "-u", "none", "-T", "none", "-U",
                            "none", NULL);
    g_strv_builder_add_many(words, "--address", JAIL_ADDRESS_TEXT, "--netmask", "30", "--gateway",
                            ROUTER_TEXT, "--dns-forward", ROUTER_TEXT, NULL);
    if (getuid() == 0) /* or it becomes nobody, who cannot join */
        g_strv_builder_add_many(words, "--runas", "0", NULL);
    if (!host_has_default_route()) /* it wants a device to take after */
        g_strv_builder_add_many(words, "--ipv4-only", "--interface", "lo", "--mac-addr",
                                "02:00:00:00:00:01", NULL);
    return g_strv_builder_end(words);
}

static void
prepare_child(void *unused)
{
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    signal(SIGPIPE, SIG_DFL); /* it insists */
}

/* It writes its pid once the device stands. It chatters even when all is well, so its other words
 * are passed on only if it fails. */
static bool
await_pid(int fd)
{
    char text[COMPLAINT_SIZE_MAX] = "";
    size_t used = 0;
    for (ssize_t count;
         poll(&(struct pollfd){.fd = fd, .events = POLLIN}, 1, START_MILLISECONDS) > 0 &&
         (count = read(fd, text + used, sizeof text - 1 - used)) > 0;
         used += (size_t)count)
        if (g_regex_match_simple("^[0-9]+\n", text, G_REGEX_MULTILINE | G_REGEX_RAW, 0))
            return true;

    g_auto(GStrv) lines = g_strsplit(text, "\n", -1);
    for (char **line = lines; *line != NULL; line++)
        if (**line != '\0' && strstr(*line, "syslog") == NULL &&
            strstr(*line, "nameserver") == NULL)
            dprintf(STDERR_FILENO, "pasta: %s;\n", *line);
    return false;
}

int
pasta_start(const char *program, int namespace)
{
    g_autofd int owner = namespace_open_owner(namespace);
    g_auto(GStrv) argv = arguments_new(program);
    g_autoptr(GError) error = NULL;
    g_autofd int words = -1;

    if (!g_spawn_async_with_pipes_and_fds("/", (const char *const *)argv, (const char *[]){NULL},
                                          G_SPAWN_DO_NOT_REAP_CHILD, prepare_child, NULL, namespace,
                                          owner, -1, NULL, NULL, 0, NULL, NULL, NULL, &words,
                                          &error)) {
        dprintf(STDERR_FILENO, "%s\n", error->message);
        return -1;
    }
    return await_pid(words) ? g_steal_fd(&words) : -1;
}

void
pasta_open_tables(void)
{
    tables[0] = open("/proc/self/net/tcp", O_RDONLY | O_CLOEXEC);
    tables[1] = open("/proc/self/net/tcp6", O_RDONLY | O_CLOEXEC);
}

bool
pasta_is_sending(void)
{
    /* FIN_WAIT1, LAST_ACK and CLOSING: the other end has not acknowledged all. */
    static const char *const states[] = {" 04 ", " 09 ", " 0B "};
    for (size_t i = 0; i < G_N_ELEMENTS(tables); i++) {
        g_autoptr(GString) table =
            tables[i] >= 0 && lseek(tables[i], 0, SEEK_SET) == 0 ? conf_read(tables[i]) : NULL;
        for (size_t j = 0; table != NULL && j < G_N_ELEMENTS(states); j++)
            if (strstr(table->str, states[j]) != NULL)
                return true;
    }
    return false;
}
