"""`python -m garden_gym.experiments` is the `garden-gym` command."""

from ._cli import main

if __name__ == "__main__":
    raise SystemExit(main())
