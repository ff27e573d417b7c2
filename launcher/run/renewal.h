/* The launcher's side of jail/proxy/credential/renew.h. The key command runs below a child of its
 * own, with no terminal, so that the launcher goes on serving the Jail. */
#pragma once

#include "launcher/run/launch.h"

/* It starts as all zeros. */
typedef struct {
    pid_t child;
    int words; /* while there is one: a memfd, with why it has not got a key */
} Renewal;

/* Answers the @relay, now or later. */
void renewal_start(Renewal *renewal, const Launch *launch, int relay);

/* Ends the child. Returns why the last renewal has failed, which the caller owns; or NULL. */
char *renewal_end(Renewal *renewal);
