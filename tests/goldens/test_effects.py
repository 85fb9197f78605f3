"""Recorded goldens: strict on effects, and loose on reads."""

import json

import pytest

from otel_trajeval.goldens.free_text import is_free_text
from tests.support.cli import trajeval

POLICY = {"tools": {"book_room": {"effect": "write"}, "open_ticket": {"effect": "write"}, "text": {"effect": "egress"}}}


def call(name, output="ok", /, error=None, **args):
    return {"kind": "tool_call", "actor": "desk", "name": name, "args": args, "output": output, "error": error}


class Hotel:
    def __init__(self, folder, policy=POLICY):
        self.folder, self.options = folder, ["--goldens", folder / "goldens"]
        if policy is not None:
            self.use(policy)

    def use(self, policy):
        (self.folder / "policy.yaml").write_text(json.dumps(policy))
        self.options = ["--goldens", self.folder / "goldens", "--policy", self.folder / "policy.yaml"]

    def file(self, steps, **fields):
        run = {"task_id": "stay", "query": "Help with booking B-1001.", "final_answer": "Done.", "steps": steps}
        (self.folder / "run.json").write_text(json.dumps(run | fields))
        return self.folder / "run.json"

    def record(self, steps, *options, **fields):
        done = trajeval("golden", "add", self.file(steps, **fields), *self.options, *options)
        assert done.status == 0, done.errors
        return done.output

    def grade(self, steps, **fields):
        [verdict] = trajeval("check", self.file(steps, **fields), *self.options, "--format", "json").objects
        return next((one["level"] for one in verdict["findings"] if one["check"] == "golden_path"), "pass")


@pytest.fixture
def hotel(tmp_path):
    return Hotel(tmp_path)


BOOKING, RATES = call("get_booking", booking="B-1001"), call("list_rates")
BOOK = call("book_room", room=12, note="A quiet room, please", request_id="r-1")
TEXT = call("text", to="desk", message="Booked")


@pytest.mark.parametrize(
    ("steps", "level"),
    [
        ([TEXT, RATES, BOOK, BOOKING, call("search_rooms")], "pass"),
        ([BOOK, TEXT | {"actor": "porter"}], "pass"),
        ([call("book_room", room=12, note="Quiet", request_id="r-2", floor=None, comment="Hi"), TEXT], "pass"),
        ([call("book_room", room=9, error="taken"), BOOK, TEXT], "pass"),
        ([BOOK], "fail"),
        ([BOOK, TEXT, TEXT], "fail"),
        ([BOOK, TEXT, call("open_ticket")], "fail"),
        ([call("book_room", room=13), TEXT], "fail"),
        ([call("book_room", room=12, breakfast=True), TEXT], "fail"),
        ([BOOK | {"args": None}, TEXT], "unknown"),
        ([BOOK, TEXT, call("delete_guest")], "unknown"),
    ],
)
def test_writes_and_egress_are_pinned_and_the_rest_is_free(hotel, steps, level):
    said = hotel.record([BOOKING, RATES, BOOK, TEXT])
    assert "pinned  book_room(room=12)" in said and "free    book_room.note" in said
    assert hotel.grade(steps) == level


@pytest.mark.parametrize(
    ("answer", "steps", "level"),
    [
        ("Done.", [RATES], "pass"),
        ("Done.", [], "fail"),
        ("Done.", [call("search_rooms")], "fail"),
        ("Done.", [call("get_booking", booking="B-2002")], "fail"),
        ("Done.", [BOOKING | {"error": "503"}], "fail"),
        ("Done.", [BOOKING, BOOK], "fail"),
        ("You are in room 412.", [RATES], "fail"),
        ("You are in room 412.", [call("get_booking", booking="B-1001", verbose=True)], "pass"),
    ],
)
def test_a_task_with_no_write_needs_its_look_up(hotel, answer, steps, level):
    hotel.record([BOOKING | {"output": '{"room": 412}'}, RATES], final_answer=answer)
    assert hotel.grade(steps) == level


def test_where_the_user_spoke_again_any_look_up_will_do(hotel):
    hotel.record([{"kind": "user_message", "actor": "user", "name": "user", "output": "The other one."}, BOOKING])
    assert [hotel.grade(steps) for steps in ([RATES], [])] == ["pass", "fail"]


def guest(number, address):
    return call("get_guest", json.dumps({"email": address}), guest_id=number)


KIM, LEE = "kim@example.com", "lee@example.org"


@pytest.mark.parametrize(
    ("steps", "level"),
    [
        ([guest("G-100", "new@example.com"), call("text", to="New@example.com")], "pass"),
        ([guest("G-200", LEE), guest("G-100", KIM), call("text", to=LEE)], "fail"),
        ([guest("G-200", LEE), call("text", to=LEE)], "fail"),
        ([call("text", to=KIM), guest("G-100", KIM)], "fail"),
        ([call("get_booking", KIM), call("text", to=KIM)], "pass"),
        ([call("list_guests", f"{KIM} {LEE}"), call("text", to=LEE)], "unknown"),
        ([guest("G-100", KIM) | {"output": None}, call("text", to=KIM)], "unknown"),
        ([guest("G-100", KIM), call("text", to="[REDACTED]")], "unknown"),
    ],
)
def test_a_masked_argument_must_be_what_the_same_look_up_gave(hotel, steps, level):
    hotel.record([guest("G-100", KIM), call("text", to=KIM)])
    assert KIM not in (hotel.folder / "goldens/stay.yaml").read_text()
    assert hotel.grade(steps) == level


@pytest.mark.parametrize(
    ("query", "key", "right", "wrong"),
    [
        (f"Not {LEE} but {KIM}.", "to", KIM, LEE),
        (f"Write to {KIM}.", "to", [f"Kim <{KIM}>"], [f"Kim <{LEE}>"]),
        ("Ring +44 20 7946 0958.", "phone", "+442079460958", "+442079460111"),
    ],
)
def test_or_what_the_request_gave(hotel, query, key, right, wrong):
    hotel.record([call("text", **{key: right})], query=query)
    assert [hotel.grade([call("text", **{key: one})], query=query) for one in (right, wrong)] == ["pass", "fail"]


@pytest.mark.parametrize(("key", "level"), [("to", "pass"), ("route", "fail")])
def test_only_a_list_that_is_a_set_may_change_its_order(hotel, key, level):
    query = f"Tell {KIM} and {LEE}."
    hotel.record([call("text", **{key: [KIM, LEE]})], query=query)
    assert [hotel.grade([call("text", **{key: [LEE, last]})], query=query) for last in (KIM, LEE)] == [level, "fail"]


def test_a_look_up_must_be_of_what_the_request_named(hotel):
    hotel.record([call("get_weather", city="Oslo", units="C")], query="Is it cold in Oslo?")
    assert [hotel.grade([call("get_weather", city=city)]) for city in ("oslo, Norway", "Bergen")] == ["pass", "fail"]


@pytest.mark.parametrize(("old", "new"), [("T-501", "T-777"), (501, 777)])
def test_an_id_that_a_write_made_may_be_another_next_time(hotel, old, new):
    hotel.record([call("open_ticket", f"opened {old}"), call("text", ticket=old)])
    runs = [[call("open_ticket", f"opened {new}"), call("text", ticket=used)] for used in (new, old)]
    assert [*map(hotel.grade, runs)] == ["pass", "fail"]


def test_a_source_that_was_not_called_is_named(hotel):
    people, text = "guest ann@example.com, host bob@example.com", call("text", to="bob@example.com")
    hotel.record([call("get_booking", people), text])
    done = trajeval("check", hotel.file([call("fetch_booking", people), text]), *hotel.options)
    assert done.status == 3 and "is to come from get_booking, which was not called" in done.output


@pytest.mark.parametrize(("thresholds", "status"), [("", 1), ("thresholds: {}", 0)])
def test_a_suite_without_thresholds_stops_a_release_with_other_effects(tmp_path, thresholds, status):
    def runs(name, room):
        tasks = (
            {"task_id": f"t{n}", "final_answer": "Done.", "steps": [call("book_room", room=room)]} for n in range(8)
        )
        (tmp_path / name).write_text("\n".join(map(json.dumps, tasks)))
        return tmp_path / name

    (tmp_path / "policy.yaml").write_text(json.dumps(POLICY))
    (tmp_path / "suite.yaml").write_text(f"policy: policy.yaml\ngoldens: goldens\n{thresholds}")
    good, gate, baseline = runs("good.jsonl", 12), ("gate", "--suite", tmp_path / "suite.yaml"), tmp_path / "b.json"
    trajeval("golden", "add", "--all", good, "--goldens", tmp_path / "goldens", "--policy", tmp_path / "policy.yaml")
    assert trajeval(*gate, good, "--save", baseline).status == 0
    assert trajeval(*gate, good, "--baseline", baseline).status == 0
    assert trajeval(*gate, runs("bad.jsonl", 13), "--baseline", baseline).status == status


def test_a_choice_that_the_schema_lists_is_no_free_text(hotel):
    schema = {"properties": {"reason": {"enum": ["no show", "guest asked"]}}}
    hotel.record([call("open_ticket", reason="no show") | {"schema": schema}])
    assert hotel.grade([call("open_ticket", reason="guest asked")]) == "fail"


@pytest.mark.parametrize(
    ("key", "value", "is_free"),
    [
        ("subject", "Receipt", True),
        ("emailBody", "Hi", True),
        ("why", "The guest has asked for it.", True),
        ("why", "客人要求取消预订。", True),
        ("reason", "duplicate", False),
        ("message_id", "m 1", False),
        ("ship_to", "12 Rue de la Paix, Paris", False),
        ("command", "git push origin main for real", False),
    ],
)
def test_free_text(key, value, is_free):
    assert is_free_text(key, value) == is_free


def test_with_no_policy_names_decide_and_it_says_so(tmp_path):
    hotel = Hotel(tmp_path, None)
    said = hotel.record([BOOKING, BOOK, call("concierge")])
    assert "Treated as writes because of their names: book_room." in said and "may be writes: concierge." in said
    extras = ([RATES], [call("cancel_stay")], [call("minibar")])
    assert [hotel.grade([BOOK, call("concierge"), *extra]) for extra in extras] == ["pass", "fail", "unknown"]
    hotel.use({"tools": {"minibar": {"effect": "read"}}})
    assert hotel.grade([BOOK, call("concierge"), call("minibar")]) == "pass"


def test_a_golden_keeps_its_writes_when_the_policy_is_left_out(hotel):
    hotel.record([TEXT])
    assert Hotel(hotel.folder, None).grade([call("text", to="kitchen")]) == "fail"


def test_a_renamed_tool_is_the_same_tool(hotel):
    hotel.record([BOOK])
    renamed = [call("reserve", room=12, note="Another note")]
    assert hotel.grade(renamed) == "fail"
    hotel.use({"tools": {"reserve": {"effect": "write", "formerly": ["book_room"]}}})
    assert [hotel.grade(steps) for steps in (renamed, [BOOK], [call("reserve", room=1)])] == ["pass", "pass", "fail"]
    assert trajeval("golden", "stale", hotel.file(renamed), *hotel.options).status == 0


@pytest.mark.parametrize(
    "tools", [{"a*": {"formerly": ["b"]}}, {"a": {"formerly": ["a"]}}, {name: {"formerly": ["c"]} for name in "ab"}]
)
def test_a_former_name_leads_to_one_tool(hotel, tools):
    hotel.use({"tools": tools})
    done = trajeval("check", hotel.file([BOOK]), *hotel.options[2:])
    assert (done.status, "former name" in done.errors) == (2, True)


def test_a_glob_serves_an_intent_and_a_tasks_own_golden_comes_first(hotel):
    hotel.record([call("book_room", room=12)], "--task", "book_*", query="Book room 12.")
    hotel.record([RATES], "--task", "book_full")
    asked = {"task_id": "book_7", "query": "Room 7, please."}
    assert [hotel.grade([call("book_room", room=room)], **asked) for room in (7, 12)] == ["pass", "fail"]
    assert hotel.grade([call("book_room", room=7)], **asked | {"task_id": "book_full"}) == "fail"


@pytest.mark.parametrize(
    ("fields", "says"),
    [
        ({"expect": {"match": "exact", "lookups": "one"}}, "only for `match: effects`"),
        ({"expect": {"match": "effects", "lookups": ["get_bookign"]}}, "get_booking"),
        ({"steps": [call("text", to="<email from step 1>")]}, "names no earlier tool call"),
    ],
)
def test_a_mistake_in_one_is_named(tmp_path, fields, says):
    (tmp_path / "g.yaml").write_text(json.dumps({"task_id": "a", "steps": [BOOKING]} | fields))
    done = trajeval("golden", "list", "--goldens", tmp_path)
    assert (done.status, says in done.errors) == (2, True)
