"""Time each tool of `dormant mcp` through the official client, on a temporary clone."""

import argparse
import asyncio
import json
import tempfile
import time
from pathlib import Path

from mcp import Client, StdioServerParameters

import dormant
from benchmarks.speed.timing import DORMANT_COMMAND, run_git, time_command, use_cold_cache

DELETED_LINE_COUNT = 3


def delete_middle_lines(path: Path) -> None:
    """Edit the file at `path`, so that there is uncommitted work to review."""
    lines = path.read_text().splitlines(keepends=True)
    middle_index = len(lines) // 2
    del lines[middle_index : middle_index + DELETED_LINE_COUNT]
    path.write_text("".join(lines))


async def measure_tools(clone: Path, env: dict[str, str]) -> None:
    """Print one table row for each call. No call is repeated, and `clone` is modified."""
    program, *server_arguments = map(str, [*DORMANT_COMMAND, "mcp", clone])
    server = StdioServerParameters(command=program, args=server_arguments, env=env)
    async with Client(server) as client:

        async def time_call(label: str, tool: str, **arguments: object) -> dict:
            start_time = time.perf_counter()
            response = (await client.call_tool(tool, arguments)).content[0].text
            seconds = time.perf_counter() - start_time
            print(f"| `{tool}` | {label} | {seconds:.2f} s | {len(response):,} |")
            return json.loads(response)

        plan = await time_call("the first call, with an empty cache", "plan")
        paths = list(dict.fromkeys(passage["path"] for passage in plan["passages"]))
        largest_path = max(dormant.scan(clone).files, key=lambda file: file.lines).path
        # Until its index is refreshed, git reads every file of a new clone to detect changes.
        run_git(clone, "status", "-s")

        explanations = await time_call("three files", "explain", paths=paths[:3])
        fix_ids = [bug["fix"] for file in explanations["files"] for bug in file["bugs"]]
        await time_call("the largest file", "explain", paths=[largest_path])
        await time_call("a line range", "explain", paths=[f"{largest_path}:20-60"])
        await time_call("a different budget", "plan", budget=500)
        await time_call("one directory", "plan", under=paths[0].split("/")[0])
        for path in paths[:2]:
            delete_middle_lines(clone / path)
            await time_call("uncommitted work", "review")
        await time_call("the missing fixes", "affected")
        for fix_id in fix_ids[:2]:
            await time_call("one fix", "affected", fix=fix_id)
        fix_range = f"{fix_ids[0]}~..{fix_ids[0]}"
        await time_call("a range with a different base", "review", range=fix_range)
        identity = ("-c", "user.name=Benchmark", "-c", "user.email=benchmark@example.org")
        run_git(clone, *identity, "commit", "-qam", "Delete lines")
        await time_call("after a new commit", "explain", paths=paths[:1])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("repo", help="the repository to clone")
    repo = parser.parse_args().repo
    with tempfile.TemporaryDirectory() as directory, use_cold_cache() as env:
        time_command("git", "clone", "-q", "--shared", repo, directory)
        asyncio.run(measure_tools(Path(directory), env))


if __name__ == "__main__":
    main()
