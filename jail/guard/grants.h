/* What the user gives a Jail that runs already: a mount, or a file that was masked. The launcher
 * has checked it, as for the Jail's start. For the main thread only.
 *
 * The Jail must not see a mount before its masks and locks. So it is staged: attached beneath
 * GUARD_STAGING, which has been covered since before the command ran, and to which only the guard
 * has a descriptor. It is protected there as the first views were, and then moved into place whole.
 *
 * An error's message is a sentence without its full stop. */
#pragma once

#include <glib.h>
#include <stdbool.h>

/* Call it in the Jail's mount namespace, before the command starts. */
void grants_start(void);

/* Whether the mount in @conf could be protected. The Jail notices nothing. @conf must last. */
bool grants_try_mount(const GString *conf, GError **error);

/* Gives the Jail that mount, the detached @tree. Returns how many files are masked in it, or -1.
 * @conf must last. */
int grants_mount(const GString *conf, int tree, GError **error);

/* Makes the links in @conf, but for those that the Jail has something in the place of. */
void grants_make_links(const GString *conf);

/* Brings the masks on the files in @conf into line with the stored records. */
bool grants_apply_masks(const GString *conf, GError **error);

/* Writes the new files in @conf, and makes its links. */
bool grants_add_files(const GString *conf, GError **error);
