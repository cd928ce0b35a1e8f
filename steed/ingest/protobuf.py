"""Imports Protobuf: the schema for an import, and one thread's share of the decoding."""

import threading
from collections.abc import Iterable
from dataclasses import replace
from typing import Any

from steed.ingest import shredder
from steed.ingest.faults import WireFault
from steed.ingest.frames import (
    Block,
    WireFormat,
    better_framing,
    blocks_of_messages,
    follow_root,
    plan_blocks,
)
from steed.ingest.importer import ImportSummary, Target, run_import
from steed.ingest.inputs import Input
from steed.ingest.shredder import Outcome, Report
from steed.model.errors import InputError, UsageError
from steed.model.kinds import join_words
from steed.model.messages import FRAMINGS, MessageSchema
from steed.storage.transaction import Transaction
from steed_ext.builder import Builder
from steed_ext.errors import ParseError
from steed_ext.protobuf_decoder import ProtobufDecoder

_WRONG_TYPE = "the messages may be of another type than {}: see --message and --root"


def wire_format(
    given: MessageSchema | None, kept: MessageSchema | None, framing: str, root: tuple[str, ...]
) -> WireFormat:
    """From the schema that was given, the one that the table keeps, or both."""
    if framing not in (*FRAMINGS, "text"):
        raise UsageError(f"the framing must be {join_words([*FRAMINGS, 'text'], 'or')}")
    if given is not None:
        message = given.message
        given = replace(given, message=follow_root(given, message, root)[1])
        schema = kept.merged_with(given) if kept else given
    elif kept is not None:
        schema, message = kept, kept.envelope if root else kept.message
    else:
        raise UsageError("Protobuf input needs a schema", hint="give --proto FILE")
    steps, found = follow_root(schema, message, root)
    if found != schema.message:
        raise InputError(f"the root leads to {found}, and the table holds {schema.message}")
    return WireFormat(schema, framing, message, steps)


class _Decoder:
    def __init__(
        self, transaction: Transaction, cancel: threading.Event, form: WireFormat, target: Target
    ) -> None:
        self._transaction = transaction
        self._cancel = cancel
        self._form = form
        self._target = target
        self._type = form.schema.number_of(form.schema.message)
        self._builder = Builder()
        self._decoder = ProtobufDecoder(form.schema.types, self._builder)

    def run(self, task: list[Block]) -> Outcome:
        outcome, decoder = Outcome(), self._decoder
        known, unknown = decoder.known_fields, decoder.unknown_fields
        for block in task:
            report = Report(block.name, first=True, size=block.size)
            outcome.reports.append(report)
            if not self._decode(block, outcome, report):
                report.stopped = True
                self._builder.clear()
                return outcome
        self._write_part(outcome)
        outcome.has_known_fields = decoder.known_fields > known
        outcome.unknown_fields = decoder.unknown_fields - unknown
        return outcome

    def _write_part(self, outcome: Outcome) -> None:
        if self._builder.documents:
            outcome.parts.append(self._transaction.write(self._builder, self._target.layout))

    def _decode(self, block: Block, outcome: Outcome, report: Report) -> bool:
        """False if the import cannot go on."""
        at, spans = block.first, memoryview(block.spans).cast("q")
        while at < block.stop:
            if self._cancel.is_set():
                return False
            stop = min(block.stop, at + shredder.PART_DOCUMENTS - self._builder.documents)
            try:
                self._decoder.decode(
                    self._type, block.data, block.spans, at, stop, block.checksummed
                )
                at = stop
            except ParseError as error:
                bad = self._decoder.reached
                raw = bytes(memoryview(block.data)[spans[2 * bad] : spans[2 * bad + 1]])
                if not self._note(
                    WireFault(error.cause, block.offset + error.offset, raw), block, report
                ):
                    return False
                at = bad + 1
            if self._builder.documents >= shredder.PART_DOCUMENTS:
                self._write_part(outcome)
        return block.fault is None or self._note(block.fault, block, report)

    def _note(self, fault: WireFault, block: Block, report: Report) -> bool:
        form = self._form
        goes_on = self._target.skip_bad and not fault.is_fatal
        # Under a wrong framing no record is good, so that is never skipped.
        if not report.faults and form.framing != "text" and block.head.data:
            if better := better_framing(form, block.head):
                fault, goes_on = (
                    replace(fault, hint=f"it reads cleanly with --framing {better}"),
                    False,
                )
            elif block.head.data.lstrip()[:2] in (b'{"', b"[{", b"{\n"):
                fault, goes_on = replace(fault, hint="this looks like JSON, not Protobuf"), False
        if not fault.hint:
            cut_off = "the file may be cut off; --skip-bad keeps the whole messages"
            wrong = f"{_WRONG_TYPE.format(form.message)}, or --framing"
            fault = replace(
                fault, hint=cut_off if fault is block.fault and not fault.is_fatal else wrong
            )
        report.faults.append(fault)
        return goes_on


def import_protobuf(target: Target, inputs: list[Input], form: WireFormat) -> ImportSummary:
    return _import(target, plan_blocks(inputs, form, target.workers.threads), form)


def insert_messages(target: Target, messages: Iterable[Any], form: WireFormat) -> ImportSummary:
    return _import(target, blocks_of_messages(messages, form.message), form)


def _import(target: Target, tasks: Iterable[list[Block]], form: WireFormat) -> ImportSummary:
    def check(summary: ImportSummary, has_known_fields: bool) -> None:
        if summary.unknown_fields and not has_known_fields:
            raise InputError(
                "no message has a field that the schema knows", _WRONG_TYPE.format(form.message)
            )

    return run_import(
        target,
        tasks,
        lambda transaction, cancel: _Decoder(transaction, cancel, form, target),
        form.schema,
        check,
    )
