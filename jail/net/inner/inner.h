/* The Gate's inner half. It moves into the Jail's network namespace, where it reads the Jail's
 * packets and joins connections. It can open no file and no connection. */
#pragma once

#include "jail/policy/whitelist.h"

/* Takes @hosts. @outer is the channel to that half. */
_Noreturn void inner_serve(const GString *conf, Whitelist *hosts, int outer);
