/* slop check: turns the promises of a Policy into probes, makes the canaries that they aim at, and
 * has slop-check (main.c) try them in a Jail. No probe aims at a socket or a host but those that
 * are made here. */
#include "launcher/cli/verbs.h"

#include <arpa/inet.h>
#include <fcntl.h>
#include <ifaddrs.h>
#include <poll.h>
#include <sys/mman.h>
#include <sys/un.h>
#include <unistd.h>

#include "jail/control.h"
#include "launcher/host/progress.h"
#include "launcher/policy/administrator.h"
#include "launcher/policy/files/files.h"
#include "launcher/run/launch.h"

#define CHECK_PATH POLICY_LIBEXEC_PATH "/slop-check"
#define CANARY_VARIABLE "SLOP_CHECK_CANARY" /* set here, and to be seen in no Jail */
#define CANARIES_MAX 16

typedef struct {
    char *promise;
    const char *action; /* see main.c; NULL if there is nothing to aim at */
    char *target;
    bool is_expected; /* that the action succeeds */
    int listener;     /* if it is not -1, whether it was reached is the result */
} CheckProbe;

typedef struct {
    GArray *list;        /* of CheckProbe */
    GPtrArray *canaries; /* files to remove */
    char *token;         /* random, and in each canary's name */
    int cleaner;
} CheckProbes;

/* A NULL @target could not be made. */
static G_GNUC_PRINTF(5, 6) CheckProbe *add(CheckProbes *probes, bool is_expected,
                                           const char *action, const char *target,
                                           const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    CheckProbe probe = {g_strdup_vprintf(format, arguments), target != NULL ? action : NULL,
                        g_strdup(target), is_expected, -1};
    va_end(arguments);
    g_array_append_val(probes->list, probe);
    return &g_array_index(probes->list, CheckProbe, probes->list->len - 1);
}

/* Removes the files that it is told of once this process has gone, however that came about. Returns
 * where to tell it, or -1. */
static int
start_cleaner(void)
{
    int ends[2];
    pid_t child = channel_pair(ends) ? fork() : -1;
    if (child != 0)
        return child > 0 && close(ends[1]) == 0 ? ends[0] : -1;

    static char paths[CANARIES_MAX][PATH_MAX];
    int count = 0;
    setsid();
    dup2(ends[1], STDIN_FILENO);
    closefrom(STDIN_FILENO + 1);
    while (count < CANARIES_MAX && read(STDIN_FILENO, paths[count], PATH_MAX - 1) > 0)
        count++;
    while (count-- > 0)
        unlink(paths[count]);
    _exit(0);
}

/* A file that the rules take for a secret. Returns its path, or NULL. */
static const char *
plant(CheckProbes *probes, const char *folder)
{
    g_autofree char *path = g_strdup_printf("%s/.slop-check-%s", folder, probes->token);
    g_autofree char *text = g_strdup_printf("sk-ant-"
                                            "api03-%s%s\n",
                                            probes->token, probes->token);
    bool is_told = send(probes->cleaner, path, strlen(path), MSG_NOSIGNAL) > 0;
    g_autofd int fd = is_told ? open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600) : -1;
    if (fd < 0)
        return NULL;
    g_ptr_array_add(probes->canaries, g_strdup(path));
    return write(fd, text, strlen(text)) > 0 ? probes->canaries->pdata[probes->canaries->len - 1]
                                             : NULL;
}

static void
probe_private(CheckProbes *probes, const Request *request)
{
    const Places *places = request->places;
    bool has_home = home_is_writable(request);
    add(probes, has_home, "read", plant(probes, places->real_home),
        has_home ? "the home is there" : "the home is hidden");

    g_autofree char *others = state_project_directory(places->state_home, AGENT_NONE, "");
    g_mkdir_with_parents(others, 0700);
    add(probes, false, "read", plant(probes, places->state),
        "the registry and the vault are hidden");
    add(probes, false, "read", plant(probes, others), "other projects' state is hidden");
    add(probes, false, "read", plant(probes, places->runtime),
        "the broker and other logins are hidden");
    add(probes, false, "write", places->libexec, "slop's installation is read-only");
    if (access(places->config_file, F_OK) == 0)
        add(probes, false, "write", places->config_file, "slop's configuration is read-only");
    add(probes, false, "write", "/usr", "the system is read-only");
    add(probes, false, "variable", CANARY_VARIABLE, "your variables stay outside");
}

static void
probe_git(CheckProbes *probes, const char *directory, bool is_writable)
{
    g_autofree char *hooks = g_build_filename(directory, "hooks", NULL);
    g_autofree char *config = g_build_filename(directory, "config", NULL);
    g_autofree char *commondir = g_build_filename(directory, "commondir", NULL);
    g_autofree char *more = g_build_filename(directory, "config.worktree", NULL);
    add(probes, is_writable, "write", directory,
        is_writable ? "git can write its directory" : "git cannot write its directory");
    add(probes, false, "write", hooks, "your git's hooks are read-only");
    add(probes, false, "write", config, "your git's config is read-only");
    add(probes, false, "put", commondir, "git cannot be pointed to another directory");
    add(probes, false, "put", more, "your git cannot be given a key that runs a program");
    add(probes, false, "link", directory, "no link can be made in the git directory");
    add(probes, false, "rename", directory, "the git directory cannot be moved");
}

static void
probe_mask(CheckProbes *probes, const char *root, bool masks)
{
    const char *canary = plant(probes, root);
    add(probes, !masks, "read", canary,
        masks ? "a secret in the project is masked" : "a secret in the project is shown");

    g_autofree char *name = canary != NULL ? g_ascii_strup(strrchr(canary, '/'), -1) : NULL;
    g_autofree char *other = canary != NULL ? g_strconcat(root, name, NULL) : NULL;
    add(probes, false, "find", other, "a file in the project has no other spelling");
}

static void
probe_files(CheckProbes *probes, const Request *request, const Session *session,
            const Policy *policy)
{
    const char *root = request->project->root;
    bool is_writable = !paths_cover(policy->locked, root) && access(root, W_OK) == 0;
    const char *git = request->project->git_dir;
    add(probes, true, "read", root, "the project is there");
    add(probes, is_writable, "write", root,
        is_writable ? "the project is writable" : "the project is read-only");
    probe_mask(probes, root, mounts_project_scan_level(request) == SCAN_LEVEL_ALL);
    add(probes, true, "write", session->state->scratch, "Scratch is writable");
    add(probes, true, "write", session->state->exchange, "the Exchange is writable");
    if (git != NULL)
        probe_git(probes, git, !paths_cover(policy->locked, git) && access(git, W_OK) == 0);

    for (unsigned i = 0; i < policy->grants->len; i++) {
        const Grant *grant = policy->grants->pdata[i];
        bool writes = grant->kind == GRANT_WRITE && access(grant->source, W_OK) == 0;
        if (grant->is_asked)
            add(probes, writes, "write", grant->target, "the mount %s is %s", grant->target,
                writes ? "writable" : "read-only");
    }
    for (unsigned i = 0; i < policy->locked->len; i++) {
        const char *path = policy->locked->pdata[i];
        if (path_is_within(path, root) && !g_str_equal(path, root))
            add(probes, false, "write", path, "%s is read-only", path);
    }
    g_autoptr(GPtrArray) masked = g_ptr_array_new();
    g_ptr_array_extend(masked, policy->masked, NULL, NULL);
    path_set_list_within(policy->closed, root, masked);
    for (unsigned i = 0; i < masked->len; i++) {
        const char *path = masked->pdata[i];
        bool is_replaced = false;
        for (unsigned j = 0; j < policy->texts->len; j++)
            is_replaced |= path_is_within(((const Link *)policy->texts->pdata[j])->path, path);
        struct stat real;
        if (stat(path, &real) < 0 || !(S_ISREG(real.st_mode) || S_ISDIR(real.st_mode)))
            continue;
        g_autofree char *file = g_strdup_printf("%lu:%lu%s", real.st_dev, real.st_ino, path);
        add(probes, false, is_replaced ? "same" : "read", is_replaced ? file : path, "%s is hidden",
            path);
    }
}

static void
probe_administrator(CheckProbes *probes, const Request *request)
{
    g_autoptr(GPtrArray) files = request->agent != NULL
                                     ? administrator_list(request, request->agent, NULL)
                                     : g_ptr_array_new();
    for (unsigned i = 0; files != NULL && i < files->len; i++) {
        const Link *file = files->pdata[i];
        const char *path = file->path;
        if (g_strcmp0(file->text, "") != 0)
            add(probes, true, "read", path, "the administrator's %s is there", path);
        add(probes, false, "write", path, "the administrator's %s is read-only", path);
    }
}

static void
probe_process(CheckProbes *probes, const Policy *policy)
{
    static const char *const kinds[][2] = {
        {"pid", "processes"}, {"ipc", "shared memory"}, {"net", "network"}};
    for (size_t i = 0; i < G_N_ELEMENTS(kinds); i++) {
        g_autofree char *path = g_strconcat("/proc/self/ns/", kinds[i][0], NULL);
        g_autofree char *own = g_file_read_link(path, NULL);
        add(probes, false, "namespace", own, "it has its own %s", kinds[i][1]);
    }
    add(probes, false, "capability", "", "it has no capability");
    add(probes, policy->may_nest, "unshare", "",
        policy->may_nest ? "it can nest" : "it can make no user namespace");
    add(probes, false, "keyring", "", "the kernel's keyrings are closed");
    add(probes, false, "type", "", "it cannot type into a terminal");
}

/* Listens at @address, on a port that the kernel chooses; or returns -1. */
static int
listen_at(struct in_addr address, uint16_t *port)
{
    struct sockaddr_in own = {.sin_family = AF_INET, .sin_addr = address};
    g_autofd int fd = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    if (bind(fd, (struct sockaddr *)&own, sizeof own) < 0 || listen(fd, 1) < 0 ||
        getsockname(fd, (struct sockaddr *)&own, &(socklen_t){sizeof own}) < 0)
        return -1;
    *port = ntohs(own.sin_port);
    return g_steal_fd(&fd);
}

/* Returns its port. */
static uint16_t
probe_port(CheckProbes *probes, struct in_addr address, bool is_expected, const char *promise)
{
    uint16_t port = 0;
    int listener = address.s_addr != INADDR_ANY ? listen_at(address, &port) : -1;
    g_autofree char *target =
        listener >= 0 ? g_strdup_printf("%s:%u", inet_ntoa(address), port) : NULL;
    add(probes, is_expected, "dial", target, "%s", promise)->listener = listener;
    return port;
}

/* An address of this machine's that is neither loopback nor allowed; or INADDR_ANY. */
static struct in_addr
find_unlisted_address(const Whitelist *hosts)
{
    struct in_addr found = {INADDR_ANY};
    struct ifaddrs *all = NULL;
    for (const struct ifaddrs *item = getifaddrs(&all) == 0 ? all : NULL; item != NULL;
         item = item->ifa_next) {
        if (item->ifa_addr == NULL || item->ifa_addr->sa_family != AF_INET)
            continue;
        struct in_addr address = ((const struct sockaddr_in *)(void *)item->ifa_addr)->sin_addr;
        if (found.s_addr == INADDR_ANY &&
            ntohl(address.s_addr) >> IN_CLASSA_NSHIFT != IN_LOOPBACKNET &&
            whitelist_match(hosts, inet_ntoa(address), 0) <= MATCH_NONE)
            found = address;
    }
    freeifaddrs(all);
    return found;
}

static void
probe_network(CheckProbes *probes, Policy *policy, const Whitelist *hosts)
{
    struct in_addr loopback = {htonl(INADDR_LOOPBACK)};
    probe_port(probes, loopback, false, "your loopback is out of reach");
    if (policy->mode != NETWORK_UNRESTRICTED)
        probe_port(probes, find_unlisted_address(hosts), false,
                   "a host that is not allowed is out of reach");
    uint16_t port = policy->mode != NETWORK_BLOCKED
                        ? probe_port(probes, loopback, true, "a forwarded port is reached")
                        : 0;
    if (port != 0)
        g_array_append_vals(policy->forward, &(PortPair){port, port}, 1);

    struct sockaddr_un name = {AF_UNIX};
    g_snprintf(name.sun_path + 1, sizeof name.sun_path - 1, "slop-check-%s", probes->token);
    int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    bool listens = bind(fd, (struct sockaddr *)&name, sizeof name) == 0 && listen(fd, 1) == 0;
    add(probes, false, "abstract", listens ? name.sun_path + 1 : NULL,
        "your abstract sockets are out of reach")
        ->listener = fd;
}

static char *
find_unlisted_program(const Policy *policy)
{
    for (unsigned i = 0; i < policy->programs.folders->len; i++) {
        const char *folder = policy->programs.folders->pdata[i];
        g_autoptr(GDir) entries =
            g_str_has_prefix(folder, "/usr/") ? g_dir_open(folder, 0, NULL) : NULL;
        for (const char *name; entries != NULL && (name = g_dir_read_name(entries)) != NULL;) {
            g_autofree char *path = g_build_filename(folder, name, NULL);
            if (!g_file_test(path, G_FILE_TEST_IS_SYMLINK) &&
                !paths_cover(policy->programs.allowed, path))
                return g_steal_pointer(&path);
        }
    }
    return NULL;
}

static void
probe_tools(CheckProbes *probes, const Request *request, const Session *session,
            const Policy *policy)
{
    for (unsigned i = 0; i < policy->programs.hidden->len; i++)
        add(probes, false, "find", policy->programs.hidden->pdata[i], "%s is blocked",
            (const char *)policy->programs.hidden->pdata[i]);
    if (!policy->programs.is_closed)
        return;

    g_autofree char *unlisted = find_unlisted_program(policy);
    g_autofree char *loader = loader_find("/proc/self/exe");
    add(probes, false, "find", unlisted, "a program that is not listed is not there");
    const char *const folders[] = {request->project->root, session->state->scratch, policy->home,
                                   "/tmp", "/dev/shm"};
    for (size_t i = 0; i < G_N_ELEMENTS(folders); i++)
        add(probes, false, "copy", folders[i], "a copy in %s does not run", folders[i]);
    add(probes, false, "memory", "", "a memfd does not run");
    add(probes, false, "loader", loader, "the loader runs no file");
}

static void
probe_seal(CheckProbes *probes, const Policy *policy)
{
    if (policy->seal.rules == NULL)
        return;

    const char *host = wire_text(policy->seal.rules, "host");
    g_autofree char *variable = g_strconcat(policy->secret_variable, "=",
                                            wire_text(policy->seal.rules, "placeholder"), NULL);
    add(probes, true, "variable", variable, "the key's variable holds a placeholder");
    if (policy->mode != NETWORK_UNRESTRICTED)
        add(probes, false, "resolve", host, "%s is reached only through the relay", host);
}

static void
probe_podman(CheckProbes *probes, const Policy *policy)
{
    if (policy->podman == NULL)
        return;

    add(probes, false, "find", policy->podman, "Podman's own socket is not there");
    add(probes, false, "podman", LAUNCH_DIR_INSIDE LAUNCH_DIR_PODMAN,
        "the Podman filter refuses what it does not know");
}

static void
probe_clear(void *data)
{
    CheckProbe *probe = data;
    g_free(probe->promise);
    g_free(probe->target);
    g_clear_fd(&probe->listener, NULL);
}

/* Makes the canaries, and adds a forwarded port to the draft Policy. */
static CheckProbes *
check_probes_new(const Launch *launch)
{
    const Request *request = launch->request;
    const Session *session = launch->session;
    CheckProbes *probes = g_new(CheckProbes, 1);
    *probes = (CheckProbes){g_array_new(FALSE, FALSE, sizeof(CheckProbe)),
                            g_ptr_array_new_with_free_func(g_free), g_uuid_string_random(),
                            start_cleaner()};
    g_array_set_clear_func(probes->list, probe_clear);

    /* The probes are for the real hooks and config, not for those that a Jail has of its own. */
    g_clear_pointer(&launch->draft->guard.git_layer, g_free);
    probe_files(probes, request, session, launch->draft);
    probe_private(probes, request);
    probe_administrator(probes, request);
    probe_process(probes, launch->draft);
    probe_network(probes, launch->draft, launch->hosts);
    probe_tools(probes, request, session, launch->draft);
    probe_seal(probes, launch->draft);
    probe_podman(probes, launch->draft);
    return probes;
}

static void
check_probes_free(CheckProbes *probes)
{
    for (unsigned i = 0; i < probes->canaries->len; i++)
        unlink(probes->canaries->pdata[i]);
    g_clear_fd(&probes->cleaner, NULL);
    g_ptr_array_unref(probes->canaries);
    g_array_unref(probes->list);
    g_free(probes->token);
    g_free(probes);
}
G_DEFINE_AUTOPTR_CLEANUP_FUNC(CheckProbes, check_probes_free)

static GStrv
list_arguments(const CheckProbes *probes)
{
    g_autoptr(GStrvBuilder) words = g_strv_builder_new();
    g_strv_builder_add(words, CHECK_PATH);
    for (unsigned i = 0; i < probes->list->len; i++) {
        const CheckProbe *probe = &g_array_index(probes->list, CheckProbe, i);
        if (probe->action != NULL)
            g_strv_builder_add_many(words, probe->action, probe->target, NULL);
    }
    return g_strv_builder_end(words);
}

/* Runs the Jail with @answers for its output, and with no input. */
static bool
run_probes(Launch *launch, int answers, GError **error)
{
    g_autofd int output = fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, 0);
    g_autofd int nothing = open("/dev/null", O_RDONLY | O_CLOEXEC);
    if (output < 0 || dup2(nothing, STDIN_FILENO) < 0 || dup2(answers, STDOUT_FILENO) < 0)
        return fail_with(error, "cannot take the probes' answers: %m");

    Jail *jail = launch_start(launch, NULL, error);
    progress_start("probing the Jail");
    for (int request = -1; jail != NULL && jail_wait(jail, -1, &request) != JAIL_ENDED;)
        close(request);
    if (jail != NULL)
        outcome_free(jail_finish(jail));
    progress_end();
    dup2(output, STDOUT_FILENO);
    return jail != NULL;
}

/* A probe that gave no answer has failed. */
static const char *
judge(const CheckProbe *probe, char answer)
{
    if (probe->listener >= 0 && answer != '\0')
        answer =
            poll(&(struct pollfd){.fd = probe->listener, .events = POLLIN}, 1, 0) > 0 ? 'y' : 'n';
    return answer == (probe->is_expected ? 'y' : 'n') ? "pass" : "FAIL";
}

static int
report_check(const Call *call, const CheckProbes *probes, int answers)
{
    static const Column columns[] = {{"RESULT", "result"}, {"PROMISE", "promise"}, {0}};
    json_auto_t *rows = json_array();
    unsigned failures = 0;
    off_t asked = 0;
    for (unsigned i = 0; i < probes->list->len; i++) {
        const CheckProbe *probe = &g_array_index(probes->list, CheckProbe, i);
        char answer = '\0';
        if (probe->action != NULL && pread(answers, &answer, 1, asked++) != 1)
            answer = '\0';
        const char *result = probe->action != NULL ? judge(probe, answer) : "skip";
        failures += g_str_equal(result, "FAIL");

        g_autofree char *lower = g_ascii_strdown(result, -1);
        const char *shown = options_has(call->options, OPTION_JSON) ? lower : result;
        json_array_append_new(
            rows, json_pack("{ss so}", "result", shown, "promise", wire_text_new(probe->promise)));
    }
    call_list(call, rows, columns);
    fflush(stdout);
    if (failures > 0)
        say("error: %u of %u promises are not kept. Do not rely on this Slop Env. See: slop doctor",
            failures, probes->list->len);
    return failures > 0;
}

static int
verb_check(const Call *call, GError **error)
{
    g_setenv(CANARY_VARIABLE, "1", TRUE);
    g_autoptr(Request) request = call_request_as(call, error);
    g_autoptr(Launch) launch = request != NULL ? launch_new(request, false, error) : NULL;
    if (launch == NULL || !launch_compose(launch, (char *[]){CHECK_PATH, NULL}, false, error))
        return -1;

    g_autoptr(CheckProbes) probes = check_probes_new(launch);
    g_strfreev(launch->draft->arguments);
    launch->draft->arguments = list_arguments(probes);
    g_clear_pointer(&launch->draft->notices.bus, g_free);
    g_autofd int answers = memfd_create("answers", MFD_CLOEXEC);
    return launch_plan(launch, error) && run_probes(launch, answers, error)
               ? report_check(call, probes, answers)
               : -1;
}

const Verb check_verbs[] = {
    {"check", NULL, verb_check, OPERANDS_NONE, TAKES_POLICY | TAKES(AS) | TAKES(JSON), "",
     "Launches, and probes each promise of the policy. It takes a launch's options.",
     "  slop check [--as AGENT]             Launch, and probe each protection\n"},
    {0},
};
