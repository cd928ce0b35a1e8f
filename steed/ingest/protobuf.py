"""Imports Protobuf: each thread's share of the decoding, and the causes of faults."""

from array import array
from collections.abc import Iterable
from contextlib import closing
from dataclasses import replace
from functools import partial
from typing import Any

from steed.execution.jobs import advance, checkpoint
from steed.ingest import shredder
from steed.ingest.blocks import NOTHING_KNOWN, Block, blocks_of_messages, plan_blocks
from steed.ingest.faults import WireFault
from steed.ingest.framing import RUNS_PAST_END, Head, better_framing, looks_like_json
from steed.ingest.importer import ImportSummary, Target, in_commits, run_import
from steed.ingest.inputs import Input
from steed.ingest.pace import Pace
from steed.ingest.shredder import Outcome, Report
from steed.ingest.upgrade import upgrading
from steed.ingest.wire_format import WireFormat
from steed.storage.transaction import Transaction
from steed_ext.builder import Builder
from steed_ext.errors import ParseError
from steed_ext.protobuf_decoder import ProtobufDecoder


class Decoder:
    def __init__(
        self,
        transaction: Transaction,
        form: WireFormat,
        layout: str,
        skip_bad: bool,
        keeps_good: bool = False,
    ) -> None:
        self._transaction = transaction
        self._form = form
        self._layout = layout
        self._skip_bad = skip_bad
        self._keeps_good = keeps_good
        self._type = form.schema.number_of(form.schema.message)
        self._builder = Builder()
        self._decoder = ProtobufDecoder(form.schema.types, self._builder)
        self._head: Head | None = None  # Of the input that last had a fault.
        self._misreading = ""

    def run(self, task: list[Block]) -> Outcome:
        outcome, decoder = Outcome(), self._decoder
        for block in map(Block.filled, task):
            known, unknown = decoder.known_fields, decoder.unknown_fields
            report = Report(block.name, first=True, size=block.size, tally=block.tally, unit="byte")
            outcome.reports.append(report)
            goes_on = self._decode(block, outcome, report)
            unknown = decoder.unknown_fields - unknown
            starts_input = block.head is not None and not (block.offset or block.first)
            if goes_on and starts_input and unknown and decoder.known_fields == known:
                goes_on = self._note(NOTHING_KNOWN, block, outcome)
                self._builder.clear()
            if not goes_on:
                report.stopped = True
                if self._misreading or not self._keeps_good:
                    self._builder.clear()
                break
            outcome.unknown_fields += unknown
            if len(outcome.reports) == 1 and block.size:
                shredder.make_room(self._builder, sum(each.size for each in task) / block.size)
        self._write_part(outcome)
        return outcome

    def _write_part(self, outcome: Outcome) -> None:
        if self._builder.documents:
            outcome.parts.append(self._transaction.write(self._builder, self._layout))

    def _decode(self, block: Block, outcome: Outcome, report: Report) -> bool:
        """False if the import cannot go on."""
        at = block.first
        advance("byte", block.size, 0)
        while at < block.stop:
            checkpoint()
            stop = min(block.stop, at + shredder.PART_DOCUMENTS - self._builder.documents)
            try:
                self._decoder.decode(
                    self._type, block.data, block.spans, at, stop, block.checksummed
                )
                _count(report, block, at, stop)
                at = stop
            except ParseError as error:
                bad = self._decoder.reached
                _count(report, block, at, bad)
                if not self._note(block.fault_in(bad, error), block, outcome):
                    return False
                at = bad + 1
            if self._builder.documents >= shredder.PART_DOCUMENTS:
                self._write_part(outcome)
        return block.fault is None or self._note(block.fault, block, outcome)

    def _note(self, fault: WireFault, block: Block, outcome: Outcome) -> bool:
        """False if the fault cannot be skipped."""
        if block.head is not self._head:
            self._head, self._misreading = block.head, _misreading(self._form, block.head)
        hint = self._misreading or _likely_cause(self._form, fault)
        outcome.note(replace(fault, hint=hint))
        return self._skip_bad and not (fault.is_fatal or self._misreading)


def _count(report: Report, block: Block, start: int, stop: int) -> None:
    report.documents += stop - start
    spans = array("q", bytes(memoryview(block.spans)[16 * start : 16 * stop]))
    report.origins.append((block.offset, spans[::2]))


def _misreading(form: WireFormat, head: Head | None) -> str:
    """A hint, if the input as a whole is not what the options say."""
    if head is None or form.framing == "text":
        return ""
    if better := better_framing(form, head):
        return f"it reads cleanly with --framing {better}"
    return "this looks like JSON, not Protobuf" if looks_like_json(head) else ""


def _likely_cause(form: WireFormat, fault: WireFault) -> str:
    wrong = f"the messages may be of another type than {form.message}: see --message and --root"
    if fault.hint:
        return fault.hint
    if form.may_lack_root:
        return "the table was imported with --root, which an append needs too"
    if form.framing == "single":
        cut_off = "the file may be cut off, or " * (fault.cause == RUNS_PAST_END)
        return f"{cut_off}{wrong}, or --framing"
    return f"{wrong}, or --framing (single, if the file is one message)"


def import_protobuf(
    form: WireFormat, target: Target, inputs: list[Input], pace: Pace | None = None
) -> ImportSummary:
    with closing(plan_blocks(inputs, form, target.workers.threads, target.scale, pace)) as tasks:
        return in_commits(target, tasks, partial(_import, form=form), pace)


def insert_messages(target: Target, messages: Iterable[Any], form: WireFormat) -> ImportSummary:
    return _import(target, blocks_of_messages(messages, form.message), form)


def _import(target: Target, tasks: Iterable[list[Block]], form: WireFormat) -> ImportSummary:
    target = target.for_next_commit()
    with upgrading(target, form.schema) as revise:
        new_worker = partial(
            Decoder,
            form=form,
            layout=target.layout,
            skip_bad=target.skip_bad,
            keeps_good=target.keeps_good,
        )
        return run_import(target, tasks, new_worker, form.schema, revise)
