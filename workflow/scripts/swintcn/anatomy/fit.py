"""One deformable fit of a brain, and what follows from it: modulated maps, volumes and labels."""

import numpy as np

from swintcn.anatomy.regions import SIDED
from swintcn.anatomy.territories import Territories
from swintcn.anatomy.tissue import Tissues
from swintcn.anatomy.warp import fit_warp
from swintcn.errors import BadScanError
from swintcn.imaging.geometry import Image

_IS_CORTEX = np.array([False, *(region.counts == "grey" for _, region in SIDED)])


class TemplateFit:
    def __init__(
        self, territories: Territories, brain: Image, tissues: Tissues, matrix: np.ndarray
    ) -> None:
        self._territories, self._tissues = territories, tissues
        template = territories.template
        self._warp = fit_warp(template, brain, matrix, territories.iterations)
        jacobian = self._warp.jacobian().astype(np.float32)
        if not np.isfinite(jacobian).all():
            raise BadScanError("the template could not be warped to it")
        # In the template's space, but summing to the scan's own volumes.
        self.modulated = Tissues(*(template.like(self._warp.pull(t) * jacobian) for t in tissues))

    def millilitres(self) -> np.ndarray:
        """Of each of `regions.SIDED`; zero for those that the other fit measures."""
        csf, grey, white = (tissue.data.ravel() for tissue in self.modulated)
        of_tissue, of_csf = self._territories.of_tissue.ravel(), self._territories.of_csf.ravel()
        sums = np.bincount(of_tissue, grey + white * ~_IS_CORTEX[of_tissue], len(_IS_CORTEX))
        sums += np.bincount(of_csf, csf, len(_IS_CORTEX))
        return sums[1:] * np.prod(self._warp.grid.spacing) / 1000

    def labels(self) -> np.ndarray:
        """On the scan's grid: the voxels that are mostly what their region counts."""
        own, (csf, grey, white) = self._territories, self._tissues
        # Both layers in one image, so that the warp is inverted and applied once.
        packed = own.template.like(own.of_tissue + 256.0 * own.of_csf)
        of_csf, of_tissue = np.divmod(self._warp.push(packed, csf.grid).astype(np.uint16), 256)
        counted = grey.data + white.data * ~_IS_CORTEX[of_tissue]
        return (of_csf * (csf.data > 0.5) + of_tissue * (counted > 0.5)).astype(np.uint8)
