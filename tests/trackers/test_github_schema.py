"""Validate the queries against schema.graphql from the npm package @octokit/graphql-schema."""

import os
from itertools import product
from pathlib import Path

import pytest

from dormant.research.corpus import collect
from dormant.trackers.services import github
from tests.trackers.servers import (
    make_connection,
    make_github_issue,
    make_pull_request,
    make_repository_node,
)

graphql = pytest.importorskip("graphql")
ISSUES = [
    make_github_issue(
        1,
        closer=make_pull_request(2, "a" * 40),
        linked=[make_pull_request(3, None)],
        issue_type="Bug",
    ),
    make_github_issue(4, closer={"oid": "b" * 40, "repository": {"nameWithOwner": "acme/app"}}),
]


@pytest.fixture(scope="module")
def schema():
    path = os.environ.get("DORMANT_GITHUB_SCHEMA")
    if not path:
        pytest.skip("DORMANT_GITHUB_SCHEMA does not name GitHub's schema.graphql")
    return graphql.build_schema(Path(path).read_text("utf-8"), assume_valid=True, no_location=True)


def list_validation_errors(schema, query):
    return graphql.validate(schema, graphql.parse(query))


def test_queries_are_valid_against_schema(schema):
    for with_types, is_incremental in product([True, False], repeat=2):
        query = github.build_issues_query(with_types=with_types, is_incremental=is_incremental)
        assert list_validation_errors(schema, query) == []
    for query in (collect.COUNT_QUERY, collect.SEARCH_QUERY, collect.REPOSITORY_QUERY):
        assert list_validation_errors(schema, query) == []
    assert list_validation_errors(
        schema, github.ISSUES_QUERY.replace("mergeCommit", "mergedCommit")
    )


def resolve_type(value, *_):
    """Return the GraphQL type of a union member, from a field that only that type has."""
    types_by_field = {
        "closer": "ClosedEvent",
        "merged": "PullRequest",
        "oid": "Commit",
        "entries": "Tree",
    }
    return next((name for field, name in types_by_field.items() if field in value), "Repository")


@pytest.mark.parametrize(
    ("query", "data"),
    [
        (
            github.ISSUES_QUERY,
            {"repository": {"nameWithOwner": "a/b", "issues": make_connection(ISSUES, {}, 9)}},
        ),
        (
            collect.SEARCH_QUERY,
            {"search": {"repositoryCount": 1} | make_connection([make_repository_node(1)], {}, 9)},
        ),
    ],
    ids=["issues", "search"],
)
def test_mock_server_responses_conform_to_schema(schema, query, data):
    result = graphql.execute_sync(
        schema,
        graphql.parse(query),
        data,
        variable_values={"owner": "a", "name": "b", "query": "", "first": 9},
        field_resolver=lambda value, info, **_: value[info.path.key],
        type_resolver=resolve_type,
    )
    assert (result.errors, result.data) == (None, data)
