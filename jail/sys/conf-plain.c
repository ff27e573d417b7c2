#include <errno.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include "jail/sys/conf.h"

bool
conf_map(int fd, GString *conf)
{
    struct stat status;
    if (fstat(fd, &status) < 0)
        return false;
    conf->len = (size_t)status.st_size;
    conf->str = conf->len > 0 ? mmap(NULL, conf->len, PROT_READ, MAP_PRIVATE, fd, 0) : NULL;
    if (conf->str == MAP_FAILED)
        return false;
    errno = EBADMSG;
    return conf->len == 0 || conf->str[conf->len - 1] == '\0';
}

const char *
conf_next(const GString *conf, const char *key, const char *previous)
{
    size_t length = strlen(key);
    for (size_t at = previous != NULL ? (size_t)(previous - conf->str) + strlen(previous) + 1 : 0;
         at < conf->len; at += strlen(conf->str + at) + 1)
        if (strncmp(conf->str + at, key, length) == 0 && conf->str[at + length] == '=')
            return conf->str + at + length + 1;
    return NULL;
}

const char *
conf_get(const GString *conf, const char *key)
{
    return conf_next(conf, key, NULL);
}
