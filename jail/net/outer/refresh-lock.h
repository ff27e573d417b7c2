/* Taking turns at one host, among launches that share a file which a connection there will change.
 * A refresh token is good once, and a provider that sees it twice may end the login. So one launch
 * connects; the others wait, and are refused once the file has changed, since what they were about
 * to send is stale. */
#pragma once

#include <stdbool.h>
#include <sys/stat.h>

#define TURN_SECONDS 10 /* a turn that changes nothing ends after this long */

typedef struct {
    const char *host;
    const char *lock; /* a path that no Jail can reach */
    const char *file; /* only its time and size are looked at */
} TurnRule;

typedef struct {
    int lock; /* or -1 */
    struct stat before;
} Turn;

/* Waits a limited time. Returns false if the connection must not be made. */
bool turn_take(Turn *turn, const TurnRule *rule);

/* If @connected, first waits for the file to change. */
void turn_end(Turn *turn, const TurnRule *rule, bool connected);
