"""What other secret managers print: Vault, AWS and Doppler. Infisical's is a list of pairs."""

from collections.abc import Callable, Iterator

from envvars.files import trees
from envvars.files.parsed import BadFile, Parsed
from envvars.files.trees import NOTHING, Node

Fields = dict[str, Node]
# Where a variable stands, its key and its value.
Entries = Iterator[tuple[str, Node, Node]]

# How the base64 of everything that AWS KMS encrypts begins.
_KMS_CIPHERTEXT = ("AQICAH", "AQECAH")


def recognise(fields: Fields) -> Callable[[Fields, Parsed], Entries] | None:
    """No flat object of variables is taken for one of these."""
    if "lease_duration" in fields and fields.get("data", NOTHING).kind in ("mapping", "null"):
        return _vault
    if "VersionId" in fields and ":secretsmanager:" in fields.get("ARN", NOTHING).text:
        return _secrets_manager
    if fields.get("Parameters", NOTHING).kind == "list":
        return _parameter_store
    if fields and all("computed" in value.fields() for value in fields.values()):
        return _doppler
    return None


def numbered(mapping: Node) -> Entries:
    for number, (key, value) in enumerate(mapping.pairs(), start=1):
        yield key.place(f"entry {number}"), key, value


def _vault(fields: Fields, _parsed: Parsed) -> Entries:
    secret = fields["data"]
    inner = secret.fields()
    if inner.keys() == {"data", "metadata"} and "version" in inner["metadata"].fields():
        secret = inner["data"]  # Version 2 of the KV engine.
    if secret.kind != "mapping":
        raise BadFile("", "Vault gave no values: this version is deleted, destroyed or wrapped")
    return numbered(secret)


def _secrets_manager(fields: Fields, _parsed: Parsed) -> Entries:
    text = fields.get("SecretString", NOTHING).text
    if not text.lstrip().startswith("{"):
        cause = "this AWS secret is one value, not keys with values. Store it with `hyac set`"
        raise BadFile("", cause)
    try:
        return numbered(trees.of_json(text)[0])
    except BadFile as error:
        raise BadFile("SecretString", error.fields["file"]) from None


def _parameter_store(fields: Fields, parsed: Parsed) -> Entries:
    if fields.get("NextToken", NOTHING).text:
        cause = "this is only one page of parameters. Leave out --max-items and --no-paginate"
        raise BadFile("", cause)
    if fields.get("InvalidParameters", NOTHING).children:
        raise BadFile("", "AWS did not find every parameter: see InvalidParameters")
    folders: dict[str, str] = {}
    for number, item in enumerate(fields["Parameters"].children, start=1):
        place, parameter = item.place(f"parameter {number}"), item.fields()
        if not parameter.keys() >= {"Name", "Value"}:
            raise BadFile(place, "it needs a Name and a Value, as get-parameters-by-path gives")
        folder, _, key = parameter["Name"].text.rpartition("/")
        yield place, Node("text", key), parameter["Value"]
        secure = parameter.get("Type", NOTHING).text == "SecureString"
        if secure and parameter["Value"].text.startswith(_KMS_CIPHERTEXT):
            raise BadFile(place, f"{key} is still encrypted. Add --with-decryption")
        if folders.setdefault(key, folder) != folder:
            raise BadFile(place, f"{key} is in two paths. Import one path at a time")
    if len(set(folders.values())) > 1:
        parsed.warn("Parameters", "they have several paths, and each key is its name's last part")


def _doppler(fields: Fields, _parsed: Parsed) -> Entries:
    for number, (key, secret) in enumerate(fields.items(), start=1):
        place, value = secret.place(f"entry {number}"), secret.fields()["computed"]
        if value.kind == "null":
            cause = "Doppler withheld this restricted value. Download it with a service token"
            raise BadFile(place, cause)
        yield place, Node("text", key), value
