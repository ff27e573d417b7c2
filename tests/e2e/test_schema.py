"""The JSON Schema against slop's own parser."""

import json
import re
from pathlib import Path

import pytest
import yaml
from jsonschema import Draft202012Validator

from harness.user import SLOP

pytestmark = pytest.mark.user_only

SHARE = Path(SLOP).parent.parent / "share"
SCHEMA = json.loads((SHARE / "slop/slop.schema.json").read_text())
fits = Draft202012Validator(SCHEMA).is_valid

# What an entry needs beside the key that is tried, by the key that holds such entries.
NEEDED = {
    "accounts": {"type": "apikey"},
    "providers": {"variable": "K", "hosts": ["corp.test"]},
    "mounts": {"path": "a"},
    "models": {"id": "m"},
}
SHAPES = [None, True, 7, "", "mine", "/a", [], ["mine"], [7], [[]], {}]

ACCEPTED = """
projectName: Üñí 1
accountSettings: {-a.b: {folders: [~/a], git: {name: Kim Ü}, nesting: true}, b: null}
accounts: {a.b: {type: oauth, sealed: false}}
accounts: {k: {type: apikey, keyFile: "{home}/k", sealed: "TRUE"}}
accounts: {k: {type: apikey, keyFile: ~/k, keyCommand: null}}
network: {allow: ["*.a.test", A.test., "a.test:8", 192.0.2.0/24:80, "2001:db8::/32", "@npm"]}
network: {allow: ["[2001:db8::7]:8080", 192.0.2.7], askSeconds: "3600", providerSeconds: 86400}
network: {forward: [1, "65535", 8000-8010], publish: ["8080:3000", "9000-9001:8000-8001"]}
projectEnv: {A: "${B} {{c}} {state}", _1: 1.5, C: {command: x}, D: null}
filesystem: {secretNames: ["*.db"], secretPatterns: ["a{3}"], mounts: ["~/a", {path: b}]}
tools: {only: [g++, /usr/lib/gcc], podman: "{xdg_runtime}/podman.sock"}
agents: {claude: null, x: {credentialFile: "{state}/a"}, y: {credentialFile: ~/.y/z}}
providers: {corp: {variable: K, baseUrl: "https://corp.test:8443/v1", routes: ["POST /v1/*"]}}
localAi: {enable: true, settings: {endpoints: [{name: a, port: 1, models: ["a/b:8b"]}]}}
localAi: {enable: false, settings: {endpoints: [{name: a}]}}
"""
REFUSED = """
[agent]
projectName: a/b
accountSettings: {a b: {}}
accountSettings: {a: {folders: [src]}}
accountSettings: {a: {git: {email: "<a>"}}}
projectName: ..
defaultAccount: a b
accounts: {..: {type: oauth}}
accounts: {a: null}
accounts: {a: {provider: openai}}
accounts: {a: {type: oauth, sealed: true}}
accounts: {a: {type: oauth, keyCommand: x}}
accounts: {a: {type: apikey, keyFile: /k, keyCommand: x}}
accounts: {a: {type: apikey, keyFile: "{project}/k"}}
network: {allow: ["https://a.test"]}
network: {allow: [a.test/path]}
network: {allow: ["*"]}
network: {allow: ["@none"]}
network: {allow: [a b]}
network: {forward: [0]}
network: {publish: [65536]}
network: {askSeconds: 3601}
network: {providerSeconds: 0}
nesting: "yes"
projectEnv: {1A: b}
projectEnv: {A: "{typo}"}
passEnv: [A=b]
filesystem: {denied: ["*.key"]}
filesystem: {secretNames: [a/b]}
filesystem: {secretPatterns: [""]}
filesystem: {mounts: [{mode: rw}]}
tools: {blocked: [/bin/sh]}
tools: {only: ["a, b"]}
agents: {slop-x: {}}
agents: {pi-local: {}}
agents: {x: {credentialFile: ~/../a}}
profiles: {full: {}}
providers: {openai: {variable: K, hosts: [a.test]}}
providers: {corp: {variable: K}}
providers: {corp: {variable: K, baseUrl: "http://corp.test"}}
providers: {corp: {variable: K, hosts: [a.test], routes: [PUT /]}}
localAi: {enable: true, settings: {endpoints: [{name: a}]}}
localAi: {settings: {endpoints: [{name: a, port: 1, models: ["big:cloud"]}]}}
"""


def referred(schema):
    return SCHEMA["$defs"][schema["$ref"].rpartition("/")[2]]


def resolve(schema):
    """The schema, with references followed, for a value that is a mapping where it can be one."""
    if "$ref" in schema:
        return resolve(referred(schema))
    return schema["then"] if schema.get("if") == {"type": "object"} else schema


def mappings(schema=SCHEMA, place=lambda value: value, holder=None):
    """Each mapping with fixed keys: its properties, and what makes a document of its content."""
    schema = resolve(schema)
    if "items" in schema:
        yield from mappings(schema["items"], lambda value: place([value]), holder)
    elif schema.get("additionalProperties"):
        entry = schema["additionalProperties"]
        yield from mappings(entry, lambda value: place({"mine": value}), holder)
    elif "properties" in schema:

        def fill(content):
            return place(NEEDED.get(holder, {}) | content)

        yield schema["properties"], fill
        for key, below in schema["properties"].items():
            yield from mappings(below, lambda value, key=key: fill({key: value}), key)


def complaint(user, text):
    """What the parser says of the user's file; empty if it takes it."""
    user.configure(text)
    result = user.run("accounts", "list", "--json", status=None)
    assert result.returncode == 0 or "config.yaml:" in result.stderr, result.stderr
    return result.stderr


def test_it_is_a_schema_and_describes_each_key():
    Draft202012Validator.check_schema(SCHEMA)
    for properties, _ in mappings():
        for key, schema in properties.items():
            while "description" not in schema:
                assert "$ref" in schema, key
                schema = referred(schema)


def test_both_know_the_same_keys_in_each_place(user):
    for properties, fill in mappings():
        document = fill({"noSuchKeyAtAll": 1})
        known = re.search(r"known here: (.*)\)", complaint(user, json.dumps(document)))
        assert set(known[1].split(", ")) == set(properties), document
        assert not fits(document)


def test_both_take_the_same_shapes_and_choices_for_each_key(user):
    tried, disputed = [], []
    for properties, fill in mappings():
        for key, schema in properties.items():
            if (key, schema) in tried:
                continue
            tried.append((key, schema))
            for value in SHAPES + resolve(schema).get("enum", []):
                document = fill({key: value})
                if fits(document) == bool(said := complaint(user, json.dumps(document))):
                    disputed.append((document, said))
    assert len(tried) > 60 and disputed == []


@pytest.mark.parametrize(("samples", "valid"), [(ACCEPTED, True), (REFUSED, False)], ids=["+", "-"])
def test_both_judge_the_samples_alike(user, samples, valid):
    for sample in samples.strip().splitlines():
        assert fits(yaml.safe_load(sample)) == valid, sample
        assert (complaint(user, sample) == "") == valid, sample


def test_both_take_every_example_in_the_manual(user):
    pages = "".join(page.read_text() for page in (SHARE / "doc/slop").rglob("*.md"))
    examples = re.findall(r"```yaml\n(.*?)```", pages, re.S)
    examples += re.findall(r"\.EX\n(.*?)\.EE", (SHARE / "man/man5/slop.yaml.5").read_text(), re.S)
    assert len(examples) > 10
    for example in examples:
        assert fits(yaml.safe_load(example)), example
        assert complaint(user, example) == "", example


def test_the_man_page_has_every_key_and_choice():
    page = (SHARE / "man/man5/slop.yaml.5").read_text()
    set_apart = set(re.findall(r"\w+", " ".join(re.findall(r"^\.(?:B|BR|RB|SS) .*", page, re.M))))
    for properties, _ in mappings():
        for key, schema in properties.items():
            assert {key, *filter(None, resolve(schema).get("enum", []))} <= set_apart
