/* How closely the guard looks at what a Jail sees. */
#pragma once

typedef enum {
    SCAN_LEVEL_NONE = 'n',
    SCAN_LEVEL_CHANGES = 'c', /* repositories and auto-run files, but no secrets */
    SCAN_LEVEL_RECORDS = 'r', /* only the secrets that it remembers there */
    SCAN_LEVEL_TOP = 't',     /* secrets, but not in folders below */
    SCAN_LEVEL_ALL = 'a',
} ScanLevel;
