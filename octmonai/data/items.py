"""What the data sets that read from files have in common."""

from abc import abstractmethod
from collections.abc import Sequence
from typing import Any


class LazyItems(Sequence[dict[str, Any]]):
    """The `data` of a MONAI data set, whose items are read when they are asked for."""

    def __getitem__(self, index: Any) -> Any:
        chosen = range(len(self))[index]
        return list(map(self.read, chosen)) if isinstance(chosen, range) else self.read(chosen)

    @abstractmethod
    def read(self, index: int) -> dict[str, Any]:
        """The item at an `index` that is neither negative nor too large."""
