/* Parsing this for each file would be half of a build's time. */
#include <glib.h>
