import atexit
import gc

from shrinkwise.cli import main


def run() -> None:
    """Run the command line as a process of its own."""
    # To search the modules for garbage, as the run goes and as it ends, is a tenth of a short one.
    gc.freeze()
    atexit.register(gc.freeze)
    main(prog_name="shrinkwise")


if __name__ == "__main__":
    run()
