#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "jail/init/start.h"
#include "launcher/packages/inside/inside.h"

int
inside_run(const char *name, char **argv)
{
    int cause = ENOENT;
    const char *search = g_getenv("PATH") != NULL ? g_getenv("PATH") : "/usr/bin:/bin";
    g_auto(GStrv) folders = g_strsplit(strchr(name, '/') != NULL ? ":" : search, ":", -1);
    for (char **folder = folders; *folder != NULL; folder++) {
        g_autofree char *path = g_build_filename(*folder, name, NULL);
        g_autofree char *real = realpath(path, NULL);
        if (real == NULL || g_str_equal(real, PACKAGES_PROGRAM))
            continue;
        argv[0] = g_str_has_suffix(name, "sh") ? (char *)name : path;
        execv(path, argv);
        cause = errno;
    }
    dprintf(STDERR_FILENO, "%s: %s\n", name, cause == ENOENT ? "not found" : strerror(cause));
    return cause == ENOENT ? STATUS_NOT_FOUND : STATUS_BLOCKED;
}

char *
inside_find_from(const char *start, const char *name)
{
    g_autofree char *folder = g_strdup(start);
    for (char *end = folder + strlen(folder); end != NULL; end = strrchr(folder, '/')) {
        *end = '\0';
        g_autofree char *path = g_strconcat(folder, "/", name, NULL);
        if (access(path, F_OK) == 0)
            return g_steal_pointer(&path);
    }
    return NULL;
}

char *
inside_find_above(const char *name)
{
    g_autofree char *here = g_get_current_dir();
    return inside_find_from(here, name);
}

char *
inside_read(const char *path)
{
    char *text = NULL;
    return path != NULL && g_file_get_contents(path, &text, NULL, NULL) ? text : g_strdup("");
}

bool
inside_note(const char *line)
{
    const char *path = g_getenv(NOTES_VARIABLE);
    int fd = path != NULL ? open(path, O_WRONLY | O_APPEND | O_CREAT | O_CLOEXEC, 0600) : -1;
    return fd >= 0 && write(fd, line, strlen(line)) > 0 && close(fd) == 0;
}

void
inside_explain(int fd, const char *lines, const char *here)
{
    g_auto(GStrv) sentences = notes_explain(lines, here, NULL, true);
    for (char **sentence = sentences; *sentence != NULL; sentence++) {
        for (char *at = *sentence; *at != '\0'; at++)
            *at = g_ascii_iscntrl(*at) ? '?' : *at;
        dprintf(fd, "[slop] %s\n", *sentence);
    }
}

int
main(int argc, char **argv)
{
    const char *name = program_invocation_short_name;
    if (argc > 2 && g_str_equal(name, "slop-packages") && g_str_equal(argv[1], WRAP_OPTION))
        _exit(wrapper_main(argv[2], argv + 2));
    bool is_shell = g_strv_contains((const char *[]){"slop-packages", "sh", "bash", NULL}, name);
    _exit(argc == 0 ? 1 : is_shell ? shell_main(name, argv) : wrapper_main(name, argv));
}
