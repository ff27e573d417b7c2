/* Logging in through the user's browser. A Jail may ask for a page to be opened, and gets its way
 * only if that is a provider's login page which calls back to the loopback. An callback server, a
 * child of the launcher, then listens at that port on the host and carries the callback's address
 * inside. It answers the browser itself: no cookie goes in, and nothing that a Jail wrote comes
 * out. */
#pragma once

#include "jail/jail.h"
#include "launcher/session/session.h"

typedef struct {
    GPid callback_server; /* or 0 */
    int requests;
    int pages;
} Browser;

/* Deals with the @connection from the Jail, which it takes, in place of any earlier one. */
void browser_open(Browser *browser, Jail *jail, const Request *request, const Session *session,
                  int connection);

/* Refuses a @callback whose port is taken: the code would go to whoever has it. */
bool browser_check_port(const char *callback, GError **error);

/* Lets the callback to the address @callback in, for an agent that only prints its login page. */
void browser_expect(Browser *browser, Jail *jail, const char *callback);

void browser_end(Browser *browser);
