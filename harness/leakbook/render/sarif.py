"""A scan as SARIF 2.1.0, which code hosts show on the lines of a pull request."""

import json
import re
from typing import Any
from urllib.parse import quote

from leakbook.model.scan import Scan, ScanFinding
from leakbook.render.text import growth, named_triggers
from leakbook.version import __version__

SCHEMA = "https://json.schemastore.org/sarif-2.1.0.json"


def rule_id(finding: ScanFinding) -> str:
    return "leak/" + finding.mechanism.lower().replace(" ", "-")


def as_text(text: str) -> str:
    """In a message, brackets make a link and braces a placeholder."""
    return re.sub(r"[\\\[\]]", r"\\\g<0>", text).replace("{", "{{").replace("}", "}}")


def result(finding: ScanFinding) -> dict[str, Any]:
    file, line = finding.location or ("", 1)
    opening = f"Suspect, not confirmed. {finding.doubt} " if finding.doubt else ""
    message = (
        f"{opening}{finding.name} grows: {growth(finding)}. Remedy: {finding.remedy}. "
        f"Fed by {', '.join(named_triggers(finding))}. To reproduce: {finding.command}"
    )
    place = {"artifactLocation": {"uri": quote(file)}, "region": {"startLine": max(line, 1)}}
    return {
        "ruleId": rule_id(finding),
        "level": "note" if not finding.fails else "warning" if finding.doubt else "error",
        "message": {"text": as_text(message)},
        "locations": [{"physicalLocation": place}],
        "partialFingerprints": {"leakbook/v1": min(finding.causes)},
        "properties": {"owner": finding.owner, "evidence": finding.evidence, "known": finding.is_known},
    }


def sarif(scan: Scan) -> str:
    findings = (*scan.findings, *scan.suspects)
    mechanisms = {rule_id(each): each.mechanism for each in findings}
    rules = [
        {"id": name, "shortDescription": {"text": f"Memory leak: {mechanism}"}}
        for name, mechanism in sorted(mechanisms.items())
    ]
    driver = {"name": "leakbook", "version": __version__, "rules": rules}
    run = {"tool": {"driver": driver}, "results": list(map(result, findings))}
    return json.dumps({"$schema": SCHEMA, "version": "2.1.0", "runs": [run]}, indent=1) + "\n"
