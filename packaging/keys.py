#!/usr/bin/env python3
"""Writes the JSON Schema and slop.yaml(5) from the table of launcher/config/keys.h.

Usage: keys.py DUMP-KEYS SCHEMA TEMPLATE PAGE VERSION DATADIR
"""

import json
import re
import subprocess
import sys
from pathlib import Path

PROGRAM, SCHEMA_FILE, TEMPLATE, PAGE_FILE, VERSION, DATA = sys.argv[1:]
TABLE = json.loads(subprocess.check_output([PROGRAM]))
PROVIDERS = TABLE["providers"].split(", ")
LAYERS = ("profile", "agent", "accountEntry")  # the types that take rows of the table

# slop reads any scalar as text, and null leaves a key unset.
TEXT = {"type": ["string", "number", "boolean", "null"]}
STRING = {"type": ["string", "null"]}
NOT_NULL = {"not": {"type": "null"}}
SWITCH = {
    "type": ["boolean", "string", "null"],
    "pattern": "^([Tt][Rr][Uu][Ee]|[Ff][Aa][Ll][Ss][Ee])$",
}
UNKNOWN_VARIABLE = r"(^|[^${])\{(?!(home|cwd|project|xdg_runtime|log_path|state)\})[A-Za-z_]+\}"
TEMPLATED = {**TEXT, "not": {"type": "string", "pattern": UNKNOWN_VARIABLE}}
PATH = {**TEMPLATED, "minLength": 1}
CLOUD_NAME = {"pattern": "^[a-z0-9][a-z0-9-]{0,62}$"}
ACCOUNT_NAME = {**TEXT, "pattern": r"^(?!\.\.?$)[A-Za-z0-9._-]{1,64}$"}
LAYER_NAME = {**TEXT, "pattern": "^(?!slop$|slop-)[A-Za-z0-9][A-Za-z0-9._-]{0,63}$"}
VARIABLE_NAME = {"type": ["string", "boolean", "null"], "pattern": "^[A-Za-z_][A-Za-z0-9_]*$"}
MODEL_ID = {**TEXT, "pattern": "^(?!-|.*[:-]cloud$)[A-Za-z0-9._:/@+-]{1,200}$"}
HOST_FORMS = [
    *TABLE["hostSets"],
    r"(\*\.)?[A-Za-z0-9_][A-Za-z0-9_.-]*(:[0-9]+)?",
    "[0-9.]+/[0-9]+(:[0-9]+)?",
    r"\[?[0-9A-Fa-f]*:[0-9A-Fa-f.]*:[0-9A-Fa-f:.]*(/[0-9]+)?\]?(/[0-9]+)?(:[0-9]+)?",
]
HOST = {"type": ["string", "boolean", "null"], "pattern": rf"^\s*({'|'.join(HOST_FORMS)})\s*$"}
PORTS = {
    "type": ["integer", "string"],
    "minimum": 1,
    "maximum": 65535,
    "pattern": "^ *[0-9]+ *(- *[0-9]+ *)?(: *[0-9]+ *(- *[0-9]+ *)?)?$",
}


def number(least, most):
    limits = {"minimum": least, "maximum": most}
    return {"type": ["integer", "string", "null"], **limits, "pattern": "^0*[1-9][0-9]*$"}


def list_of(item):
    return {"type": ["array", "null"], "items": item}


def having(*names):
    return {"type": "object", "required": [*names], "properties": dict.fromkeys(names, NOT_NULL)}


def merge(schema, more):
    both = {**schema, **more}
    for key in schema.keys() & more.keys():
        if isinstance(schema[key], dict):
            both[key] = merge(schema[key], more[key])
    return both


# What the name of a type in launcher/config/ adds to the schema that follows from its kind.
NAMED = {
    "switch": SWITCH,
    "path": PATH,
    "absolutePath": {
        **STRING,
        "pattern": r"^(/|~/|\{home\}|\{xdg_runtime\})([^{]|\{home\}|\{xdg_runtime\})*$",
    },
    "credentialFile": {**PATH, **STRING},
    "string": {"type": "string"},
    "regex": {"minLength": 1},
    "podman": {"anyOf": [SWITCH, {**PATH, "type": "string", "pattern": "/"}]},
    "projectName": {"pattern": r"^(?!\.\.?$)[^/\x00-\x1f\x7f-\x9f]{1,128}$"},
    "accountName": ACCOUNT_NAME,
    "layerName": LAYER_NAME,
    "variableName": VARIABLE_NAME,
    "hosts": list_of(HOST),
    "ports": list_of(PORTS),
    "profiles": {"propertyNames": {**LAYER_NAME, "not": {"enum": TABLE["profiles"]}}},
    "agents": {"propertyNames": {**LAYER_NAME, "not": {"enum": TABLE["offlineVerbs"]}}},
    "variables": {"propertyNames": VARIABLE_NAME},
    "variable": having("command"),
    "mount": {"required": ["path"], "properties": {"path": {"allOf": [NOT_NULL]}}},
    "accounts": {"propertyNames": ACCOUNT_NAME},
    "account": {
        "type": "object",
        "required": ["type"],
        "properties": {
            "type": {"enum": ["oauth", "apikey", "none"]},
            "provider": ACCOUNT_NAME,
            "keyCommand": {"minLength": 1, "maxLength": 4096},
            "region": CLOUD_NAME,
            "cloudProject": CLOUD_NAME,
        },
        "not": having("keyFile", "keyCommand"),
        "if": {"properties": {"type": {"enum": ["oauth", "none"]}}},
        "then": {
            "properties": {
                "keyFile": {"type": "null"},
                "keyCommand": {"type": "null"},
                "region": {"type": "null"},
                "cloudProject": {"type": "null"},
                "sealed": {"not": {"const": True}, "pattern": "^[Ff]"},
            }
        },
    },
    "providers": {"propertyNames": {"not": {"enum": TABLE["reservedProviders"].split(", ")}}},
    "provider": {
        **having("variable"),
        "anyOf": [
            having("baseUrl"),
            {"required": ["hosts"], "properties": {"hosts": {"type": "array", "minItems": 1}}},
        ],
    },
    "baseUrl": {**STRING, "pattern": "^[Hh][Tt][Tt][Pp][Ss]://[A-Za-z0-9_.-]+(:[0-9]+)?(/[^?]*)?$"},
    "endpoints": {},
    "endpointName": {"pattern": "^[A-Za-z0-9][A-Za-z0-9_-]{0,47}$"},
    "port": number(1, 65535),
    "refused": {"type": "null"},
    "model": having("id"),
    "modelId": MODEL_ID,
}

# The records that may be written as one value instead.
SHORT_FORMS = {"mount": PATH, "variable": TEMPLATED, "model": MODEL_ID}

# Endpoints are checked against each other only once they are enabled.
ENABLED_ENDPOINTS = {
    "if": {"required": ["enable"], "properties": {"enable": {"const": True}}},
    "then": {
        "properties": {
            "settings": {
                "properties": {"endpoints": {"maxItems": 32, "items": having("name", "port")}}
            }
        }
    },
}


def keys_in(place, section=""):
    """The rows that may stand there, each with its own name, and a section with its keys."""
    found = []
    for key in TABLE["keys"]:
        parent, _, name = key["name"].rpartition(".")
        if key[place] and parent == section:
            below = {} if key["type"] else {"keys": keys_in(place, key["name"])}
            found.append({**key, "name": name, **below})
    return found


def keys_of(type_):
    return keys_in(type_["name"]) if type_["name"] in LAYERS else type_["fields"]


def help_for(key):
    lists = {
        "PROVIDERS": PROVIDERS,
        "PROFILES": TABLE["profiles"],
        "HOST_SETS": TABLE["hostSets"],
        "PROFILE_KEYS": [key["name"] for key in keys_in("profile")],
    }
    text = re.sub(r"@([A-Z_]+)@", lambda m: ", ".join(f"`{n}`" for n in lists[m[1]]), key["help"])
    return text + " In the user's config.yaml only." * (key.get("user", 0) > key.get("project", 0))


def schema_of_keys(keys):
    properties = {
        key["name"]: {
            "description": help_for(key),
            **(schema_of_type(key["type"]) if key["type"] else schema_of_keys(key["keys"])),
        }
        for key in keys
    }
    return {"type": ["object", "null"], "additionalProperties": False, "properties": properties}


def schema_of_kind(type_):
    kind, most = type_["kind"], type_["most"]
    if keys_of(type_):
        return schema_of_keys(keys_of(type_))
    if kind == "number":
        return number(type_["least"], most)
    if type_["words"] and type_["name"] != "switch":
        return {"enum": [*type_["words"], None]}
    if kind == "list":
        return {**list_of(schema_of_type(type_["item"])), **({"maxItems": most} if most else {})}
    if kind == "mapping":
        entries = {
            "type": ["object", "null"],
            "additionalProperties": schema_of_type(type_["item"]),
        }
        return {**entries, **({"maxProperties": most} if most else {})}
    return {**TEXT, **({"maxLength": most} if most else {})}


def schema_of_type(type_):
    name, schema = type_["name"], schema_of_kind(type_)
    if type_["pattern"]:
        schema["pattern"] = type_["pattern"]
    if name not in (None, *LAYERS):
        schema = merge(schema, NAMED[name])
    if name in SHORT_FORMS:
        return {"if": {"type": "object"}, "then": schema, "else": SHORT_FORMS[name]}
    return list_of(schema) if name == "endpoints" else schema


def make_schema():
    schema = {
        "$schema": "https://json-schema.org/draft/2020-12/schema",
        "title": "slop.yaml",
        "description": "A project's slop.yaml, or the user's config.yaml. See slop.yaml(5).",
        **schema_of_keys(keys_in("user")),
    }
    return merge(schema, {"properties": {"localAi": ENABLED_ENDPOINTS}})


def escape(text):
    return (
        re.sub(r"(?<![a-z])-|-(?=local)", r"\\-", text).replace("~", r"\(ti").replace("@", r"\(at")
    )


def typeset(text):
    """A line for each sentence, and one for each word in bold, with the signs that follow it."""
    for sentence in re.split(r"(?<=\.) ", escape(text)):
        parts = iter(re.split(r" ?`(.*?)`([.,:;]?) ?", sentence))
        for plain in parts:
            bold, signs = next(parts, None), next(parts, None)
            yield from [plain] if plain else []
            yield from [f'.BR "{bold}" {signs}' if signs else f'.B "{bold}"'] if bold else []


def shape_of(type_):
    if type_["name"] == "switch":
        return ": true | false"
    if type_["words"]:
        return ": " + " | ".join(type_["words"])
    if type_["kind"] == "number":
        return f": {type_['least']} to {type_['most']}"
    return ": [...]" if type_["kind"] == "list" or type_["name"] in ("hosts", "endpoints") else ":"


def keys_below(key):
    """Those that the page lists there. A profile's are the file's, as are two of an agent's."""
    if key["type"] is None:
        return key["keys"]
    if key["name"] == "profiles" or key.get("agent"):
        return []
    below = keys_of(key["type"]["item"] or key["type"])
    return [key for key in below if not key.get("profile")]


def typeset_keys(keys):
    for key in keys:
        yield from [".TP", f'.BR {key["name"]} "{shape_of(key["type"]) if key["type"] else ":"}"']
        yield from typeset(help_for(key))
        if keys_below(key):
            yield from [".RS", *typeset_keys(keys_below(key)), ".RE"]


def make_page():
    keys = keys_in("user")
    lines = [*typeset_keys(key for key in keys if not keys_below(key))]
    for key in filter(keys_below, keys):
        lines += [f".SS {key['name']}", *typeset(help_for(key))]
        lines += typeset_keys(keys_below(key))
    values = {"KEYS": "\n".join(lines), "VERSION": VERSION, "DATA": DATA}
    return re.sub(r"@([A-Z]+)@", lambda match: values[match[1]], Path(TEMPLATE).read_text())


Path(SCHEMA_FILE).write_text(json.dumps(make_schema(), indent=2) + "\n")
Path(PAGE_FILE).write_text(make_page())
