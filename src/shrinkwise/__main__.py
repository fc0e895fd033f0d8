import gc

from shrinkwise.cli import main


def run() -> None:
    """Run the command line as a process of its own."""
    # The modules live until the end, and to search them for garbage is a tenth of a short run.
    gc.freeze()
    main(prog_name="shrinkwise")


if __name__ == "__main__":
    run()
