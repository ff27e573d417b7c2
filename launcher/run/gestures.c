#include "launcher/run/gestures.h"

#include <fcntl.h>
#include <signal.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <unistd.h>

#include "jail/control.h"
#include "launcher/host/outside.h"
#include "launcher/host/toolchain.h"
#include "launcher/run/wider.h"

#define CLIPBOARD_MILLISECONDS 5000
#define PNG_START "\x89PNG\r\n\x1a\n"
#define OR_GRANT ". The user can use slop grant --ro"

/* The first whose variable is set, and which is installed, reads the clipboard. */
static const struct {
    const char *variable;
    const char *words[7];
} readers[] = {
    {"WAYLAND_DISPLAY", {"wl-paste", "--type", "image/png"}},
    {"DISPLAY", {"xclip", "-selection", "clipboard", "-target", "image/png", "-out"}},
};

/* The home itself may be a checkout of dotfiles, and is never a project. */
static bool
lies_in_checkout(const char *path, const char *home)
{
    g_autofree char *folder = g_path_get_dirname(path);
    g_autofree char *dot_git = g_build_filename(folder, ".git", NULL);
    return !path_is_within(home, folder) &&
           (host_type(dot_git) != 0 || lies_in_checkout(folder, home));
}

/* Beside its login, an agent keeps every project's conversations. */
static bool
lies_in_agents_folder(const char *path, const char *home)
{
    for (size_t i = 0; agents[i] != NULL; i++) {
        const Agent *agent = agents[i];
        const char *login = agent->own.file != NULL       ? agent->own.file
                            : agent->secret_files != NULL ? agent->secret_files[0]
                                                          : NULL;
        g_autofree char *top = agent_own_folder(agent, home);
        g_autofree char *file = g_build_filename(top, login, NULL);
        g_autofree char *folder = g_path_get_dirname(file);
        g_autofree char *real = path_real(folder);
        if (path_is_within(path, real) && !path_is_within(home, real))
            return true;
    }
    return false;
}

/* It passes as a mount of it would, and more. The causes name paths, so they are not passed on. */
static bool
check_place(const Launch *launch, const char *path, const Trace *trace, GError **error)
{
    const char *home = launch->request->places->real_home;
    g_autoptr(GrantRequest) request = request_new_for_grant(launch->request);
    g_autoptr(Wider) wider = wider_new(launch->policy, launch->plan);
    if (host_type(trace->real) != S_IFREG)
        return fail_with(error, "it is no plain file" OR_GRANT);
    if (!wider_add_files(wider, launch, request, NULL) ||
        policy_is_masked(&wider->policy, trace->real) || lies_in_agents_folder(trace->real, home) ||
        !request_add_mount(request, path, false, NULL) ||
        !wider_add_files(wider, launch, request, NULL))
        return fail_with(
            error,
            "it is denied, or lies with credentials, or behind a link that a Jail could have made");
    if (exposure_taints(request->exposure, trace) || lies_in_checkout(trace->real, home))
        return fail_with(error, "it lies in another project" OR_GRANT);
    return true;
}

/* Much that looks like a path is none, such as an agent's /command. */
static bool
take_file(const Launch *launch, Jail *jail, const char *path, bool was_copied, char **copy,
          GError **error)
{
    g_autoptr(Trace) trace = path_trace(path);
    if (!trace->exists || jail_has_path(jail, path))
        return true;
    if (was_copied)
        return fail_with(error, "an agent has put this path on the clipboard" OR_GRANT);
    if (!check_place(launch, path, trace, error))
        return false;

    g_autofd int file = host_open(trace->real, O_RDONLY);
    if (file < 0)
        return fail_with(error, "it cannot be read: %m");
    return (*copy = jail_drop(jail, trace, file, error)) != NULL;
}

/* It may write one byte too many, so that the guard finds the image too large. */
static void
limit_reader(void *unused)
{
    sigset_t none;
    sigemptyset(&none);
    sigprocmask(SIG_SETMASK, &none, NULL);
    setsid();
    signal(SIGXFSZ, SIG_IGN);
    rlim_t size = ((rlim_t)GESTURE_MEGABYTES_MAX << 20) + 1;
    setrlimit(RLIMIT_FSIZE, &(struct rlimit){size, size});
}

static bool
run_reader(const char *program, const char *const *words, Exposure *exposure, int output,
           GError **error)
{
    g_auto(GStrv) argv = g_strdupv((char **)words);
    g_free(argv[0]);
    argv[0] = g_strdup(program);
    g_auto(GStrv) environment = outside_environment(exposure);
    Helper reader = HELPER_NONE;
    if (!g_spawn_async_with_fds("/", argv, environment,
                                G_SPAWN_DO_NOT_REAP_CHILD | G_SPAWN_STDERR_TO_DEV_NULL,
                                limit_reader, NULL, &reader.pid, -1, output, -1, NULL))
        return fail_with(error, "%s cannot be started", words[0]);

    gint64 began = g_get_monotonic_time();
    helper_end_group(&reader, CLIPBOARD_MILLISECONDS);
    return g_get_monotonic_time() - began < CLIPBOARD_MILLISECONDS * G_TIME_SPAN_MILLISECOND ||
           fail_with(error, "the clipboard did not answer");
}

/* Without a desktop, it writes nothing. */
static bool
read_clipboard(const Request *original, int output, GError **error)
{
    g_autoptr(GrantRequest) request = request_new_for_grant(original);
    bool has_desktop = false;
    for (size_t i = 0; i < G_N_ELEMENTS(readers); i++) {
        const char *display = g_getenv(readers[i].variable);
        if (display == NULL || *display == '\0')
            continue;
        has_desktop = true;
        g_autofree char *program = toolchain_find_named(request->exposure, readers[i].words[0]);
        if (program != NULL)
            return run_reader(program, readers[i].words, request->exposure, output, error);
    }
    return !has_desktop ||
           fail_with(error,
                     "pasting an image needs wl-clipboard or xclip. The user can install one");
}

/* Sets @copy if there is an image. Asked for one, the clipboard may give its text all the same. */
static bool
take_image(const Launch *launch, Jail *jail, char **copy, GError **error)
{
    char start[sizeof PNG_START] = "";
    g_autofd int image = helper_memfd("", 0, error);
    if (image < 0 || !read_clipboard(launch->request, image, error))
        return false;
    if (pread(image, start, strlen(PNG_START), 0) < 0 || !g_str_equal(start, PNG_START))
        return true;
    return (*copy = jail_drop(jail, NULL, image, error)) != NULL;
}

/* To a shell or an editor, Ctrl-V means something else. */
void
gestures_answer(const Launch *launch, Jail *jail, int channel)
{
    char question[GESTURE_QUESTION_MAX + 1] = "", answer[GESTURE_ANSWER_MAX] = "";
    while (recv(channel, question, GESTURE_QUESTION_MAX, MSG_DONTWAIT) > 0) {
    } /* only the last is still waited for */
    if (*question == '\0')
        return;

    g_autoptr(GError) error = NULL;
    g_autofree char *copy = NULL;
    if (*question == GESTURE_IMAGE && launch->request->agent != NULL)
        take_image(launch, jail, &copy, &error);
    else if (*question != GESTURE_IMAGE && question[1] == '/')
        take_file(launch, jail, question + 1, *question != GESTURE_FILE, &copy, &error);

    if (error != NULL)
        g_snprintf(answer, sizeof answer, " # slop kept this out of the Jail: %s. ",
                   error->message);
    else if (copy != NULL && *copy != '\0')
        g_snprintf(answer, sizeof answer, "%s%s", *question == GESTURE_IMAGE ? "" : " ", copy);
    send(channel, answer, strlen(answer) + 1, MSG_DONTWAIT | MSG_NOSIGNAL);
}
