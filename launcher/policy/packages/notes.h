/* What the supply-chain defaults have changed in a launch: a file of lines, which slop-packages
 * writes in the Jail. It is told to the agent at once, and to the user at the end. A Jail can write
 * anything there, so a line chooses only among slop's own sentences, and gives a package's name. */
#pragma once

#include <glib.h>
#include <jansson.h>
#include <stdbool.h>

#define AGE_DAYS 7
#define AGE_MINUTES "10080"
#define NPM_AGE "npm_config_min_release_age"
#define PNPM_AGE "pnpm_config_minimum_release_age"
#define AGE_LIFT "To allow them: "
#define NOTES_SIZE_MAX (256 << 10)
#define NAME_LENGTH_MAX 214 /* of a package */

/* AGE_DAYS ago, in UTC and in strftime's @format. The caller owns it. */
char *age_cutoff(const char *format);

/* The age that a file's @value gives, if that is longer than @other; or NULL. The caller owns it.
 */
char *age_if_longer(const json_t *value, const char *other);

/* Whether a variable in @environment gives @manager another age than slop's, or none. */
bool age_is_replaced(char **environment, const char *manager);

/* What the launcher tells slop-packages, and that tells itself. */
#define NOTES_VARIABLE "SLOP_PACKAGES_NOTES"       /* the file */
#define AGED_VARIABLE "SLOP_PACKAGES_AGED"         /* the managers that have the release age */
#define MIRRORED_VARIABLE "SLOP_PACKAGES_MIRRORED" /* those of them that have a mirror */
#define WRAPPED_VARIABLE "SLOP_PACKAGES_WRAPPED"   /* the manager that the wrapper has started */
#define CONFIG_VARIABLE "SLOP_PACKAGES_CONFIG"     /* XDG_CONFIG_HOME, while bun has another */
#define SHELL_VARIABLE "SLOP_PACKAGES_SHELL"       /* the script shell that the user asked for */
#define SCRIPTS_VARIABLE "SLOP_PACKAGES_SCRIPTS"   /* one of: */
#define SCRIPTS_RUN "run"
#define SCRIPTS_NOTE "note" /* a wrapper waits, and will name them */
#define SCRIPTS_SKIP "skip"

#define WRAPPER_NAME "slop-packages"
#define PACKAGES_PROGRAM "/.slop/libexec/" WRAPPER_NAME
/* bun and npx take no script shell, but search PATH. */
#define PACKAGES_SHELL_FOLDER "/.slop/shell"
#define PACKAGES_YARN_HOOK PACKAGES_SHELL_FOLDER "/yarn.js"
#define PACKAGES_PNPM_HOOK PACKAGES_SHELL_FOLDER "/pnpm.cjs"
#define PACKAGES_BUN_HOOK PACKAGES_SHELL_FOLDER "/bun.mjs"
#define PACKAGES_PIP_HOOK PACKAGES_SHELL_FOLDER "/slop-pip"

/* `slop-packages --wrap MANAGER WORDS…` is the wrapper, wherever MANAGER is on PATH. With
 * `--wrap-as MANAGER A B WORDS…`, `A B` is what starts it. */
#define WRAP_OPTION "--wrap"
#define WRAP_AS_OPTION "--wrap-as"

/* A line is "TOPIC MANAGER NAME FOLDER". FOLDER is the one that has the node_modules. */
#define TOPIC_AGE "age"
#define TOPIC_UNAGED "unaged"     /* the age cannot be set */
#define TOPIC_UNDATED "undated"   /* an index gives no upload times, so it is not */
#define TOPIC_DATED "dated"       /* the mirror need not be asked again; nothing to say */
#define TOPIC_PASSED "passed"     /* nor the lockfile with this sum be checked again */
#define TOPIC_ADMITTED "admitted" /* the wrapper knows of this young release; with "-", of any */
#define TOPIC_EXEMPTED "exempted" /* uv was told to exempt those that are locked */
#define TOPIC_LEFT "left"         /* and uv.lock still says so */
#define TOPIC_YOUNG "young"       /* a uv that had no age has locked this one */
#define TOPIC_ALL "all"           /* the project's scripts were skipped too */
#define TOPIC_SCRIPT "script"
#define TOPIC_GIT "git" /* a dependency from git was not prepared */

/* Whether @text has that line, with no folder. */
bool notes_have(const char *text, const char *topic, const char *manager, const char *name);

/* The sentences for the lines of @text, which the caller owns. The commands in them are for the
 * folder @here. With @within, they are only for the packages below that. */
GStrv notes_explain(const char *text, const char *here, const char *within, bool with_age);
