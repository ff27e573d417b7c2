/* A helper's event loop. It is epoll, since GLib's visits every descriptor on every turn. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/epoll.h>

typedef struct Watch Watch;
struct Watch {
    int fd;
    void (*ready)(Watch *watch, uint32_t events);
    void *owner;
};

/* These three return false with errno set. The last fills in @watch, and watches for input. */
bool loop_init(void);
bool loop_watch(Watch *watch, uint32_t events);
bool loop_add(Watch *watch, int fd, void (*ready)(Watch *watch, uint32_t events));

/* Changes what is watched for. An edge-triggered watch that is ready fires again. */
void loop_rearm(Watch *watch, uint32_t events);

/* Closes the descriptor, if there is one. The watch may be freed at once. */
void loop_close(Watch *watch);

/* Likewise, but returns the descriptor open. The caller owns it. */
int loop_release(Watch *watch);

/* Waits up to @milliseconds, and calls what is ready. Returns whether anything was. */
bool loop_turn(int milliseconds);

/* The shorter of two such times, of which -1 is the longest. */
int loop_sooner(int one, int other);

/* Allows this process as many descriptors as the user may have. */
void loop_raise_file_limit(void);
