"""The API's description, against its real replies."""

import os

import pytest
from hypothesis import HealthCheck, Phase, given, settings
from hypothesis import strategies as st

from tests.support.admin_routes import BODIES, ROUTES
from tests.support.company import Company
from tests.support.proxy import TOKEN

EXAMPLES = int(os.environ.get("OPENAPI_EXAMPLES", 6))
# Its reply lasts as long as the session, and it would take snapshots of whatever folder was generated.
LEFT_OUT = "/api/sessions/{session}/launch"


@pytest.fixture
def company(serve, provider, tmp_path):
    return Company(serve, provider, tmp_path)


def test_every_reply_is_as_described_and_no_request_is_a_server_error(company):
    import requests
    import schemathesis
    from schemathesis.checks import not_a_server_error
    from schemathesis.specs.openapi import checks

    things = vars(company.work("alpha"))
    schema = schemathesis.openapi.from_dict(
        company.proxy.admin("/api/openapi.json").json(), config=schemathesis.Config()
    )
    schema.validate()
    operations = [each.ok() for each in schema.exclude(path=LEFT_OUT).get_all_operations()]
    assert len({each.definition.raw["operationId"] for each in operations}) == len(operations)
    chosen = [
        not_a_server_error,
        checks.status_code_conformance,
        checks.content_type_conformance,
        checks.response_schema_conformance,
    ]
    succeeded = set()

    def check(case, session):
        if isinstance(case.body, dict) and case.body.get("policy"):
            case.body["policy"] = "pack:starter"  # The proxy would open a file of that name.
        response = case.call(company.proxy.admin_url, session, allow_redirects=False)
        case.validate_response(response, chosen)
        if response.status_code == 200:
            succeeded.add(case.operation.label)

    def explore(operation, session):
        real = {each.name: things[each.name] for each in operation.path_parameters}
        cases = [operation.as_strategy(mode) for mode in schemathesis.GenerationMode]

        @settings(max_examples=EXAMPLES, phases=[Phase.generate], suppress_health_check=list(HealthCheck))
        @given(st.one_of(cases), st.booleans())
        def generated(case, names_real_things):
            if names_real_things:
                case.path_parameters = real
            check(case, session)

        body = {"body": BODIES.get(operation.label, {})} if operation.body else {}
        check(operation.Case(path_parameters=real, **body), session)
        generated()

    with requests.Session() as session:
        session.trust_env, session.headers["authorization"] = False, f"Bearer {TOKEN}"
        for operation in sorted(operations, key=lambda each: list(ROUTES).index(each.label)):
            if operation.label.endswith(("/approve", "/reject", "/cancel")):
                things = vars(company.work("alpha"))
            explore(operation, session)

    assert succeeded == {each.label for each in operations}
