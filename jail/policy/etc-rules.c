#include "jail/policy/etc-rules.h"

#include <fnmatch.h>
#include <string.h>

#include "jail/policy/secret-rules.h"
#include "jail/policy/secret-values.h"
#include "jail/sys/path.h"

#define RANDOM_LENGTH_MIN 20 /* of a word that may be a key */

// clang-format off
static const struct {
    const char *kind;
    const char *const *patterns;
} unneeded[] = {
    {"the machine's identity",
     LIST("machine-*", "hostname", "hostid", "mailname", "motd*", "update-motd.d", "cloud", "waagent*",
          "google*", "amazon", "nixos", "guix", "wsl.conf", "iscsi", "nvme", "rhsm", "landscape")},
    {"logins",
     LIST("passwd*", "group*", "shadow*", "gshadow*", "sub[ug]id*", "pam*", "security", "sudo*",
          "doas*", "polkit-1", "login.defs", "*user.conf", "ssh", "sssd", "krb5*", "*ldap*", "nslcd*",
          "samba", "selinux", "apparmor*", "audit", "skel", "aliases*", "gdm*", "lightdm", "sddm*")},
    {"the network",
     LIST("network", "netplan", "NetworkManager", "netctl", "wpa_supplicant*", "iwd", "hostapd", "ppp",
          "dhcp*", "hosts*", "resolv*", "nsswitch.conf", "wireguard", "*vpn*", "ipsec*", "tailscale",
          "ufw", "firewalld", "ip*tables*", "nftables*", "cni", "avahi", "bluetooth", "proxychains*")},
    {"disks and booting",
     LIST("fstab*", "crypttab", "exports*", "auto.*", "davfs2", "lvm", "mdadm*", "grub*", "kernel",
          "initramfs-tools", "dracut*", "mkinitcpio*", "modprobe.d", "modules*", "sysctl*", "udev")},
    {"services",
     LIST("systemd", "init", "init.d", "rc*.d", "rc.*", "runit", "sv", "supervisor*", "default",
          "sysconfig", "conf.d", "dbus-1", "xdg/autostart", "xdg/systemd", "tmpfiles.d", "log*",
          "*syslog*", "docker", "container*", "kubernetes", "rancher", "libvirt", "apache2", "httpd",
          "nginx", "lighttpd", "caddy", "letsencrypt", "postgresql", "mysql", "my.cnf*", "redis*",
          "mongo*", "postfix", "exim*", "dovecot", "cups", "snmp", "puppet*", "salt", "chef", "ansible",
          "ld.so.preload")},
    {"scheduled jobs", LIST("cron*", "anacrontab", "at.*", "periodic")},
    {"package sources",
     LIST("apt", "yum*", "dnf", "zypp", "apk/repositories", "portage", "nix", "flatpak", "PackageKit",
          "npmrc", "yarn*", "pip.conf", "xdg/pip", "uv", "xdg/uv", "conda")},
    /* They would also undo the Jail's PATH. */
    {"the variables of a login",
     LIST("environment*", "profile", "profile.d", "profile.env", "env.d", "set-environment", "bashrc",
          "zsh*", "zprofile", "zlogin", "fish", "csh*", "X11/Xsession*")},
    {"slop's to give", LIST("gitconfig", "claude-code", "codex", "opencode", "slop-*")},
    {"history", LIST(".git*", ".etckeeper", ".pwd.lock")},
};

static const char *const backups[] = {
    "*~", "*-", "*.bak", "*.old", "*.orig", "*.dpkg-*", "*.ucf-*", "*.rpmsave", "*.pacsave", NULL,
};

static const char *const known[] = {
    "ld.so.*", "localtime", "os-release", "alternatives", "terminfo", "services", "protocols", "rpc",
    "mime.types", "mailcap", "magic", "magic.*", "inputrc", "bash.bashrc", "man[._p]*", "groff", "vim*",
    "ssl", "pki", "ca-certificates*", "crypto-policies", "gnutls", "fonts", "gtk-*", "chromium*",
    "java*", "perl", "python*", "php", "php[0-9.-]*", "R", "texmf", "ImageMagick*", "xml", "sgml", "fpc*",
    "gnucobol", "mono", "subversion", "openssl", NULL,
};

/* Keys and their passwords are kept there, beside certificates of any name. */
static const char *const key_folders[] = {"ssl", "openssl", "pki", NULL};
static const char *const certificates[] = {"*.crt", "*.pem", NULL};

/* No rule can look into any other, and keys are kept in such. */
static const char *const binaries[] = {"*.cache", "localtime", "cacerts*", "*.mgc", "public_suffix_list.dat", NULL};

/* A password with no word for it: before a host, after a client's option, or hashed. Or a variable
 * with a value that is no path, whose name is the group. */
static const char logins[] =
    "(?<=\\w)(?<!mailto|email):[^\\s/:@]+@[a-z0-9]|\\s-U ?\\S+%|\\$(?:apr1|2[aby]|[156y])\\$\\S+\\$|"
    "\\b(?:mysql|mariadb)(?s:.{0,200}?)\\s-p[^\\s$]|"
    "\\b([A-Z][A-Z0-9_]*)[\"' \\t]*=[\"' \\t]*(?=[^\\s\"'$/=])";
// clang-format on

static bool
matches(const char *const *patterns, const char *path)
{
    for (; *patterns != NULL; patterns++)
        if ((**patterns == '*' || **patterns == *path) &&
            fnmatch(*patterns, path, FNM_PATHNAME | FNM_LEADING_DIR) == 0)
            return true;
    return false;
}

const char *
etc_rules_find_kind(const char *path)
{
    bool is_deep = strchr(path, '/') != strrchr(path, '/');
    for (size_t i = 0; !is_deep && i < G_N_ELEMENTS(unneeded); i++)
        if (matches(unneeded[i].patterns, path))
            return unneeded[i].kind;
    for (const char *const *pattern = backups; *pattern != NULL; pattern++)
        if (g_pattern_match_simple(*pattern, path))
            return "a backup";
    return NULL;
}

bool
etc_rules_know(const char *path)
{
    return matches(known, path);
}

/* As "jmxremote.password" and "passphrase.txt" are, and "tokenizer.ini" is not. */
static bool
is_named_for_secret(const char *name)
{
    g_autoptr(GString) text = g_string_new(name);
    g_string_replace(text, ".", "=x .", 0);
    g_string_append(text, "=x");
    return values_hold_secret(text->str, text->len);
}

const char *
etc_rules_judge_name(const char *path)
{
    const char *name = basename(path);
    bool is_known =
        etc_rules_know(path) && (!matches(key_folders, path) || matches(certificates, name));
    bool is_secret = is_known ? is_named_for_secret(name) : values_name_sounds_secret(name);
    return is_secret ? "its name" : rules_judge_name(name);
}

static bool
has_login(const char *text)
{
    static GRegex *pattern;
    if (pattern == NULL)
        pattern = g_regex_new(logins, G_REGEX_RAW | G_REGEX_OPTIMIZE, 0, NULL);
    g_autoptr(GMatchInfo) match = NULL;
    g_autoptr(GError) error = NULL;
    for (bool found = g_regex_match_full(pattern, text, -1, 0, 0, &match, &error); found;
         found = g_match_info_next(match, &error)) {
        g_autofree char *name = g_match_info_fetch(match, 1);
        if (name == NULL || *name == '\0' || values_name_sounds_secret(name))
            return true;
    }
    return error != NULL;
}

/* A name may be an index, as in env[password]. Mono names each library by a public token. */
static bool
has_secret(const char *text)
{
    g_autoptr(GString) plain = g_string_new(text);
    g_string_replace(plain, "]=", "=", 0);
    g_string_replace(plain, "] ", " ", 0);
    g_string_replace(plain, "PublicKeyToken=", " ", 0);
    g_string_replace(plain, "<map Token=", " ", 0);
    return values_hold_secret(plain->str, plain->len) || has_login(plain->str);
}

/* A password can follow its name in any syntax, so the name alone is enough. */
static bool
is_doubtful(const char *text)
{
    return values_name_sounds_secret(text) || has_secret(text) ||
           values_mix_digits(text, RANDOM_LENGTH_MIN, 1);
}

static const char *
skip_line(const char *text)
{
    text = strchrnul(text, '\n');
    return text + (*text == '\n');
}

/* The end of the comment that starts at @at, or NULL. Lines of prose that follow each other are
 * one comment; "#!" and "#if" start none that goes on. */
static const char *
skip_comment(const char *at, bool starts_line)
{
    if (g_str_has_prefix(at, "<!--")) {
        const char *end = strstr(at + strlen("<!--"), "-->");
        return end != NULL ? end + strlen("-->") : strchr(at, '\0');
    }
    const char *mark = starts_line ? at + strspn(at, " \t") : "";
    if (*mark != '#' && *mark != ';' && !g_str_has_prefix(mark, "//"))
        return NULL;

    const char *end = at;
    for (const char *next = mark; *next == *mark && next[1] != '!' && !g_ascii_isalpha(next[1]);
         next = end + strspn(end, " \t"))
        end = skip_line(next);
    return end > at ? end : skip_line(at);
}

/* Whether the rest of a file means the same without @line, and has no part of its value. */
static bool
stands_alone(const char *line)
{
    g_autofree char *bare = g_strchomp(g_strdup(line));
    bool is_quoted = false;
    for (const char *at = bare; *at != '\0'; at++)
        is_quoted ^= *at == '"' || *at == '\'';
    return !is_quoted && *bare != '\0' && strchr("\\|<>[({,-", bare[strlen(bare) - 1]) == NULL;
}

/* The end of the line at @at, or the start of a comment in it. */
static const char *
skip_setting(const char *at)
{
    const char *end = skip_line(at);
    const char *comment = memmem(at, (size_t)(end - at), "<!--", strlen("<!--"));
    return comment != NULL ? comment : end;
}

/* Keeps the name of a NAME=VALUE line, and nothing of any other. */
static void
append_masked(GString *text, const char *line)
{
    size_t length = strspn(line, G_CSET_a_2_z G_CSET_A_2_Z G_CSET_DIGITS "_.-[] \t");
    if (line[length] == '=' && !values_hold_secret(line, length))
        g_string_append_printf(text, "%.*s=slop-masked\n", (int)length, line);
}

/* Whether @line may hold the value of the name that @settings end with. */
static bool
goes_on(const GString *settings, const char *line)
{
    char last = settings->len > 0 ? settings->str[settings->len - 1] : '\n';
    return last == '>' || ((last == ':' || last == '=') && g_ascii_isspace(*line));
}

static void
append_setting(GString *settings, const char *line)
{
    g_autofree char *bare = g_strstrip(g_strdup(line));
    if (*bare != '\0')
        g_string_append_printf(settings, "%s%s", goes_on(settings, line) ? "" : "\n", bare);
}

/* Most lines of the known files are certificates and tables, which need no closer look. */
static bool
may_assign(const char *line)
{
    return strpbrk(line, "=:>") != NULL || strstr(line, " --") != NULL;
}

/* Whether @line is one word that may be what the comment above it speaks of, as "kim:secret". */
static bool
is_bare_value(const char *line)
{
    g_autofree char *word = g_strstrip(g_strdup(line));
    return g_ascii_isalnum(*word) && strpbrk(word, " \t=") == NULL &&
           strpbrk(word, ":" G_CSET_DIGITS) != NULL && !g_str_has_suffix(word, ":");
}

/* Takes the doubtful comments out of @text, and if it @is_known the secret values. Returns
 * the settings that are left, or NULL if such a comment is the name of one. The caller owns it. */
static GString *
take_apart(GString *text, bool is_known)
{
    g_autoptr(GString) settings = g_string_new(NULL);
    g_autofree char *whole = g_strdup(text->str);
    const char *at = whole + (g_str_has_prefix(whole, "\xef\xbb\xbf") ? 3 : 0);
    g_string_truncate(text, (size_t)(at - whole));
    for (bool starts_line = true, in_doubt = false; *at != '\0'; starts_line = at[-1] == '\n') {
        const char *comment_end = skip_comment(at, starts_line);
        const char *end = comment_end != NULL ? comment_end : skip_setting(at);
        g_autofree char *part = g_strndup(at, (size_t)(end - at));
        at = end;
        if (in_doubt && !is_known && is_bare_value(part))
            return NULL;
        in_doubt = comment_end != NULL &&
                   ((in_doubt && part[0] == '#' && part[1] == ' ') || is_doubtful(part));
        if (comment_end != NULL) {
            g_string_append(text, in_doubt ? "" : part);
        } else if (is_known && !may_assign(part) && !goes_on(settings, part)) {
            g_string_append(text, part);
        } else if (is_known && has_secret(part) && stands_alone(part)) {
            append_masked(text, part);
        } else {
            g_string_append(text, part);
            append_setting(settings, part);
        }
    }
    return g_steal_pointer(&settings);
}

bool
etc_rules_is_terminfo(const GString *bytes)
{
    return g_str_has_prefix(bytes->str, "\x1a\x01") || g_str_has_prefix(bytes->str, "\x1e\x02");
}

const char *
etc_rules_filter(const char *name, bool is_known, GString *text)
{
    if (strlen(text->str) != text->len)
        return is_known && (etc_rules_is_terminfo(text) || matches(binaries, name))
                   ? NULL
                   : "it is not text";

    g_autoptr(GString) settings = take_apart(text, is_known);
    const char *reason = rules_judge_content(name, text->str, text->len);
    if (reason != NULL)
        return reason;
    bool is_secret =
        settings == NULL || (is_known ? has_secret(settings->str) : is_doubtful(settings->str));
    return is_secret ? "it may hold a password" : NULL;
}
