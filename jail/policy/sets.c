#include "jail/policy/sets.h"

#include <glib.h>

#define LIST(...) ((const char *const[]){__VA_ARGS__, NULL})

/* No wildcards, and no host where anybody can rent a bucket. */
const HostSet host_sets[] = {
    {"@crates", LIST("crates.io:443", "index.crates.io:443", "static.crates.io:443")},
    {"@github",
     LIST("github.com", "api.github.com:443", "codeload.github.com:443", "ssh.github.com:443",
          "github-cloud.githubusercontent.com:443", "objects.githubusercontent.com:443",
          "raw.githubusercontent.com:443", "release-assets.githubusercontent.com:443")},
    {"@go", LIST("proxy.golang.org:443", "sum.golang.org:443")},
    {"@nix", LIST("cache.nixos.org:443", "channels.nixos.org:443", "releases.nixos.org:443",
                  "tarballs.nixos.org:443")},
    {"@npm", LIST("registry.npmjs.org:443", "registry.yarnpkg.com:443", "repo.yarnpkg.com:443")},
    {"@pypi", LIST("pypi.org:443", "files.pythonhosted.org:443")},
    {0},
};

const HostSet *
host_set_find(const char *name)
{
    for (const HostSet *set = host_sets; set->name != NULL; set++)
        if (g_str_equal(set->name, name))
            return set;
    return NULL;
}
