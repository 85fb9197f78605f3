from pathlib import Path

_HERE = Path(__file__).parent
# A wheel carries the example policy, its schema and the goldens in this package. A checkout has them at its top.
EXAMPLES = _HERE if (_HERE / "goldens").is_dir() else _HERE.parent.parent
