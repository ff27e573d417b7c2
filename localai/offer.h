/* Offering Endpoints to an agent, as providers and workers. It is all done by variables, arguments
 * and files of the launch's own, so that the user's settings for the agent stay as they are. */
#pragma once

#include "localai/endpoint.h"

typedef struct {
    const GPtrArray *endpoints; /* each has a model */
    bool offline;
    const char *const *cloud; /* the providers that the agent may have a credential for */
    const char *libexec;

    /* Changed by the call. */
    GStrv environment;
    GStrv arguments;   /* the agent's, from its name on; NULL if the command is not the agent */
    GHashTable *files; /* read-only ones to make inside: an owned path to its owned content */
} Offer;

typedef bool OfferMaker(Offer *offer, GError **error);

OfferMaker offer_to_opencode, offer_to_pi;

/* It outranks every file of opencode's, and is merged with them. */
#define OFFER_OPENCODE_VARIABLE "OPENCODE_CONFIG_CONTENT"

/* Whether pi's @arguments, from its name on, start a session. Otherwise it takes no options. */
bool offer_pi_takes_options(char **arguments);
