/* An Inventory: all that belongs to one agent's set-up on this machine, whatever the project.
 * Taking one changes nothing. The set-up may lie where a Jail could have written; see ledger.h.
 *
 * Its summary is a JSON object, whose paths are as in broker/wire.h:
 *
 *   folder    where the agent reads its settings
 *   parts     [{path, real, inside, isCopied, restricts}]: what was found, and where it is laid
 *   context   {path, real} of the instructions that go before slop's own
 *   settings  a name inside, to {part, path, real, values}. Secrets are masked. "part" is an index.
 *   rules     a name inside, to {part, text}
 *   places    paths at which the Jail is to find the copy, each to the real path
 *   mounts    folders of dependencies, which are not copied
 *   programs  what the settings may name, and is not copied either
 *   busy      {part, path, digest} of a file that is known by its keys, and not in the stamp
 *   lacks     [{path, why, command}]: what is left out, and what would bring it */
#pragma once

#include "launcher/agents/agent.h"
#include "launcher/personal/ledger.h"

#define ITEM_SIZE_MAX (64 << 20)
#define LACK_MOUNT "launch with --ro" /* a lack's command */

typedef struct {
    enum {
        ITEM_FOLDER,
        ITEM_FILE,
        ITEM_LINK
    } kind;
    char *text;          /* a file's digest, or the real path that a link leads to */
    struct statx status; /* of a file */
    bool is_settled;     /* its last change is old enough that another would alter @status */
} InventoryItem;

typedef struct {
    const Agent *agent;
    const Places *places;
    Ledger *ledger;
    GHashTable *items;   /* by their real paths */
    GHashTable *watched; /* the paths in the stamp */
    GString *stamp; /* for each path that was looked at: its signature, a space, the path, NUL */
    json_t *summary;
} Inventory;

/* The name of the agent's Ledger. A variable may choose among several set-ups. The caller owns it.
 */
char *inventory_name(const Places *places, const Agent *agent);

/* The Part of an entry of the summary's settings or rules. */
const Part *personal_part(const Agent *agent, const json_t *entry);

/* An empty one, for parts.h to fill. */
Inventory *inventory_new(const Places *places, const Agent *agent);
void inventory_free(Inventory *inventory);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Inventory, inventory_free)

/* Adds to the summary's lacks. @command, which may be NULL, is followed by the path. */
void inventory_add_lack(Inventory *inventory, const char *path, const char *why,
                        const char *command);

/* Makes the stamp depend on @path. Returns whether it exists. */
bool inventory_watch(Inventory *inventory, const char *path, struct statx *status);

/* As path_glob, and makes the stamp depend on the result. */
GStrv inventory_glob(Inventory *inventory, const char *folder, const char *pattern);

/* Whether the paths in the stamp from @start to @end are as they were. Most lie in @folder. */
bool inventory_stamp_holds(const char *folder, const char *start, const char *end);

/* The signature of a file: a text that differs after any change, or is empty if that is not sure.
 * The caller owns it. */
char *inventory_sign(const struct statx *status);
