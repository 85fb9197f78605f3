import json

import pytest

from tests.support.certificates import Certificates
from tests.support.service import CLOSE_WHOLE, write_config


def secured_config(folder, bearer, **options):
    path = write_config(folder, **{"assembly": CLOSE_WHOLE, **options})
    config = json.loads(path.read_text())
    config["extensions"], config["service"]["extensions"] = {"bearertokenauth": bearer}, ["bearertokenauth"]
    path.write_text(json.dumps(config))
    return path


@pytest.fixture
def certificates(tmp_path):
    return Certificates(tmp_path)
