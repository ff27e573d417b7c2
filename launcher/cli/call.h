/* A Call: one command line, as its verb gets it; and what several verbs do with theirs. */
#pragma once

#include "launcher/config/options.h"
#include "launcher/config/settings.h"
#include "launcher/host/places.h"
#include "launcher/host/say.h"
#include "launcher/session/session.h"

typedef struct {
    const Places *places;
    const Options *options;
    const char *verb; /* NULL for a bare slop */
    char **words;     /* what follows the verb, less slop's own options, up to a NULL */
} Call;

/* The Account that the first word names, checked; or NULL. */
const char *call_account(const Call *call, GError **error);

/* The agent that --as names, else the configured one, else the first. */
const Agent *call_agent(const Call *call, const Settings *settings, GError **error);

/* The Session that a launch of @agent, which may be NULL, would have. It changes nothing. */
Session *call_session(Request *request, const Agent *agent, GError **error);
/* The agent called @name: built in, launched before, or defined here. */
const Agent *call_find_agent(const Call *call, const char *name, GError **error);

/* The folder of the running launches' launch directories, and the launch directories in it. The
 * caller owns them. */
char *call_find_launch_dirs(const Call *call, GError **error);
GStrv call_list_launch_dirs(const Call *call, GError **error);

/* Prints a listing, as JSON or as a table. */
void call_list(const Call *call, const json_t *rows, const Column *columns);
