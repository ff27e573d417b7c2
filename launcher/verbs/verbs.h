/* The verbs. main.c has their table. Each returns an exit status, or -1 with @error set. */
#pragma once

#include "launcher/options.h"
#include "launcher/places.h"

typedef struct {
    const Places *places;
    const Options *options;
    const char *verb; /* NULL for a bare slop */
    char **words;     /* what follows the verb, less slop's own options, up to a NULL */
} Call;

typedef int Verb(const Call *call, GError **error);

Verb verb_agent, verb_run, verb_shell, verb_jail_shell;
Verb verb_accounts_add, verb_accounts_list, verb_accounts_show, verb_accounts_default,
    verb_accounts_remove;
Verb verb_broker_status, verb_broker_stop;
Verb verb_trust;
Verb verb_paths;

void print_help(void);
