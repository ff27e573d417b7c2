#include "launcher/run/live-login.h"

#include <fcntl.h>
#include <poll.h>

#include "jail/control.h"
#include "launcher/session/unlock.h"

#define REVIVAL_TRIES 5
#define REVIVAL_PAUSE_MICROSECONDS 50000 /* for a removal that is under way */

static bool
is_same_folder(int fd, const char *path)
{
    struct stat held, named;
    return fstat(fd, &held) == 0 && stat(path, &named) == 0 && held.st_dev == named.st_dev &&
           held.st_ino == named.st_ino;
}

static bool
is_in_place(const Session *session)
{
    struct stat lease;
    return is_same_folder(session->login_fd, session->login_directory) &&
           fstat(session->lease_fd, &lease) == 0 && lease.st_nlink > 0;
}

/* Takes the Lease anew, and hands the broker what the Jail has in its directory. */
static bool
rejoin(const Request *request, Session *session, const Places *places, GError **error)
{
    g_autoptr(Message) message = message_new(json_pack(
        "{ss ss ss ss ss}", "op", "rejoin", "lease", session->lease, "name", session->account->name,
        "agent", agent_verb(request->agent), "credentialFile", request->agent->credential_file));
    message->fd = fcntl(session->login_fd, F_DUPFD_CLOEXEC, 0);
    g_autoptr(Message) reply = broker_ask(&places->broker, message, error);
    if (reply == NULL)
        return false;

    g_autofree char *directory = wire_path_get(json_object_get(reply->body, "liveDirectory"));
    g_free(session->login_directory);
    session->login_directory = path_real(directory);
    g_clear_fd(&session->lease_fd, NULL);
    session->lease_fd = g_steal_fd(&reply->fd);
    return true;
}

/* The agent writes to the old directory until the mount, so that is handed over once more. */
static void
move_jail_over(const Request *request, Session *session, const Places *places, const Policy *policy,
               const Jail *jail)
{
    if (!rejoin(request, session, places, NULL) ||
        is_same_folder(session->login_fd, session->login_directory))
        return;
    g_autofd int folder = path_open_real(session->login_directory, O_PATH | O_DIRECTORY);
    Remount how = {session->login_fd, session->login_directory, SESSION_LOGIN_PATH,
                   !policy->programs.is_closed, session->lease_fd};
    if (folder < 0 || !remount_in_jail(jail_frame(jail)->process, &how, NULL))
        return;
    rejoin(request, session, places, NULL);
    g_clear_fd(&session->login_fd, NULL);
    session->login_fd = g_steal_fd(&folder);
}

bool
live_login_revive(const Request *request, Session *session, const Policy *policy, const Jail *jail)
{
    for (int tries = 0; tries < REVIVAL_TRIES; tries++) {
        g_usleep(tries > 0 ? REVIVAL_PAUSE_MICROSECONDS : 0);
        g_autoptr(Places) now = places_new(NULL); /* with the runtime directory that there is now */
        const Places *places = now != NULL ? now : request->places;
        message_free(
            unlock_and_ask_json(places, json_pack("{ss}", "op", "settle"), UNLOCK_SILENTLY, NULL));
        if (!is_in_place(session))
            move_jail_over(request, session, places, policy, jail);
        if (is_in_place(session) && poll(&(struct pollfd){.fd = session->lease_fd}, 1, 0) == 0)
            return true;
    }
    return false;
}

static bool
release(const Request *request, Session *session, GError **error)
{
    struct stat folder;
    bool is_lost = !is_in_place(session);
    bool was_deleted = is_lost && fstat(session->login_fd, &folder) == 0 && folder.st_nlink == 0;
    g_autoptr(Places) now = is_lost ? places_new(NULL) : NULL;
    const Places *places = now != NULL ? now : request->places;
    if (is_lost && !rejoin(request, session, places, error)) {
        g_prefix_error(error, "the runtime directory vanished, and a last refresh may be lost: ");
        return false;
    }

    g_autoptr(Message) reply =
        unlock_and_ask_json(places, json_pack("{ss ss}", "op", "release", "lease", session->lease),
                            UNLOCK_SILENTLY, error);
    if (reply == NULL && error != NULL && g_error_matches(*error, BROKER_ERROR, BROKER_IS_ABSENT))
        g_prefix_error(
            error, "the login may not be encrypted, and stays in %s: ", session->login_directory);
    if (reply != NULL && was_deleted)
        fail_with(error,
                  "the runtime directory vanished, and the Jail got no other. If the agent has "
                  "refreshed since, run: slop accounts login %s",
                  session->account->name);
    return reply != NULL && !was_deleted;
}

bool
live_login_release(const Request *request, Session *session, GError **error)
{
    bool done = !session_has_live_login(session) || release(request, session, error);
    g_clear_pointer(&session->lease, g_free);
    return done;
}
