#include "jail/init/pump.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <unistd.h>

#define OUTPUT_CHUNK 65536
#define FINAL_CHUNKS_MAX 64 /* more than a pipe holds */

static bool
is_input(const Pump *pump)
{
    return pump->unread >= 0;
}

static bool
insert(Pump *pump, int *stream, bool input)
{
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) < 0)
        return false;

    *pump = (Pump){.file = *stream, .pipe = ends[input], .unread = input ? dup(ends[0]) : -1};
    *stream = ends[!input];
    return input == is_input(pump) && fcntl(pump->pipe, F_SETFL, O_NONBLOCK) == 0;
}

bool
pumps_insert(Pump pumps[3], int streams[3])
{
    struct stat status[3];
    for (int i = 0; i < 3; i++) {
        pumps[i] = (Pump){-1, -1, -1};
        if (fstat(streams[i], &status[i]) < 0)
            return false;
        if (S_ISDIR(status[i].st_mode)) { /* it would be a way out of the mounts */
            errno = EISDIR;
            return false;
        }
        if (!S_ISREG(status[i].st_mode) && !S_ISBLK(status[i].st_mode))
            continue;

        /* After 2>&1, one pipe keeps the two in order. */
        if (i == 2 && status[1].st_dev == status[2].st_dev &&
            status[1].st_ino == status[2].st_ino) {
            if (dup3(streams[1], streams[2], O_CLOEXEC) < 0)
                return false;
        } else if (!insert(&pumps[i], &streams[i], i == 0)) {
            return false;
        }
    }
    return true;
}

struct pollfd
pump_interest(const Pump *pump)
{
    return (struct pollfd){.fd = pump->pipe, .events = is_input(pump) ? POLLOUT : POLLIN};
}

static void
shut(Pump *pump)
{
    close(pump->pipe);
    pump->pipe = -1;
}

/* A write of PIPE_BUF bytes or fewer is whole or nothing. */
static void
feed(Pump *pump)
{
    char buffer[PIPE_BUF];
    ssize_t count = read(pump->file, buffer, sizeof buffer);
    if (count <= 0)
        shut(pump);
    else if (write(pump->pipe, buffer, (size_t)count) < 0)
        lseek(pump->file, -count, SEEK_CUR);
}

/* Returns whether more may be waiting. */
static bool
drain(Pump *pump)
{
    static char buffer[OUTPUT_CHUNK];
    ssize_t count = read(pump->pipe, buffer, sizeof buffer);
    if (count == 0)
        shut(pump);

    for (ssize_t done = 0, step; done < count; done += step) {
        step = write(pump->file, buffer + done, (size_t)(count - done));
        if (step < 0) {
            dprintf(STDERR_FILENO, "the command's output is cut short: %m\n");
            pump->failed = true;
            shut(pump);
            return false;
        }
    }
    return count > 0;
}

void
pump_step(Pump *pump)
{
    if (is_input(pump))
        feed(pump);
    else
        drain(pump);
}

bool
pumps_finish(Pump pumps[3])
{
    int unread = 0;
    if (is_input(&pumps[0]) && ioctl(pumps[0].unread, FIONREAD, &unread) == 0)
        lseek(pumps[0].file, -unread, SEEK_CUR);

    for (int i = 1; i < 3; i++)
        for (int left = FINAL_CHUNKS_MAX; left > 0 && pumps[i].pipe >= 0 && drain(&pumps[i]);)
            left--;
    return !pumps[1].failed && !pumps[2].failed;
}
