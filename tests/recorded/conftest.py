import json

import pytest

from otel_trajeval.recorded.runs import load_runs


@pytest.fixture
def runs_in(tmp_path):
    """The runs in these files, each given as its text or as a value to write as JSON."""

    def read(*contents):
        paths = [tmp_path / f"{number}.json" for number in range(len(contents))]
        for path, content in zip(paths, contents, strict=True):
            path.write_text(content if isinstance(content, str) else json.dumps(content))
        return list(load_runs(paths))

    return read
