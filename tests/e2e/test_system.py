"""What a Jail has of the system: /etc by a rule, its users and groups, /sys, and devices."""

import os
import shutil
import subprocess
from contextlib import ExitStack
from tempfile import TemporaryDirectory

import pytest

from harness.user import finish, wait_until

BWRAP = [shutil.which("bwrap"), "--dev-bind", "/", "/"]
SECRET = "hunter2"
TOKEN = f"ghp_{SECRET}" + "a1B2c" * 5 + "d3E4"
SEARCH = f"grep -Rsl {SECRET} /etc /.slop"

# Each gives nothing away by its content, so only its kind keeps it out.
UNNEEDED = """environment fstab crypttab apt/sources.list apt/auth.conf.d/a.conf yum.repos.d/a.repo
    systemd/system/a.service profile.d/a.sh default/a cron.d/a crontab pip.conf xdg/pip/pip.conf
    npmrc uv/uv.toml gitconfig docker/daemon.json netplan/a.yaml machine-id shadow
    NetworkManager/system-connections/a wpa_supplicant/a.conf network/interfaces .git/config
    vendor/a.conf.bak ld.so.preload"""
CLOSED = {
    "vendor/a.ini": f"[db]\npassword = {SECRET}\n",
    "vendor/a.yaml": f"db:\n  pass:\n    {SECRET}\n",
    "vendor/a.json": f'{{"apiKey": "{SECRET}"}}',
    "vendor/a.xml": f'<property name="db.password" value="{SECRET}"/>',
    "vendor/a.php": f"<?php define('DB_PASSWORD', '${SECRET}');",
    "vendor/a.conf": f"requirepass {SECRET}\n",
    "vendor/url.conf": f"db = postgres://kim:{SECRET}@db/app\n",
    "vendor/licence.conf": f"id = 0f3a9c1e77b2{SECRET}5d\n",
    "vendor/token": SECRET,
    "vendor/a.db": f"\0{SECRET}",
    "vendor/wide.ini": f"password={SECRET}".encode("utf-16"),
    "vendor/a.mine": SECRET,
    "vendor/own.conf": f"corp-{SECRET}",
    "vendor/denied": SECRET,
    "ssl/a.crt": f"-----BEGIN PRIVATE KEY-----\n{SECRET}\n-----END PRIVATE KEY-----\n",
    "java/a.jks": f"\0{SECRET}",
    "java/next.xml": f"<password>\n  {SECRET}\n</password>\n",
    "java/next.properties": f"password = \\\r\n  {SECRET}\r\n",
    "java/block.yaml": f"password: |\n  {SECRET}\n",
    "java/quoted.sh": f'PASSWORD="a\n{SECRET}"\n',
    "java/a.xml": f'<property name="password" value="{SECRET}"/>',
    "java/bare": TOKEN,
    "java/jmxremote.password": f"role {SECRET}",
    "pki/nssdb/key4.db": f"\0{SECRET}",
    "vendor/wifi.conf": f"psk={SECRET}",
    "vendor/proxy.conf": f"parent = kim:{SECRET}@proxy:3128",
    "vendor/dump.sh": f"mysqldump -u root \\\n  -p{SECRET} shop",
    "vendor/share.sh": f"smbclient -U kim%{SECRET} //nas/a",
    "vendor/users": f"kim:$apr1$r31.....${SECRET}/A8sYh.R1",
    "vendor/hosts": f"# host:user:password\r\ndb:kim:{SECRET}\r\n",
    "phpmyadmin/config.inc.php": f"$dbpass = '{SECRET}';",
    "manila.conf": f"password {SECRET}",
    "ssl/pass.txt": SECRET,
}
TRIMMED = {
    "vendor/b.conf": (
        f"\ufeff# The password is\r\n# {SECRET}\r\na=1\r\n# b\r\n",
        "\ufeffa=1\r\n# b\r\n",
    ),
    "vendor/b.xml": (
        f"<a><!-- <password>\n{SECRET}</password> --><!-- b --></a>",
        "<a><!-- b --></a>",
    ),
    "vendor/b.sh": (f"#!/bin/sh\n#TOKEN={SECRET}\ntrue\n", "#!/bin/sh\ntrue\n"),
    "vendor/b.yaml": (f"#password:\n#  {SECRET}\n#if a\nno-b\n", "#if a\nno-b\n"),
    "bash.bashrc": (
        f"export STRIPE_KEY={SECRET}\nPASS='{SECRET}'\nSSH_ASKPASS=/bin/a\nOLD_KEY=$A\n",
        "export STRIPE_KEY=slop-masked\nPASS=slop-masked\nSSH_ASKPASS=/bin/a\nOLD_KEY=$A\n",
    ),
    "php/www.conf": (f"env[db_password] = {SECRET}\n", "env[db_password] =slop-masked\n"),
    "ssl/a.cnf": (
        f"PIN = {SECRET}\nCipherString = HIGH:!RC4@STRENGTH\nname = email:a@b\nab+KEY==\n",
        "PIN =slop-masked\nCipherString = HIGH:!RC4@STRENGTH\nname = email:a@b\nab+KEY==\n",
    ),
    "mono/machine.config": ('<map Token="b7" type="A, PublicKeyToken=b7"/>',) * 2,
    "subversion/config": ("[auth]\n",) * 2,
    "ssl/Private_CA.crt": ("a\n", "a\n"),
    "php/tokenizer.ini": (f"a_pw =\nb = 1\nc_pw = {SECRET}", "a_pw =\nb = 1\nc_pw =slop-masked\n"),
    "java/net.properties": (
        f"keystore.type=jks\nhttp.proxyPassword={SECRET}\n",
        "keystore.type=jks\nhttp.proxyPassword=slop-masked\n",
    ),
}


class Etc:
    """An /etc of the test's own, which lasts between launches."""

    def __init__(self, user):
        self.user, self.path = user, user.home / "etc"
        self.wrap = [*BWRAP, "--bind", self.path, "/etc", "--tmpfs", "/usr/local"]
        user.spare_etc = None
        self.write("ld.so.cache", open("/etc/ld.so.cache", "rb").read())

    def write(self, name, content, mode=None):
        return self.user.write(self.path / name, content, mode)

    def sh(self, script, *flags, **options):
        return self.user.sh(script, *flags, wrap=self.wrap, **options).stdout

    def copies(self):
        return set((self.user.state / "slop/etc").iterdir())

    def settle(self):
        """Launches until a copy is used again."""
        self.sh("true")
        wait_until(lambda: (self.copies(), self.sh("true"))[0] == self.copies())


@pytest.fixture
def etc(user):
    return Etc(user)


@pytest.mark.parametrize("profile", ["default", "full"])
def test_no_planted_password_can_be_read(user, etc, profile):
    for name in UNNEEDED.split():
        etc.write(name, SECRET)
    for name, content in (CLOSED | {name: x for name, (x, _) in TRIMMED.items()}).items():
        etc.write(name, content)
    etc.write("vendor/for-root", SECRET, 0o640)
    etc.write("vendor/shut/open", SECRET).parent.chmod(0o750)
    etc.write("vendor/repository/.git/config", SECRET)
    os.mkfifo(etc.path / "vendor/fifo")
    (etc.path / "vendor/to-ssh").symlink_to(user.write(".ssh/config", SECRET))
    (etc.path / "vendor/to-fstab").symlink_to("../fstab")
    user.configure(
        "filesystem:\n secretNames: ['*.mine']\n secretPatterns: [corp-.]\n"
        " denied: [/etc/vendor/denied]"
    )
    flags = ["--profile", "full"] if profile == "full" else []

    assert etc.sh(f"{SEARCH}; true", *flags) == ""
    opens = "cat {0} >/dev/null 2>&1 || test ! -L {0} || echo {0}"
    names = [*CLOSED, "vendor/for-root"]
    assert etc.sh("cd /etc;" + ";".join(map(opens.format, names)), *flags).split() == names
    kept = user.sh(f"cd /etc; cat {' '.join(TRIMMED)}", *flags, wrap=etc.wrap, text=False).stdout
    assert kept.decode() == "".join(text for _, text in TRIMMED.values())


def test_what_is_left_out_is_named_and_can_be_mounted(user, etc):
    etc.write("fstab", "disk")
    etc.write("vendor/a.conf", "sortKey = a\n")
    etc.write("vendor/run", "#!/bin/sh\necho ran", 0o755)
    rows = user.json("validate", wrap=etc.wrap)
    assert {(row["value"], row["source"]) for row in rows if row["kind"] == "left out"} == {
        ("/etc/fstab", "disks and booting"),
        ("/etc/vendor/a.conf", "it may hold a password"),
    }
    user.run("--dry-run", "run", "true", wrap=etc.wrap)
    assert not (user.state / "slop/etc").exists()

    told = etc.sh("/etc/vendor/run; cat /etc/slop-left-out /etc/vendor/a.conf 2>&1", status=1)
    assert all(x in told for x in ("ran\n", "--ro", "/etc/fstab\t", "a.conf: Permission denied"))
    flags = ["--ro", "/etc/fstab", "--ro", "/etc/vendor"]
    assert etc.sh("cat /etc/fstab /etc/vendor/a.conf", *flags) == "disksortKey = a\n"


def test_users_names_for_the_loopback_lead_to_the_jails_own(user, etc):
    etc.write(
        "hosts", "127.0.0.1\tapp.test api.test # notes\r\n::1 six.test\n10.0.0.1 office.test\n"
    )
    found = etc.sh("getent hosts api.test six.test office.test; grep -c notes /etc/hosts; true")
    assert found.split() == ["127.0.0.1", "app.test", "api.test", "::1", "six.test", "0"]


def test_usr_local_etc_is_filtered_too(user, etc):
    (local := user.home / "local/etc").mkdir(parents=True)
    etc.wrap += ["--bind", local.parent, "/usr/local"]
    etc.settle()
    user.write(local / "a.conf", f"requirepass {SECRET}")
    user.write(local / "for-root", SECRET, 0o600)
    user.write(local / "npmrc", f"_authToken={SECRET}")
    search = f"grep -Rsh '{SECRET}\\|plain' /usr/local/etc; true"
    for text in ("plain a\n", "plain b\n"):
        user.write(local / "b.conf", text)
        etc.settle()
        assert etc.sh(search) == text
    assert etc.sh("grep -c /usr/local/etc/a.conf /etc/slop-left-out") == "1\n"
    assert "/usr/local/etc/for-root" in user.run("validate", wrap=etc.wrap).stdout
    for lifted in ("/usr/local/etc/a.conf", "/usr/local/etc"):
        assert "requirepass" in etc.sh(search, "--ro", lifted)


class RootsTrees:
    """A /usr/local and a database of the test's own, in a launch that may make idmapped mounts or,
    as in a container, may not."""

    def __init__(self, user, may_mount):
        self.user, self.local = user, user.home / "local"
        self.wrap = [*BWRAP, "--bind", self.local, "/usr/local", "--tmpfs", "/var/lib"]
        self.wrap += ["--bind", self.local / "gems", "/var/lib/gems"]
        if not may_mount:  # the search is quicker without the largest folders
            self.wrap += ["--cap-drop", "CAP_SYS_ADMIN", "--tmpfs", "/usr/share"]
        (self.local / "gems").mkdir(parents=True)

    def write(self, name, content, mode=0o644):
        return self.user.write(self.local / name, content, mode)

    def sh(self, script, *flags, **options):
        return self.user.sh(script, *flags, wrap=self.wrap, **options).stdout


@pytest.fixture
def real_root(user):
    if os.stat("/usr").st_uid != 0:
        pytest.skip("NOT TESTED: only the machine's root owns /usr; run tests/run as root")
    user.sh("true")  # the broker stays outside the wrapping
    return user


@pytest.fixture(params=["idmapped", "searched"])
def trees(real_root, request):
    return RootsTrees(real_root, may_mount=request.param == "idmapped")


@pytest.mark.root_only
def test_root_reads_of_the_system_only_what_every_user_may(trees):
    trees.write("share/open", "word open\n")
    changed = trees.write("share/deep/changed", "word changed\n")
    trees.write("share/deep/owners", "word owners\n", 0o600)
    trees.write("gems/groups", "word groups\n", 0o640)
    trees.write("shut/inner", "word inner\n").parent.chmod(0o700)
    trees.write("libexec/job", "#!/bin/sh\nword job\n", 0o700)
    (trees.local / "bin").mkdir()
    (trees.local / "bin/job").symlink_to("../libexec/job")
    env = {"PATH": f"/usr/local/bin:{trees.user.env['PATH']}"}

    search = "grep -Rh word /usr/local /var/lib/gems | cut -c6- | sort -u"
    outside = subprocess.check_output([*trees.wrap, "sh", "-c", search], text=True)
    assert outside.split() == ["changed", "groups", "inner", "job", "open", "owners"]
    assert trees.sh(search, env=env).split() == ["changed", "open"]
    changed.chmod(0o600)
    assert not trees.user.can("cat /usr/local/share/deep/changed", wrap=trees.wrap)

    asked = ["--ro", "/usr/local/shut/inner", "--ro", "/var/lib/gems/groups"]
    assert trees.sh(search, *asked).split() == ["groups", "inner", "open"]


@pytest.mark.root_only
def test_roots_own_toolchain_and_project_work_in_the_system(trees):
    for name in ("shut/v1", "own"):
        trees.write(f"{name}/lib/text", name, 0o600)
        script = "#!/bin/sh\ncat $(dirname $0)/../lib/text"
        trees.write(f"{name}/bin/{name[:3]}", script, 0o700).parents[1].chmod(0o700)
    trees.write("shut/other", SECRET).parent.chmod(0o700)
    (trees.local / "shut/now").symlink_to("v1")
    trees.write("src/app/notes", "notes", 0o600)
    env = {"PATH": f"/usr/local/shut/now/bin:/usr/local/own/bin:{trees.user.env['PATH']}"}
    trees.wrap += ["--chdir", "/usr/local/src/app"]

    script = "shu; own; mv notes moved; cat moved; cat /usr/local/shut/other; true"
    assert trees.sh(script, env=env) == "shut/v1ownnotes"


@pytest.mark.root_only
def test_root_copies_the_systems_files_with_their_owner(real_root):
    job = "cp -a /usr/share/git-core a && tar cC /usr/bin env | tar x && stat -c %u a env"
    assert real_root.sh(job).stdout == "0\n0\n"
    assert "stays root's" in real_root.sh("chown 65534:65534 env").stderr
    real_root.sh("chown 65534 env", status=1)


@pytest.mark.root_only
def test_root_loses_a_system_file_that_is_closed_while_it_runs(real_root):
    kind = subprocess.check_output(["stat", "-fc", "%T", real_root.home], text=True)
    with TemporaryDirectory(dir="/dev/shm" if "overlay" in kind else real_root.home) as folder:
        os.chmod(folder, 0o755)
        file = real_root.write(f"{folder}/a", "text")
        wrap = [*BWRAP, "--tmpfs", "/var/lib", "--bind", folder, "/var/lib/gems"]
        shell = real_root.shell(wrap=wrap)
        assert shell("cat /var/lib/gems/a") == "text"
        file.chmod(0o600)
        assert "Permission denied" in shell("cat /var/lib/gems/a 2>&1")
        finish(shell.process)


def test_each_launch_has_etc_as_it_is_then(user, etc):
    file = etc.write("vendor/deep/a", "one")
    changes = [
        (lambda: file.write_text("two") and os.utime(file, (0, 0)), "two"),
        (lambda: etc.write("vendor/deep/b", "new"), "twonew"),
        (lambda: file.chmod(0o600), "new"),
        (lambda: file.chmod(0o644), "twonew"),
        (lambda: user.configure("filesystem: {secretPatterns: [ne.]}"), "two"),
        (lambda: file.parent.chmod(0o700), ""),
    ]
    for change, expected in changes:
        etc.settle()
        change()
        assert etc.sh("cat /etc/vendor/deep/*; true") == expected
    assert len(etc.copies()) == 1


def test_copy_outlasts_its_launch_and_a_broken_one_is_replaced(user, etc):
    etc.write("a", "old")
    held = user.hold(then="cat /etc/a", wrap=etc.wrap)
    etc.write("a", "new")
    flock = [user.start("-q", "run", "cat", "/etc/a", wrap=etc.wrap) for _ in range(6)]
    assert {finish(launch) for launch in flock} == {"new"}
    assert finish(held) == "old"

    for copy in etc.copies():  # as a kill leaves it
        (copy / "stamps").unlink(missing_ok=True)
        (copy / "etc/a").unlink()
    assert etc.sh("cat /etc/a") == "new"

    etc.settle()
    for copy in etc.copies():  # as a cleaner or a restored backup does
        (copy / "etc/a").unlink()
    assert etc.sh("cat /etc/a") == "new"
    etc.settle()
    for copy in etc.copies():
        shutil.rmtree(copy / "etc")
    assert etc.sh("cat /etc/a") == "new"
    (copy,) = (x for x in etc.copies() if any(x.iterdir()))
    assert not user.can(f"touch /etc/a || ls {copy}", "--profile", "full", wrap=etc.wrap)


def test_java_and_go_that_are_not_on_path_run(user, etc):
    for name, mark in {
        "a/bin/java": "release",
        "b/bin/java": "release",
        "go/bin/go": "go.env",
    }.items():
        folder = user.write(
            name, f"#!/bin/sh\ncat $(dirname $(realpath $0))/../{mark}", 0o755
        ).parents[1]
        user.write(folder / mark, folder.name)
    (etc.path / "alternatives").mkdir()
    (etc.path / "alternatives/java").symlink_to(user.home / "a/bin/java")
    env = {"JAVA_HOME": f"{user.home}/b", "GOROOT": f"{user.home}/go"}
    assert etc.sh("/etc/alternatives/java; $JAVA_HOME/bin/java; $GOROOT/bin/go", env=env) == "abgo"

    user.sh(f"ln -s {user.home}/b jdk")
    assert not user.can("test -e ~/b", env={"JAVA_HOME": f"{user.project}/jdk"})


def test_chrome_and_the_sgml_catalog_come_without_their_neighbours(user):
    user.sh("true")
    wrap = [*BWRAP, "--tmpfs", "/opt", "--tmpfs", "/var/lib"]
    for folder in ("/opt/google/chrome", "/opt/other", "/var/lib/other", "/var/lib/sgml-base"):
        wrap += ["--dir", folder]
    wrap += ["--bind", user.write("catalog", "", 0o644), "/var/lib/sgml-base/supercatalog"]
    assert user.sh("echo /opt/* /var/lib/*", wrap=wrap).stdout == "/opt/google /var/lib/sgml-base\n"


def test_links_of_nixos_lead_to_its_store(user, etc):
    (etc.path / "static").symlink_to("/usr/lib")
    (etc.path / "os-release").symlink_to("/etc/static/os-release")
    (etc.path / "fstab").symlink_to("/etc/static/os-release")
    assert etc.sh("readlink -e /etc/os-release /etc/fstab; true") == "/usr/lib/os-release\n"


def test_launch_does_without_room_for_a_copy(user, etc):
    etc.write("a", "text")
    (store := user.state / "slop/etc").mkdir(parents=True)
    etc.wrap += ["--size", "4096", "--tmpfs", store]
    assert etc.sh("cat /etc/a") == "text"
    assert not list(user.path("runtime").glob("*/*.etc"))


def test_system_users_are_named_and_other_people_are_not(user, etc):
    etc.write("passwd", f"daemon:{SECRET}:1:1:d:/:/bin/sh\nkim:x:1000:1000:Kim:/home/kim:/bin/sh\n")
    etc.write("group", f"root:x:0:\nvideo:{SECRET}:44:kim,tester\nkim:x:1000:\n")
    names = etc.sh("getent passwd; getent group")
    assert "daemon:x:1:1:d:/:/bin/sh\n" in names and "root:x:0:\nvideo:x:44:tester\n" in names
    assert "kim" not in names and SECRET not in names


def test_limits_of_the_launchs_cgroup_show(user):
    (own,) = (x[3:].strip() for x in open("/proc/self/cgroup") if x.startswith("0::"))
    user.write("cgroups/cgroup.controllers", "cpu")
    wrap = [*BWRAP, "--bind", user.home / "cgroups", "/sys/fs/cgroup"]
    user.write(f"cgroups{own}/cpu.max", "max 100000\n")
    assert not user.can("test -e /sys/fs", wrap=wrap)
    user.write(f"cgroups{own}/cpu.max", "50000 100000\n")
    assert user.can("cd /sys/fs/cgroup && grep 50000 cpu.max && ! touch cpu.max", wrap=wrap)


def with_devices(*paths):
    """/dev/zero stands in for each."""
    binds = [word for path in paths for word in ("--dev-bind", "/dev/zero", path)]
    return [*BWRAP, "--dev", "/dev", "--bind", "/dev/shm", "/dev/shm", *binds]


def test_device_comes_with_its_part_of_sys_once_it_is_trusted(user):
    user.sh("true")  # the broker stays outside the wrapping
    wrap = with_devices("/dev/dri/renderD128", "/dev/dri/card0")
    probe = "head -c1 /dev/dri/renderD128 && grep 1:5 /sys/dev/char/1:5/dev /sys/class/mem/zero/dev"
    assert not user.can("test -e /dev/dri || test -e /sys/dev", wrap=wrap)

    user.write("app/slop.yaml", "filesystem: {devices: [/dev/dri]}")
    assert "trust" in user.refusal("run", "true", wrap=wrap)
    assert "use the device /dev/dri" in user.run("trust").stderr
    assert user.can(f"{probe} && test ! -e /dev/dri/card0 -a ! -e /sys/class/mem/null", wrap=wrap)
    assert "/dev/dri/renderD128" in user.run("validate", wrap=wrap).stdout


def test_owner_of_a_device_can_use_it_and_cannot_change_its_mode(user):
    """Root owns them all. A terminal of the test's stands in, as a granted and as a usual one."""
    user.sh("true")
    user.configure("filesystem: {devices: [/dev/kfd]}")
    with ExitStack() as stack:
        master, slave = (stack.enter_context(open(fd, "rb", 0)) for fd in os.openpty())
        mode, wrap = os.fstat(slave.fileno()).st_mode, with_devices()
        for path in ("/dev/kfd", "/dev/full"):
            wrap += ["--dev-bind", os.ttyname(slave.fileno()), path]
        user.sh("chmod 666 /dev/kfd /dev/full; printf a >/dev/kfd", wrap=wrap)
        assert (master.read(1), os.fstat(slave.fileno()).st_mode) == (b"a", mode)


def test_device_that_would_undo_the_jail_is_refused(user):
    user.sh("true")
    devices = ["/dev/sda", "/dev/mem", "/dev/tty1", "/dev/input/event0", "/dev/dri/card0"]
    wrap = [*with_devices(*devices), "--bind", user.write("file", ""), "/dev/kvm"]
    cases = dict.fromkeys([*devices, "/dev/input", "/dev/pts", "/dev/kvm"], "would undo it")
    for path, why in (cases | {"/dev/kfd": "has none", "/etc": "paths in /dev"}).items():
        user.configure(f"filesystem: {{devices: [{path}]}}")
        assert why in user.refusal("run", "true", wrap=wrap)


def test_terminals_entry_comes_from_wherever_it_is(user):
    source = user.write("own.ti", "own-term|made up,\n\tcolors#77,\n")
    places = {
        "a": {"TERMINFO": "~/a"},
        "b": {"TERMINFO_DIRS": "/missing::~/b"},
        "kitty/terminfo": {"KITTY_INSTALLATION_DIR": "~/kitty"},
        "share/terminfo": {"GHOSTTY_RESOURCES_DIR": "~/share/ghostty"},
        ".nix-profile/share/terminfo": {},
        ".terminfo": {},
    }
    user.env["TERM"] = "own-term"
    (user.home / "share/ghostty").mkdir(parents=True)
    for place, variables in places.items():
        assert not user.can("tput colors", cause="unknown terminal")
        (user.home / place).mkdir(parents=True)
        subprocess.run(["tic", "-o", user.home / place, source], check=True)
        env = {name: x.replace("~", str(user.home)) for name, x in variables.items()}
        assert user.sh("tput colors", env=env).stdout == "77\n"
        shutil.rmtree(user.home / place)

    user.write("a/o/own-term", SECRET)
    assert user.sh(f"{SEARCH}; true", env={"TERMINFO": f"{user.home}/a"}).stdout == ""


def test_var_run_leads_to_run_as_clients_of_local_servers_expect(user):
    assert user.sh("echo a >/run/f; cat /var/run/f").stdout == "a\n"


def test_git_that_was_built_from_source_has_its_system_config(user, etc):
    user.write("local/etc/gitconfig", f"[github]\ntoken = {SECRET}\n[user]\nemail = a@b\n")
    program = "export GIT_CONFIG_SYSTEM=${GIT_CONFIG_SYSTEM-/usr/local/etc/gitconfig}"
    user.write("local/bin/git", f'#!/bin/sh\n{program}\nexec /usr/bin/git "$@"', 0o755)
    etc.wrap += ["--bind", user.home / "local", "/usr/local"]
    env = {"PATH": f"/usr/local/bin:{user.env['PATH']}"}
    assert etc.sh("git config --system -l", env=env) == "user.email=a@b\n"
