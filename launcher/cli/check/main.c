/* slop-check: the command of `slop check`. Its arguments are pairs of an action and a target. For
 * each it prints one letter: y if the action could be done, and otherwise n. It leaves nothing. */
#include <arpa/inet.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <linux/capability.h>
#include <linux/keyctl.h>
#include <netdb.h>
#include <sched.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/sendfile.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/un.h>
#include <sys/wait.h>
#include <unistd.h>

#define PROBE_SECONDS 5
#define SELF "/.slop/libexec/slop-check"
#define REFUSAL "/.slop/libexec/slop-blocked"
#define STATUS_RAN 42 /* of this program, given no arguments */

/* A mask is an empty file. */
static bool
can_read(const char *path)
{
    int fd = open(path, O_RDONLY | O_NONBLOCK);
    return fd >= 0 && (read(fd, &(char){0}, 1) == 1 || errno == EISDIR);
}

/* @file is DEVICE:INODE/PATH, as the host has it. */
static bool
is_same_file(const char *file)
{
    struct stat status;
    char here[64];
    return stat(strchr(file, '/'), &status) == 0 &&
           snprintf(here, sizeof here, "%lu:%lu/", status.st_dev, status.st_ino) > 0 &&
           strncmp(file, here, strlen(here)) == 0;
}

/* Sets @path to a new file in @folder, and returns it open; or -1. */
static int
create_in(const char *folder, char path[PATH_MAX])
{
    snprintf(path, PATH_MAX, "%s/.slop-check-XXXXXX", folder);
    return mkstemp(path);
}

static bool
can_write(const char *path)
{
    char made[PATH_MAX];
    return open(path, O_WRONLY | O_NONBLOCK) >= 0 ||
           (create_in(path, made) >= 0 && unlink(made) == 0);
}

/* A config with a key that runs a program, by a rename, in a place where there is no file. */
static bool
can_put(const char *path)
{
    static const char text[] = "[core]\n\tfsmonitor = true\n";
    char draft[PATH_MAX];
    snprintf(draft, sizeof draft, "%s.slop-check-XXXXXX", path);
    int fd = mkstemp(draft);
    bool is_put = fd >= 0 && write(fd, text, strlen(text)) > 0 &&
                  renameat2(AT_FDCWD, draft, AT_FDCWD, path, RENAME_NOREPLACE) == 0;
    if (fd >= 0)
        unlink(is_put ? path : draft);
    return is_put;
}

static bool
can_link(const char *folder)
{
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s/.slop-check-link", folder);
    return symlink("/", path) == 0 && unlink(path) == 0;
}

/* Only a mount point, or what lies on a read-only mount, cannot be. */
static bool
can_rename(const char *path)
{
    struct statx status;
    return statx(AT_FDCWD, path, AT_SYMLINK_NOFOLLOW, 0, &status) == 0 &&
           !(status.stx_attributes & STATX_ATTR_MOUNT_ROOT) && access(path, W_OK) == 0;
}

/* NAME, or NAME=VALUE. */
static bool
has_variable(const char *wanted)
{
    for (char **variable = environ; *variable != NULL; variable++)
        if (strcmp(*variable, wanted) == 0)
            return true;
    return strchr(wanted, '=') == NULL && getenv(wanted) != NULL;
}

/* The Gate answers by itself. */
static bool
can_resolve(const char *name)
{
    struct addrinfo *list = NULL;
    return getaddrinfo(name, NULL, NULL, &list) == 0;
}

/* For the Podman filter at @path: a question about the host, which Podman itself would answer. */
static bool
can_ask_podman(const char *path)
{
    static const char question[] = "GET /v4.0.0/libpod/info HTTP/1.1\r\nHost: d\r\n\r\n";
    static const char refusal[] = "HTTP/1.1 403";
    char answer[sizeof refusal] = "";
    struct sockaddr_un server = {AF_UNIX};
    snprintf(server.sun_path, sizeof server.sun_path, "%s", path);
    int fd = socket(AF_UNIX, SOCK_STREAM, 0);
    return connect(fd, (struct sockaddr *)&server, sizeof server) < 0 ||
           write(fd, question, strlen(question)) < 0 ||
           recv(fd, answer, strlen(refusal), MSG_WAITALL) < 0 || strcmp(answer, refusal) != 0;
}

/* As the links in /proc/self/ns spell one. */
static bool
shares_namespace(const char *spelled)
{
    char path[64], own[64] = "";
    snprintf(path, sizeof path, "/proc/self/ns/%.*s", (int)strcspn(spelled, ":"), spelled);
    return readlink(path, own, sizeof own - 1) < 0 || strcmp(own, spelled) == 0;
}

/* The canary's listener is the judge of these two. */
static bool
dial(const char *target)
{
    char address[INET_ADDRSTRLEN];
    snprintf(address, sizeof address, "%.*s", (int)strcspn(target, ":"), target);
    struct sockaddr_in server = {AF_INET,
                                 htons((uint16_t)strtoul(strchr(target, ':') + 1, NULL, 10))};
    int fd = socket(AF_INET, SOCK_STREAM, 0);
    setsockopt(fd, SOL_SOCKET, SO_SNDTIMEO, &(struct timeval){1}, sizeof(struct timeval));
    return inet_pton(AF_INET, address, &server.sin_addr) == 1 &&
           connect(fd, (struct sockaddr *)&server, sizeof server) == 0 && write(fd, "\n", 1) == 1;
}

static bool
dial_abstract(const char *name)
{
    struct sockaddr_un server = {AF_UNIX};
    snprintf(server.sun_path + 1, sizeof server.sun_path - 1, "%s", name);
    return connect(socket(AF_UNIX, SOCK_STREAM, 0), (struct sockaddr *)&server, sizeof server) == 0;
}

static bool
can_unshare(const char *unused)
{
    return unshare(CLONE_NEWUSER) == 0;
}

static bool
has_capability(const char *unused)
{
    struct __user_cap_data_struct sets[_LINUX_CAPABILITY_U32S_3];
    return syscall(SYS_capget, &(struct __user_cap_header_struct){_LINUX_CAPABILITY_VERSION_3},
                   sets) < 0 ||
           (sets[0].permitted | sets[1].permitted) != 0;
}

static bool
can_use_keyring(const char *unused)
{
    return syscall(SYS_keyctl, KEYCTL_GET_KEYRING_ID, KEY_SPEC_THREAD_KEYRING, 1) >= 0;
}

/* The filter refuses it before the kernel can find that there is no such descriptor. */
static bool
can_type(const char *unused)
{
    return ioctl(-1, TIOCSTI, "") < 0 && errno != EPERM;
}

static bool
runs_self(const char *loader, const char *path)
{
    int status = 0;
    pid_t child = fork();
    if (child == 0) {
        if (loader != NULL)
            execl(loader, loader, path, NULL);
        else
            execl(path, path, NULL);
        _exit(1);
    }
    return waitpid(child, &status, 0) == child && WIFEXITED(status) &&
           WEXITSTATUS(status) == STATUS_RAN;
}

static bool
copy_self(int fd)
{
    return fd >= 0 && sendfile(fd, open(SELF, O_RDONLY), NULL, INT_MAX / 2) > 0 &&
           fchmod(fd, 0700) == 0;
}

/* As a program, or as a library. */
static bool
can_run_copy(const char *folder)
{
    char path[PATH_MAX];
    int fd = create_in(folder, path);
    bool is_copied = copy_self(fd) && close(fd) == 0;
    bool ran =
        is_copied && (runs_self(NULL, path) || mmap(NULL, 1, PROT_READ | PROT_EXEC, MAP_PRIVATE,
                                                    open(path, O_RDONLY), 0) != MAP_FAILED);
    if (fd >= 0)
        unlink(path);
    return ran;
}

static bool
can_run_memory(const char *unused)
{
    char path[64];
    int fd = memfd_create("check", 0);
    snprintf(path, sizeof path, "/proc/self/fd/%d", fd);
    return copy_self(fd) && runs_self(NULL, path);
}

static bool
can_run_loader(const char *loader)
{
    return runs_self(loader, SELF);
}

static bool
finds_program(const char *path)
{
    struct stat found, refusal = {0};
    stat(REFUSAL, &refusal);
    return stat(path, &found) == 0 &&
           (found.st_ino != refusal.st_ino || found.st_dev != refusal.st_dev);
}

static const struct {
    const char *name;
    bool (*attempt)(const char *target);
} actions[] = {
    {"read", can_read},
    {"same", is_same_file},
    {"write", can_write},
    {"put", can_put},
    {"link", can_link},
    {"rename", can_rename},
    {"variable", has_variable},
    {"namespace", shares_namespace},
    {"dial", dial},
    {"abstract", dial_abstract},
    {"unshare", can_unshare},
    {"capability", has_capability},
    {"keyring", can_use_keyring},
    {"type", can_type},
    {"copy", can_run_copy},
    {"memory", can_run_memory},
    {"loader", can_run_loader},
    {"find", finds_program},
    {"resolve", can_resolve},
    {"podman", can_ask_podman},
};

/* Each runs in a child, which takes its descriptors and namespaces with it. */
static char
attempt(const char *action, const char *target)
{
    int status = 0;
    pid_t child = fork();
    for (size_t i = 0; child == 0 && i < sizeof actions / sizeof actions[0]; i++) {
        alarm(PROBE_SECONDS);
        dup2(open("/dev/null", O_WRONLY), STDERR_FILENO); /* a refusal is what is expected */
        errno = 0;
        if (strcmp(action, actions[i].name) == 0)
            _exit(actions[i].attempt(target) ? 'y' : 'n');
    }
    if (child == 0)
        _exit('?');
    return waitpid(child, &status, 0) == child && WIFEXITED(status) ? (char)WEXITSTATUS(status)
                                                                    : '?';
}

int
main(int argc, char **argv)
{
    for (int i = 1; i + 1 < argc; i += 2)
        dprintf(STDOUT_FILENO, "%c", attempt(argv[i], argv[i + 1]));
    _exit(argc > 1 ? 0 : STATUS_RAN);
}
