#include "launcher/cli/doctor/remedy.h"

#include <signal.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "jail/sys/spawn.h"
#include "launcher/host/error.h"
#include "launcher/host/outside.h"
#include "launcher/host/say.h"
#include "launcher/host/toolchain.h"

#define ROOTS_FOLDERS "/usr/sbin:/sbin"
#define PAUSE_MICROSECONDS 20000

static void
command_free(void *data)
{
    RootCommand *command = data;
    g_strfreev(command->words);
    g_free(command->input);
    g_free(command);
}

Remedy *
remedy_new(const char *advice)
{
    Remedy *remedy = g_new(Remedy, 1);
    *remedy = (Remedy){g_strdup(advice), g_ptr_array_new_with_free_func(command_free)};
    return remedy;
}

Remedy *
remedy_new_printf(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *advice = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    return remedy_new(advice);
}

void
remedy_free(Remedy *remedy)
{
    g_free(remedy->advice);
    g_ptr_array_unref(remedy->commands);
    g_free(remedy);
}

static void
add(Remedy *remedy, GStrv words, const char *input)
{
    RootCommand *command = g_new(RootCommand, 1);
    *command = (RootCommand){words, g_strdup(input)};
    g_ptr_array_add(remedy->commands, command);
}

void
remedy_add_command(Remedy *remedy, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *line = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    add(remedy, g_strsplit(line, " ", -1), NULL);
}

void
remedy_add_file(Remedy *remedy, const char *path, const char *line)
{
    add(remedy, g_strdupv((char *[]){"tee", (char *)path, NULL}), line);
}

static bool
needs_sudo(void)
{
    return geteuid() != 0;
}

/* The words are all slop's own, and need no quotes. */
char *
remedy_spell(const RootCommand *command)
{
    const char *sudo = needs_sudo() ? "sudo " : "";
    g_autofree char *words = g_strjoinv(" ", command->words);
    if (command->input == NULL)
        return g_strconcat(sudo, words, NULL);
    g_autofree char *input = say_as_word(command->input);
    return g_strconcat("echo ", input, " | ", sudo, words, NULL);
}

static GStrv
arguments_new(const RootCommand *command, Exposure *exposure, const char *search, GError **error)
{
    const char *name = needs_sudo() ? "sudo" : command->words[0];
    g_autofree char *program = toolchain_find(exposure, name, search);
    if (program == NULL) {
        g_set_error(error, LAUNCHER_ERROR, ERROR_FAILED, "%s is not on PATH.", name);
        return NULL;
    }

    g_autoptr(GStrvBuilder) builder = g_strv_builder_new();
    g_strv_builder_add(builder, program);
    g_strv_builder_addv(builder, (const char **)command->words + !needs_sudo());
    return g_strv_builder_end(builder);
}

/* It asks now and then, since a kernel that needs a doctor may have no pidfd. A process of root's
 * may not be ours to end, so one that is late is not waited for. */
static bool
await(GPid pid, GError **error)
{
    gint64 deadline = g_get_monotonic_time() + REMEDY_SECONDS * G_TIME_SPAN_SECOND;
    int status = -1;
    while (waitpid(pid, &status, WNOHANG) == 0) {
        if (g_get_monotonic_time() > deadline) {
            kill(pid, SIGTERM);
            g_set_error(error, LAUNCHER_ERROR, ERROR_FAILED, "it took more than %d minutes.",
                        REMEDY_SECONDS / 60);
            return false;
        }
        g_usleep(PAUSE_MICROSECONDS);
    }
    if (status == 0)
        return true;
    g_set_error(error, LAUNCHER_ERROR, ERROR_FAILED, "its status was %d.",
                WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status));
    return false;
}

static bool
run(const RootCommand *command, Exposure *exposure, GError **error)
{
    g_auto(GStrv) environment = outside_environment(exposure);
    g_autofree char *search =
        g_strconcat(g_environ_getenv(environment, "PATH"), ":" ROOTS_FOLDERS, NULL);
    environment = g_environ_setenv(environment, "PATH", search, TRUE);
    g_auto(GStrv) argv = arguments_new(command, exposure, search, error);
    if (argv == NULL)
        return false;

    g_autofree char *line = command->input != NULL ? g_strconcat(command->input, "\n", NULL) : NULL;
    g_autofd int input =
        line != NULL ? helper_memory_file(line, strlen(line), error) : dup(STDIN_FILENO);
    if (line != NULL && input < 0)
        return false;

    GPid pid;
    return g_spawn_async_with_fds("/", argv, environment, G_SPAWN_DO_NOT_REAP_CHILD, NULL, NULL,
                                  &pid, input, STDERR_FILENO, STDERR_FILENO, error) &&
           await(pid, error);
}

bool
remedy_run(const RootCommand *command, Exposure *exposure, GError **error)
{
    if (run(command, exposure, error))
        return true;

    g_autofree char *spelled = remedy_spell(command);
    g_prefix_error(error,
                   "`%s` failed, so it and the rest are left for you to run as root: ", spelled);
    return false;
}
