/* The keys projectEnv and passEnv of a configuration file. */
#pragma once

#include "launcher/config/document.h"

/* With neither a value nor a command, it is copied from outside. */
typedef struct {
    char *name;
    char *value; /* see host/template.h */
    char *command;
} VariableEntry;

/* An array that owns its entries, which the two readers add to. */
GPtrArray *variable_list_new(void);
NodeReader variables_read_set, variables_read_passed;

bool variable_check_name(const char *name, GError **error);
