"""Whatever files `analyze` is given, as the steps that the engine takes."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from pathlib import Path
from tempfile import TemporaryDirectory

from collector.sources.common.steps import Progress, Step
from collector.sources.recordings.files import open_recording
from collector.sources.recordings.naming import Naming
from collector.sources.recordings.reader import check_values, read_recordings
from collector.sources.saved.subnet_runs import SavedRuns


def read_steps(
    paths: Sequence[Path], naming: Naming | None = None, progress: Progress = lambda stage, done: None
) -> Iterator[Step]:
    naming = naming or Naming()
    check_values(naming)
    saved_runs = SavedRuns(paths, naming)
    files = [open_recording(path, naming) for path in saved_runs.recordings]
    with ExitStack() as cleanup:
        if saved_runs:
            converted = Path(cleanup.enter_context(TemporaryDirectory(prefix="fabricwatch-"))) / "infiniband.parquet"
            saved_runs.write(converted)
            naming = naming if files else Naming()
            files.append(open_recording(converted, Naming()))
        yield from read_recordings(files, naming, progress)
