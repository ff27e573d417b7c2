#include "launcher/run/live-login.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/stat.h>

#include "jail/mounts/remount.h"
#include "launcher/host/error.h"
#include "launcher/policy/environment.h"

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
is_in_place(const Launch *launch)
{
    struct stat lease;
    return is_same_folder(launch->login_fd, launch->login_directory) &&
           fstat(launch->lease_fd, &lease) == 0 && lease.st_nlink > 0;
}

/* Takes the Lease anew, and hands the broker what the Jail has in its directory. */
static bool
rejoin(Launch *launch, const Places *places, GError **error)
{
    g_autoptr(Message) request = message_new(json_pack(
        "{ss ss ss ss ss}", "op", "rejoin", "lease", launch->lease, "name", launch->account->name,
        "agent", agent_verb(launch->agent), "credentialFile", launch->agent->credential_file));
    request->fd = fcntl(launch->login_fd, F_DUPFD_CLOEXEC, 0);
    g_autoptr(Message) reply = broker_ask(&places->broker, request, error);
    if (reply == NULL)
        return false;

    g_autofree char *directory = wire_path_get(json_object_get(reply->body, "liveDirectory"));
    g_free(launch->login_directory);
    launch->login_directory = path_real(directory);
    g_clear_fd(&launch->lease_fd, NULL);
    launch->lease_fd = g_steal_fd(&reply->fd);
    return true;
}

/* The agent writes to the old directory until the mount, so that is handed over once more. */
static void
move_jail_over(Launch *launch, const Places *places, const Policy *policy, const Jail *jail)
{
    if (!rejoin(launch, places, NULL) || is_same_folder(launch->login_fd, launch->login_directory))
        return;
    g_autofd int folder = path_open_real(launch->login_directory, O_PATH | O_DIRECTORY);
    Remount how = {launch->login_fd, launch->login_directory, ENVIRONMENT_LOGIN_PATH,
                   !policy->programs.is_closed, launch->lease_fd};
    if (folder < 0 || !remount_folder(jail_frame(jail), &how, NULL))
        return;
    rejoin(launch, places, NULL);
    g_clear_fd(&launch->login_fd, NULL);
    launch->login_fd = g_steal_fd(&folder);
}

bool
live_login_revive(Launch *launch, const Policy *policy, const Jail *jail)
{
    for (int tries = 0; tries < REVIVAL_TRIES; tries++) {
        g_usleep(tries > 0 ? REVIVAL_PAUSE_MICROSECONDS : 0);
        g_autoptr(Places) now = places_new(NULL); /* with the runtime directory that there is now */
        const Places *places = now != NULL ? now : launch->places;
        message_free(
            unlock_and_ask_json(places, json_pack("{ss}", "op", "settle"), UNLOCK_SILENTLY, NULL));
        if (!is_in_place(launch))
            move_jail_over(launch, places, policy, jail);
        if (is_in_place(launch) && poll(&(struct pollfd){.fd = launch->lease_fd}, 1, 0) == 0)
            return true;
    }
    return false;
}

static bool
release(Launch *launch, GError **error)
{
    struct stat folder;
    bool is_lost = !is_in_place(launch);
    bool was_deleted = is_lost && fstat(launch->login_fd, &folder) == 0 && folder.st_nlink == 0;
    g_autoptr(Places) now = is_lost ? places_new(NULL) : NULL;
    const Places *places = now != NULL ? now : launch->places;
    if (is_lost && !rejoin(launch, places, error)) {
        g_prefix_error(error, "the runtime directory vanished, and a last refresh may be lost: ");
        return false;
    }

    g_autoptr(Message) reply =
        unlock_and_ask_json(places, json_pack("{ss ss}", "op", "release", "lease", launch->lease),
                            UNLOCK_SILENTLY, error);
    if (reply == NULL && error != NULL && g_error_matches(*error, BROKER_ERROR, BROKER_IS_ABSENT))
        g_prefix_error(error,
                       "the login may not be sealed, and stays in %s: ", launch->login_directory);
    if (reply != NULL && was_deleted)
        g_set_error(error, LAUNCHER_ERROR, ERROR_FAILED,
                    "the runtime directory vanished, and the Jail got no other. If the agent has "
                    "refreshed since, run: slop accounts login %s",
                    launch->account->name);
    return reply != NULL && !was_deleted;
}

bool
live_login_release(Launch *launch, GError **error)
{
    bool done = !launch_has_live_login(launch) || release(launch, error);
    g_clear_pointer(&launch->lease, g_free);
    return done;
}
