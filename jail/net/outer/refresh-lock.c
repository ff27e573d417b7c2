#include "jail/net/outer/refresh-lock.h"

#include <fcntl.h>
#include <glib.h>
#include <sys/file.h>

#define CHECK_MICROSECONDS 10000
#define CHECKS_IN_A_TURN (TURN_SECONDS * G_USEC_PER_SEC / CHECK_MICROSECONDS)

static bool
has_changed(const Turn *turn, const TurnRule *rule)
{
    struct stat now = {0};
    lstat(rule->file, &now);
    return now.st_ino != turn->before.st_ino || now.st_size != turn->before.st_size ||
           now.st_mtim.tv_sec != turn->before.st_mtim.tv_sec ||
           now.st_mtim.tv_nsec != turn->before.st_mtim.tv_nsec;
}

/* Where the lock cannot be had, the connection is made as it would be without slop. */
bool
turn_take(Turn *turn, const TurnRule *rule)
{
    *turn = (Turn){.lock = open(rule->lock, O_RDWR | O_CREAT | O_CLOEXEC | O_NOFOLLOW, 0600)};
    lstat(rule->file, &turn->before);
    for (int left = 2 * CHECKS_IN_A_TURN; turn->lock >= 0 && left > 0; left--) {
        if (flock(turn->lock, LOCK_EX | LOCK_NB) == 0)
            break;
        g_usleep(CHECK_MICROSECONDS);
    }
    return !has_changed(turn, rule);
}

void
turn_end(Turn *turn, const TurnRule *rule, bool connected)
{
    for (int left = CHECKS_IN_A_TURN; connected && left > 0 && !has_changed(turn, rule); left--)
        g_usleep(CHECK_MICROSECONDS);
    g_clear_fd(&turn->lock, NULL);
}
