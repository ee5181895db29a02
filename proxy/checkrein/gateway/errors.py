"""The errors that an agent gets in place of a reply."""

import logging

from checkrein.core.errors import Cause, ProxyError, StoreError
from checkrein.gateway.screening import UNAPPROVED
from checkrein.guard.decisions import Deny, Stop
from checkrein.guard.turn_start import Refused
from checkrein.policy.notice_schema import NoticeWordings
from checkrein.runs.states import StopReason

log = logging.getLogger("checkrein")


def stop_error(stop: Stop, notices: NoticeWordings) -> ProxyError:
    """Its figures go in headers, because one client retries any error whose text has certain numbers."""
    run = stop.run
    figures = {"stop-reason": run.stop_reason, "turns": run.turns, "tokens": run.tokens, "usd": f"{run.usd:.6f}"}
    headers = {f"x-checkrein-{name}": str(value) for name, value in (figures | {"priced": run.priced}).items()}
    match run.stop_reason:
        case StopReason.DENIED:
            wording = notices.denied
        case StopReason.ANSWER_REJECTED:
            wording = notices.for_refused
        case _:
            wording = notices.stopped
    return ProxyError(_cause_of(run.stop_reason), wording or stop.message, headers, bool(wording))


def denial_error(denial: Deny, notices: NoticeWordings) -> ProxyError:
    wording = notices.for_unapproved if denial.may_be_approved else notices.denied
    if denial.run.stop_reason is StopReason.DENIED:
        return stop_error(Stop.of(denial.run, denial.notice), notices.model_copy(update={"denied": wording}))
    return ProxyError(Cause.DENIED, denial.notice, is_the_policys=bool(wording))


def refusal_error(refused: Refused, notices: NoticeWordings) -> ProxyError:
    violation = refused.violation
    if violation.reason is not StopReason.DENIED:
        wording = notices.stopped
    else:
        wording = notices.for_unapproved if violation.limit == UNAPPROVED else notices.for_refused
    return ProxyError(_cause_of(violation.reason), wording or violation.message, is_the_policys=bool(wording))


def as_proxy_error(error: Exception) -> ProxyError:
    """What to tell the agent about any failure. The details go to the log."""
    if isinstance(error, ProxyError):
        if error.cause is Cause.PROVIDER:
            log.warning("%s", error.message)
        # Its frames hold the request's body, and in a cycle would hold it until the next collection.
        return error.with_traceback(None)
    if isinstance(error, StoreError):
        log.error("The store failed: %s", error)
        return ProxyError(Cause.UNAVAILABLE, "The store is unavailable, so nothing can be recorded or released.")
    if isinstance(error, RecursionError):
        return ProxyError(Cause.BAD_REQUEST, "The conversation holds a value that is nested too deeply.")
    log.error("A request failed because of a fault in checkrein.", exc_info=error)
    return ProxyError(Cause.INTERNAL, "checkrein met a fault of its own and released nothing. Its log has the cause.")


def _cause_of(reason: StopReason | None) -> Cause:
    return Cause.DENIED if reason is StopReason.DENIED else Cause.STOPPED
