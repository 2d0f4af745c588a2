import os
import sys

if __name__ == "__main__":
    # `python -m` puts the working folder first, and it may hold a cuda.py or a json.py.
    if not sys.flags.safe_path and sys.path[0] == os.getcwd():
        del sys.path[0]
    from cudadoctor.cli import main

    main()
