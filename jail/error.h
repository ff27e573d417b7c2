#pragma once

#include <glib.h>

#define JAIL_ERROR g_quark_from_static_string("slop-jail")
