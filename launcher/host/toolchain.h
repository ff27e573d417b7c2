/* Programs: finding them on PATH, and granting what they need to run in a Jail. PATH is not
 * trusted, since direnv puts project folders on it; see exposure.h. */
#pragma once

#include "launcher/host/exposure.h"

typedef struct {
    Policy *policy; /* its hidden and masked paths and its home must be set */
    Exposure *exposure;
    const char *project; /* its root */
} Toolchain;

/* PATH, or the usual one if it is unset. */
const char *toolchain_search_path(void);

/* The first program called @name in the directories of @search that no Jail could have chosen, as
 * it is spelled there; or NULL. A link to slop is not the program that it is named after. The
 * caller owns it. */
char *toolchain_find(Exposure *exposure, const char *name, const char *search);

/* The same for a program that the user named: by its absolute path, or for PATH. */
char *toolchain_find_named(Exposure *exposure, const char *named);

/* What runs the script at @path: none, one, or env and another. The caller owns them. */
GStrv toolchain_find_interpreters(Exposure *exposure, const char *path);

/* Grants the directories on PATH, with the libraries that lie beside them, and the programs that
 * links in them lead to. */
void toolchain_grant_path(const Toolchain *toolchain);

/* Grants the program at the absolute @path, its installation, and its interpreter. */
void toolchain_grant_program(const Toolchain *toolchain, const char *path);

/* Grants the file or folder at the absolute @path, if it is there and is fit to be. Returns
 * whether that took a grant. */
bool toolchain_grant(const Toolchain *toolchain, const char *path);

/* Whether the real @path is the system's, or has been granted. */
bool toolchain_has(const Toolchain *toolchain, const char *path);
