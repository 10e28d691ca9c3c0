"""Reading the file of `docker run --env-file`: all that follows the first '=' is the value."""

from envvars.files.parsed import MAX_LINES, TOO_MANY_LINES, BadFile, Parsed, with_unix_lines


def read(text: str) -> Parsed:
    text, parsed = with_unix_lines(text), Parsed()
    if text.count("\n") > MAX_LINES:
        raise BadFile("", TOO_MANY_LINES)
    for number, line in enumerate(text.split("\n"), start=1):
        place, entry = f"line {number}", line.lstrip()
        if not entry or entry.startswith("#"):
            continue
        name, equals, value = entry.partition("=")
        if not equals:
            cause = "Docker would take a bare name's value from the host. Write the value here"
            raise BadFile(place, f"this is not KEY=value. {cause}")
        key = name.rstrip()
        # Docker itself refuses `KEY = value`, so no working file means those spaces.
        parsed.add(place, key, value if key == name else value.strip())
        if parsed.variables[key] != value.strip():
            parsed.warn(place, f"{key} starts or ends with a space, which Docker's format keeps")
    return parsed
