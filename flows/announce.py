"""Show a result on standard output and on the run's page in the Prefect UI."""

from prefect.artifacts import create_markdown_artifact

from ares_core.report.tables import Table, as_markdown, print_table


def announce(key: str, table: Table) -> None:
    print_table(table)
    create_markdown_artifact(as_markdown(table), key=key)
