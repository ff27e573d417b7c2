/* Template variables in a configuration's paths and values: {home}, {cwd}, {project},
 * {xdg_runtime}, {log_path} and {state}. Other braces, as in JSON or after a "$", stand for
 * themselves. */
#pragma once

#include "launcher/host/places.h"

typedef struct {
    const Places *places;
    const char *cwd;
    const char *project; /* its root */
    const char *state;   /* NULL until the Account is selected */
} Template;

/* Refuses an unknown variable. */
bool template_check(const char *text, GError **error);

/* The caller owns these. A path may also start with "~/", or be relative to @folder. */
char *template_fill(const Template *values, const char *text, GError **error);
char *template_fill_path(const Template *values, const char *text, const char *folder,
                         GError **error);
