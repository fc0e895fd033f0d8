from shrinkwise.cli import main

main(prog_name="shrinkwise")
