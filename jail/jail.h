/* Enforcing a Policy: one command, from start to end, in a Jail and a Sandbox. */
#pragma once

#include "jail/policy/policy.h"
#include "jail/start/frame.h"
#include "jail/start/outcome.h"

/* The mount plan for jail_start; see policy/plan.h. */
GPtrArray *jail_plan(const Policy *policy, const JailPrograms *programs, GError **error);

typedef struct Jail Jail;

/* What a launch would mask. Changes nothing. @findings is as below. The caller owns the result. */
Survey *jail_survey(const Policy *policy, const JailPrograms *programs, int findings,
                    GError **error);

typedef struct {
    int hold;     /* stays open until the Jail has ended, even if this process dies; or -1 */
    int findings; /* an external scanner's report, or -1 */
    const GPtrArray *variables; /* Secrets, NAME=VALUE, that replace the Policy's; or NULL */
    /* Called just before the command runs, which it may refuse; or NULL. */
    bool (*announce)(const Survey *survey, void *data, GError **error);
    void *data;
    Frame *frame; /* one that was made ahead, which is taken; or NULL */
} JailStart;

/* Starts the command on this process's standard streams. Returns NULL with @error set if any part
 * of the Policy cannot be enforced; the command has not run then. Until jail_finish, @policy and
 * @programs must last, signals go to the command, and the terminal is not fit to print on. */
Jail *jail_start(const Policy *policy, const GPtrArray *plan, const JailPrograms *programs,
                 const JailStart *how, GError **error);

typedef enum {
    JAIL_ENDED,       /* no process of the command's is left */
    JAIL_WATCHED,     /* the watched descriptor has lost its other end */
    JAIL_BROWSES,     /* the Jail asks for a page */
    JAIL_CALLED,      /* by a process of the user's; see policy/launch-dir.h */
    JAIL_GESTURE,     /* the user drops a file or pastes an image; see policy/gesture.h */
    JAIL_LISTENS,     /* at a port that is not published */
    JAIL_KEY_REFUSED, /* by a sealed Account's provider; see proxy/credential/renew.h */
} JailEvent;

/* @also is the descriptor to watch, or -1. For JAIL_BROWSES, sets @request to a connection, which
 * the caller owns: the address comes in one packet, and the reply is empty if it was opened, or
 * else says why not. For JAIL_CALLED it is a connection too, for JAIL_GESTURE and JAIL_KEY_REFUSED
 * a relay's channel, which stays the Jail's, and for JAIL_LISTENS the port. It may be NULL for a
 * Jail that has no terminal and no browser. */
JailEvent jail_wait(Jail *jail, int also, int *request);

/* These last until jail_finish. The second is for start/changes.h. */
const Frame *jail_frame(const Jail *jail);
struct Helpers *jail_helpers(Jail *jail);

/* From now on jail_wait takes each packet from @source, "HOST TARGET", and has a GET of TARGET made
 * at @port of the Jail's loopback, there called HOST. The packet is not parsed outside the Jail.
 * @source stays the caller's; -1 ends this. */
void jail_carry_callbacks(Jail *jail, int source, uint16_t port);

/* Returns once nothing of the launch is left, and frees @jail. The caller owns the result. */
Outcome *jail_finish(Jail *jail);
