/* Says on a terminal that slow work is going on. Work that ends soon prints nothing. */
#pragma once

/* Until this is called, and if standard error is no terminal, the rest do nothing. */
void progress_enable(void);

/* @what is a constant, such as "looking for secrets". Nothing may prompt until the end. */
void progress_start(const char *what);

/* say() does this too. It is harmless if nothing was started. */
void progress_end(void);
