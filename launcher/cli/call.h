/* A Call: one command line, as its verb gets it; and what several verbs do with theirs. */
#pragma once

#include "broker/client.h"
#include "launcher/config/options.h"
#include "launcher/config/settings.h"
#include "launcher/host/places.h"
#include "launcher/host/say.h"
#include "launcher/session/session.h"

typedef struct {
    const Places *places;
    const Options *options;
    const TrustPrompt *trust; /* shows what an untrusted file grants, and asks nobody */
    const char *verb;         /* NULL for a bare slop */
    const char *action;       /* its second word, or NULL */
    char **words;             /* what follows the verb, less slop's own options, up to a NULL */
} Call;

/* Sets @error to a wrong use of the command line, and returns -1, as a verb then does. */
int call_misuse(GError **error, const char *format, ...) G_GNUC_PRINTF(2, 3);

/* The Account that the first word names, checked; or NULL. */
const char *call_account(const Call *call, GError **error);

/* Sets @seconds to the time that @option gives, as in 90s, 2d or 1h30m; or to 0 without it. */
bool call_duration(const Call *call, Option option, gint64 *seconds, GError **error);

/* The caller owns what the rest return. */

/* The broker's reply to the request that json_pack makes of @format. */
Message *call_broker(const Call *call, GError **error, const char *format, ...);

/* The project of the working directory. */
Project *call_project(const Call *call, GError **error);

/* The Request of a launch here, with no agent yet. Nobody is asked to trust a file. */
Request *call_request(const Call *call, GError **error);

/* The same for the agent that --as names, for a verb that goes on to make its Policy. */
Request *call_request_as(const Call *call, GError **error);

/* Completes @request for the agent that --as names, else the configured one, else the first, and
 * returns the Session that its launch would have. It changes nothing. */
Session *call_session(const Call *call, Request *request, GError **error);

/* Prints a listing, as JSON or as a table. */
void call_list(const Call *call, const json_t *rows, const Column *columns);
