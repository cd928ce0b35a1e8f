"""The `steed` command."""

import gc


def main() -> None:
    # Start-up makes many objects and no garbage, so collecting would only slow it, and the exit.
    gc.set_threshold(200_000)
    from steed.cli.main import main as run

    try:
        run()
    finally:
        gc.freeze()


if __name__ == "__main__":
    main()
