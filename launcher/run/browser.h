/* Logging in through the user's browser. A Jail may ask for a page to be opened, and gets its way
 * only if that is a provider's login page which calls back to the loopback. slop-callback then
 * listens at that port on the host, and only the callback's address is carried inside: no cookie
 * goes in, and nothing that a Jail wrote comes out. */
#pragma once

#include "launcher/run/launch.h"

/* Set the first two, and the third to HELPER_NONE. */
typedef struct {
    const Launch *launch;
    Jail *jail;
    Helper server; /* slop-callback */
    int requests;
    int pages;
} Browser;

/* Deals with the @connection from the Jail, which it takes. */
void browser_open(Browser *browser, int connection);

/* Refuses a @callback whose port is taken: the code would go to whoever has it. */
bool browser_check_port(const char *callback, GError **error);

/* Lets the callback to the address @callback in, for an agent that only prints its login page. */
void browser_expect(Browser *browser, const char *callback);

void browser_end(Browser *browser);
