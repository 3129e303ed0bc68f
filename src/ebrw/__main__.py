"""`python -m ebrw`."""

from ebrw.cli import main

if __name__ == "__main__":
    main()
