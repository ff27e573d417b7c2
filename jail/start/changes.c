#include "jail/start/changes.h"

#include <unistd.h>

#include "jail/mounts/builder.h"
#include "jail/policy/conf-keys.h"
#include "jail/policy/gesture.h"
#include "jail/start/helpers.h"

#define ANSWER_SECONDS 10
#define SCAN_SECONDS (2 * GUARD_SCAN_SECONDS) /* after which init takes the guard for stalled */
#define DROP_SECONDS (GESTURE_SECONDS / 3)

typedef struct {
    PacketKind kind;
    const GString *conf;
    int fd; /* or -1 */
    int seconds;
} Question;

/* Returns the answer's value, or -1. Sets @text, unless that is NULL; the caller owns it. */
static int
ask(Jail *jail, Question question, char **text, GError **error)
{
    static uint64_t last_id;
    Helpers *helpers = jail_helpers(jail);
    HelperId id = question.kind == PACKET_PORTS ? HELPER_GATE : HELPER_GUARD;
    int channel = id == HELPER_GATE ? helpers->outer_gate : helpers->processes[id].channel;
    g_autofd int conf = helper_memfd(question.conf->str, question.conf->len, error);
    if (conf < 0)
        return -1;

    Packet packet = packet_make(question.kind, 0), answer;
    packet.id = ++last_id;
    packet.fds[0] = conf;
    packet.fds[1] = question.fd;
    if (!channel_send(channel, &packet, false) ||
        !helpers_await_answer(helpers, id, packet.id, question.seconds, &answer))
        return fail_negative(error, "%s did not answer. If the launch still runs, try again",
                             helper_rows[id].name);

    g_autoptr(GString) said = conf_read(answer.fds[0]);
    packet_close_fds(&answer);
    if (answer.value < 0 && said == NULL)
        return fail_negative(error,
                             "%s has no more descriptors. Raise ulimit -Hn, and launch again",
                             helper_rows[id].name);
    if (answer.value < 0)
        return fail_negative(error, "%s", said->str);
    if (text != NULL)
        *text = g_strdup(said != NULL ? said->str : "");
    return answer.value;
}

static void
add_pairs(GString *conf, const char *key, const GPtrArray *links)
{
    for (unsigned i = 0; links != NULL && i < links->len; i++) {
        conf_add(conf, key, ((const Link *)links->pdata[i])->path);
        conf_add(conf, GUARD_CONF_TEXT, ((const Link *)links->pdata[i])->text);
    }
}

static GString *
describe_mount(const Policy *policy, const Grant *grant)
{
    GString *conf = g_string_new(NULL);
    g_autoptr(GPtrArray) grants = g_ptr_array_new();
    g_ptr_array_add(grants, (Grant *)grant);
    helper_add_trees(conf, policy, grants);
    for (unsigned i = 0; i < policy->guard.git_configs->len; i++)
        if (path_is_within(policy->guard.git_configs->pdata[i], grant->source))
            conf_add(conf, GUARD_CONF_GIT_CONFIG, policy->guard.git_configs->pdata[i]);
    return conf;
}

char *
jail_find_replaced(Jail *jail, const char *path, GError **error)
{
    g_autoptr(GString) conf = g_string_new(NULL);
    conf_add(conf, GUARD_CONF_FILE, path);
    char *replaced = NULL;
    ask(jail, (Question){PACKET_REPLACED, conf, -1, SCAN_SECONDS}, &replaced, error);
    return replaced;
}

bool
jail_try_mount(Jail *jail, const Policy *policy, const Grant *grant, GError **error)
{
    g_autoptr(GString) conf = describe_mount(policy, grant);
    g_autofd int tree = builder_clone_grant(policy, grant, jail_frame(jail)->mounts, error);
    return tree >= 0 &&
           ask(jail, (Question){PACKET_MOUNT, conf, -1, SCAN_SECONDS}, NULL, error) >= 0;
}

int
jail_add_mount(Jail *jail, const Policy *policy, const Grant *grant, const GPtrArray *links,
               GError **error)
{
    g_autoptr(GString) conf = describe_mount(policy, grant);
    add_pairs(conf, GUARD_CONF_LINK, links);
    g_autofd int tree = builder_clone_grant(policy, grant, jail_frame(jail)->mounts, error);
    return tree >= 0 ? ask(jail, (Question){PACKET_MOUNT, conf, tree, SCAN_SECONDS}, NULL, error)
                     : -1;
}

/* See ports_bring in net/inner/ports.h. */
static bool
start_bringing(Helper *process, const Helpers *helpers, const GString *conf, GError **error)
{
    g_autofree char *program =
        g_build_filename(helpers->programs->libexec, helper_rows[HELPER_GATE].program, NULL);
    g_autofd int input = helper_memfd(conf->str, conf->len, error);
    HelperStart how = {
        .argv = (const char *[]){program, NULL},
        .input = input,
        .output = -1,
        .diagnostics = helpers->diagnostics,
        .extras = &helpers->frame->network,
        .extra_count = 1,
    };
    if (input < 0 || !helper_start(process, &how, error))
        return false;

    Packet ready;
    if (!channel_receive(process->channel, &ready, ANSWER_SECONDS * 1000))
        return fail_with(error, "%s did not answer. If slop was upgraded, launch again", program);
    return ready.kind == PACKET_READY || fail_with(error, "%s", ready.reason);
}

bool
jail_add_ports(Jail *jail, const GArray *forward, const GArray *publish, bool is_trial,
               GError **error)
{
    const Helpers *helpers = jail_helpers(jail);
    g_autoptr(GString) conf = g_string_new(NULL);
    conf_add(conf, CONF_LAUNCH_DIR, helpers->policy->launch_dir);
    conf_add_flag(conf, CONF_GRANTED, true);
    helper_add_ports(conf, forward, publish);

    Helper process = HELPER_NONE;
    bool is_done =
        start_bringing(&process, helpers, conf, error) &&
        (is_trial || ask(jail, (Question){PACKET_PORTS, conf, process.channel, ANSWER_SECONDS},
                         NULL, error) >= 0);
    if (is_done && !is_trial && publish->len > 0)
        process.pid = 0; /* it ends with the Gate */
    helper_end(&process, HELPER_END_MILLISECONDS);
    return is_done;
}

bool
jail_apply_masks(Jail *jail, const GPtrArray *paths, GError **error)
{
    g_autoptr(GString) conf = g_string_new(NULL);
    conf_add_all(conf, GUARD_CONF_FILE, paths);
    return ask(jail, (Question){PACKET_MASKS, conf, -1, SCAN_SECONDS}, NULL, error) >= 0;
}

bool
jail_add_files(Jail *jail, const GPtrArray *texts, const GPtrArray *links, GError **error)
{
    g_autoptr(GString) conf = g_string_new(NULL);
    add_pairs(conf, GUARD_CONF_NEW_FILE, texts);
    add_pairs(conf, GUARD_CONF_LINK, links);
    return ask(jail, (Question){PACKET_FILES, conf, -1, ANSWER_SECONDS}, NULL, error) >= 0;
}

bool
jail_has_path(Jail *jail, const char *path)
{
    g_autoptr(GString) conf = g_string_new(NULL);
    conf_add(conf, GUARD_CONF_FILE, path);
    return ask(jail, (Question){PACKET_DROP, conf, -1, DROP_SECONDS}, NULL, NULL) > 0;
}

char *
jail_drop(Jail *jail, const Trace *trace, int file, GError **error)
{
    g_autoptr(GString) conf = g_string_new(NULL);
    if (trace != NULL) {
        conf_add(conf, GUARD_CONF_FILE, trace->real);
        add_pairs(conf, GUARD_CONF_LINK, trace->links);
    }
    char *copy = NULL;
    ask(jail, (Question){PACKET_DROP, conf, file, DROP_SECONDS}, &copy, error);
    return copy;
}

bool
jail_show(Jail *jail, const char *line)
{
    const Helpers *helpers = jail_helpers(jail);
    Packet packet = packet_make(PACKET_NOTE, helpers->policy->notices.bus != NULL);
    g_strlcpy(packet.text, line, sizeof packet.text);
    return channel_send(helpers->processes[HELPER_TERMINAL].channel, &packet, false);
}
