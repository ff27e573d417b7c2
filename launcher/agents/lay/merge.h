/* Settings in two layers, in one file: the user's own, and over them what was changed inside. */
#pragma once

#include <jansson.h>

/* What the file is to hold, if it holds @current, the user's were @laid, and are now @values. Any
 * of them, and the result, may be NULL for nothing. The caller owns the result. */
json_t *merge_layers(json_t *laid, json_t *current, json_t *values);

/* Puts @restrictions in @tree: items join a list, and any other value takes the place of one. */
void merge_restrictions(json_t *tree, json_t *restrictions);

/* Leaves in @tree, at the keys that fit @patterns, only what @values has there. */
void merge_frozen(json_t *tree, json_t *values, const char *patterns);
