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

/* Or only tries it. @links may be NULL. */
static bool
give_mount(Granting *granting, const Policy *policy, Grant grant, const GPtrArray *links,
           GError **error)
{
    g_autofree char *target = wider_find_target(granting->launch, grant.target);
    grant.target = target;
    if (granting->is_trial)
        return jail_try_mount(granting->jail, policy, &grant, error);

    int masked = jail_add_mount(granting->jail, policy, &grant, links, error);
    if (masked > 0)
        note(granting, "%d file%s masked in %s; see: slop unmask", masked,
             masked == 1 ? " is" : "s are", grant.source);
    return masked >= 0;
}

/* A program or a folder of hooks. The guard must look at it, or could not cover what is denied. */
static bool
give_tool(Granting *granting, const Wider *before, const Policy *policy, const Step *step,
          GError **error)
{
    Grant tool = {GRANT_READ, step->source, step->target, SCAN_LEVEL_CHANGES};
    for (unsigned i = 0; i < policy->grants->len; i++) {
        const Grant *grant = policy->grants->pdata[i];
        if (grant->scan_level != SCAN_LEVEL_NONE && g_str_equal(grant->target, step->target))
            tool.scan_level = grant->scan_level;
    }
    bool is_needed;
    return wider_check_room(before, &tool, &is_needed, error) &&
           (!is_needed || give_mount(granting, policy, tool, NULL, error));
}

/* Gives the Jail what the plan of @after has beyond that of @before. */
static bool
give_difference(Granting *granting, const Wider *before, const Wider *after, GError **error)
{
    g_autoptr(GPtrArray) texts = link_list_new();
    g_autoptr(GPtrArray) links = link_list_new();
    for (unsigned i = 0; i < after->plan->len; i++) {
        const Step *step = after->plan->pdata[i];
        if (wider_has_step(before, step))
            continue;
        if (step->kind == STEP_TEXT || step->kind == STEP_LINK)
            link_list_add(step->kind == STEP_TEXT ? texts : links, step->target, step->source);
        else if (step->kind == STEP_READ &&
                 !give_tool(granting, before, &after->policy, step, error))
            return false;
    }

    GPtrArray *known = before->policy.warnings, *warnings = after->policy.warnings;
    for (unsigned i = known->len; i < warnings->len; i++)
        if (!g_ptr_array_find_with_equal_func(known, warnings->pdata[i], g_str_equal, NULL))
            note(granting, "warning: %s", (const char *)warnings->pdata[i]);
    return jail_add_files(granting->jail, texts, links, error);
}

/* Before the Jail has a writable @folder, that counts as exposed, and git has what its repositories
 * need. Adds that to @wider. */
static bool
prepare_to_write(Granting *granting, Wider *wider, const char *folder, GError **error)
{
    const Request *request = granting->launch->request;
    g_autoptr(Wider) before = wider_new(&wider->policy, wider->plan);
    exposure_add(request->exposure, folder);
    return personal_note_writer(request->places, folder, error) &&
           exposure_record(request->exposure, request->project, error) &&
           wider_add_git(wider, granting->launch, folder, error) &&
           give_difference(granting, before, wider, error);
}

/* @grant is one of @wider's. */
static bool
give_grant(Granting *granting, Wider *wider, const Grant *grant, const GPtrArray *links,
           GError **error)
{
    if (grant->kind != GRANT_WRITE || granting->is_trial)
        return give_mount(granting, &wider->policy, *grant, links, error);
    if (prepare_to_write(granting, wider, grant->source, error) &&
        give_mount(granting, &wider->policy, *grant, links, error))
        return true;
    git_settings_remove_folder(granting->launch->inputs.git, grant->source);
    return false;
}

/* Whether the mount of @source is one that the user has asked for, and holds no other. */
static bool
stands_alone(const Policy *policy, const char *source)
{
    bool is_asked = false;
    for (unsigned i = 0; i < policy->grants->len; i++) {
        const Grant *grant = policy->grants->pdata[i];
        if (grant->kind == GRANT_READ || !path_is_within(grant->source, source))
            continue;
        if (!grant->is_asked || !g_str_equal(grant->source, source))
            return false;
        is_asked = true;
    }
    return is_asked;
}

/* If the host has replaced the mount that holds @path, that is given again. */
static bool
renew_mount(Granting *granting, const char *path, GError **error)
{
    g_autofree char *replaced = jail_find_replaced(granting->jail, path, error);
    if (replaced == NULL || *replaced == '\0')
        return replaced != NULL;

    Wider *wider = granting->wider;
    if (!stands_alone(&wider->policy, replaced))
        return fail_with(
            error,
            "%s has been replaced, and is the project or holds another of the running Jail's mounts. Launch again",
            replaced);
    g_autoptr(GrantRequest) nothing = request_new_for_grant(granting->launch->request);
    if (!wider_add_files(wider, granting->launch, nothing, error))
        return false;
    for (unsigned i = 0; i < wider->policy.grants->len; i++) {
        const Grant *grant = wider->policy.grants->pdata[i];
        if (grant->is_asked && g_str_equal(grant->source, replaced) &&
            !give_grant(granting, wider, grant, NULL, error))
            return false;
    }
    return true;
}

static bool
grant_mount(Granting *granting, const AskedMount *asked, GError **error)
{
    const Launch *launch = granting->launch;
    if (!renew_mount(granting, asked->real, error))
        return false;
    g_autoptr(GrantRequest) request = request_new_for_grant(launch->request);
    g_autoptr(Wider) next = wider_new(&granting->wider->policy, granting->wider->plan);
    if (!request_add_mount(request, asked->path, asked->is_writable, error) ||
        !wider_add_files(next, launch, request, error))
        return false;
    if (next->policy.grants->len == granting->wider->policy.grants->len)
        return true; /* it is the list of denials, which every Jail has */

    const Grant *grant = next->policy.grants->pdata[next->policy.grants->len - 1];
    bool is_needed;
    if (!wider_check_room(granting->wider, grant, &is_needed, error))
        return false;
    if (!is_needed)
        return true;

    g_autoptr(Trace) trace = path_trace(g_array_index(request->mounts, Mount, 0).spelled);
    if (!give_grant(granting, next, grant, trace->links, error))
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
    g_autoptr(GPtrArray) texts = link_list_new();
    link_list_add(texts, POLICY_STATUS_PATH, text);
    if (!jail_add_files(granting->jail, texts, NULL, &error))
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
