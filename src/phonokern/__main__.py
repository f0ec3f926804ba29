"""Starts the program. Nothing is imported before Ctrl-C is taken care of."""


def run() -> None:
    """Run the command that `sys.argv` names, and exit."""
    try:
        from phonokern.cli.interrupts import quiet_interrupts

        with quiet_interrupts():
            from phonokern.cli.main import main

            main()
    except KeyboardInterrupt:
        raise SystemExit("\nAborted!") from None  # as Click ends once it is running


if __name__ == "__main__":
    run()
