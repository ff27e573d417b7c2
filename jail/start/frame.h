/* A Frame is an empty Jail, as bubblewrap makes it: new namespaces, a root with the system's
 * programs and /proc, and init, which runs nothing until it is told to. It depends on so little of
 * the Policy that the kernel can make it while that is still being composed.
 *
 * bubblewrap gets no environment, which the Jail could read in /proc, and no path that a Jail could
 * have written. */
#pragma once

#include "jail/sys/spawn.h"

typedef struct {
    const char *bubblewrap;
    const char *pasta;   /* only for NETWORK_UNRESTRICTED */
    const char *libexec; /* the directory of slop-init and the other helpers */
} JailPrograms;

typedef struct {
    const char *bubblewrap;
    const char *libexec; /* the directory of slop-init */
    bool may_nest;       /* this and the next are as in the Policy */
    bool shares_network;
} FrameOptions;

typedef struct {
    bool may_nest;
    bool shares_network;
    Helper init;        /* the process is bubblewrap; the channel leads to init */
    int diagnostics[2]; /* a pipe for its standard error, and every helper's */
    int info;
    /* After frame_await: */
    int process; /* a pidfd of init */
    int network; /* the network namespace, if it has its own */
    int mounts;  /* the mount namespace */
} Frame;

/* Returns as soon as bubblewrap runs. The caller owns the result. */
Frame *frame_new(const FrameOptions *options, GError **error);

/* Waits until the namespaces exist, while bubblewrap goes on mounting. */
bool frame_await(Frame *frame, GError **error);

/* Ends the Jail, and waits until it is gone. */
void frame_end(Frame *frame);

void frame_free(Frame *frame);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Frame, frame_free)
