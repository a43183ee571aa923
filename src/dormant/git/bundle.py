"""Serialize a local repository, for a remote worker that has no access to this file system."""

from dataclasses import dataclass
from pathlib import Path

from dormant.common.errors import DormantError
from dormant.git.objects import ObjectStore
from dormant.git.process import create_isolated_environment, encode_path, run_git

MAX_BUNDLE_BYTES = 2**30


@dataclass(frozen=True, repr=False)
class RepositoryBundle:
    """The HEAD and tags of a repository, with all objects that are reachable from them."""

    hash_name: str  # git's object format: "sha1" or "sha256".
    head_id: str
    tags: dict[str, str]  # The object id of each tag, by name.
    pack: bytes  # The content of a git pack file.

    def unpack(self, directory: Path) -> None:
        """Create a bare repository with the content of this bundle in `directory`."""
        env = create_isolated_environment()
        run_git("init", "-q", "--bare", f"--object-format={self.hash_name}", directory, env=env)
        pack_path = directory / "objects/pack/pack-bundle.pack"
        pack_path.write_bytes(self.pack)
        run_git("-C", directory, "index-pack", pack_path, env=env)
        packed_refs = "".join(
            f"{object_id} refs/tags/{name}\n" for name, object_id in self.tags.items()
        )
        (directory / "packed-refs").write_bytes(encode_path(packed_refs))
        (directory / "HEAD").write_text(f"{self.head_id}\n")


def create_bundle(objects: ObjectStore, head_id: str) -> RepositoryBundle:
    """Return a bundle of the objects that are reachable from `head_id` or from a tag.

    A blob that is missing from a partial clone is also missing from the bundle.
    """
    repository = objects.repository
    tags = repository.read_tags()
    existing_tag_ids = objects.read_sizes(set(tags.values())).keys()
    options = ("-q", "--revs", "--stdout", "--delta-base-offset", "--missing=allow-any")
    pack = objects.run_git("pack-objects", *options, stdin=[head_id, *existing_tag_ids])
    if len(pack) > MAX_BUNDLE_BYTES:
        raise DormantError(
            "The repository's history exceeds the limit of 1 GiB for sending it through the"
            " scheduler. List its URL so that the worker clones it, or run without `scheduler=`.",
            code="too-large",
        )
    bundled_tags = {name: tag_id for name, tag_id in tags.items() if tag_id in existing_tag_ids}
    return RepositoryBundle(repository.hash_name, head_id, bundled_tags, pack)
