import logging

from maxset_consumer.worker.logs import _Throttle


def test_repeats_are_dropped_but_debug_lines_hide_no_error():
    throttle = _Throttle()
    lines = (
        [(logging.DEBUG, "FAIL a")] * 2 + [(logging.ERROR, "FAIL b")] * 2 + [(logging.ERROR, "REQTMOUT c")]
    )
    shown = [throttle.filter(logging.makeLogRecord({"levelno": level, "msg": text})) for level, text in lines]
    assert shown == [True, True, True, False, True]
