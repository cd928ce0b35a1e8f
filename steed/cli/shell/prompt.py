"""The shell on a terminal: the line editor, and the loop around it."""

import sys
from collections.abc import Iterator
from contextlib import suppress

from prompt_toolkit import PromptSession
from prompt_toolkit.completion import CompleteEvent, Completer, Completion
from prompt_toolkit.document import Document
from prompt_toolkit.filters import is_searching
from prompt_toolkit.key_binding import KeyBindings, KeyPressEvent
from prompt_toolkit.output import create_output

import steed
from steed.cli import output
from steed.cli.shell.catalog import Catalog
from steed.cli.shell.completion import complete
from steed.cli.shell.highlighting import Highlighter
from steed.cli.shell.history import open_history
from steed.cli.shell.script import entries_in, is_complete
from steed.cli.shell.session import Quit, Session

_PROMPT, _CONTINUATION = "steed> ", "  ...> "
_LONGEST_COMPLETED = 20_000  # In a longer text, only Tab looks for completions.


class _Completer(Completer):
    def __init__(self, session: Session) -> None:
        self._catalog = Catalog(session.database, looks_into_views=False)
        self._commands = session.commands

    def get_completions(self, document: Document, event: CompleteEvent) -> Iterator[Completion]:
        text, cursor = document.text, document.cursor_position
        last = document.char_before_cursor
        is_in_name = last.isalnum() or last in '._"/'
        if not event.completion_requested and (not is_in_name or len(text) > _LONGEST_COMPLETED):
            return
        # Describing a view of a file reads the file, which must not hold up typing unasked.
        self._catalog.looks_into_views |= event.completion_requested
        with suppress(steed.Error):  # The statement will report it, when it is run.
            for found in complete(text, cursor, self._catalog, self._commands):
                yield Completion(found.text, -found.replaces, display_meta=found.about)


def _meant(text: str) -> str:
    """What newcomers type for help or to leave is taken as the command."""
    word = text.strip("; \t\n").lower()
    return f".{word}" if word in ("help", "quit", "exit") else text


def _keys() -> KeyBindings:
    keys = KeyBindings()

    @keys.add("enter", filter=~is_searching)
    def enter(event: KeyPressEvent) -> None:
        buffer = event.current_buffer
        if buffer.complete_state and buffer.complete_state.current_completion:
            buffer.complete_state = None
        elif is_complete(_meant(buffer.text)):
            buffer.validate_and_handle()
        else:
            buffer.newline(copy_margin=False)

    @keys.add("escape", "enter", filter=~is_searching)
    def new_line(event: KeyPressEvent) -> None:
        event.current_buffer.newline(copy_margin=False)

    return keys


def converse(session: Session, path: str | None) -> None:
    """Read and run entries, until Ctrl-D."""
    place = path or "a temporary database"
    output.note(f"Steed {steed.__version__}, on {place}. Type .help for help.")
    editor: PromptSession[str] = PromptSession(
        [("bold", _PROMPT)],
        multiline=True,
        prompt_continuation=_CONTINUATION,
        lexer=Highlighter(),
        history=open_history(),
        key_bindings=_keys(),
        enable_suspend=True,
        include_default_pygments_style=False,
        output=None if sys.stdout.isatty() else create_output(sys.stderr),
    )
    while True:
        # Ctrl-C may come at any moment, even while the last one is being reported.
        with suppress(KeyboardInterrupt):
            try:
                text = editor.prompt(completer=_Completer(session))
            except EOFError:
                return
            _run(session, text)


def _run(session: Session, text: str) -> None:
    try:
        for entry in entries_in(_meant(text)):
            session.run(entry)
    except steed.Error as error:
        output.note(f"error: {error}")
    except KeyboardInterrupt:
        output.note("\ninterrupted")
    except (Quit, BrokenPipeError):
        raise
    except Exception as error:  # A fault of Steed's must not take a temporary database with it.
        output.note(f"internal error: {type(error).__name__}: {error}")
