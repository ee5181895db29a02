import pytest

from checkrein.core.conversation import Result
from checkrein.wire.result_status import classify


@pytest.mark.parametrize(
    ("text", "status"),
    [
        ("order 7: shipped", "ok"),
        ("Errors are logged to syslog. The timeout is 30 s.", "ok"),
        ('{"error": null, "total": 5}', "ok"),
        ("x\n" * 400 + "Process exited with code 1\n" + "x\n" * 400, "ok"),
        ("Chunk ID: 1\nProcess exited with code 0\nOutput:\nok", "ok"),
        ("  \n", "empty"),
        ("[]", "empty"),
        ('{"output": ""}', "empty"),
        ("(Bash completed with no output)", "empty"),
        ("Error: order not found", "error"),
        ("An error occurred while running the tool. Please try again.", "error"),
        ('{"error": "no such order"}', "error"),
        ("Chunk ID: 1\nProcess exited with code 2\nOutput:\nno", "error"),
        ('Script completed\n{"exit_code":1,"output":"no"}', "error"),
        ('{"output": "Output: no\\nExit Code: 127\\nProcess Group PGID: 5"}', "error"),
        ('{"error": "Read timed out"}', "timeout"),
        ("Command timed out after 2m 0s", "timeout"),
        ("partial\n<bash_metadata>\nbash tool terminated command after exceeding timeout 10 ms", "timeout"),
    ],
)
def test_a_result_is_classed_by_its_clients_markers(text, status):
    assert classify(Result("", "", [text], {}), beside_attachments=False) == status


def test_a_flag_outside_the_text_marks_a_failure_and_an_image_is_not_empty():
    assert classify(Result("", "", ["No such file"], {}, flagged=True), beside_attachments=False) == "error"
    assert classify(Result("", "", [], {}), beside_attachments=True) == "ok"
