/* What mends one thing about the host: advice for the user, and commands for root. No shell reads a
 * command, and nothing that a Jail could have written chooses its program. */
#pragma once

#include "launcher/host/exposure.h"

#define REMEDY_SECONDS 1800 /* for one command: a password, and then a download */

typedef struct {
    GStrv words;
    char *input; /* one line for its standard input, or NULL */
} RootCommand;

typedef struct {
    char *advice; /* or NULL */
    GPtrArray *commands;
} Remedy;

/* It has no commands yet. @advice, which it takes, may be NULL. The caller owns it. */
Remedy *remedy_take(char *advice);
#define remedy_new(...) remedy_take(g_strdup_printf(__VA_ARGS__))
void remedy_free(Remedy *remedy);

/* Adds a command, whose words have one space between them. */
void remedy_add_command(Remedy *remedy, const char *format, ...) G_GNUC_PRINTF(2, 3);

/* Adds a command that makes @line all that the file at @path holds. */
void remedy_add_file(Remedy *remedy, const char *path, const char *line);

/* @command as this user would type it. The caller owns it. */
char *remedy_spell(const RootCommand *command);

/* Runs @command, through sudo unless this is root. Its output goes to standard error. */
bool remedy_run(const RootCommand *command, Exposure *exposure, GError **error);

/* These follow the distribution that os-release names, or says that it is like. For any other they
 * are only advice. @package has one name in all known distributions. The caller owns them. */
Remedy *remedy_install(const char *package);
Remedy *remedy_upgrade(const char *package);

/* Gives the sysctl @setting its @value, now and at every boot. */
Remedy *remedy_set(const char *setting, const char *value);
