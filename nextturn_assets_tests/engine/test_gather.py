import numpy as np
import pyarrow as pa
import pytest

from nextturn_assets.engine import gather as gathering
from nextturn_assets.engine.work import scratch_work


@pytest.mark.parametrize(("files", "outputs"), [(1, 1), (3, 40), (70, 2), (70, 50)])
def test_each_output_gets_its_rows_from_few_files(monkeypatch, files, outputs):
    monkeypatch.setattr(gathering, "FAN_IN", 4)
    rng, opened = np.random.default_rng(files), []
    read = gathering.Pick.read
    monkeypatch.setattr(gathering.Pick, "read", lambda pick: opened.append(len(pick.shards.paths)) or read(pick))
    with scratch_work() as source, scratch_work() as work:
        for size in (150, *rng.integers(0, 150, files - 1)):
            source.save(rows=pa.table({"n": np.arange(size) + len(source.output()), "other": np.zeros(size)}))
        wanted = [rng.integers(0, len(source.output()), size) for size in rng.integers(0, 200, outputs)]
        picks = gathering.gather(work, source.output(), wanted, ["n"])
        assert [pick.read().to_pydict() for pick in picks] == [{"n": it.tolist()} for it in wanted]
        assert sum(opened) <= 4 * 4 * (files + outputs)
        assert work.finish().record.files == [] and not list(work.folder.glob("*.arrow"))
