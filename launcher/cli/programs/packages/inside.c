#include "launcher/cli/programs/packages/inside.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "jail/policy.h"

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
inside_find(const char *start, const char *name)
{
    g_autofree char *folder = start != NULL ? g_strdup(start) : g_get_current_dir();
    for (char *end = folder + strlen(folder); end != NULL; end = strrchr(folder, '/')) {
        *end = '\0';
        g_autofree char *path = g_strconcat(folder, "/", name, NULL);
        if (access(path, F_OK) == 0)
            return g_steal_pointer(&path);
    }
    return NULL;
}

char *
inside_read(const char *path)
{
    char *text = NULL;
    return path != NULL && g_file_get_contents(path, &text, NULL, NULL) ? text : g_strdup("");
}

char *
inside_read_in(const char *folder, const char *name)
{
    g_autofree char *path = g_build_filename(folder, name, NULL);
    return inside_read(path);
}

char *
inside_read_nearest(const char *start, const char *name)
{
    g_autofree char *path = name != NULL ? inside_find(start, name) : NULL;
    return inside_read(path);
}

bool
inside_note(const char *line)
{
    const char *path = g_getenv(NOTES_VARIABLE);
    int fd = path != NULL ? open(path, O_WRONLY | O_APPEND | O_CREAT | O_CLOEXEC, 0600) : -1;
    return fd >= 0 && write(fd, line, strlen(line)) > 0 && close(fd) == 0;
}

bool
inside_has_noted(const char *topic, const char *manager)
{
    g_autofree char *notes = inside_read(g_getenv(NOTES_VARIABLE));
    return notes_have(notes, topic, manager, "-");
}

void
inside_note_once(const char *topic, const char *manager)
{
    g_autofree char *line = g_strdup_printf("%s %s - \n", topic, manager);
    if (!inside_has_noted(topic, manager))
        inside_note(line);
}

/* The Jail's /dev/shm is its own, and ends with it. */
char *
inside_make_config(const char *name, const char *text)
{
    g_autofree char *all = g_strconcat(g_get_user_config_dir(), name, text, NULL);
    g_autofree char *sum = g_compute_checksum_for_string(G_CHECKSUM_SHA1, all, -1);
    char *folder = g_strconcat("/dev/shm/.slop-", sum, NULL);
    g_autofree char *path = g_build_filename(folder, name, NULL);
    g_autofree char *parent = g_path_get_dirname(path);
    g_mkdir_with_parents(parent, 0700);
    g_file_set_contents(path, text, -1, NULL);

    g_autoptr(GDir) real = g_dir_open(g_get_user_config_dir(), 0, NULL);
    for (const char *entry; real != NULL && (entry = g_dir_read_name(real)) != NULL;) {
        g_autofree char *target = g_build_filename(g_get_user_config_dir(), entry, NULL);
        g_autofree char *link = g_build_filename(folder, entry, NULL);
        if (symlink(target, link) < 0 && errno != EEXIST)
            break;
    }
    return folder;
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
