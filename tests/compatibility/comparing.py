def as_far_as(old, new):
    """`new` without the keys that were added since `old` was written."""
    if isinstance(old, dict) and isinstance(new, dict):
        return {key: as_far_as(old[key], value) for key, value in new.items() if key in old}
    if isinstance(old, list) and isinstance(new, list) and len(old) == len(new):
        return [as_far_as(*pair) for pair in zip(old, new, strict=True)]
    return new


def assert_holds_all_of(old, new):
    assert old
    assert as_far_as(old, new) == old
