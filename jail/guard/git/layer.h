/* The settings that a Jail has made, and that the user's git must not get. They lie over the user's
 * config in the copy that the Jail is shown: each entry of the user's that they replace is a
 * numbered comment there, and they come last.
 *
 * A layer is itself a config. Beside its own entries it has those that they replaced, and a key
 * that the user has changed since is the user's again. Every text here may be hostile, and nothing
 * here protects the user: what is to be written is judged afterwards, by settings.h. */
#pragma once

#include "jail/guard/git/settings.h"

/* @real with @layer over it; NULL if that changes nothing. The caller owns it. */
GString *git_layer_apply(const GString *real, const GString *layer);

/* Whether @layer sets or unsets @key. */
bool git_layer_has(const GString *layer, const char *key);

typedef struct {
    GString *real; /* NULL if it stays as it is */
    GString *layer;
    char *key;        /* one that the layer has got, or NULL */
    bool has_changed; /* the layer */
} GitSplit;

/* Divides what the Jail has @changed that copy to. Without a @place, all goes to the layer. Returns
 * false if a text is no config. */
bool git_layer_split(const ConfigPlace *place, const GString *real, const GString *layer,
                     const GString *changed, GitSplit *split);
void git_split_clear(GitSplit *split);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(GitSplit, git_split_clear)
