/* Logging in through the user's browser. A Jail may ask for a page to be opened, and gets its way
 * only with a login page that calls back to the loopback. slop-callback then listens at that port
 * on the host, and only the callback's address is carried inside: no cookie goes in, and no reply
 * comes out.
 *
 * The page of the launch's own provider opens at once. Any other must be on a host that the Jail
 * may reach, since an address carries data; and the user must follow a link to it from a page of
 * slop's, since with the browser's cookies a site may grant a login and ask nothing. */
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
