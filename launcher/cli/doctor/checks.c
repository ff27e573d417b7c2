#include "launcher/cli/doctor/checks.h"

#include <errno.h>
#include <glib-unix.h>
#include <linux/landlock.h>
#include <signal.h>
#include <string.h>
#include <sys/syscall.h>
#include <sys/utsname.h>
#include <sys/wait.h>
#include <unistd.h>

#include "broker/client.h"
#include "jail/control.h"
#include "launcher/agents/agent.h"
#include "launcher/apparmor-profile.h"
#include "launcher/host/progress.h"
#include "launcher/host/toolchain.h"
#include "launcher/policy/tools/tools.h"
#include "vault/keyring.h"

#define KERNEL_NEEDED "5.12"
#define BUBBLEWRAP_ADVISED "0.12"
#define BUBBLEWRAP_OPTION "--disable-userns" /* the newest that jail/start/frame.c uses */
#define VERSION_PREFIX "bubblewrap "
#define TRIAL_SECONDS 10
#define TRIAL_OUTPUT_MAX (32 << 10)
#define PROFILE_FILE "/etc/apparmor.d/slop-bwrap"
#define PROFILE_PROGRAM "/usr/bin/bwrap" /* the one that APPARMOR_PROFILE names */
#define TUN_DEVICE "/dev/net/tun"

typedef struct {
    const Places *places;
    Exposure *exposure;
    GPtrArray *findings;
} Checkup;

static void
finding_free(void *data)
{
    Finding *finding = data;
    g_free(finding->detail);
    g_clear_pointer(&finding->remedy, remedy_free);
    g_free(finding);
}

/* Takes @remedy. */
static G_GNUC_PRINTF(5, 6) void note(const Checkup *checkup, const char *check, Health health,
                                     Remedy *remedy, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    Finding *finding = g_new(Finding, 1);
    *finding = (Finding){check, health, g_strdup_vprintf(format, arguments), remedy};
    va_end(arguments);
    g_ptr_array_add(checkup->findings, finding);
}

/* Why toolchain_find gave nothing for @name, as a clause. The caller owns it. */
static char *
explain_absence(const Checkup *checkup, const char *name)
{
    g_autofree char *found = g_find_program_in_path(name);
    g_autoptr(Trace) trace = found != NULL ? path_trace(found) : NULL;
    if (trace != NULL && exposure_taints(checkup->exposure, trace))
        return g_strdup_printf("%s is not used, since a Jail could have written it", found);
    return g_strdup_printf("%s was not found", name);
}

static void
check_kernel(const Checkup *checkup)
{
    struct utsname system = {0};
    uname(&system);
    if (strverscmp(system.release, KERNEL_NEEDED) < 0)
        note(checkup, "kernel", HEALTH_FAILED,
             remedy_new("Install Linux " KERNEL_NEEDED " or later, and boot it."),
             "Linux %s is too old", system.release);
    else
        note(checkup, "kernel", HEALTH_OK, NULL, "Linux %s", system.release);
}

static Remedy *
correct_path(const Checkup *checkup)
{
    return remedy_new("Correct bwrapPath in %s, or remove it.", checkup->places->config_file);
}

/* A package does nothing for a copy that came from elsewhere. */
static Remedy *
replace_bubblewrap(const Checkup *checkup, const char *program)
{
    g_autofree char *real = path_real(program);
    if (!path_is_within(real, "/usr/bin") && !path_is_within(real, "/nix/store"))
        return remedy_new("Replace %s with bubblewrap " BUBBLEWRAP_ADVISED
                          " or later, or name one with bwrapPath in %s.",
                          program, checkup->places->config_file);

    Remedy *remedy = remedy_upgrade("bubblewrap");
    if (remedy->advice == NULL)
        remedy->advice = g_strdup_printf(
            "If the package is still too old after this, build bubblewrap " BUBBLEWRAP_ADVISED
            " and name it with bwrapPath in %s.",
            checkup->places->config_file);
    return remedy;
}

/* Whether @argv succeeded, with no environment and in time. @output gets both of its streams, or
 * else what went wrong. */
static bool
try_out(const char *const *argv, GString *output)
{
    g_autoptr(GError) error = NULL;
    int ends[2] = {-1, -1};
    Helper helper = HELPER_NONE;
    bool started = g_unix_open_pipe(ends, FD_CLOEXEC, &error) &&
                   helper_start(&helper, &(HelperStart){argv, -1, ends[1], ends[1]}, &error);
    g_autofd int words = ends[0];
    g_clear_fd(&ends[1], NULL);
    g_clear_fd(&helper.channel, NULL);
    if (!started) {
        g_string_assign(output, error->message);
        return false;
    }

    /* Its output ends when it exits, and then it keeps its status. */
    g_autoptr(Secret) text = secret_read(words, TRIAL_OUTPUT_MAX, TRIAL_SECONDS, false, NULL);
    int status = -1;
    kill(-helper.pid, SIGKILL);
    waitpid(helper.pid, &status, 0);
    if (text == NULL)
        g_string_printf(output, "it did not finish in %d seconds", TRIAL_SECONDS);
    else
        g_string_assign(output, text->length > 0 ? (char *)text->bytes : "it did not say why");
    return text != NULL && status == 0;
}

/* The bubblewrap that a launch would use, if it is fit to; or NULL. The caller owns it. */
static char *
check_bubblewrap(const Checkup *checkup, const char *named)
{
    const char *name = named != NULL ? named : "bwrap";
    g_autofree char *program = toolchain_find_named(checkup->exposure, name);
    if (program == NULL) {
        g_autofree char *why = explain_absence(checkup, name);
        note(checkup, "bubblewrap", HEALTH_FAILED,
             named != NULL ? correct_path(checkup) : remedy_install("bubblewrap"), "%s", why);
        return NULL;
    }

    g_autoptr(GString) output = g_string_new(NULL);
    if (!try_out((const char *[]){program, "--version", NULL}, output) ||
        !g_str_has_prefix(output->str, VERSION_PREFIX)) {
        note(checkup, "bubblewrap", HEALTH_FAILED,
             named != NULL ? correct_path(checkup) : replace_bubblewrap(checkup, program),
             "%s does not answer --version as bubblewrap does", program);
        return NULL;
    }
    const char *number = output->str + strlen(VERSION_PREFIX);
    g_autofree char *version = g_strndup(number, strcspn(number, " \n"));

    /* A distribution may have added the option to an older version. */
    if (!try_out((const char *[]){program, "--help", NULL}, output) ||
        strstr(output->str, BUBBLEWRAP_OPTION) == NULL) {
        note(checkup, "bubblewrap", HEALTH_FAILED, replace_bubblewrap(checkup, program),
             "%s at %s; slop needs " START_FAILURE_BUBBLEWRAP_NEEDED "'s " BUBBLEWRAP_OPTION,
             version, program);
        return NULL;
    }

    if (strverscmp(version, BUBBLEWRAP_ADVISED) < 0)
        note(checkup, "bubblewrap", HEALTH_ADVICE, replace_bubblewrap(checkup, program),
             "%s at %s; " BUBBLEWRAP_ADVISED " mends a flaw in how links are followed", version,
             program);
    else
        note(checkup, "bubblewrap", HEALTH_OK, NULL, "%s at %s", version, program);
    return g_steal_pointer(&program);
}

static Remedy *
find_remedy(const StartFailure *failure)
{
    if (failure == NULL)
        return remedy_new("Run slop outside any container or other sandbox, and look for a denial "
                          "in the system's log.");
    if (failure->better != NULL)
        return remedy_set(failure->setting, failure->better);
    return failure->needs_profile ? NULL : remedy_new("%s", failure->words);
}

/* AppArmor knows a program by its real path, and reads that as a pattern. */
static Remedy *
allow_in_apparmor(const char *program)
{
    g_autofree char *real = path_real(program);
    if (real[strspn(real, G_CSET_A_2_Z G_CSET_a_2_z G_CSET_DIGITS "/._+-")] != '\0')
        return remedy_new("Move bubblewrap to a path of only letters, digits and \"/._+-\", which "
                          "a profile can name, and run slop doctor again.");

    g_autoptr(GString) profile = g_string_new(APPARMOR_PROFILE);
    g_string_replace(profile, PROFILE_PROGRAM, real, 1);
    Remedy *remedy = remedy_new("This allows user namespaces to bubblewrap, whoever runs it.");
    remedy_add_file(remedy, PROFILE_FILE, profile->str);
    remedy_add_command(remedy, "apparmor_parser -r " PROFILE_FILE);
    return remedy;
}

/* NULL if @program can make a Jail's namespaces, and otherwise its complaint. It runs itself
 * inside: no other program is sure to be there. */
static char *
trial_namespaces(const char *program)
{
    g_autoptr(GString) output = g_string_new(NULL);
    if (try_out((const char *[]){program, "--unshare-user", "--unshare-ipc", "--unshare-pid",
                                 "--unshare-net", "--unshare-uts", "--unshare-cgroup",
                                 "--disable-userns", "--die-with-parent", "--ro-bind", "/", "/",
                                 "--proc", "/proc", "--dev", "/dev", program, "--version", NULL},
                output))
        return NULL;
    return g_strdup(g_strdelimit(g_strstrip(output->str), "\n", ' '));
}

/* One trial answers for both. @program is NULL if there is none to try. */
static void
check_namespaces_and_apparmor(const Checkup *checkup, const char *program)
{
    g_autofree char *complaint = program != NULL ? trial_namespaces(program) : NULL;
    const StartFailure *failure = complaint != NULL ? start_failure_find(complaint) : NULL;

    if (program == NULL)
        note(checkup, "namespaces", HEALTH_UNKNOWN, NULL,
             "there is no bubblewrap to try them with");
    else if (complaint == NULL)
        note(checkup, "namespaces", HEALTH_OK, NULL, "bubblewrap can make all that a Jail needs");
    else if (failure != NULL && failure->better != NULL)
        note(checkup, "namespaces", HEALTH_FAILED, find_remedy(failure), "%s is %s",
             failure->setting, failure->value);
    else
        note(checkup, "namespaces", HEALTH_FAILED, find_remedy(failure), "bubblewrap failed (%s)",
             complaint);

    if (failure != NULL && failure->needs_profile)
        note(checkup, "apparmor", HEALTH_FAILED, allow_in_apparmor(program),
             "it denies user namespaces to %s", program);
    else if (!start_failure_apparmor_restricts())
        note(checkup, "apparmor", HEALTH_OK, NULL, "it does not restrict user namespaces");
    else if (program != NULL && complaint == NULL)
        note(checkup, "apparmor", HEALTH_OK, NULL, "it allows user namespaces to bubblewrap");
    else
        note(checkup, "apparmor", HEALTH_UNKNOWN, NULL,
             "it restricts user namespaces, and may deny them to bubblewrap");
}

static void
check_landlock(const Checkup *checkup)
{
    long version = syscall(SYS_landlock_create_ruleset, NULL, 0, LANDLOCK_CREATE_RULESET_VERSION);
    if (version >= LANDLOCK_VERSION_NEEDED)
        note(checkup, "landlock", HEALTH_OK, NULL, "version %ld", version);
    else if (version < 0 && errno == EOPNOTSUPP)
        note(checkup, "landlock", HEALTH_ADVICE,
             remedy_new("Add lsm=landlock,LIST to the kernel's command line, where LIST is what "
                        "/sys/kernel/security/lsm holds now, and reboot."),
             "it is turned off; only tools.only needs it");
    else
        note(checkup, "landlock", HEALTH_ADVICE,
             remedy_new("Boot Linux 5.19 or later, built with CONFIG_SECURITY_LANDLOCK. In a "
                        "container, let its seccomp profile pass the landlock calls."),
             "it is %s; only tools.only needs it", version < 0 ? "not available" : "too old");
}

static void
check_pasta(const Checkup *checkup)
{
    g_autofree char *program = toolchain_find_named(checkup->exposure, "pasta");
    if (program == NULL) {
        g_autofree char *why = explain_absence(checkup, "pasta");
        note(checkup, "pasta", HEALTH_ADVICE, remedy_install("passt"),
             "%s; only the unrestricted network needs it", why);
    } else if (access(TUN_DEVICE, R_OK | W_OK) < 0) {
        note(checkup, "pasta", HEALTH_ADVICE,
             remedy_new("Run `sudo modprobe tun; sudo chmod 666 " TUN_DEVICE
                        "`, or start the container with --device " TUN_DEVICE "."),
             "it cannot open " TUN_DEVICE "; only the unrestricted network needs it");
    } else {
        note(checkup, "pasta", HEALTH_OK, NULL, "%s", program);
    }
}

static void
check_keyring(const Checkup *checkup)
{
    g_autoptr(GError) error = NULL;
    if (keyring_probe(&(Keyring){checkup->places->keyring_program}, &error))
        note(checkup, "keyring", HEALTH_OK, NULL, "the Secret Service answers, and is unlocked");
    else if (g_error_matches(error, VAULT_ERROR, VAULT_NO_KEYRING))
        note(checkup, "keyring", HEALTH_ADVICE,
             remedy_new("Run a Secret Service, such as gnome-keyring, or protect the key with: "
                        "slop vault rekey --to passphrase"),
             "there is none, so a new vault keeps its key in a file");
    else
        note(checkup, "keyring", HEALTH_ADVICE, remedy_new("slop %s", error->message),
             "it is there, but cannot be used now");
}

/* "a, b" for the JSON array at @key, or NULL if that is empty. */
static char *
list_logins(const Message *facts, const char *key)
{
    const json_t *names = json_object_get(facts->body, key);
    GString *list = g_string_new(NULL);
    for (size_t i = 0; i < json_array_size(names); i++)
        g_string_append_printf(list, "%s%s", i > 0 ? ", " : "",
                               json_string_value(json_array_get(names, i)));
    return g_string_free(list, list->len == 0);
}

static void
check_logins(const Checkup *checkup)
{
    g_autofree char *registry = g_build_filename(checkup->places->state, BROKER_REGISTRY, NULL);
    if (access(registry, F_OK) < 0) {
        note(checkup, "logins", HEALTH_OK, NULL, "there are none yet");
        return;
    }

    g_autoptr(GError) error = NULL;
    g_autoptr(Message) facts =
        broker_ask_json(&checkup->places->broker, json_pack("{ss}", "op", "vault"), &error);
    g_autofree char *unsaved = facts != NULL ? list_logins(facts, "unsaved") : NULL;
    g_autofree char *pending = facts != NULL ? list_logins(facts, "pending") : NULL;
    if (facts == NULL)
        note(checkup, "logins", HEALTH_FAILED, remedy_new("%s", error->message),
             "the vault cannot be asked, and no refresh can be saved");
    else if (unsaved != NULL)
        note(checkup, "logins", HEALTH_ADVICE,
             remedy_new("Before you reboot, make %s writable, with free space, and run: slop "
                        "vault unlock",
                        checkup->places->state),
             "not saved, and only in memory: %s", unsaved);
    else if (pending != NULL)
        note(checkup, "logins", HEALTH_ADVICE,
             remedy_new(
                 "Run `slop vault unlock`. If it is unlocked, a launch says what is in the way."),
             "safe on the disk, but not in the vault yet: %s", pending);
    else
        note(checkup, "logins", HEALTH_OK, NULL, "every change is in the vault");
}

/* Nobody needs them all, so installing one is left to the user. */
static void
check_agent(const Checkup *checkup, const Agent *agent)
{
    g_autofree char *search =
        g_strconcat(toolchain_search_path(), ":", checkup->places->home, "/.local/bin", NULL);
    g_autofree char *program = toolchain_find(checkup->exposure, agent->name, search);
    g_autofree char *why = explain_absence(checkup, agent->name);
    if (program != NULL)
        note(checkup, agent->name, HEALTH_OK, NULL, "%s", program);
    else
        note(checkup, agent->name, HEALTH_ADVICE,
             remedy_new("If you want it, run: %s", agent->install_command), "%s", why);
}

GPtrArray *
checks_run(const Places *places, Exposure *exposure, const char *bubblewrap)
{
    Checkup checkup = {places, exposure, g_ptr_array_new_with_free_func(finding_free)};

    progress_start("checking this machine");
    check_kernel(&checkup);
    g_autofree char *program = check_bubblewrap(&checkup, bubblewrap);
    check_namespaces_and_apparmor(&checkup, program);
    check_landlock(&checkup);
    check_pasta(&checkup);
    check_keyring(&checkup);
    check_logins(&checkup);
    for (size_t i = 0; agents[i] != NULL; i++)
        check_agent(&checkup, agents[i]);
    progress_end();
    return checkup.findings;
}
