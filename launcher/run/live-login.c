#include "launcher/run/live-login.h"

#include <fcntl.h>
#include <poll.h>

#include "jail/control.h"
#include "launcher/session/unlock.h"

#define REVIVAL_TRIES 5                  /* in a row that give the Jail nothing */
#define REVIVAL_PAUSE_MICROSECONDS 50000 /* for a removal that is under way */
#define HELD_MAX 2

/* One of the Session's live logins. */
typedef struct {
    char **directory;
    int *fd;
    bool is_mcp;
} HeldLogin;

static size_t
list_held(Session *session, HeldLogin held[HELD_MAX])
{
    size_t count = 0;
    if (session->account->type == ACCOUNT_OAUTH)
        held[count++] = (HeldLogin){&session->login_directory, &session->login_fd, false};
    if (session->mcp_directory != NULL)
        held[count++] = (HeldLogin){&session->mcp_directory, &session->mcp_fd, true};
    return count;
}

static bool
is_same_folder(int fd, const char *path)
{
    struct stat held, named;
    return fstat(fd, &held) == 0 && stat(path, &named) == 0 && held.st_dev == named.st_dev &&
           held.st_ino == named.st_ino;
}

static bool
is_in_place(const Session *session, const HeldLogin *login)
{
    struct stat lease;
    return is_same_folder(*login->fd, *login->directory) && fstat(session->lease_fd, &lease) == 0 &&
           lease.st_nlink > 0;
}

/* Takes the Lease anew, and hands the broker what the Jail has in its directory. */
static bool
rejoin(const Request *request, Session *session, const HeldLogin *login, const Places *places,
       GError **error)
{
    const Agent *agent = request->agent;
    g_autoptr(Message) message = message_new(
        json_pack("{ss ss ss ss ss sb}", "op", "rejoin", "lease", session->lease, "name",
                  session->account->name, "agent", agent_verb(agent), "credentialFile",
                  login->is_mcp ? agent->mcp.file : agent->credential_file, "mcp", login->is_mcp));
    message->fd = fcntl(*login->fd, F_DUPFD_CLOEXEC, 0);
    g_autoptr(Message) reply = broker_ask(&places->broker, message, error);
    if (reply == NULL)
        return false;

    g_autofree char *directory = wire_path_get(json_object_get(reply->body, "liveDirectory"));
    g_free(*login->directory);
    *login->directory = path_real(directory);
    g_clear_fd(&session->lease_fd, NULL);
    session->lease_fd = g_steal_fd(&reply->fd);
    return true;
}

/* The agent writes to the old directory until the mount, so that is handed over once more. Returns
 * whether the Jail has a new one. */
static bool
move_jail_over(const Request *request, Session *session, const HeldLogin *login,
               const Places *places, const Policy *policy, const Jail *jail)
{
    if (!rejoin(request, session, login, places, NULL) ||
        is_same_folder(*login->fd, *login->directory))
        return false;
    g_autofd int folder = path_open_real(*login->directory, O_PATH | O_DIRECTORY);
    Remount how = {*login->fd, *login->directory,
                   login->is_mcp ? SESSION_MCP_PATH : SESSION_LOGIN_PATH,
                   !policy->programs.is_closed, session->lease_fd};
    if (folder < 0 || !remount_in_jail(jail_frame(jail)->process, &how, NULL))
        return false;
    rejoin(request, session, login, places, NULL);
    g_clear_fd(login->fd, NULL);
    *login->fd = g_steal_fd(&folder);
    return true;
}

/* An API key is no reason to make the vault a key. */
static void
wake_broker(const Session *session, const Places *places)
{
    json_t *settle = json_pack("{ss}", "op", "settle");
    message_free(session->account->type == ACCOUNT_OAUTH
                     ? unlock_and_ask_json(places, settle, UNLOCK_SILENTLY, NULL)
                     : broker_ask_json(&places->broker, settle, NULL));
}

bool
live_login_revive(const Request *request, Session *session, const Policy *policy, const Jail *jail)
{
    HeldLogin held[HELD_MAX];
    size_t count = list_held(session, held);
    for (int tries = 0; tries < REVIVAL_TRIES; tries++) {
        g_usleep(tries > 0 ? REVIVAL_PAUSE_MICROSECONDS : 0);
        g_autoptr(Places) now = places_new(NULL); /* with the runtime directory that there is now */
        const Places *places = now != NULL ? now : request->places;
        wake_broker(session, places);
        for (const HeldLogin *login = held; login < held + count; login++)
            if (!is_in_place(session, login) &&
                move_jail_over(request, session, login, places, policy, jail))
                tries = 0;

        /* The removal may have reached the first while the second was moved. */
        bool are_in_place = true;
        for (const HeldLogin *login = held; login < held + count; login++)
            are_in_place &= is_in_place(session, login);
        if (are_in_place && poll(&(struct pollfd){.fd = session->lease_fd}, 1, 0) == 0)
            return true;
    }
    return false;
}

static bool
release(const Request *request, Session *session, GError **error)
{
    HeldLogin held[HELD_MAX] = {0};
    size_t count = list_held(session, held);
    g_autoptr(Places) now = NULL;
    const HeldLogin *deleted = NULL;
    for (const HeldLogin *login = held; login < held + count; login++) {
        struct stat folder;
        if (is_in_place(session, login))
            continue;
        if (deleted == NULL && fstat(*login->fd, &folder) == 0 && folder.st_nlink == 0)
            deleted = login;
        now = now != NULL ? now : places_new(NULL);
        if (!rejoin(request, session, login, now != NULL ? now : request->places, error)) {
            g_prefix_error(error,
                           "the runtime directory vanished, and a last refresh may be lost: ");
            return false;
        }
    }

    bool is_caught_up = session_catch_up_mcp(session, request->agent);
    g_autoptr(Message) reply = unlock_and_ask_json(
        now != NULL ? now : request->places,
        json_pack("{ss ss}", "op", "release", "lease", session->lease), UNLOCK_SILENTLY, error);
    if (reply != NULL && session->account->type == ACCOUNT_OAUTH) {
        json_decref(session->owners);
        session->owners = json_incref(json_object_get(reply->body, "owners"));
    }
    if (reply == NULL && error != NULL && g_error_matches(*error, BROKER_ERROR, BROKER_IS_ABSENT))
        g_prefix_error(error, "the login may not be encrypted, and stays in %s: ",
                       session->login_directory != NULL ? session->login_directory
                                                        : session->mcp_directory);
    if (reply == NULL || (deleted == NULL && is_caught_up))
        return reply != NULL;
    if (deleted == NULL || deleted->is_mcp)
        return fail_with(error, "the runtime directory vanished, and the last change to an MCP "
                                "login may be lost. Log in again if the agent asks.");
    return fail_with(error,
                     "the runtime directory vanished, and the Jail got no other. If the agent has "
                     "refreshed since, run: slop accounts login %s",
                     session->account->name);
}

bool
live_login_release(const Request *request, Session *session, GError **error)
{
    bool done = !session_has_live_login(session) || release(request, session, error);
    g_clear_pointer(&session->lease, g_free);
    return done;
}
