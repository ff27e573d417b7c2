/* The types of the keys whose items have keys of their own: mounts, variables, Accounts, Endpoints
 * and providers. Each table of fields here also goes into the schema and the man page. */
#pragma once

#include "accounts/account.h"
#include "accounts/provider.h"
#include "launcher/config/types.h"
#include "localai/endpoint.h"

typedef struct {
    char *path;
    char *target; /* or NULL */
    bool is_writable;
    Switch masks;
} MountEntry;

/* With neither a value nor a command, it is copied from outside. */
typedef struct {
    char *name;
    char *value; /* see host/template.h */
    char *command;
} VariableEntry;

typedef struct {
    GPtrArray *list;  /* of Endpoint; NULL if none is declared */
    GError *conflict; /* among them; it counts only once they are enabled */
} EndpointsSetting;

/* One MountEntry; lists of VariableEntry, and of Account; an EndpointsSetting; a table of Provider.
 */
extern const ValueType type_mount, type_set_variables, type_passed_variables, type_accounts,
    type_endpoints, type_providers;
