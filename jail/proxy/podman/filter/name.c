#include "jail/proxy/podman/filter/name.h"

#include <string.h>

#include "jail/proxy/podman/filter/fields.h"

/* Not "docker", which is also an image's name, and opens nothing. */
#define TRANSPORTS                                                                                 \
    "containers-storage dir docker-archive docker-daemon oci oci-archive ostree sif tarball"

bool
name_has_transport(const char *name)
{
    const char *colon = strchr(name, ':');
    g_autofree char *before = colon != NULL ? g_strndup(name, (size_t)(colon - name)) : NULL;
    return fields_list_has(TRANSPORTS, before);
}

bool
name_is_plain(const char *name)
{
    return name != NULL && g_ascii_isalnum(*name) && strlen(name) <= NAME_LENGTH_MAX &&
           strstr(name, "..") == NULL && !name_has_transport(name) &&
           name[strspn(name, G_CSET_A_2_Z G_CSET_a_2_z G_CSET_DIGITS "._-:/@")] == '\0';
}
