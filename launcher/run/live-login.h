/* The launcher's part in keeping a live login (see broker/login.h) saved while its Jail runs:
 * through the death of the broker, and the removal of the runtime directory at a logout. */
#pragma once

#include "jail/jail.h"
#include "launcher/session/session.h"

/* Call it when the broker has let go of the Lease. Has another take it over, and gives the Jail a
 * new directory for the login if the old one is gone. Returns whether the launch's Lease, which may
 * have a new descriptor, is held again. */
bool live_login_revive(const Request *request, Session *session, const Policy *policy,
                       const Jail *jail);

/* Returns once the login, if there is one, is on the disk. After that, a call does nothing. An
 * error says what has become of the login. */
bool live_login_release(const Request *request, Session *session, GError **error);
