"""Our own tables as pandas frames."""

from collections.abc import Sequence

import pandas as pd

from swintcn.atomic import PathLike
from swintcn.files import unquote, write_tsv


def read_frame(path: PathLike, numbers: Sequence[str] = ()) -> pd.DataFrame:
    """Columns are text, so that 007 stays 007, but for `numbers`, where empty is NaN."""
    frame = pd.read_csv(path, sep="\t", dtype=str, keep_default_na=False).map(unquote)
    return frame.assign(
        **{name: frame[name].replace("", "nan").astype(float) for name in numbers if name in frame}
    )


def write_frame(path: PathLike, frame: pd.DataFrame) -> None:
    write_tsv(path, frame.to_dict("records"), list(frame.columns))
