"""A budget per hour or per day rightly starts afresh when the hour changes, so such a run proves nothing."""

import time

_LONGEST_RUN_S = 1800  # a longer one could not avoid it


def hour_changed(start: float, end: float) -> bool:
    in_utc = start // 3600 != end // 3600
    locally = time.localtime(start).tm_hour != time.localtime(end).tm_hour
    return end - start < _LONGEST_RUN_S and (in_utc or locally)
