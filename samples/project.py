"""A made-up code base, and what tools print about it."""

import json

NOUNS = ["invoice", "order", "parcel", "refund", "coupon", "basket", "supplier", "payout", "customer", "warehouse"]
LAYERS = ["service", "rules", "report"]
VERBS = ["load", "validate", "settle", "archive", "merge", "export", "reprice", "audit", "split", "approve", "notify"]
FIELDS = ["total", "discount", "tax", "weight"]
FUNCTION = '''\
def {verb}_{noun}_{field}(session: Session, {noun}_id: int, *, dry_run: bool = False) -> Decimal:
    """Work out the {field} of one {noun}, and record the change unless this is a dry run."""
    record = session.get(Record, {noun}_id)
    if record is None:
        raise LookupError(f"there is no such record in this account: {{{noun}_id}}")
    lines = [line for line in record.lines if not line.cancelled and line.quantity > 0]
    amount = sum((line.unit_price * line.quantity for line in lines), start=Decimal(0))
    if amount > session.settings.review_threshold and not record.approved_by:
        logger.warning("held for review, because the amount is over the threshold")
        session.queue_for_review(record, reason="over the threshold")
    result = round_half_up(amount, rule="{verb}-{noun}-{field}")
    if not dry_run:
        session.add(AuditEntry(record=record, amount=result, author=session.user))
        session.commit()
    return result


'''
IMPORTS = """\
import logging
from decimal import Decimal

from shop.database import AuditEntry, Record, Session
from shop.money import round_half_even, round_half_up

logger = logging.getLogger(__name__)


"""
TEST = """\
def test_{name}_rounds_a_half_cent_to_even(session, record_with_half_cent):
    result = {name}(session, record_with_half_cent.id, dry_run=True)
    assert result == Decimal("10.12")
    assert session.audit_entries() == []


"""


class Project:
    def __init__(self, root, random):
        self.root, self.random = root, random
        self.files = {self.path(noun, layer): self._module(noun) for noun in NOUNS for layer in LAYERS}

    def path(self, noun, layer):
        return f"{self.root}/shop/{noun}_{layer}.py"

    def _module(self, noun):
        pairs = [(verb, field) for verb in VERBS for field in FIELDS]
        chosen = sorted(self.random.sample(pairs, self.random.randint(9, 18)))
        return IMPORTS + "".join(FUNCTION.format(noun=noun, verb=verb, field=field) for verb, field in chosen)

    def functions(self, path):
        return [line[4:].partition("(")[0] for line in self.files[path].splitlines() if line.startswith("def ")]

    def fix(self, path):
        """Changes one line of the file, and gives it before and after."""
        old = self.random.choice([line for line in self.files[path].splitlines() if "= round_half_up(" in line])
        new = old.replace("round_half_up", "round_half_even")
        self.files[path] = self.files[path].replace(old, new)
        return old, new

    def tests_for(self, path):
        return "".join(TEST.format(name=name) for name in self.functions(path)[:9])

    def grep(self, word):
        return "\n".join(
            f"{path.removeprefix(self.root + '/')}:{number}:{line}"
            for path, text in self.files.items()
            for number, line in enumerate(text.splitlines(), 1)
            if word in line
        )

    def test_run(self, noun, failing):
        names = [name for layer in LAYERS for name in self.functions(self.path(noun, layer))]
        cases = [f"tests/test_{noun}.py::test_{name}[{case}]" for name in names for case in ("empty", "usual")]
        failed = cases[3 : 3 + failing]
        lines = ["============================= test session starts =============================="]
        lines += [f"{case} {'FAILED' if case in failed else 'PASSED'}" for case in cases]
        lines += [f"FAILED {case} - AssertionError: assert Decimal('10.13') == Decimal('10.12')" for case in failed]
        counts = f"{failing} failed, " * bool(failing) + f"{len(cases) - failing} passed"
        return "\n".join([*lines, f"========================= {counts} in 4.21s ========================="])

    def records(self, noun):
        rows = [
            {"id": 7100 + row, "kind": noun, "status": "held" if row == 17 else "settled", "currency": "EUR"}
            for row in range(45)
        ]
        return json.dumps(rows, indent=2)


def rules(count):
    """Filler for a system prompt or a project's notes, at about twenty tokens a rule."""
    advice = [
        "read the code that calls it before you change what it returns",
        "keep amounts as decimals from the database to the page",
        "run the tests of that module before you say that it works",
        "leave the audit trail as it is, and add a new entry for a correction",
    ]
    cases = [f"When you {verb} any {noun}, {line}." for line in advice for noun in NOUNS for verb in VERBS]
    return "\n".join(cases[:count])
