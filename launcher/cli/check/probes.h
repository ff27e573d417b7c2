/* The promises of a Policy, as probes for slop-check, with the canaries that they aim at. No probe
 * aims at a socket or a host but those that are made here. */
#pragma once

#include "launcher/run/launch.h"

typedef struct {
    char *promise;
    const char *action; /* see main.c; NULL if there is nothing to aim at */
    char *target;
    bool is_expected; /* that the action succeeds */
    int listener;     /* if it is not -1, whether it was reached is the result */
} Probe;

typedef struct {
    GArray *list;        /* of Probe */
    GPtrArray *canaries; /* files to remove */
    char *token;         /* random, and in each canary's name */
    int sweeper;
} Probes;

/* Makes the canaries, and adds a forwarded port to the Policy. */
Probes *checks_new(const Launch *launch);
/* Removes them. */
void checks_free(Probes *probes);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Probes, checks_free)

/* Sets a variable in this process that no Jail is to see. Call it before the Policy is made. */
void probes_plant_variable(void);
