/* Gradle's init scripts are programs, which may hold anything. Of one that sets repositories, this
 * takes the addresses that are written out, as "urls", and which of the words below it uses. From
 * that it writes a script of its own. */
#include "launcher/host/formats/formats.h"

#include <string.h>

static const char *const markers[][2] = {
    {"replaces", "remove"},
    {"replaces", "clear("},
    {"replaces", "setUrl"},
    {"replaces", ".url ="},
    {"replaces", "PREFER_SETTINGS"},
    {"local", "mavenLocal"},
    {"projects", "allprojects"},
    {"projects", "Project"},
    {"buildscript", "buildscript"},
    {"plugins", "pluginManagement"},
    {"settings", "dependencyResolutionManagement"},
};

/* A script names these in order to replace them. */
#define PUBLIC_HOSTS                                                                               \
    "'repo.maven.apache.org', 'repo1.maven.org', 'jcenter.bintray.com', 'plugins.gradle.org', "    \
    "'dl.google.com', 'maven.google.com'"

static const char script[] =
    "def mirror = { repositories ->\n"
    "    if (wanted.replaces) repositories.all { repository ->\n"
    "        if (repository instanceof MavenArtifactRepository && repository.url?.host in [" PUBLIC_HOSTS
    "])\n"
    "            repositories.remove(repository)\n"
    "    }\n"
    "    if (wanted.local) repositories.mavenLocal()\n"
    "    wanted.urls.each { address ->\n"
    "        repositories.maven { repository ->\n"
    "            repository.url = address\n"
    "            if (repository.hasProperty('allowInsecureProtocol')) repository.allowInsecureProtocol = true\n"
    "        }\n"
    "    }\n"
    "}\n"
    "allprojects { project ->\n"
    "    if (wanted.buildscript) mirror(project.buildscript.repositories)\n"
    "    if (wanted.projects) mirror(project.repositories)\n"
    "}\n"
    "settingsEvaluated { settings ->\n"
    "    if (wanted.plugins) mirror(settings.pluginManagement.repositories)\n"
    "    if (wanted.settings && settings.hasProperty('dependencyResolutionManagement')) {\n"
    "        if (wanted.replaces) settings.dependencyResolutionManagement.repositories.clear()\n"
    "        mirror(settings.dependencyResolutionManagement.repositories)\n"
    "    }\n"
    "}\n";

static bool
is_public(const char *url)
{
    const char *host = strstr(url, "://") + strlen("://");
    g_autofree char *quoted = g_strdup_printf("'%.*s'", (int)strcspn(host, "/"), host);
    return strstr(PUBLIC_HOSTS, quoted) != NULL;
}

/* @text less its comments and strings. The strings that are addresses go to @urls, and @named
 * counts them, the public ones too. */
static char *
split(const char *text, json_t *urls, unsigned *named)
{
    GString *code = g_string_new(NULL);
    while (*text != '\0') {
        if (g_str_has_prefix(text, "//")) {
            text += strcspn(text, "\n");
        } else if (g_str_has_prefix(text, "/*")) {
            const char *end = strstr(text + 2, "*/");
            text = end != NULL ? end + 2 : "";
        } else if (*text == '"' || *text == '\'') {
            size_t length = strcspn(text + 1, (char[]){*text, '\n', '\0'});
            g_autofree char *word = g_strndup(text + 1, length);
            text += 1 + length + (text[1 + length] != '\0');
            bool is_url = g_uri_peek_scheme(word) != NULL && strstr(word, "://") != NULL;
            *named += is_url;
            if (is_url && !is_public(word))
                json_array_append_new(urls, json_string(word));
        } else {
            g_string_append_c(code, *text++);
        }
    }
    return g_string_free(code, FALSE);
}

/* An address from elsewhere, or a kind of repository that the script above cannot make. */
#define UNSUPPORTED "(?i)\\bivy\\s*[{(]|(url|maven\\s*\\().*(getenv|property|environmentVariable)"

static json_t *
parse(const char *text)
{
    json_auto_t *tree = json_pack("{s[]}", "urls");
    json_t *urls = json_object_get(tree, "urls");
    unsigned named = 0;
    g_autofree char *code = split(text, urls, &named);
    if (fits_regex(code, "\\bapply\\W+from\\b"))
        return NULL;
    if (strstr(code, "epositories") == NULL ||
        (strcasestr(code, "url") == NULL && strstr(code, "maven(") == NULL))
        return json_object();
    if (named == 0 || fits_regex(code, UNSUPPORTED))
        return NULL;

    for (size_t i = 0; json_array_size(urls) > 0 && i < G_N_ELEMENTS(markers); i++)
        if (strstr(code, markers[i][1]) != NULL)
            json_object_set_new(tree, markers[i][0], json_true());
    return json_array_size(urls) > 0 ? g_steal_pointer(&tree) : json_object();
}

/* The values go in as data, which no quote in them can end. */
static void
write_script(GString *text, json_t *tree)
{
    g_autofree char *json = json_dumps(tree, 0);
    g_autofree char *encoded = g_uri_escape_string(json, " \"{}[]:,/", FALSE);
    g_string_append_printf(
        text,
        "def wanted = new groovy.json.JsonSlurper().parseText(URLDecoder.decode('%s', 'UTF-8'))\n%s",
        encoded, script);
}

const Format format_gradle = {parse, write_script};
