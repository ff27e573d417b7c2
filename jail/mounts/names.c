#include "jail/mounts/names.h"

#include <grp.h>
#include <pwd.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "jail/policy/address.h"
#include "jail/policy/plan.h"

#define FIRST_PERSON 1000 /* lower ids are the system's */
#define NOBODY 65534
#define HOSTS_LINES_MAX 1000 /* a list that blocks advertisements may follow */
#define HOSTS_LINE_MAX 4096

G_DEFINE_AUTOPTR_CLEANUP_FUNC(FILE, fclose)

/* A value fit for a field of /etc/passwd. */
static const char *
field(GStrv environment, const char *name, const char *otherwise)
{
    const char *value = g_environ_getenv(environment, name);
    return value != NULL && *value != '\0' && strpbrk(value, ":\n") == NULL ? value : otherwise;
}

static bool
is_systems(const char *name, unsigned id)
{
    return (id < FIRST_PERSON || id == NOBODY) && *name != '+' && *name != '-';
}

static char *
list_users(GStrv environment, const char *user)
{
    GString *text = g_string_new(NULL);
    g_string_printf(text, "%s:x:%u:%u:%s:%s:%s\n", user, getuid(), getgid(), user,
                    field(environment, "HOME", "/"), field(environment, "SHELL", "/bin/sh"));

    bool has_nobody = false;
    g_autoptr(FILE) file = fopen("/etc/passwd", "re");
    for (const struct passwd *one; file != NULL && (one = fgetpwent(file)) != NULL;) {
        if (!is_systems(one->pw_name, one->pw_uid) || g_str_equal(one->pw_name, user))
            continue;
        g_string_append_printf(text, "%s:x:%u:%u:%s:%s:%s\n", one->pw_name, one->pw_uid,
                               one->pw_gid, one->pw_gecos, one->pw_dir, one->pw_shell);
        has_nobody |= one->pw_uid == NOBODY;
    }
    return g_string_free(
        g_string_append(text, has_nobody ? "" : "nobody:x:65534:65534:nobody:/:/bin/false\n"),
        FALSE);
}

/* Of a group's members, only the user is named. */
static char *
list_groups(const char *user)
{
    GString *text = g_string_new(NULL);
    bool has_own = false, has_nobody = false;
    g_autoptr(FILE) file = fopen("/etc/group", "re");
    for (const struct group *one; file != NULL && (one = fgetgrent(file)) != NULL;) {
        bool is_member = one->gr_mem != NULL && g_strv_contains((const char **)one->gr_mem, user);
        if (!is_systems(one->gr_name, one->gr_gid) && one->gr_gid != getgid() && !is_member)
            continue;
        g_string_append_printf(text, "%s:x:%u:%s\n", one->gr_name, one->gr_gid,
                               is_member ? user : "");
        has_own |= one->gr_gid == getgid();
        has_nobody |= one->gr_gid == NOBODY;
    }
    if (!has_own)
        g_string_append_printf(text, "%s:x:%u:\n", user, getgid());
    return g_string_free(g_string_append(text, has_nobody ? "" : "nogroup:x:65534:\n"), FALSE);
}

/* The user's own names for the loopback, as for a development server, mean the Jail's. */
static char *
list_hosts(void)
{
    GString *text = g_string_new("127.0.0.1 localhost " JAIL_HOST_NAME "\n::1 localhost\n");
    char line[HOSTS_LINE_MAX];
    g_autoptr(FILE) file = fopen("/etc/hosts", "re");
    for (int i = 0; file != NULL && i < HOSTS_LINES_MAX && fgets(line, sizeof line, file) != NULL;
         i++) {
        line[strcspn(line, "#\r\n")] = '\0';
        g_strstrip(g_strdelimit(line, "\t", ' '));
        if (g_str_has_prefix(line, "127.0.0.1 ") || g_str_has_prefix(line, "::1 "))
            g_string_append_printf(text, "%s\n", line);
    }
    return g_string_free(text, FALSE);
}

void
names_add_steps(GPtrArray *plan, const Policy *policy)
{
    const char *user = field(policy->environment, "USER", "user");
    g_autofree char *users = list_users(policy->environment, user);
    g_autofree char *groups = list_groups(user);
    g_autofree char *hosts = list_hosts();
    const char *const files[][2] = {
        {"/etc/group", groups},
        {"/etc/hosts", hosts},
        {"/etc/nsswitch.conf", "passwd: files\ngroup: files\nhosts: files dns\n"},
        {"/etc/resolv.conf", policy->mode == NETWORK_UNRESTRICTED ? "nameserver " ROUTER_TEXT "\n"
                                                                  : "nameserver " NAME_SERVER_TEXT
                                                                    "\n"},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(files); i++)
        plan_add(plan, STEP_TEXT, files[i][0], files[i][1])->is_in_etc = true;

    /* It names the home and the shell, which would each need a copy of their own. */
    plan_add(plan, STEP_TEXT, "/etc/passwd", users);
}
