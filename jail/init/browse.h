/* The Jail's side of logging in through the user's browser. */
#pragma once

/* The socket that requests come in on, for the launcher to accept from; or -1. */
int browse_listen(void);

/* What init does when it is run as xdg-open: asks for @url. Returns an exit status. */
int browse_ask(const char *url);

/* Makes the request that the browser made outside: the file @request holds "HOST TARGET". Follows a
 * few redirects to the same port, as the browser would have. */
void browse_call_back(int port, int request);
