/* The built-in profiles. Each is written as a user would write one under "profiles". */
#pragma once

#define PROFILE_DEFAULT "default"

typedef struct {
    const char *name;
    const char *text; /* YAML; NULL for nothing */
} Profile;

/* All of them, up to one with no name. */
extern const Profile profiles[];

const Profile *profile_find(const char *name);
