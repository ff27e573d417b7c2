/* A Ledger: what the user has approved of one program's set-up, which may lie in a dotfiles
 * repository that is also a project.
 *
 * While a Jail can write a folder, a link in STATE/setup/writers/ names that. The link goes once
 * the Jail has ended and nothing in a Ledger differs there. So a change needs no approval unless
 * such a link covers it, or it lies in a former project at a place that no Ledger knew.
 *
 * STATE/setup/NAME/ledger is a JSON object, whose paths are real and percent-encoded:
 *
 *   files     a path to [the file's signature, a digest of its content or its link], and
 *             then true if it can be run
 *   origin    see ledger_open. Optional.
 *   targets   a path that the set-up leads to, to whether it may
 *
 * STATE/setup/NAME/roots has the places that are watched, each with a NUL after it. */
#pragma once

#include "launcher/host/exposure.h"

typedef struct Ledger Ledger;

/* The folder of the set-up @name. The caller owns it. */
char *ledger_folder(const Places *places, const char *name);

/* Changes nothing. The calls below then describe the set-up as it is now. Its @origin is the value
 * of the variable that chose it, or NULL. */
Ledger *ledger_open(const Places *places, const char *name, const char *origin);
void ledger_free(Ledger *ledger);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Ledger, ledger_free)

/* Whether the Jail of an earlier launch could have written the real @path. */
bool ledger_is_tainted(Ledger *ledger, const char *path);

/* All that is noted lies at or below a root. It need not exist. */
void ledger_add_root(Ledger *ledger, const char *path);

/* Notes the links on @trace's way, and adds its end as a root. Returns false instead if a Jail
 * could have made it lead out of its project: by one of those links, or by naming it in the file
 * @from, which may be NULL. */
bool ledger_follow(Ledger *ledger, const char *from, const Trace *trace);

/* The file @from names @path, which brings nothing yet. If a Jail could have written that, it will
 * not later either. */
void ledger_note_name(Ledger *ledger, const char *from, const char *path);

/* Notes a file, and returns its digest, which the Ledger owns. Without the @text, that works only
 * if the @signature is known, and returns NULL otherwise. */
const char *ledger_note(Ledger *ledger, const char *path, const char *signature,
                        const GString *text);

/* Notes that the file can be run. */
void ledger_note_program(Ledger *ledger, const char *path);

/* The digest of a @text. The caller owns it. */
char *ledger_digest(const GString *text);

/* What needs the user's approval, as Links: a path, and a word for what happened to it. The
 * caller owns them. */
GPtrArray *ledger_list_changes(Ledger *ledger);

/* Lets the set-up lead to the real @path. Returns whether it was refused. */
bool ledger_allow(Ledger *ledger, const char *path);

/* Approves all that was noted. */
bool ledger_save(const Ledger *ledger, GError **error);

/* Whether it has a root in or around the real @folder; and whether one is tainted, or was. */
bool ledger_lies_in(const Ledger *ledger, const char *folder);
bool ledger_is_at_risk(Ledger *ledger);

/* The names of the saved Ledgers that lie in @folder. The caller owns them. */
GStrv ledger_list_overlapping(const Places *places, const char *folder);

/* The origin of the saved Ledger @name, or NULL. The caller owns it. */
char *ledger_read_origin(const Places *places, const char *name);

/* Says that this process's Jail can write @folder. Returns false with errno set. */
bool writers_add(const Places *places, const char *folder);

/* This process's links, or else those of processes that have gone. The caller owns them. */
GPtrArray *writers_list(const Places *places, bool own);
