#include "jail/sys/loop.h"

#include <stddef.h>
#include <sys/resource.h>
#include <unistd.h>

#define BATCH 64

static int epoll = -1;
static struct epoll_event batch[BATCH];
static int batch_length;

bool
loop_init(void)
{
    epoll = epoll_create1(EPOLL_CLOEXEC);
    return epoll >= 0;
}

bool
loop_watch(Watch *watch, uint32_t events)
{
    return epoll_ctl(epoll, EPOLL_CTL_ADD, watch->fd, &(struct epoll_event){events, {watch}}) == 0;
}

bool
loop_add(Watch *watch, int fd, void (*ready)(Watch *watch, uint32_t events))
{
    *watch = (Watch){.fd = fd, .ready = ready};
    return fd >= 0 && loop_watch(watch, EPOLLIN);
}

void
loop_rearm(Watch *watch, uint32_t events)
{
    epoll_ctl(epoll, EPOLL_CTL_MOD, watch->fd, &(struct epoll_event){events, {watch}});
}

int
loop_release(Watch *watch)
{
    int fd = watch->fd;
    epoll_ctl(epoll, EPOLL_CTL_DEL, fd, NULL);
    watch->fd = -1;
    for (int i = 0; i < batch_length; i++)
        if (batch[i].data.ptr == watch)
            batch[i].data.ptr = NULL;
    return fd;
}

/* Closing alone would not do, while the sender of a descriptor still has its copy. */
void
loop_close(Watch *watch)
{
    if (watch->fd >= 0)
        close(loop_release(watch));
}

bool
loop_turn(int milliseconds)
{
    batch_length = epoll_wait(epoll, batch, BATCH, milliseconds);
    for (int i = 0; i < batch_length; i++) {
        Watch *watch = batch[i].data.ptr;
        if (watch != NULL)
            watch->ready(watch, batch[i].events);
    }
    return batch_length != 0;
}

int
loop_sooner(int one, int other)
{
    return one < 0 || (other >= 0 && other < one) ? other : one;
}

void
loop_raise_file_limit(void)
{
    struct rlimit files;
    if (getrlimit(RLIMIT_NOFILE, &files) == 0) {
        files.rlim_cur = files.rlim_max;
        setrlimit(RLIMIT_NOFILE, &files);
    }
}
