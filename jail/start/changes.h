/* Changing a Jail while it runs. Each of these has taken effect when it returns, and waits a
 * limited time for the helper that makes the change. None checks a Policy: the caller has made its
 * plan. All but those for ports and notes need a Jail that has a guard. */
#pragma once

#include "jail/jail.h"

/* The mount that holds @path, if the host has since replaced it, and otherwise "". NULL if the Jail
 * cannot be given that again. The caller owns it. */
char *jail_find_replaced(Jail *jail, const char *path, GError **error);

/* Whether the Jail could be given @grant, one of the wider @policy's. This scans it for secrets. */
bool jail_try_mount(Jail *jail, const Policy *policy, const Grant *grant, GError **error);

/* Gives it that, and makes the @links, which may be NULL. Returns how many files are masked in it,
 * or -1. */
int jail_add_mount(Jail *jail, const Policy *policy, const Grant *grant, const GPtrArray *links,
                   GError **error);

/* Forwards and publishes these PortPairs as well; if it @is_trial, only finds out that it could. */
bool jail_add_ports(Jail *jail, const GArray *forward, const GArray *publish, bool is_trial,
                    GError **error);

/* Brings the masks on these @paths into line with the stored records. */
bool jail_apply_masks(Jail *jail, const GPtrArray *paths, GError **error);

/* Writes the @texts and makes the @links, which may be NULL, in folders that are not the host's. */
bool jail_add_files(Jail *jail, const GPtrArray *texts, const GPtrArray *links, GError **error);

/* Whether a drop of @path has nothing to bring, since the Jail has something there. */
bool jail_has_path(Jail *jail, const char *path);

/* Lets a copy of the open @file in, by the rules of guard/drops.h: at the end of this @trace, or
 * without one as an image. Returns as drops_take does. */
char *jail_drop(Jail *jail, const Trace *trace, int file, GError **error);

/* Shows the user a @line of plain text without drawing over a program's screen. Returns false if
 * the launch has no terminal. */
bool jail_show(Jail *jail, const char *line);
