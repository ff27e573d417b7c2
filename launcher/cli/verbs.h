/* The verbs. main.c has their table. Each returns an exit status, or -1 with @error set. */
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

typedef int Verb(const Call *call, GError **error);

Verb verb_agent, verb_run, verb_shell, verb_jail_shell;
Verb verb_accounts_add, verb_accounts_list, verb_accounts_show, verb_accounts_default,
    verb_accounts_seal, verb_accounts_unseal, verb_accounts_remove;
Verb verb_accounts_login, verb_accounts_logout, verb_accounts_restore, verb_accounts_import;
Verb verb_vault_status, verb_vault_unlock, verb_vault_lock, verb_vault_rekey;
Verb verb_broker_status, verb_broker_stop;
Verb verb_init, verb_trust, verb_unmask;
Verb verb_validate, verb_check, verb_status;
Verb verb_localai_status;
Verb verb_hosts_add, verb_hosts_remove, verb_hosts_list, verb_hosts_review, verb_log;
Verb verb_paths, verb_ps, verb_gc, verb_doctor, verb_complete;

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

void print_help(void);
