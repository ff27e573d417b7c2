#include "jail/terminal/modes.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/ioctl.h>
#include <unistd.h>

static bool
same_input_modes(const struct termios *a, const struct termios *b)
{
    return a->c_iflag == b->c_iflag && a->c_lflag == b->c_lflag &&
           memcmp(a->c_cc, b->c_cc, sizeof a->c_cc) == 0;
}

/* A terminal that is not ours to control has no background. */
static bool
in_foreground(const Modes *modes)
{
    pid_t foreground = tcgetpgrp(modes->outside);
    return foreground < 0 || foreground == modes->job;
}

static void
copy_size(const Modes *modes)
{
    struct winsize size;
    if (ioctl(modes->outside, TIOCGWINSZ, &size) == 0)
        ioctl(modes->master, TIOCSWINSZ, &size);
}

bool
modes_start(Modes *modes)
{
    /* From the background, the outside's modes would be those of the shell's line editor. */
    struct termios inside;
    if (tcgetattr(in_foreground(modes) ? modes->outside : modes->master, &inside) < 0)
        return false;
    if (!modes->exclusive) {
        inside.c_lflag |= EXTPROC;
        inside.c_oflag &= ~OPOST;
    }
    copy_size(modes);
    return ioctl(modes->master, TIOCPKT, &(int){1}) == 0 &&
           tcsetattr(modes->master, TCSANOW, &inside) == 0 &&
           tcgetattr(modes->master, &modes->first) == 0;
}

static struct termios
wanted_outside(const Modes *modes, const struct termios *inside)
{
    struct termios wanted = modes->saved;
    if (modes->exclusive || !(inside->c_lflag & EXTPROC)) {
        cfmakeraw(&wanted);
        if (!modes->exclusive)
            wanted.c_oflag = modes->saved.c_oflag;
    } else {
        wanted.c_iflag = inside->c_iflag;
        wanted.c_lflag = inside->c_lflag & ~EXTPROC;
        memcpy(wanted.c_cc, inside->c_cc, sizeof wanted.c_cc);
    }
    return wanted;
}

bool
modes_update(Modes *modes)
{
    copy_size(modes);
    if (!in_foreground(modes))
        return false;

    struct termios inside;
    if (tcgetattr(modes->master, &inside) < 0 ||
        (!modes->exclusive && same_input_modes(&inside, &modes->first))) {
        modes_restore(modes);
        return true;
    }
    if (!modes->changed && tcgetattr(modes->outside, &modes->saved) < 0)
        return true;

    struct termios wanted = wanted_outside(modes, &inside);
    modes->changed = tcsetattr(modes->outside, TCSANOW, &wanted) == 0 &&
                     tcgetattr(modes->outside, &modes->applied) == 0;
    return true;
}

void
modes_restore(Modes *modes)
{
    struct termios now;
    if (modes->changed && tcgetattr(modes->outside, &now) == 0 &&
        same_input_modes(&now, &modes->applied))
        tcsetattr(modes->outside, TCSANOW, &modes->saved);
    modes->changed = false;
}

/* A reader holds the terminal's lock while it waits, which even a read of no bytes runs into. */
static bool
is_being_read(const Modes *modes)
{
    char none;
    int inside = ioctl(modes->master, TIOCGPTPEER, O_RDONLY | O_NOCTTY | O_NONBLOCK);
    bool busy = inside >= 0 && read(inside, &none, 0) < 0 && errno == EAGAIN;
    if (inside >= 0)
        close(inside);
    return busy;
}

bool
modes_input_is_ours(const Modes *modes)
{
    struct termios now;
    if (!in_foreground(modes) || tcgetattr(modes->outside, &now) < 0)
        return false;
    return modes->changed || ((now.c_lflag & (ICANON | ECHO)) == (ICANON | ECHO) &&
                              (modes->is_input || is_being_read(modes)));
}

/* Under EXTPROC the kernel knows an end of file only when nothing waits before it. So the inside
 * takes over the editing from here on. */
unsigned char
modes_prepare_eof(Modes *modes)
{
    struct termios inside = modes->first;
    if (tcgetattr(modes->master, &inside) == 0) {
        inside.c_lflag &= ~EXTPROC;
        tcsetattr(modes->master, TCSANOW, &inside);
    }
    return inside.c_cc[VEOF];
}
