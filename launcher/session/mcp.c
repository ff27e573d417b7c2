/* An agent's MCP logins: one file, in a directory of its own that all of an Account's Jails share.
 * For an Account that is a live login (see broker/login.h), whatever its type; without one, it is
 * the shared login's directory. The file is a Jail's, and is never parsed here. */
#include "launcher/session/session.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <unistd.h>

#include "broker/live.h"
#include "launcher/host/say.h"
#include "launcher/session/unlock.h"

#define READ_SECONDS 2
#define OPEN_PLAINLY (O_NOFOLLOW | O_NONBLOCK | O_NOCTTY | O_CLOEXEC)

static char *
ask_for_directory(const Session *session, const Request *request)
{
    const Agent *agent = request->agent;
    g_autoptr(GError) error = NULL;
    g_autoptr(Message) reply = unlock_and_ask_json(
        request->places,
        json_pack("{ss ss ss ss ss}", "op", "mcp", "lease", session->lease, "name",
                  session->account->name, "agent", agent->name, "credentialFile", agent->mcp.file),
        UNLOCK_SILENTLY, &error);
    if (reply == NULL) {
        say("warning: this launch has none of the MCP logins of Account %s, and keeps no new one: %s",
            session->account->name, error->message);
        return NULL;
    }
    g_autofree char *live = wire_path_get(json_object_get(reply->body, "liveDirectory"));
    return path_real(live);
}

/* An inner Jail has the outer one's, if that is the same agent's. */
static char *
find_directory(const Session *session, const Request *request)
{
    if (!session->has_broker)
        return g_strcmp0(wire_text(request->places->outer, "agent"), request->agent->name) == 0 &&
                       host_type(SESSION_MCP_PATH) == S_IFDIR
                   ? g_strdup(SESSION_MCP_PATH)
                   : NULL;
    if (session->account == NULL)
        return g_strdup(session->login_directory);
    return session->lease != NULL ? ask_for_directory(session, request) : NULL;
}

static bool
is_plain(int fd, struct stat *status)
{
    return fd >= 0 && fstat(fd, status) == 0 && S_ISREG(status->st_mode);
}

/* Makes the file, unless it is there. @logins is a JSON object, or NULL. */
static bool
create_file(const Session *session, const Agent *agent, const Secret *logins)
{
    g_autofd int fd =
        openat(session->mcp_fd, agent->mcp.file, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    if (fd < 0 || agent->mcp.filler == NULL)
        return fd >= 0 && secret_write(logins, fd);
    if (logins == NULL)
        return dprintf(fd, "{%s}", agent->mcp.filler) > 0;

    g_autoptr(Secret) members = secret_copy(logins);
    secret_crop(members, 1, members->length - 1);
    return dprintf(fd, "{%s,", agent->mcp.filler) > 0 && secret_write(members, fd);
}

/* Whether a reboot would now lose no login. An API key's vault may first need a key. */
static bool
save_logins(const Session *session, const Places *places)
{
    if (!session_has_live_login(session))
        return true;
    message_free(
        unlock_and_ask_json(places, json_pack("{ss}", "op", "settle"), UNLOCK_SILENTLY, NULL));
    g_autoptr(Message) facts =
        broker_ask_json(&places->broker, json_pack("{ss}", "op", "vault"), NULL);
    return facts != NULL && json_array_size(json_object_get(facts->body, "unsaved")) == 0;
}

/* Release 0.1.0 left the file in the state directory, in plain text. If the Account has MCP logins
 * by now, it is only moved aside, and the closing report names it. */
static void
take_in(const Session *session, const Request *request, const char *ending)
{
    const Agent *agent = request->agent;
    g_autofree char *path =
        g_strconcat(session->state->directory, "/", agent->mcp.path, ending, NULL);
    struct stat status;
    g_autofd int fd = path_open_real(path, O_RDONLY | OPEN_PLAINLY);
    if (!is_plain(fd, &status) || status.st_size == 0)
        return;

    const char *name = strrchr(path, '/') + 1;
    g_autofree char *stray = g_strconcat(name, MCP_STRAY, NULL);
    g_autofd int folder = host_open_parent(path);
    g_autoptr(Secret) logins = secret_read(fd, LOGIN_SIZE_MAX, READ_SECONDS, false, NULL);
    if (logins != NULL &&
        (logins->length <= strlen("{}\n") ||
         (create_file(session, agent, logins) && save_logins(session, request->places))))
        unlinkat(folder, name, 0);
    else if (*ending == '\0')
        renameat2(folder, name, folder, stray, RENAME_NOREPLACE);
}

/* Makes both ends of the mount. */
static bool
prepare_mount(Session *session, const Agent *agent, GError **error)
{
    struct stat status;
    create_file(session, agent, NULL);
    session->mcp_file_fd = openat(session->mcp_fd, agent->mcp.file, O_RDONLY | OPEN_PLAINLY);
    if (!is_plain(session->mcp_file_fd, &status))
        return fail_with(error, "%s/%s should be a plain file. Remove it.", session->mcp_directory,
                         agent->mcp.file);
    if (!state_create(session->state, error))
        return false;

    g_autofd int state = path_open_real(session->state->directory, O_PATH | O_DIRECTORY);
    g_autofd int point = openat(state, agent->mcp.path, O_RDONLY | O_CREAT | OPEN_PLAINLY, 0600);
    return is_plain(point, &status) || fail_with(error, "%s/%s should be a plain file. Remove it.",
                                                 session->state->directory, agent->mcp.path);
}

bool
session_open_mcp(Session *session, const Request *request, GError **error)
{
    const Agent *agent = request->agent;
    if (session->identity == NULL || agent->mcp.file == NULL || request_is_bare(request) ||
        (session->mcp_directory = find_directory(session, request)) == NULL)
        return true;

    session->mcp_fd = session->mcp_file_fd = -1;
    if (request->is_dry)
        return true;
    if (session->account == NULL)
        g_mkdir_with_parents(session->mcp_directory, 0700);
    if ((session->mcp_fd = path_open_real(session->mcp_directory, O_PATH | O_DIRECTORY)) < 0)
        return fail_with(error, "cannot open %s: %m", session->mcp_directory);

    if (agent->mcp.path == NULL)
        return true;
    take_in(session, request, "");
    take_in(session, request, MCP_STRAY);
    return agent->mcp.filler == NULL || prepare_mount(session, agent, error);
}

static bool
is_later(const struct timespec *one, const struct timespec *other)
{
    return one->tv_sec != other->tv_sec ? one->tv_sec > other->tv_sec
                                        : one->tv_nsec > other->tv_nsec;
}

/* In place, since other Jails may have the new file mounted. */
bool
session_catch_up_mcp(const Session *session, const Agent *agent)
{
    struct stat held, now;
    if (session->mcp_directory == NULL || !is_plain(session->mcp_file_fd, &held) ||
        held.st_nlink > 0)
        return true;

    g_autofd int folder = path_open_real(session->mcp_directory, O_PATH | O_DIRECTORY);
    g_autofd int fd = openat(folder, agent->mcp.file, O_WRONLY | O_CREAT | OPEN_PLAINLY, 0600);
    if (is_plain(fd, &now) && now.st_size > 0 && !is_later(&held.st_mtim, &now.st_mtim))
        return true;

    g_autoptr(Secret) logins =
        secret_read(session->mcp_file_fd, LOGIN_SIZE_MAX, READ_SECONDS, false, NULL);
    return logins != NULL && is_plain(fd, &now) && ftruncate(fd, 0) == 0 &&
           secret_write(logins, fd);
}
