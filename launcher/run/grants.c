#include "launcher/run/grants.h"

#include <poll.h>
#include <string.h>
#include <sys/socket.h>

#include "jail/control.h"
#include "launcher/policy/git/settings.h"
#include "launcher/policy/network.h"
#include "launcher/policy/status.h"
#include "launcher/run/personal.h"

#define REQUEST_MILLISECONDS 2000

/* One request that is being carried out. */
typedef struct {
    const Launch *launch;
    Jail *jail;
    bool is_trial;
    Wider *wider; /* with what has been granted so far */
    GString *reply;
} Granting;

typedef struct {
    const char *path;
    char *real;
    bool is_writable;
} AskedMount;

static G_GNUC_PRINTF(2, 3) void note(Granting *granting, const char *format, ...)
{
    va_list values;
    va_start(values, format);
    g_autofree char *text = g_strdup_vprintf(format, values);
    va_end(values);
    conf_add(granting->reply, TELL_NOTE, text);
}

/* The Jail's copy of git's settings has no trace of an include that could not hold at its start,
 * and a commit would go on without it. */
static bool
check_git_includes(const Launch *launch, const Grant *grant, GError **error)
{
    const GitSettings *git = launch->inputs.git;
    Policy alone = *launch->policy;
    g_autoptr(GPtrArray) grants = alone.grants = g_ptr_array_new();
    g_ptr_array_add(grants, (Grant *)grant);
    for (unsigned i = 0; i < git->users->len; i++) {
        const GitFile *file = git->users->pdata[i];
        for (unsigned j = 0; j < file->entries->len; j++) {
            const GitEntry *entry = file->entries->pdata[j];
            g_autofree char *condition = git_key_is_include(entry) && entry->subsection != NULL
                                             ? git_condition_translate(git, file, entry->subsection)
                                             : NULL;
            if (condition != NULL &&
                git_condition_judge(git, launch->policy, condition) == CONDITION_NEVER &&
                git_condition_judge(git, &alone, condition) != CONDITION_NEVER)
                return fail_with(
                    error,
                    "git in the running Jail lacks %s, your include for %s, and would commit in %s without it. Launch with --rw, or grant it with --ro.",
                    entry->value, entry->subsection, grant->source);
        }
    }
    return true;
}

/* A writable folder counts as exposed before the Jail has it. */
static bool
give_mount(Granting *granting, const GrantRequest *request, const Wider *next, const Grant *grant,
           GError **error)
{
    const Launch *launch = granting->launch;
    const Mount *mount = &g_array_index(request->mounts, Mount, 0);
    g_autoptr(Trace) trace = path_trace(mount->spelled);
    if (mount->is_writable) {
        exposure_add(launch->request->exposure, mount->source);
        if (!personal_note_writer(request->places, mount->source, error) ||
            !exposure_record(request->exposure, request->project, error))
            return false;
    }

    int masked = jail_add_mount(granting->jail, &next->policy, grant, trace->links, error);
    if (masked > 0)
        note(granting, "%d file%s masked in %s; see: slop unmask", masked,
             masked == 1 ? " is" : "s are", grant->source);
    return masked >= 0;
}

static bool
grant_mount(Granting *granting, const AskedMount *asked, GError **error)
{
    const Launch *launch = granting->launch;
    g_autoptr(GrantRequest) request = request_new_for_grant(launch->request);
    g_autoptr(Wider) next = wider_new(&granting->wider->policy, granting->wider->plan);
    if (!request_add_mount(request, asked->path, asked->is_writable, error) ||
        !wider_add_files(next, launch, request, error) ||
        !jail_check_current(granting->jail, asked->real, error))
        return false;
    if (next->policy.grants->len == granting->wider->policy.grants->len)
        return true; /* it is the list of denials, which every Jail has */

    Grant grant = *(const Grant *)next->policy.grants->pdata[next->policy.grants->len - 1];
    bool is_needed;
    if (!wider_check_room(granting->wider, &grant, &is_needed, error))
        return false;
    if (!is_needed)
        return true;
    if (asked->is_writable && !check_git_includes(launch, &grant, error))
        return false;

    g_autofree char *target = wider_find_target(launch, grant.target);
    grant.target = target;
    if (!(granting->is_trial ? jail_try_mount(granting->jail, &next->policy, &grant, error)
                             : give_mount(granting, request, next, &grant, error)))
        return false;
    wider_free(granting->wider);
    granting->wider = g_steal_pointer(&next);
    return true;
}

static void
asked_mount_clear(void *asked)
{
    g_free(((AskedMount *)asked)->real);
}

static int
compare_mounts(const void *a, const void *b)
{
    return strcmp(((const AskedMount *)a)->real, ((const AskedMount *)b)->real);
}

/* Parents before children. */
static bool
grant_mounts(Granting *granting, const GString *asked, GError **error)
{
    g_autoptr(GArray) mounts = g_array_new(FALSE, FALSE, sizeof(AskedMount));
    g_array_set_clear_func(mounts, asked_mount_clear);
    for (int writable = 0; writable <= 1; writable++) {
        const char *key = options_name(writable ? OPTION_RW : OPTION_RO);
        for (const char *path = NULL; (path = conf_next(asked, key, path)) != NULL;)
            g_array_append_vals(mounts, &(AskedMount){path, path_real(path), writable}, 1);
    }
    g_array_sort(mounts, compare_mounts);
    for (unsigned i = 0; i < mounts->len; i++)
        if (!grant_mount(granting, &g_array_index(mounts, AskedMount, i), error))
            return false;
    return true;
}

/* The caller owns the result. */
static GArray *
list_added_ports(const GArray *before, const GArray *now)
{
    GArray *added = g_array_new(FALSE, FALSE, sizeof(PortPair));
    for (unsigned i = before->len; i < now->len; i++)
        g_array_append_val(added, g_array_index(now, PortPair, i));
    return added;
}

static bool
grant_ports(Granting *granting, const GString *asked, GError **error)
{
    const Policy *before = &granting->wider->policy;
    g_autoptr(Wider) next = wider_new(before, granting->wider->plan);
    for (int publishes = 0; publishes <= 1; publishes++) {
        const char *key = options_name(publishes ? OPTION_PUBLISH : OPTION_FORWARD);
        for (const char *ports = NULL; (ports = conf_next(asked, key, ports)) != NULL;)
            if (!wider_add_ports(next, granting->launch, ports, publishes, error))
                return false;
    }

    g_autoptr(GArray) forward = list_added_ports(before->forward, next->policy.forward);
    g_autoptr(GArray) publish = list_added_ports(before->publish, next->policy.publish);
    if (forward->len + publish->len > 0 &&
        !jail_add_ports(granting->jail, forward, publish, granting->is_trial, error))
        return false;
    wider_free(granting->wider);
    granting->wider = g_steal_pointer(&next);
    return true;
}

static void
write_status(Granting *granting)
{
    const Launch *launch = granting->launch;
    const Policy *policy = &granting->wider->policy;
    g_autoptr(GError) error = NULL;
    g_autoptr(Whitelist) hosts = network_hosts_in_force(policy, NULL);
    g_autofree char *text = status_describe(policy, launch->request, launch->session,
                                            hosts != NULL ? hosts : launch->hosts);
    if (!jail_write_status(granting->jail, text, &error))
        note(granting, "warning: slop status does not show this there: %s.", error->message);
}

static bool
grant_all(Grants *grants, const GString *asked, bool is_trial, GString *reply, GError **error)
{
    const Launch *launch = grants->launch;
    Granting granting = {launch, grants->jail, is_trial,
                         wider_new(grants_policy(grants),
                                   grants->wider != NULL ? grants->wider->plan : launch->plan),
                         reply};
    bool is_done = grant_mounts(&granting, asked, error) && grant_ports(&granting, asked, error);
    if (is_trial) {
        wider_free(granting.wider);
        return is_done;
    }
    write_status(&granting);
    g_clear_pointer(&grants->wider, wider_free);
    grants->wider = granting.wider;
    return is_done;
}

static bool
apply_masks(const Grants *grants, const GString *asked, GError **error)
{
    g_autoptr(GPtrArray) paths = g_ptr_array_new();
    for (const char *path = NULL; (path = conf_next(asked, ASK_FILE, path)) != NULL;)
        g_ptr_array_add(paths, (char *)path);
    return jail_apply_masks(grants->jail, paths, error);
}

static bool
carry_out(Grants *grants, const GString *asked, GString *reply, GError **error)
{
    const char *verb = conf_get(asked, ASK_VERB);
    const char *project = grants->launch->policy->guard.project;
    const Account *account = grants->launch->session->account;
    bool is_trial = g_strcmp0(verb, ASK_TRY) == 0;
    if (g_strcmp0(verb, ASK_DESCRIBE) == 0) {
        conf_add(reply, TELL_PROJECT, project);
        conf_add(reply, TELL_ACCOUNT, account != NULL ? account->name : NULL);
        return true;
    }
    if (g_strcmp0(verb, ASK_MASKS) == 0)
        return project == NULL || apply_masks(grants, asked, error);
    if (!is_trial && g_strcmp0(verb, ASK_GRANT) != 0)
        return fail_with(error, "it is from another version of slop. Launch again.");
    return project != NULL ? grant_all(grants, asked, is_trial, reply, error)
                           : fail_with(error, "it has no project, and takes no grant.");
}

/* A caller that has given up is not served. */
void
grants_answer(Grants *grants, int connection)
{
    g_autofd int fd = connection;
    g_autoptr(GString) asked = g_string_set_size(g_string_new(NULL), CONTROL_PACKET_MAX);
    struct pollfd caller = {fd, POLLIN};
    ssize_t length = poll(&caller, 1, REQUEST_MILLISECONDS) > 0 && caller.revents == POLLIN
                         ? recv(fd, asked->str, asked->len, MSG_DONTWAIT)
                         : 0;
    if (length <= 0)
        return;

    g_autoptr(GError) error = NULL;
    g_autoptr(GString) reply = g_string_new(NULL);
    if (!carry_out(grants, g_string_truncate(asked, (size_t)length), reply, &error))
        conf_add(reply, TELL_ERROR, error->message);
    send(fd, reply->str, reply->len + 1, MSG_DONTWAIT | MSG_NOSIGNAL);
}

const Policy *
grants_policy(const Grants *grants)
{
    return grants->wider != NULL ? &grants->wider->policy : grants->launch->policy;
}

void
grants_end(Grants *grants)
{
    g_clear_pointer(&grants->wider, wider_free);
}
