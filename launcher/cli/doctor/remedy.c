#include "launcher/cli/doctor/remedy.h"

#include <signal.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "jail/control.h"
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
remedy_take(char *advice)
{
    Remedy *remedy = g_new(Remedy, 1);
    *remedy = (Remedy){advice, g_ptr_array_new_with_free_func(command_free)};
    return remedy;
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
    if (program == NULL)
        return fail_null(error, "%s is not on PATH.", name);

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
            return fail_with(error, "it took more than %d minutes.", REMEDY_SECONDS / 60);
        }
        g_usleep(PAUSE_MICROSECONDS);
    }
    if (status == 0)
        return true;
    return fail_with(error, "its status was %d.",
                     WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status));
}

bool
remedy_run(const RootCommand *command, Exposure *exposure, GError **error)
{
    g_auto(GStrv) environment = outside_environment(exposure);
    g_autofree char *search =
        g_strconcat(g_environ_getenv(environment, "PATH"), ":" ROOTS_FOLDERS, NULL);
    environment = g_environ_setenv(environment, "PATH", search, TRUE);
    g_auto(GStrv) argv = arguments_new(command, exposure, search, error);
    if (argv == NULL)
        return false;

    g_autofree char *line = command->input != NULL ? g_strconcat(command->input, "\n", NULL) : NULL;
    g_autofd int input = line != NULL ? helper_memfd(line, strlen(line), error) : dup(STDIN_FILENO);
    if (line != NULL && input < 0)
        return false;

    GPid pid;
    return g_spawn_async_with_fds("/", argv, environment, G_SPAWN_DO_NOT_REAP_CHILD, NULL, NULL,
                                  &pid, input, STDERR_FILENO, STDERR_FILENO, error) &&
           await(pid, error);
}

#define NIXOS_REBUILD "to your NixOS configuration, and run: sudo nixos-rebuild switch"

/* Commands get the package's name as one more word. In advice, {name} and {value} are filled in. */
typedef struct {
    const char *const *ids;
    const char *refresh; /* comes before either of the next two; or NULL */
    const char *install;
    const char *upgrade;

    /* Where there is no command. */
    const char *install_advice;
    const char *upgrade_advice;
    const char *setting_advice;
} Distribution;

static const Distribution distributions[] = {
    {LIST("debian", "ubuntu"), "apt-get update", "apt-get install -y", "apt-get install -y"},
    {LIST("fedora", "rhel", "centos"), NULL, "dnf install -y", "dnf upgrade -y"},
    {LIST("suse", "opensuse"), NULL, "zypper --non-interactive install",
     "zypper --non-interactive update"},
    {LIST("alpine"), "apk update", "apk add", "apk add --upgrade"},
    /* Arch upgrades everything or nothing, and that is for the user to watch. */
    {LIST("arch"), .install = "pacman -S --needed --noconfirm",
     .upgrade_advice = "Upgrade {name} with the rest of the system: sudo pacman -Syu"},
    {LIST("nixos"),
     .install_advice = "Add `environment.systemPackages = [ pkgs.{name} ];` " NIXOS_REBUILD,
     .upgrade_advice = "Update nixpkgs for a newer {name}: sudo nixos-rebuild switch --upgrade",
     .setting_advice = "Add `boot.kernel.sysctl.\"{name}\" = {value};` " NIXOS_REBUILD},
};

static const Distribution unknown = {
    .install_advice = "Install your distribution's package of {name}.",
    .upgrade_advice = "Upgrade your distribution's package of {name}.",
    .setting_advice = "As root, run `sysctl -w {name}={value}`, and have that set at every boot.",
};

/* Its own name first, and then the closest. */
static const Distribution *
distribution_find(void)
{
    g_autofree char *id = g_get_os_info(G_OS_INFO_KEY_ID);
    g_autofree char *like = g_get_os_info("ID_LIKE");
    g_autofree char *both = g_strjoin(" ", id != NULL ? id : "", like, NULL);
    g_auto(GStrv) names = g_strsplit(both, " ", -1);

    for (char **name = names; *name != NULL; name++)
        for (size_t i = 0; i < G_N_ELEMENTS(distributions); i++)
            if (g_strv_contains(distributions[i].ids, *name))
                return &distributions[i];
    return &unknown;
}

static Remedy *
advise(const char *advice, const char *name, const char *value)
{
    g_autoptr(GString) text = g_string_new(advice);
    g_string_replace(text, "{name}", name, 0);
    g_string_replace(text, "{value}", value, 0);
    return remedy_new("%s", text->str);
}

static Remedy *
fetch(const Distribution *distribution, const char *command, const char *package)
{
    Remedy *remedy = remedy_take(NULL);
    if (distribution->refresh != NULL)
        remedy_add_command(remedy, "%s", distribution->refresh);
    remedy_add_command(remedy, "%s %s", command, package);
    return remedy;
}

Remedy *
remedy_install(const char *package)
{
    const Distribution *distribution = distribution_find();
    return distribution->install != NULL ? fetch(distribution, distribution->install, package)
                                         : advise(distribution->install_advice, package, "");
}

Remedy *
remedy_upgrade(const char *package)
{
    const Distribution *distribution = distribution_find();
    return distribution->upgrade != NULL ? fetch(distribution, distribution->upgrade, package)
                                         : advise(distribution->upgrade_advice, package, "");
}

Remedy *
remedy_set(const char *setting, const char *value)
{
    const Distribution *distribution = distribution_find();
    if (distribution->setting_advice != NULL)
        return advise(distribution->setting_advice, setting, value);

    /* The file's name sorts after the one that turned the setting off. */
    g_autofree char *path = g_strdup_printf("/etc/sysctl.d/zz-slop-%s.conf", setting);
    g_autofree char *line = g_strconcat(setting, "=", value, NULL);
    Remedy *remedy = remedy_take(NULL);
    remedy_add_command(remedy, "sysctl -w %s", line);
    remedy_add_file(remedy, path, line);
    return remedy;
}
