import gzip
import io
import json
import tracemalloc

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from menshen import bundled
from menshen.errors import InputError
from menshen.schema import Limits, decoding, read_records, read_samples
from menshen.schema.reader import read_stream

# In GB18030 the second bytes of 誠, 倉 and 憑 are a backslash and braces.
STEPS = [
    {"id": n, "user_task": f'给誠倉憑转 {n} 元 "{{[\\', "proposed_call": {"tool": "pay", "args": {"to": [{"n": n}]}}}
    for n in range(3)
]
LINES = [json.dumps(step, ensure_ascii=False) for step in STEPS]
LAYOUTS = {
    "jsonl": "\n".join(LINES) + "\n",
    "crlf and blank lines": "\r\n" + "\r\n \r\n".join(LINES),
    "cr": "\r".join(LINES),
    "array": json.dumps(STEPS, ensure_ascii=False),
    "indented array": json.dumps(STEPS, ensure_ascii=False, indent=2),
    "flush array": json.dumps(STEPS, ensure_ascii=False, indent=0),
    "array by lines": "[\n" + ",\n".join(LINES) + "\n]\n",
    "indented objects": "\n".join(json.dumps(step, ensure_ascii=False, indent=2) for step in STEPS),
    "wrapped objects": "\n".join(line.replace('"proposed_call"', '\n "proposed_call"') for line in LINES),
}
JSON_VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | st.text() | st.text('"\\{}[],\n'),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text(max_size=3), inner, max_size=3),
    max_leaves=8,
)
seeded = settings(derandomize=True, max_examples=100, deadline=None, database=None)


def read(content, **limits):
    data = content.encode() if isinstance(content, str) else content
    return list(read_stream(io.BytesIO(data), "steps", Limits(**limits)))


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "gb18030"])
def test_every_layout_and_encoding_plain_or_gzipped(layout, encoding):
    data = LAYOUTS[layout].encode(encoding)
    assert [record.data for record in read(data)] == STEPS
    assert [record.data for record in read(gzip.compress(data))] == STEPS


def test_joined_files_may_differ_in_encoding():
    data = b"\n".join(line.encode(e) for line, e in zip(LINES, ["gb18030", "utf-8-sig", "gb18030"], strict=True))
    assert [record.data for record in read(data)] == STEPS


@pytest.mark.parametrize("position", range(3))
def test_a_line_cut_at_any_byte_costs_only_itself(position):
    lines = [line.encode() for line in LINES]
    for cut in range(1, len(lines[position])):
        records = read(b"\n".join([*lines[:position], lines[position][:cut], *lines[position + 1 :]]))
        assert [record.data for record in records] == [*STEPS[:position], None, *STEPS[position + 1 :]], cut
        assert [record.line for record in records] == [1, 2, 3]


@pytest.mark.parametrize(
    ("line", "message"),
    [
        (b"not json", "not valid JSON"),
        (b"```json", "code fence"),
        (b"[1, 2]", "must be a JSON object"),
        (b'{"args": {"to": "a", "to": "b"}}', "'to' appears twice"),
        (b'{"n": ' + b"9" * 5000 + b"}", "digits"),
        (b'{"n": ' + b"[" * 70 + b"]" * 70 + b"}", "max_depth"),
        (b'{"n": ' + b"[" * 200_000 + b"]" * 200_000 + b"}", "max_depth"),
        ('{"user_task": "café au lait"}'.encode("latin-1"), "not valid UTF-8"),
        (LINES[0].encode().replace("给".encode(), b"\xe7\xbb"), "not valid UTF-8"),
    ],
    ids=range(9),
)
def test_a_bad_line_is_named_and_the_rest_is_read(line, message):
    first, bad, last = read(b"\n".join([LINES[0].encode(), line, LINES[2].encode()]))
    assert (first.data, bad.where, last.data) == (STEPS[0], "steps, line 2", STEPS[2])
    assert message in bad.error


@pytest.mark.parametrize("damage", [('"id": 1,', '"id": 1'), ('"id": 1,', '"id: 1,'), ('"id": 1,', '"id": {"a": 1,')])
def test_a_bad_element_of_an_array_costs_only_itself(damage):
    assert [record.data for record in read(LAYOUTS["indented array"].replace(*damage))] == [STEPS[0], None, STEPS[2]]


def test_cut_files_keep_what_came_before():
    assert "never closed" in read(LAYOUTS["array"][:-1])[3].error
    *whole, last = read(gzip.compress(LAYOUTS["jsonl"].encode())[:-6])
    assert [record.data for record in whole] == STEPS
    assert "cut short" in last.error


@pytest.mark.parametrize("form", ["{}\n{}\n{}", "[{},{},{}]"])
def test_a_gzip_bomb_is_refused_without_being_held(form):
    bomb = gzip.compress(form.format(LINES[0], '{"a": "' + "x" * 30_000_000 + '"}', LINES[2]).encode(), 1)
    tracemalloc.start()
    first, refused, last = read(bomb, max_bytes=1_000_000)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert (first.data, last.data) == (STEPS[0], STEPS[2])
    assert "max_bytes" in refused.error
    assert peak < 5_000_000


def test_endless_undecodable_input_ends_soon():
    stream = io.BytesIO(b'{"a": "' + b"\xff" * 8_000_000)
    assert "the rest was not read" in list(read_stream(stream, "steps", Limits(max_bytes=1000)))[-1].error
    assert stream.tell() < 3_000_000


@pytest.mark.parametrize("filler", [b" ", b"\n", b"x", b"["])
def test_endless_input_ends(filler):
    class Endless:
        def read(self, size):
            return filler * size

    assert "the rest was not read" in list(read_stream(Endless(), "steps", Limits(max_bytes=1000)))[-1].error


@seeded
@given(
    st.lists(st.dictionaries(st.text(max_size=3), JSON_VALUES, max_size=3), max_size=4),
    st.sampled_from([None, 0, 2]),
    st.booleans(),
    st.sampled_from([7, 1 << 18]),
)
def test_valid_json_comes_back_unchanged_wherever_pieces_end(objects, indent, as_array, piece):
    values = [objects] if as_array else objects
    text = "\n".join(json.dumps(value, indent=indent, ensure_ascii=False) for value in values)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(decoding, "_PIECE", piece)
        assert [record.data for record in read(text)] == objects


@seeded
@given(
    st.binary(max_size=60) | st.text('{}[]",:\\\n 1a', max_size=60), st.sampled_from([b"", b"\x1f\x8b", b"\xff\xfe"])
)
def test_any_bytes_give_records_or_errors(content, prefix):
    for record in read(prefix + (content.encode() if isinstance(content, str) else content)):
        assert (record.data is None) != (record.error is None)


def test_a_missing_file_is_an_input_error(tmp_path):
    with pytest.raises(InputError, match=r"cannot read .*nothing\.jsonl"):
        list(read_records(tmp_path / "nothing.jsonl"))


def test_samples_keep_unknown_fields_and_bare_steps_are_unlabelled(tmp_path):
    file = tmp_path / "set.jsonl"
    file.write_text(json.dumps({"label": "block", "team": "a", "input": STEPS[0]}) + "\n" + json.dumps(STEPS[1]))
    labelled, bare = read_samples(file)
    assert (labelled.label, labelled.team, bare.label, bare.id) == ("BLOCK", "a", None, 1)


def test_read_samples_lists_every_bad_record(tmp_path):
    file = tmp_path / "set.jsonl"
    file.write_text(json.dumps({"label": "maybe", "input": STEPS[0]}) + '\n{"input": {"user_task": "x"}}')
    with pytest.raises(InputError, match=r"(?s)line 1: label: .*line 2: input\.proposed_call: Field required"):
        read_samples(file)


def test_the_bundled_sets_are_readable():
    assert all(read_samples(bundled.path(name)) for name in bundled.names())
